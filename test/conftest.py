"""Drawn parts, frames with their true boxes, and one library, shared by the whole session."""

import json
from types import SimpleNamespace

import pytest
from cad_fixtures import cad, cad_path, part, pile  # noqa: F401
from recorded import camera, write_bag

import gabor_ica_detector as gid
from gabor_ica_detector.cli.main import main
from gabor_ica_detector.demo.parts import write_parts
from gabor_ica_detector.demo.scene import draw_frames, write_tables


@pytest.fixture(scope="session")
def objects_folder(tmp_path_factory):
    """`<label>/front.png`, an RGBA cut-out, for each of board, bracket and gear."""
    return write_parts(tmp_path_factory.mktemp("objects"))


@pytest.fixture(scope="session")
def background_folder(tmp_path_factory):
    return write_tables(tmp_path_factory.mktemp("background"))


@pytest.fixture(scope="session")
def frames():
    """Twelve consecutive 640x480 `Picture`s of the three parts, with true boxes and masks."""
    return list(draw_frames(12))


@pytest.fixture(scope="session")
def library(objects_folder, background_folder):
    return gid.teach(objects_folder, background=background_folder, effort=0.1)


@pytest.fixture(scope="session")
def library_path(library, tmp_path_factory):
    """The library's file. A test that changes it works on a copy."""
    path = tmp_path_factory.mktemp("library") / "parts.gica"
    library.save(path)
    return path


@pytest.fixture(scope="session")
def detector(library):
    return gid.Detector(library)


@pytest.fixture
def gabor_ica(capfd, monkeypatch):
    """Run a command line in this process; give its `status`, `out`, `err` and JSON `lines`."""

    # On a slow machine, lines of progress would join the messages.
    monkeypatch.setattr("gabor_ica_detector.cli.console._QUIET_SECONDS", float("inf"))

    def run(*words):
        status = main([str(word) for word in words])
        out, err = capfd.readouterr()
        lines = [json.loads(line) for line in out.splitlines() if line.startswith('{"')]
        return SimpleNamespace(status=status, out=out, err=err, lines=lines)

    return run


@pytest.fixture(scope="session")
def bag_path(frames, tmp_path_factory):
    """An MCAP bag of the first six `frames`, with depth and camera_info."""
    pixels = [frame.pixels for frame in frames[:6]]
    return write_bag(tmp_path_factory.mktemp("bags") / "run", camera(pixels, depth=True))
