"""Drawn parts, frames with their true boxes, and one library, shared by the whole session."""

import pytest

import gabor_ica_detector as gid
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
