"""The commands and code in docs/commands.md and docs/replay.md work as they are written."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from labelled import write_coco

from gabor_ica_detector.cli.main import parse

DOCS = Path(__file__).parent.parent / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["commands.md", "replay.md"])
def test_examples(gabor_ica, library_path, bag_path, frames, tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    shutil.copy(library_path, "parts.gica")
    shutil.copytree(bag_path, "run")
    shutil.copytree(bag_path, "bags/monday")
    write_coco(tmp_path, frames[:2], ["frames/0.png", "frames/1.png"]).rename("labels.json")
    shutil.copy(DOCS.parent / "config/detector.yaml", tmp_path)
    for line in "".join(blocks(page, "sh")).splitlines():
        words = shlex.split(line, comments=True)[1:]
        # Other tests teach, start workers, and do what a comment marks as needing more than files.
        if words[0] == "teach" or "--jobs" in words or "#" in line:
            parse(words)
        else:
            done = gabor_ica(*words)
            assert done.status == 0, (line, done)
    for code in blocks(page, "python"):
        exec(code, names := {})
        names["test_detection_has_not_changed"]()
