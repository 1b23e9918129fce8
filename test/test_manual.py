"""The README's and the teaching page's examples work as written, and no link is broken."""

import re
import shlex
import shutil
from functools import partial
from pathlib import Path

import cv2
import pytest
from shapes import polygon

import gabor_ica_detector as gid
from gabor_ica_detector.cli.main import parse

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_of(page):
    return "".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL))


def test_the_readme(gabor_ica, library_path, frames, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    shutil.copy(library_path, "parts.gica")
    Path("frames").mkdir()
    cv2.imwrite("frames/0.png", frames[0].pixels)
    teach, detect = re.findall(r"^ +gabor-ica (.*)", PAGES[0].read_text("utf-8"), re.MULTILINE)
    parse(shlex.split(teach))
    assert gabor_ica(*shlex.split(detect)).status == 0 and any(Path("annotated").iterdir())
    exec(python_of("README.md"), {})
    assert sorted(re.findall(r"^\w+", capfd.readouterr().out, re.M)) == ["board", "bracket", "gear"]


def test_the_short_paths_are_valid_commands():
    commands = re.findall(r"^gabor-ica (.*)", PAGES[0].read_text("utf-8"), re.MULTILINE)
    assert len([parse(shlex.split(command)) for command in commands]) == 6


def test_the_teaching_page(objects_folder, background_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gid, "teach", partial(gid.teach, effort=0.02))
    shutil.copytree(objects_folder, "objects")
    shutil.copytree(background_folder, "workplace")
    Path("more/nut").mkdir(parents=True)
    cv2.imwrite("more/nut/top.png", polygon(6, (75, 75, 75)))
    exec(python_of("docs/teaching.md"), names := {})
    assert names["corner"].library.labels == ("board", "bracket", "nut")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
