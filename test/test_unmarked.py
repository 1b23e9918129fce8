"""Copies that nobody marked are learned neither as examples nor as background."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from shapes import cut_out, draw_shapes, frame_of

import gabor_ica_detector as gid
from gabor_ica_detector.kernels.threads import SERIAL
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.settings import TeachSettings
from gabor_ica_detector.model.view import Backdrop
from gabor_ica_detector.teaching.unmarked import without_copies
from gabor_ica_detector.teaching.views import collect_views

SHAPES = draw_shapes()
VIEWS = tuple(collect_views([cut_out(n, n, SHAPES[n]) for n in ("nut", "rod")], set(), SERIAL)[0])


def test_marking_one_of_many_copies_finds_them_all():
    spots = [("left", 70 + 100 * x, 70 + 110 * y, 0.0, 0.55) for x in range(6) for y in range(4)]
    tray = frame_of(SHAPES, *spots)
    library = gid.teach([replace(tray, annotations=tray.annotations[8:9])], effort=0.1)
    assert len(gid.Detector(library).detect(tray.pixels)) == 24
    assert any("'left' seems to be unmarked in frame (23 in all" in note for note in library.notes)
    assert np.array_equal(library.backdrops[0].image, tray.pixels)


def test_any_method_names_a_copy_in_a_large_background_picture(tmp_path):
    frame = frame_of(SHAPES, ("board", 200, 240, 1.0, 0.8), ("ball", 450, 240, 0.0, 0.8))
    cv2.imwrite(str(tmp_path / "bench.jpg"), cv2.resize(frame.pixels, None, fx=3, fy=3))
    board = cut_out("board", "board", SHAPES["board"])
    library = gid.teach([board], background=tmp_path, method="adaptive-sampling", effort=0.02)
    [note] = [note for note in library.notes if "unmarked in bench.jpg (1 in all" in note]
    box = np.array(note.split("first at ")[1].split(")")[0].split(","), float)
    np.testing.assert_allclose(box, 3 * np.array(frame.annotations[0].box), atol=12)


def cleaned(*pictures, ignored=(), match=1.0):
    """Clean backdrops that have a white square for each of a picture's (label, score) pairs."""
    backdrops, found = [], {}
    for number, matches in enumerate(pictures):
        image = np.zeros((100, 400, 3), np.uint8)
        backdrops.append(Backdrop(str(number), image, ignored=ignored))
        found[id(image)] = []
        for x, (label, score) in zip(range(10, 400, 70), matches, strict=False):
            image[30:70, x : x + 40] = 255
            outline = (x, 30), (x + 40, 30), (x + 40, 70), (x, 70)
            found[id(image)].append(
                gid.Detection(
                    label, score, (x, 30, x + 40, 70), outline=outline, match=match, visible=1.0
                )
            )
    library = LibraryContents(TeachSettings(), VIEWS, tuple(backdrops))
    return without_copies(library, lambda image, *_: found[id(image)], SERIAL)


def test_a_copy_is_painted_out_and_a_look_alike_stays_a_hard_negative():
    (backdrop,), notes = cleaned([("nut", 0.9), ("nut", 0.4)])
    assert not backdrop.image[:, :70].any() and backdrop.image[30:70, 80:120].all()
    assert backdrop.labels == ("nut", "rod") and len(notes) == 1


@pytest.mark.parametrize(("score", "copy"), [(0.95, False), (0.995, True)])
def test_a_match_with_few_of_the_edges_is_a_copy_only_if_very_sure(score, copy):
    (backdrop,), notes = cleaned([("nut", score)], match=0.3)
    assert backdrop.image.any() != copy and bool(notes) == copy


def test_a_marked_crowd_is_no_unmarked_copy():
    (backdrop,), notes = cleaned([("nut", 0.9)], ignored=((0, 0, 200, 100),))
    assert backdrop.image.any() and not notes


@pytest.mark.parametrize(("score", "trusted"), [(0.99, None), (0.7, ("rod",))])
def test_no_picture_is_trusted_where_copies_are_widespread_and_hard_to_find(score, trusted):
    backdrops, _ = cleaned(*[[("nut", score)]] * 3, [("nut", 0.1)])
    assert backdrops[-1].labels == trusted
    assert backdrops[-1].image.any() == (trusted is None)


def test_a_picture_that_is_background_for_no_label_is_left_out():
    assert cleaned([("nut", 0.99)] * 3 + [("rod", 0.99)] * 3)[0] == ()
