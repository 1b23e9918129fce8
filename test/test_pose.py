"""Where the cascade says that a part is, and parts that only the verify stage tells apart."""

import math

import cv2
import numpy as np
import pytest
from shapes import MIDDLE, cut_out, draw_shapes, frame_of, turned

import gabor_ica_detector as gid
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.methods.cascade.verify.gallery import Gallery
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.settings import TeachSettings
from gabor_ica_detector.teaching.views import collect_views

SHAPES = draw_shapes()
GRIP = (MIDDLE + 40.0, MIDDLE - 25.0)


@pytest.fixture(scope="module")
def detector(background_folder):
    pictures = [
        cut_out(label, label, part, GRIP if label == "board" else None)
        for label, part in SHAPES.items()
    ]
    pictures += [cut_out(f"board{a}", "board", turned(SHAPES["board"], a)) for a in (50, 170)]
    sizes = {"small tile": (40, 85), "large tile": (100, 200)}
    library = gid.teach(pictures, background=background_folder, effort=0.3, label_sizes=sizes)
    return gid.Detector(library)


def find(detector, *placements):
    return detector.detect(frame_of(SHAPES, *placements).pixels)


def wrapped(angle, period=2 * math.pi):
    return (angle + period / 2) % period - period / 2


def carried(point, x, y, angle, scale):
    offset = complex(point[0] - MIDDLE, point[1] - MIDDLE) * scale * np.exp(-1j * angle)
    return np.array([x + offset.real, y + offset.imag])


def test_a_part_taught_at_several_angles_is_placed_exactly_and_without_bias(detector):
    random = np.random.default_rng(0)
    shifts, turns = [], []
    for _ in range(24):
        pose = random.uniform((150, 150, -math.pi, 0.5), (490, 330, math.pi, 1.4))
        (found,) = find(detector, ("board", *pose))
        assert (found.label, found.view) == ("board", "board")
        shifts.append(found.anchor - carried(GRIP, *pose))
        turns.append(math.degrees(wrapped(found.angle - pose[2])))
    distances = np.hypot(*np.transpose(shifts))
    assert np.median(distances) < 0.5 and distances.max() < 1.5
    assert np.median(np.abs(turns)) < 0.5 and np.abs(turns).max() < 1.5
    assert np.abs(np.mean(shifts, axis=0)).max() < 0.15 and abs(np.mean(turns)) < 0.15


def test_views_of_one_print_are_registered_under_any_lamp():
    random = np.random.default_rng(1)

    def card():
        squares = random.integers(0, 2, (20, 20, 1), np.uint8) * np.uint8((200, 170, 150)) + 20
        return np.dstack([squares.repeat(8, axis=0).repeat(8, axis=1), SHAPES["board"][..., 3]])

    front, back = card(), card()
    lit = (front * (0.3, 0.8, 1.2, 1)).astype(np.uint8)
    faces = [front, turned(lit, 70), turned(back * np.uint8((1, 0, 1, 1)), 20)]
    pictures = [cut_out(str(number), "card", face) for number, face in enumerate(faces)]
    views, _ = collect_views(pictures, set(), Workers(1))
    gallery = Gallery.of(LibraryContents(TeachSettings(), tuple(views)), Workers(1))
    assert gallery.registration.reference.tolist() == [0, 0, 2]
    link = gallery.registration.from_reference[1]
    assert abs(math.degrees(math.atan2(link[1, 0], link[0, 0]))) == pytest.approx(70, abs=1)


def test_outline_oriented_box_and_default_anchor_follow_the_part(detector):
    frame = frame_of(SHAPES, ("left", 300.0, 220.0, 0.7, 1.0))
    (found,), (truth,) = detector.detect(frame.pixels), frame.annotations
    assert found.box == pytest.approx(truth.box, abs=1.5)
    drawn = np.zeros_like(truth.mask)
    corners = ((np.array(found.outline) - 0.5) * 16).round().astype(np.int32)
    cv2.fillPoly(drawn, [corners], 255, shift=4)
    assert (drawn & truth.mask).sum() / (drawn | truth.mask).sum() > 0.93
    assert found.anchor == pytest.approx(np.argwhere(truth.mask).mean(axis=0)[::-1] + 0.5, abs=0.7)
    assert (found.oriented_box.width, found.oriented_box.height) == pytest.approx((143, 109), abs=3)
    assert wrapped(found.oriented_box.angle - 0.7 - math.pi / 2, math.pi) == pytest.approx(
        0, abs=0.02
    )


@pytest.mark.parametrize("label", ["left", "right"])
def test_a_part_and_its_mirror_image_stay_distinct(detector, label):
    for angle in np.linspace(-3, 3, 7):
        assert [found.label for found in find(detector, (label, 320, 240, angle, 0.8))] == [label]


def test_two_sizes_of_one_shape_stay_distinct(detector):
    found = find(detector, ("small tile", 150, 200, 0.4, 0.5), ("large tile", 420, 260, 2.0, 1.1))
    assert [entry.label for entry in sorted(found, key=lambda entry: entry.box)] == [
        "small tile",
        "large tile",
    ]


def test_a_symmetric_part_reports_the_smallest_equivalent_angle(detector):
    for angle in (0.2, 1.3, -2.5):
        (nut,) = find(detector, ("nut", 320, 240, angle, 0.7))
        assert nut.angle == pytest.approx(wrapped(angle, math.pi / 3), abs=0.02)
    (ball,) = find(detector, ("ball", 320, 240, 1.0, 0.7))
    assert ball.angle == pytest.approx(0, abs=0.002)


@pytest.mark.parametrize("label", ["ball", "nut"])
def test_plain_round_and_grey_parts_are_found(detector, label):
    for scale in (0.35, 0.6, 1.2):
        assert [found.label for found in find(detector, (label, 260, 250, 0.3, scale))] == [label]


def test_a_long_part_at_45_degrees_is_found_and_a_fragment_of_it_is_not(detector):
    frame = frame_of(SHAPES, ("rod", 320, 240, math.pi / 4, 1.5))
    (found,) = detector.detect(frame.pixels)
    assert found.box == pytest.approx(frame.annotations[0].box, abs=3)
    stump = SHAPES["rod"].copy()
    stump[:, :70] = stump[:, 120:] = 0
    assert (
        detector.detect(frame_of({"rod": stump}, ("rod", 320, 240, math.pi / 4, 1.5)).pixels) == []
    )


def test_visible_is_the_share_that_is_not_hidden(detector):
    pixels = frame_of(SHAPES, ("board", 320, 240, 0.0, 1.0)).pixels
    (whole,) = detector.detect(pixels)
    pixels[150:330, 356:420] = (200, 120, 220)  # over the right quarter
    (hidden,) = detector.detect(pixels)
    assert whole.visible > 0.95
    assert hidden.visible == pytest.approx(0.75, abs=0.08)
    assert hidden.box == pytest.approx(whole.box, abs=4)


@pytest.mark.parametrize("sigma", [1, 2, 3])
def test_blur_keeps_a_part_above_the_default_threshold(detector, sigma):
    frame = frame_of(SHAPES, ("board", 200, 240, 1.0, 0.9), ("left", 450, 240, -2.0, 0.9))
    found = detector.detect(cv2.GaussianBlur(frame.pixels, (0, 0), sigma))
    assert sorted(entry.label for entry in found) == ["board", "left"]
