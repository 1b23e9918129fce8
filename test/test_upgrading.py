"""A library of an older format is fitted again from its own views."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import gabor_ica_detector as gid
from gabor_ica_detector.model.errors import PluginError
from gabor_ica_detector.upgrading import with_current_options


def as_format_1(library, path, settings=None, **changes):
    """Save a library as the first format did, with arrays that no method could use."""
    replace(library, arrays={"old": np.zeros(3)}).save(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"]) | {"version": 1} | changes
    del manifest["fitted"]
    manifest["settings"] |= {"effort": 0.02} | (settings or {})
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    return path


def test_upgrade_keeps_what_was_taught_and_is_needed_once(gabor_ica, library, tmp_path, caplog):
    views = tuple(replace(view, anchor=(20.0, 30.5)) for view in library.views)
    options = {"gabor.sigma": 1.2, "cascade.gone": 1, "gabor.orientations": -3}
    old = replace(library, views=views, revision=7)
    path = as_format_1(old, tmp_path / "old.gica", {"options": options, "gone": 1, "max_angle": 40})
    before, done = path.read_bytes(), gabor_ica("upgrade", path)
    assert done.status == 0 and "cascade.gone=1, gabor.orientations=-3" in done.err
    assert path.with_name("old.gica.previous").read_bytes() == before

    new = gid.Library.load(path)
    assert not caplog.text and new.fitted and "old" not in new.arrays
    assert (new.revision, new.settings.max_angle, new.settings.options["gabor.sigma"]) == (
        7,
        40,
        1.2,
    )
    for kind in ("views", "backdrops"):
        for one, other in zip(getattr(new, kind), getattr(old, kind), strict=True):
            assert one.name == other.name and np.array_equal(one.image, other.image)
    assert {view.anchor for view in new.views} == {(20, 30.5)}
    assert "is up to date" in gabor_ica("upgrade", path).err


def test_options_that_are_still_taken_are_all_kept(library):
    current = with_current_options(library)
    assert (current.settings, current.notes) == (library.settings, ())


def test_an_old_library_without_its_plugin_opens_and_says_what_to_install(
    gabor_ica, library, tmp_path, caplog
):
    settings = {"transform": "edges", "options": {"edges.width": 2}}
    path = as_format_1(library, tmp_path / "old.gica", settings, packages={"edges": "their-edges"})
    opened = gid.Library.load(path)
    assert opened.labels == library.labels and "install their-edges" in caplog.text
    with pytest.raises(PluginError, match="install their-edges"):
        gid.Detector(opened)
    before, done = path.read_bytes(), gabor_ica("upgrade", path)
    assert done.status == 2 and "install their-edges" in done.err and path.read_bytes() == before

    opened.save(path)
    again = gid.Library.load(path, refit=False)
    assert not again.fitted and again.settings.options == {"edges.width": 2}
    assert gabor_ica("teach", "-o", path, "--add", "--transform", "gabor").status == 0
    assert gid.Detector(gid.Library.load(path)).library.labels == library.labels


def test_adding_to_an_old_library_fits_it_once(gabor_ica, library, tmp_path):
    path = as_format_1(library, tmp_path / "old.gica", {"options": {"cascade.gone": 1}})
    done = gabor_ica("teach", "-o", path, "--remove", "gear")
    assert done.status == 0 and "cascade.gone=1" in done.err and "upgrade" not in done.err
    assert gid.Library.load(path, refit=False).labels == ("board", "bracket")
