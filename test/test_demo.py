"""`gabor-ica demo`, shortened: it is handed the session's library, and plays a few frames."""

import re
import sys

import pytest

import gabor_ica_detector as gid
from gabor_ica_detector.cli import demo
from gabor_ica_detector.formats.images import read_image


@pytest.mark.parametrize("ros", [True, False])
def test_the_demo_finds_its_parts(gabor_ica, library, tmp_path, monkeypatch, ros):
    if ros:
        pytest.importorskip("rclpy")
    else:
        monkeypatch.setitem(sys.modules, "rclpy", None)
    monkeypatch.setattr(gid, "teach", lambda *_, **__: library)
    monkeypatch.setattr(demo, "_FRAMES", 12)
    done = gabor_ica("demo", "-o", tmp_path)
    assert done.status == 0, done
    assert ("no ROS 2 here" in done.err) != ros
    assert re.search(r"gear +(#\d)? +score", done.out)
    assert re.search(r"grasp the \w+ in base_link at .*\nthat is [0-2]\.\d mm", done.out)
    assert read_image(tmp_path / "detections.png").shape == (480, 640, 3)
    assert (tmp_path / "detections.mp4").stat().st_size
