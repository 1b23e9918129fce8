"""Saving and loading a library."""

import dataclasses
import json
import pickle
import zipfile
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from labelled import small_library

from gabor_ica_detector.formats import library as library_format
from gabor_ica_detector.formats.library import Library
from gabor_ica_detector.formats.library_file import LibraryChangedError, LibraryFile
from gabor_ica_detector.model.errors import LibraryError


@pytest.fixture
def path(tmp_path):
    small_library().save(tmp_path / "parts.gica")
    return tmp_path / "parts.gica"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in members.items():
            if content is not None:
                archive.writestr(member, content)


def test_all_that_is_saved_comes_back(path):
    saved, loaded = small_library(), Library.load(path)
    for name in ("settings", "packages", "notes", "revision", "labels"):
        assert getattr(loaded, name) == getattr(saved, name)
    for name, array in saved.arrays.items():
        back = loaded.arrays[name]
        assert np.array_equal(back, array) and back.flags.writeable
        assert (back.dtype, back.flags.f_contiguous) == (array.dtype, array.flags.f_contiguous)
    copies = [*loaded.views, *loaded.backdrops]
    for pictures in (pickle.loads(pickle.dumps(copies)), map(dataclasses.replace, copies)):
        for one, other in zip([*saved.views, *saved.backdrops], pictures, strict=True):
            np.testing.assert_equal(dataclasses.asdict(other), dataclasses.asdict(one))


def test_the_bytes_repeat(path):
    loaded = Library.load(path)
    assert loaded.views[0].mask.any()
    for library in (small_library(), loaded):
        library.save(again := path.with_name("again.gica"))
        assert again.read_bytes() == path.read_bytes()


def test_loading_decodes_no_picture(path, monkeypatch):
    monkeypatch.delattr(cv2, "imdecode")
    library = Library.load(path)
    assert (library.views[0].shape, library.views[0].size) == ((60, 80), 60)


def test_saving_again_encodes_only_what_has_changed(path, monkeypatch):
    loaded = Library.load(path)
    changed = dataclasses.replace(loaded.views[0], image=255 - loaded.views[0].image)
    encoded, encode = [], cv2.imencode
    monkeypatch.setattr(cv2, "imencode", lambda *given: encoded.append(1) or encode(*given))
    dataclasses.replace(loaded, views=(changed, *loaded.views)).save(path)
    assert len(encoded) == 1 and np.array_equal(Library.load(path).views[0].image, changed.image)


@pytest.mark.parametrize(
    ("change", "cause"),
    [(lambda views: [], "no views"), (lambda views: [views[0] | {"picture_side": "x"}], "kind")],
)
def test_views_that_no_detector_could_use_are_refused(path, change, cause):
    def changed(text):
        manifest = json.loads(text)
        return json.dumps(manifest | {"views": change(manifest["views"])})

    rewrite(path, "manifest.json", changed)
    with pytest.raises(LibraryError, match=cause):
        Library.load(path)


def test_a_large_library_outlives_the_replacing_of_its_file(path, monkeypatch):
    monkeypatch.setattr(library_format, "_IN_MEMORY_BYTES", 0)
    loaded = Library.load(path)
    dataclasses.replace(loaded, views=loaded.views[1:]).save(path)
    assert np.array_equal(loaded.views[0].image, small_library().views[0].image)


@pytest.mark.parametrize("member", ["arrays/0.npy", "views/1.png", "backdrops/0.png"])
@pytest.mark.parametrize("damage", ["flipped", "replaced", "removed"])
def test_damage_to_any_member_is_found_at_load(path, member, damage):
    if damage == "flipped":
        content = bytearray(path.read_bytes())
        with zipfile.ZipFile(path) as archive:
            content[archive.getinfo(member).header_offset + 100] ^= 1
        path.write_bytes(content)
    else:
        rewrite(path, member, lambda content: content[:-1] if damage == "replaced" else None)
    with pytest.raises(LibraryError, match=f"parts.gica is damaged.*{member}"):
        Library.load(path)


def test_a_newer_format_says_to_upgrade(path):
    rewrite(path, "manifest.json", lambda text: json.dumps(json.loads(text) | {"version": 99}))
    with pytest.raises(LibraryError, match=r"newer library \(format 99\).*upgrade"):
        Library.load(path)


def test_the_size_limit_holds_both_ways(path, monkeypatch):
    monkeypatch.setattr(library_format, "MAX_LIBRARY_BYTES", 1000)
    for action in (Library.load, small_library().save):
        with pytest.raises(LibraryError, match="limit"):
            action(path)


def test_an_interrupted_save_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = path.read_bytes()
    monkeypatch.setattr(cv2, "imencode", interrupt)
    with pytest.raises(KeyboardInterrupt):
        small_library().save(path)
    assert [*path.parent.iterdir()] == [path] and path.read_bytes() == before


def test_saving_keeps_links_permissions_and_the_previous_file(path):
    before = path.read_bytes()
    path.chmod(0o600)
    (link := path.with_name("current.gica")).symlink_to(path)
    previous = dataclasses.replace(small_library(), revision=9).save(link, keep_previous=True)
    assert link.is_symlink() and Library.load(path).revision == 9
    assert previous.read_bytes() == before
    assert {file.stat().st_mode & 0o777 for file in (path, previous)} == {0o600}


def revised(revision):
    return dataclasses.replace(small_library(), revision=revision)


@pytest.mark.parametrize("exists", [True, False])
def test_a_save_over_somebody_elses_work_is_refused(path, exists):
    if not exists:
        path.unlink()
    mine, theirs = LibraryFile(path), LibraryFile(path)
    theirs.save(revised(4))
    theirs.save(revised(5))
    with pytest.raises(LibraryChangedError, match=r"parts\.gica has been changed"):
        mine.save(revised(6))
    kept = [mine.save_beside(revised(revision)) for revision in (6, 7)]
    assert [Library.load(file).revision for file in (path, *kept)] == [5, 6, 7]
    assert Library.load(mine.save(revised(8), force=True)).revision == 5


def test_a_file_that_was_only_copied_back_or_removed_is_saved_to(path):
    file = LibraryFile(path)
    small_library().save(path)
    file.save(revised(4))
    path.unlink()
    file.save(revised(5))
    assert Library.load(path).revision == 5


def test_of_saves_at_the_same_moment_one_succeeds(path):
    files = [LibraryFile(path) for _ in range(8)]
    with ThreadPoolExecutor(len(files)) as pool:
        saves = [pool.submit(file.save, revised(10 + n)) for n, file in enumerate(files)]
    [winner] = [n for n, save in enumerate(saves) if save.exception() is None]
    assert Library.load(path).revision == 10 + winner
