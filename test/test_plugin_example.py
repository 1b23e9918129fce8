"""The example package: installed by pip, checked, taught with, and run in the node."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from camera_messages import image

import gabor_ica_detector as gid
from gabor_ica_detector.cli.main import main
from gabor_ica_detector.geometry.boxes import iou
from gabor_ica_detector.model.errors import PluginError
from gabor_ica_detector.plugins.fitted import ReadyTransform
from gabor_ica_detector.plugins.registry import Registry, discover

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder into which pip has built and installed the example."""
    folder = tmp_path_factory.mktemp("example")
    source = shutil.copytree(ROOT / "examples", folder / "source")
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps"]
    options = ["--no-build-isolation", "--disable-pip-version-check", "--target", folder / "site"]
    subprocess.run([*install, *options, source], check=True, timeout=300)
    return folder / "site"


def put_on_path(site, patch):
    patch.syspath_prepend(site)
    patch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)


@pytest.fixture
def installed(site, monkeypatch):
    put_on_path(site, monkeypatch)


@pytest.fixture(scope="module")
def taught(site, objects_folder, background_folder):
    """A library's file. One plugin's option comes from YAML, the other's from the command line."""
    path, config = site.parent / "example.gica", site.parent / "teach.yaml"
    config.write_text("transform: edges\neffort: 0.02\noptions:\n  edges:\n    bins: 4\n")
    command = ["teach", objects_folder, "-o", path, "--background", background_folder]
    command += ["--config", config, "--compressor", "prototypes"]
    with pytest.MonkeyPatch.context() as patch:
        put_on_path(site, patch)
        assert main([*map(str, command), "--options", "prototypes.rounds=3"]) == 0
    return path


def test_it_passes_the_conformance_suite_in_its_own_pytest(installed, site):
    command = [sys.executable, "-m", "pytest", "-q", site.parent / "source" / "test"]
    options = ["-p", "no:launch_testing", "-p", "no:launch_ros"]
    result = subprocess.run([*command, *options], capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout


def test_a_library_taught_with_it_finds_the_objects(installed, taught, frames):
    library = gid.Library.load(taught)
    assert library.settings.options["edges.bins"] == 4
    assert library.settings.options["prototypes.rounds"] == 3
    found = gid.Detector(library, min_score=0.01).detect(frames[0].pixels)
    for truth in frames[0].annotations:
        best = next(entry for entry in found if entry.label == truth.label)
        assert iou(np.array([best.box]), np.array([truth.box])) > 0.5


def test_its_method_runs_from_the_command_line(installed, objects_folder, tmp_path, gabor_ica):
    path = tmp_path / "parts.gica"
    command = "teach", objects_folder, "-o", path, "--method", "correlation", "--effort", "0.02"
    assert gabor_ica(*command, "--options", "correlation.side=12").status == 0
    library = gid.Library.load(path)
    assert library.packages == {"correlation": "gabor-ica-example"}
    assert max(library.arrays["template0"].shape) == 12
    assert gabor_ica("inspect", path, "--draw", tmp_path / "drawn").status == 0
    assert "'correlation' takes no transform" in gabor_ica(*command, "--transform", "gabor").err


def test_without_it_the_library_names_the_package(taught):
    if any(one.package == "gabor-ica-example" for one in discover().plugins):
        pytest.skip("the example is installed in this environment")
    with pytest.raises(PluginError, match="'edges': install gabor-ica-example"):
        gid.Detector(gid.Library.load(taught))


def test_the_node_runs_on_it(installed, taught, frames):
    pytest.importorskip("rclpy")
    from gabor_ica_detector.ros.live import LiveNode

    expected = gid.Detector(gid.Library.load(taught), min_score=0.1).detect(frames[0].pixels)
    with LiveNode(taught, {"min_score": 0.1}) as node:
        found = node.on_image(image(frames[0].pixels)).detections
    assert expected
    assert [entry.label for entry in found] == [entry.label for entry in expected]
    np.testing.assert_allclose([one.box for one in found], [one.box for one in expected], atol=1e-3)


def test_the_tutorials_bank_is_a_plugin():
    tutorial = (ROOT / "docs" / "plugins.md").read_text()
    [code] = [one for one in re.findall(r"```python(.*?)```", tutorial, re.S) if "Sobel" in one]
    module = ModuleType(__name__)
    exec(code, vars(module))
    registry = Registry()
    registry.register(module, "tutorial")
    [plugin] = registry.plugins
    assert ReadyTransform("sobel", plugin.factory(), {}).channels == 2


def test_the_tutorial_shows_its_code():
    tutorial = (ROOT / "docs" / "plugins.md").read_text()
    for name in "gabor_ica_example/edges.py", "gabor_ica_example/prototypes.py":
        assert (ROOT / "examples" / name).read_text() in tutorial
    assert (ROOT / "examples" / "test" / "test_conformance.py").read_text() in tutorial
