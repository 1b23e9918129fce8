"""Damaged files give our own error, and write nothing."""

import json
import tracemalloc
import zipfile
import zlib
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from labelled import PIXELS, WRITERS, coco, labelme, small_library

from gabor_ica_detector.formats.images import read_image
from gabor_ica_detector.formats.library import Library
from gabor_ica_detector.formats.sources import read_pictures
from gabor_ica_detector.model.errors import InputError, LibraryError

fuzz = settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
ODD_VALUES = st.sampled_from(
    [
        None,
        True,
        -1,
        0,
        1.5,
        10**12,
        1e308,
        float("nan"),
        "",
        "x",
        "../x",
        "\0",
        "7",
        [],
        {},
        [[]],
        [1, 2],
        [[1e8, -1e8]] * 3,
        [-1e8, 0, 1e8, 1e8, 5, -1e8],
        {"size": [60000, 60000], "counts": [0, 60000**2]},
    ]
)


def damaged_bytes(data, content):
    content = bytearray(content)
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(content)) | st.integers(0, 64))
        length = data.draw(st.sampled_from([0, 1, 1, 1, 4, 40, len(content)]))
        content[start : start + length] = data.draw(st.binary(min_size=min(length, 1), max_size=4))
    return bytes(content)


def damaged_tree(data, tree):
    """Replace or remove one value, at any depth."""
    if not isinstance(tree, dict | list) or not tree or not data.draw(st.integers(0, 7)):
        return data.draw(ODD_VALUES)
    key = data.draw(st.sampled_from(list(tree) if isinstance(tree, dict) else range(len(tree))))
    if data.draw(st.integers(0, 9)):
        tree[key] = damaged_tree(data, tree[key])
    else:
        del tree[key]
    return tree


@contextmanager
def harmless(error, folder, most_bytes=50e6):
    before = sorted(folder.rglob("*"))
    tracemalloc.start()
    try:
        yield
    except error as refusal:
        assert folder.name in str(refusal)
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < most_bytes and sorted(folder.rglob("*")) == before


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".webp", ".tif"])
@fuzz
@given(data=st.data())
def test_pictures(tmp_path, suffix, data):
    content = cv2.imencode(suffix, PIXELS[:16, :16])[1].tobytes()
    (path := tmp_path / f"picture{suffix}").write_bytes(damaged_bytes(data, content))
    with harmless(InputError, tmp_path, most_bytes=5e6):
        pixels = read_image(path)
        assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)


@pytest.mark.parametrize("write", WRITERS)
@fuzz
@given(data=st.data())
def test_annotation_bytes(tmp_path, write, data):
    source = write(tmp_path)
    file = data.draw(st.sampled_from([source, *tmp_path.rglob("*.txt")]))
    file.write_bytes(damaged_bytes(data, file.read_bytes()))
    with harmless(InputError, tmp_path):
        list(read_pictures(data.draw(st.sampled_from([source, tmp_path]))))


@pytest.mark.parametrize("write", [coco, labelme])
@settings(fuzz, max_examples=2 * fuzz.max_examples)
@given(data=st.data())
def test_annotation_values(tmp_path, write, data):
    file = write(tmp_path)
    file.write_text(json.dumps(damaged_tree(data, json.loads(file.read_bytes()))))
    with harmless(InputError, tmp_path):
        for picture in read_pictures(file):
            assert all(note.label and np.isfinite(note.box).all() for note in picture.annotations)


@fuzz
@given(data=st.data())
def test_library_bytes(tmp_path, data):
    small_library().save(path := tmp_path / "parts.gica")
    path.write_bytes(damaged_bytes(data, path.read_bytes()))
    with harmless(LibraryError, tmp_path):
        library = Library.load(path)
        np.testing.assert_equal(library.arrays, small_library().arrays)
        assert np.array_equal(library.views[0].image, PIXELS)


@settings(fuzz, max_examples=2 * fuzz.max_examples)
@given(data=st.data())
def test_library_members_with_right_checksums(tmp_path, data):
    small_library().save(path := tmp_path / "parts.gica")
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members.pop("manifest.json"))
    if name := data.draw(st.none() | st.sampled_from(sorted(members))):
        members[name] = damaged_bytes(data, members[name])
        manifest["checksums"][name] = zlib.crc32(members[name])
    else:
        manifest = damaged_tree(data, manifest)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    with harmless(LibraryError, tmp_path):
        for view in Library.load(path, refit=False).views:
            assert view.image.shape == (*view.mask.shape, 3) and np.isfinite(view.size)
