"""teach, plugins and inspect, and how every command refuses bad input."""

import re
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import cv2
import numpy as np
import pytest
from labelled import small_library

import gabor_ica_detector as gid
from gabor_ica_detector.cli import console
from gabor_ica_detector.cli.main import COMMANDS, main, parse
from gabor_ica_detector.evaluation.inspecting import facts
from gabor_ica_detector.formats.images import read_image


def test_help_imports_no_numpy():
    script = (
        "import sys; from gabor_ica_detector.cli.main import main\n"
        f"assert not any(main([*name.split(), '--help']) for name in {['', *COMMANDS]})\n"
        "assert not {'numpy', 'cv2', 'numba', 'rosbags'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "--min-score" in done.stdout


def test_teach_takes_a_file_of_settings_and_keeps_what_it_replaces(
    gabor_ica, objects_folder, library_path, tmp_path
):
    shutil.copytree(objects_folder / "gear", tmp_path / "new/roue dentée")
    path, config = shutil.copy(library_path, tmp_path), tmp_path / "teach.yaml"
    config.write_text("effort: 0.02\nmax_angle: 10\noptions:\n  gabor: {sigma: 1.2}\n")
    sizes = "--label-sizes", "board=50,200"
    more = "--add", "--remove", "gear", "--config", config, "--max-angle", 20, *sizes
    done = gabor_ica("teach", tmp_path / "new", "-o", path, *more)
    library = gid.Library.load(path)
    assert (done.status, done.out, library.labels) == (0, "", ("board", "bracket", "roue dentée"))
    assert (library.settings.max_angle, library.settings.options["gabor.sigma"]) == (20, 1.2)
    assert library.settings.label_sizes == {"board": (50, 200)}
    assert library.notes and all(note in done.err for note in library.notes)
    assert (tmp_path / "parts.gica.previous").read_bytes() == library_path.read_bytes()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("teach nowhere -o parts.gica", "nowhere: No such file"),
        ("teach empty -o parts.gica", "empty has no pictures"),
        ("teach broken -o parts.gica", "a.png is not a picture"),
        ("teach objects -o parts.gica --transform gabro", "did you mean 'gabor'"),
        ("teach objects -o parts.gica --option gabor.sigam=1", "gabor.sigam"),
        ("teach objects -o parts.gica --effort much", "effort must be a number"),
        ("teach objects -o parts.gica --config notes.txt", "notes.txt: unknown setting 'efort'"),
        ("teach objects -o parts.gica --background empty", "empty"),
        ("teach objects -o notes.txt", "notes.txt exists and is not a library"),
        ("teach objects -o photos.zip --effort 0.02", "photos.zip exists and is not a library"),
        ("teach objects -o empty", "cannot write empty"),
        ("teach objects -o new.gica --add", "new.gica: No such file"),
        ("teach -o parts.gica --remove gaer", "did you mean 'gear'"),
        ("teach -o parts.gica", "needs a SOURCE"),
        ("teach objects", "-o"),
        ("detcet parts.gica objects/gear", "did you mean 'detect'"),
        ("detect parts.gica objects/gear --min_score=0.1", "did you mean '--min-score'"),
        ("teach clip.mp4 -o parts.gica", "gabor-ica capture"),
        ("detect parts.gica objects/gear --labels gear,board", "give each name on its own"),
        ("detect parts.gica objects/gear -o empty", "empty exists: this output is a bag"),
        ("detect parts.gica objects", "give what it holds, as objects/board"),
        ("inspect parts.gica objects", "too many arguments: objects"),
        ("detect notes.txt objects/gear", "notes.txt is damaged or is not a library"),
        ("detect parts.gica nowhere.png -o out.json", "nowhere.png: No such file"),
        ("detect parts.gica empty", "empty has no pictures"),
        ("detect parts.gica objects/gear --min-score 2", "min_score must be from 0 to 1"),
        ("detect parts.gica objects/gear --labels gaer", "did you mean 'gear'"),
        ("detect parts.gica objects/gear -o out.csv", "out.csv: an output ends in"),
        ("detect parts.gica objects/gear -o bag", "has no stamps"),
        ("detect parts.gica objects/gear --draw objects/gear", "would be drawn over"),
        ("detect parts.gica objects/gear objects/board -o all.mp4", "{name}"),
        ("detect parts.gica clip.mp4", "clip.mp4 is damaged or is not a video"),
        ("detect parts.gica clip.mp4 -o clip.mp4", "would be overwritten"),
        ("evaluate parts.gica notes.txt", "notes.txt is no source"),
        ("evaluate parts.gica objects --html parts.gica", "would be overwritten"),
        ("capture objects/gear -o new --label a --box 1,2,3", "x0,y0,x1,y1"),
        ("capture objects/gear -o new --label a --box 1,2,3000,40", "inside front"),
        ("inspect empty", "empty is a folder"),
    ],
)
def test_bad_input_gets_one_line_and_harms_nothing(
    gabor_ica, objects_folder, library_path, tmp_path, monkeypatch, command, cause
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(library_path, tmp_path)
    shutil.copytree(objects_folder, "objects")
    shutil.make_archive("photos", "zip", "objects/gear")
    (tmp_path / "empty").mkdir()
    (tmp_path / "broken/nut").mkdir(parents=True)
    for name in ("broken/nut/a.png", "notes.txt", "clip.mp4"):
        (tmp_path / name).write_text("efort: 1")

    def files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before, done = files(), gabor_ica(*command.split())
    [line] = done.err.splitlines()
    assert done.status == 2 and cause in line
    assert files() == before


@pytest.mark.parametrize(("terminal", "shown"), [(True, "50% |"), (False, " 50% fitting\n")])
def test_progress_is_a_bar_on_a_terminal_and_lines_in_a_log(capsys, monkeypatch, terminal, shown):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(console, "_QUIET_SECONDS", 0)
    with console.progress_bar() as progress:
        time.sleep(0.11)  # A bar is redrawn ten times a second at most.
        progress("fitting", 0.5)
    assert shown in capsys.readouterr().err


def test_plugins_are_listed_with_their_options(gabor_ica):
    done = gabor_ica("plugins")
    rows = [line.split()[:2] for line in done.out.splitlines()]
    assert ["transform", "gabor"] in rows and ["compressor", "ica"] in rows
    assert done.status == 0 and "gabor.sigma=" in done.out


def test_inspect_draws_what_was_learned(gabor_ica, library_path, tmp_path):
    done = gabor_ica("inspect", library_path, "--draw", tmp_path, "--html", tmp_path / "page.html")
    assert done.status == 0 and ["gear", "1", "1", "0"] in [
        line.split()[:4] for line in done.out.splitlines()
    ]
    pictures = list(tmp_path.glob("*.png"))
    for subject in ("views-of-gear", "filters", "points", "components"):
        assert read_image(next(path for path in pictures if subject in path.name)).std() > 5
    assert (tmp_path / "page.html").read_text().count("<img") == len(pictures)


def test_inspect_tells_a_setting_that_was_set_to_zero():
    library = small_library()
    text = " ".join(facts(replace(library, settings=replace(library.settings, max_angle=0))))
    assert "max_angle=0" in text and "min_size" not in text


def test_a_list_of_numbers_may_start_with_a_minus():
    assert parse(["detect", "a", "b", "--table-plane", "-.2,0,1,-1"]).table_plane == "-.2,0,1,-1"


def test_a_label_stays_text_in_file_names_and_pages(gabor_ica, tmp_path, monkeypatch):
    monkeypatch.setattr("gabor_ica_detector.methods.describe_library", lambda library: {})
    small_library().save(path := tmp_path / "odd.gica")
    gabor_ica("inspect", path, "--draw", tmp_path / "out", "--html", tmp_path / "page.html")
    names = sorted(file.relative_to(tmp_path).as_posix() for file in tmp_path.rglob("*.png"))
    assert names == ["out/01-views-of-écrou-M8.png", "out/02-views-of-b.png"]
    assert "<b>" not in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_two_edits_of_one_library_at_once_both_last(gabor_ica, tmp_path, monkeypatch):
    def taught(source, base, **_):
        if source.name == "slow" and "quick" not in base.labels:
            assert main(["teach", "quick", "-o", str(path), "--add"]) == 0
        return replace(base, views=(*base.views, replace(base.views[0], label=source.name)))

    small_library().save(path := tmp_path / "parts.gica")
    monkeypatch.setattr("gabor_ica_detector.teacher.teach", taught)
    done = gabor_ica("teach", "slow", "-o", path, "--add")
    assert done.status == 0 and "changed by another program" in done.err
    assert gid.Library.load(path).labels[2:] == ("quick", "slow")


@pytest.mark.parametrize(
    ("fail", "status", "said"),
    [
        (lambda: np.empty(2**60, np.uint8), 2, "^gabor-ica: out of memory.*\n$"),
        (lambda: cv2.resize(np.zeros((1, 1)), (2**28, 2**28)), 2, "^gabor-ica: out of memory.*\n$"),
        (lambda: 1 / 0, 3, "Traceback"),
    ],
)
def test_no_failure_passes_for_a_regression(gabor_ica, monkeypatch, fail, status, said):
    monkeypatch.setattr("gabor_ica_detector.cli.plugins.run", lambda arguments: fail())
    done = gabor_ica("plugins")
    assert done.status == status and re.search(said, done.err)
