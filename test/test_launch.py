"""The launch files, wherever ROS 2's launch system is installed, and the parameter file."""

import os
import re
import subprocess
import sys
from pathlib import Path

import camera_messages as camera
import pytest
import yaml
from rosbags.rosbag2 import Writer

from gabor_ica_detector.ros.settings import NODE_OPTIONS, NodeParameters
from gabor_ica_detector.stream.parameter_file import read_parameter_file

ROOT = Path(__file__).parents[1]
PACKAGE = "gabor_ica_detector"


def test_the_parameter_file_has_every_parameter_at_its_default():
    path = ROOT / "config/detector.yaml"
    assert NodeParameters.build(read_parameter_file(path).values) == NodeParameters.build({})
    uncommented = re.sub(r"# (?=[a-z_]+: )", "", path.read_text())
    values = yaml.safe_load(uncommented)["/**"]["ros__parameters"]
    assert list(values) == list(NODE_OPTIONS)
    assert NodeParameters.build(values).detect.label_sizes == {"gear": (60, 200)}


@pytest.fixture
def run(tmp_path):
    """Run a module with the checkout laid out as an installed ROS package."""
    pytest.importorskip("launch_ros")
    from gabor_ica_detector.ros.session import private_environment

    index, programs = (
        tmp_path / "share/ament_index/resource_index/packages",
        tmp_path / "lib" / PACKAGE,
    )
    for folder in (index, programs):
        folder.mkdir(parents=True)
    (index / PACKAGE).touch()
    (tmp_path / "share" / PACKAGE).symlink_to(ROOT)
    node = programs / "detector_node"
    node.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m {PACKAGE}.ros.main "$@"\n')
    node.chmod(0o755)
    prefixes = f"{tmp_path}{os.pathsep}{os.environ['AMENT_PREFIX_PATH']}"
    environment = {**os.environ, **private_environment(), "AMENT_PREFIX_PATH": prefixes}

    def run(*command):
        ended = subprocess.run(
            command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=300
        )
        assert ended.returncode == 0, ended.stdout + ended.stderr
        return ended.stdout

    return run


def check(run, name, library, *arguments):
    pytest.importorskip("launch_testing")
    given = [f"file:={ROOT}/launch/{name}.launch.py", f"library:={library}", *arguments]
    checks = ROOT / "test/launch_checks.py"
    run(sys.executable, "-m", "launch_testing.launch_test", checks, *given, "image:=eye")


@pytest.mark.parametrize("name", ["detector", "cameras", "replay"])
def test_the_arguments_are_listed(run, name):
    listed = run("ros2", "launch", f"{ROOT}/launch/{name}.launch.py", "--show-args")
    assert all(f"'{argument}'" in listed for argument in ("library", "image", "params_file"))


def test_one_camera_and_an_argument_that_overrides_the_file(run, library_path, tmp_path):
    (tmp_path / "p.yaml").write_text(
        "/**:\n  ros__parameters:\n    threads: 1\n"
        f"{PACKAGE}:\n  ros__parameters:\n    tracking: false\n    library: other.gica\n"
    )
    check(run, "detector", library_path, "tracking:=true", "params_file:=p.yaml")


def test_two_cameras(run, library_path):
    check(run, "cameras", library_path, "tracking:=true", "cameras:=left,right")


def test_a_bag(run, library_path, frames, tmp_path):
    pytest.importorskip("ros2bag")
    kind = "sensor_msgs/msg/Image"
    with Writer(tmp_path / "bag", version=8) as writer:
        connection = writer.add_connection("/eye", kind, typestore=camera.STORE)
        for index, picture in enumerate(frames):
            message = camera.image(picture.pixels, seconds=1 + index / 10)
            writer.write(
                connection, 10**9 + index * 10**8, camera.STORE.serialize_cdr(message, kind)
            )
    check(run, "replay", library_path, "tracking:=true", "bag:=bag", "loop:=true")


def test_the_manual_sets_parameters_that_exist_and_quotes_their_defaults():
    page = (ROOT / "docs/node.md").read_text()
    examples = re.findall(r'ros2 param set \S+ (\w+) "(.*)"', page)
    defaults = re.findall(r"\| `(track_\w+)` \| ([\d.]+)", page)
    assert examples and defaults
    for name, value in examples:
        assert not NodeParameters.build({name: yaml.safe_load(value)}).unknown
    assert NodeParameters.build(dict(defaults)) == NodeParameters.build({})
