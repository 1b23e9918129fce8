"""The manual's steps for a robot, run on a system Python that has old packages of its own.

It downloads the dependencies, so it runs only if GABOR_ICA_SYSTEM_PYTHON names that Python.
`.ci/run` installs the distribution's packages and sets it.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from gabor_ica_detector.formats.images import write_image

ROOT = Path(__file__).parents[1]
SYSTEM_PYTHON = os.environ.get("GABOR_ICA_SYSTEM_PYTHON", "")
STEPS = re.findall(
    r"## On a robot.*?```sh\n(.*?)```", (ROOT / "docs/installing.md").read_text("utf-8"), re.DOTALL
)[0]

OLD_PACKAGES = "python3 -c 'import coverage, cv2, numpy, PIL, scipy, sklearn, yaml'\n"
USE = """
python - <<'PYTHON'
import importlib, pkgutil, gabor_ica_detector as package
for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
    if not {"ros", "capture_window", "conformance"} & set(module.name.split(".")):
        importlib.import_module(module.name)
PYTHON
gabor-ica teach "$OBJECTS" -o parts.gica --effort 0.05
# The script that colcon made starts as the node's does, with no venv active.
deactivate
install/gabor_ica_detector/lib/gabor_ica_detector/gabor-ica detect parts.gica frame.png "$BAG" \
    -o found.jsonl --draw drawn
"""


def test_the_steps_install_what_they_use():
    [apt] = [line for line in STEPS.splitlines() if line.startswith("sudo apt install")]
    assert "python3-venv" in apt and "python3-colcon-common-extensions" in apt


@pytest.mark.skipif(not SYSTEM_PYTHON, reason="GABOR_ICA_SYSTEM_PYTHON is not set")
def test_the_steps_give_a_working_detector(objects_folder, frames, bag_path, tmp_path):
    workspace = tmp_path / "workspace"
    made = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "install", "log")
    shutil.copytree(ROOT, workspace / "src/gabor_ica_detector", ignore=made)
    write_image(workspace / "frame.png", frames[0].pixels)
    steps = re.sub(r"(?m)^(source /opt/ros|sudo apt ).*", "", STEPS)
    # Nothing of the tests' own environment, but how to reach the package index.
    kept = re.compile(r"PIP_(?!CONSTRAINT)|SSL_|.*_PROXY$", re.IGNORECASE)
    environment = {name: value for name, value in os.environ.items() if kept.match(name)} | {
        "PATH": f"{Path(SYSTEM_PYTHON).parent}:/usr/bin:/bin",
        "HOME": str(tmp_path),
        "LANG": "C.UTF-8",
        "PIP_NO_COMPILE": "0",  # pip reads this as --no-compile, which saves a third of the time
        "OBJECTS": str(objects_folder),
        "BAG": str(bag_path),
    }
    ended = subprocess.run(
        ["bash", "-ec", OLD_PACKAGES + steps + USE],
        cwd=workspace,
        env=environment,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert ended.returncode == 0, ended.stdout[-3000:] + ended.stderr[-5000:]
    still, first, *_ = map(json.loads, (workspace / "found.jsonl").read_text().splitlines())
    truth = {note.label: pytest.approx(note.box, abs=4) for note in frames[0].annotations}
    for result in (still, first):
        assert {found["label"]: found["box"] for found in result["detections"]} == truth
    shutil.rmtree(tmp_path / "gabor-venv")
