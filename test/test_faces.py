"""Registration: which views share a face, and the angle and the anchor that they then give."""

import math
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from shapes import MIDDLE, cut_out, draw_shapes, frame_of, polygon, turned

import gabor_ica_detector as gid
from gabor_ica_detector.geometry.transforms import rotation_and_scale, similarity
from gabor_ica_detector.kernels.threads import SERIAL
from gabor_ica_detector.methods import describe_library
from gabor_ica_detector.methods.cascade.training.tolerances import contradiction_tolerances
from gabor_ica_detector.methods.cascade.verify import evidence
from gabor_ica_detector.methods.cascade.verify.angles import AngleVote
from gabor_ica_detector.methods.cascade.verify.detections import _oriented_boxes
from gabor_ica_detector.methods.cascade.verify.gallery import MOST_VIEWS, Gallery
from gabor_ica_detector.methods.cascade.verify.padded_view import PaddedView
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.settings import TeachSettings
from gabor_ica_detector.teaching.views import collect_views

SHAPES = draw_shapes()
GRIP = (MIDDLE + 40.0, MIDDLE - 25.0)


def jug(azimuth, roll=0):
    """A solid: a body with an opening, and a spout and a handle that swing round it."""
    part, swing = np.zeros_like(SHAPES["nut"]), math.cos(math.radians(azimuth))
    body, dark, depth = (150, 90, 40, 255), (60, 30, 15, 255), 8 + azimuth // 5
    loop = 8 + round(16 * abs(swing)), 26
    cv2.ellipse(part, (80 - round(42 * swing), 85), loop, 0, 0, 360, body, 8)
    cv2.fillPoly(part, [np.array([(44, 40), (116, 40), (104, 132), (56, 132)])], body)
    cv2.ellipse(part, (80, 132), (24, depth // 2), 0, 0, 360, body, -1)
    cv2.line(part, (80, 90), (80 + round(62 * swing), 50), body, 12)
    cv2.ellipse(part, (80, 40), (36, depth), 0, 0, 360, dark, -1)
    return turned(part, roll)


def clip():
    """A C, whose centroid is in the air."""
    part = np.zeros_like(SHAPES["nut"])
    return cv2.ellipse(part, (MIDDLE, MIDDLE), (56, 56), 0, 50, 310, (40, 160, 220, 255), 20)


def gallery_of(pictures):
    views, _ = collect_views(pictures, set(), SERIAL)
    return Gallery.of(LibraryContents(TeachSettings(), tuple(views)), SERIAL), views


@pytest.fixture(scope="module")
def library():
    lid = (MIDDLE + 20.0, 60.0)
    pictures = [
        cut_out(f"jug{a}", "jug", jug(a, roll=a), None if a else lid) for a in (0, 20, 40, 60, 85)
    ]
    pictures += [cut_out("clip", "clip", clip())]
    pictures += [cut_out("front", "plate", SHAPES["left"], (50.0, 50.0))]
    pictures += [cut_out("back", "plate", SHAPES["right"])]
    return gid.teach(pictures, effort=0.1)


def best(library, part, *pose):
    frame = frame_of({"part": part}, ("part", *pose))
    return gid.Detector(library, min_score=0).detect(frame.pixels)[0], frame.annotations[0]


def test_the_angle_and_the_anchor_of_a_turning_solid_do_not_jump(library):
    anchors = []
    for azimuth in range(0, 90, 8):
        found, _ = best(library, jug(azimuth)[20:-20, 20:-20], 320, 240, 0.5, 1.0)
        assert found.view == "jug0"
        assert found.angle == pytest.approx(0.5, abs=math.radians(7))
        anchors.append(complex(*found.anchor))
    assert abs(anchors[0] - (320 + 240j - 40j * np.exp(-0.5j))) < 1.5  # the middle of the opening
    assert abs(np.diff(anchors)).max() < 6


@pytest.mark.parametrize("error", [-0.25, 0.25])
def test_the_views_outvote_the_angle_of_a_loose_fit_only(error):
    gallery, _ = gallery_of([cut_out("v", "jug", jug(a, a)) for a in (0, 30, 60)])
    seen = PaddedView.of(gallery_of([cut_out("v", "jug", jug(15, 100))])[1][0])
    truth, measures = math.radians(-100), np.zeros((2, evidence.MEASURES))
    measures[:, evidence.HALF] = 0.5, 0.95
    poses = np.array([seen.pose[:2] @ similarity(1, truth + error)] * 2)
    matches = SimpleNamespace(templates=np.zeros(2, int), poses=poses, measures=measures)
    loose, tight = AngleVote(gallery)(
        seen.pyramid, matches, np.arange(2), np.full(2, truth + error)
    )
    assert loose == pytest.approx(truth, abs=0.08) and tight == truth + error


def test_a_solid_of_one_face_is_still_learned_mirrored():
    gallery, _ = gallery_of([cut_out("v", "jug", jug(a)) for a in range(0, 181, 36)])
    assert not gallery.registration.reference.any() and gallery.many_sided().all()


def test_a_solid_of_few_looks_may_be_contradicted_and_a_flat_part_may_not():
    pictures = [cut_out("v", "jug", jug(a)) for a in range(0, 50, 5)]
    pictures += [cut_out("v", "flat", turned(SHAPES["left"], a)) for a in (0, 50, 170)]
    gallery, views = gallery_of(pictures)
    library = LibraryContents(TeachSettings(), tuple(views))
    solid, flat = contradiction_tolerances(library, gallery, SERIAL)
    assert not gallery.many_sided().any() and solid == 1 and flat < 0.1


def test_a_flat_part_keeps_its_two_sides_and_is_not_learned_mirrored(library):
    gallery = Gallery.from_arrays(library.arrays)
    assert gallery.registration.reference.tolist() == [0, 0, 0, 0, 0, 5, 6, 7]
    assert not gallery.many_sided()[1:].any()


def test_two_prints_on_one_outline_are_two_faces():
    front, back = polygon(4, (200, 200, 200)), polygon(4, (200, 200, 200))
    for radius in (10, 24, 38):
        cv2.circle(front, (MIDDLE - 5, MIDDLE), radius, (20, 20, 20, 255), 6)
    for x in range(50, 115, 14):
        cv2.line(back, (x, 55), (x, 120 - x // 5), (20, 20, 20, 255), 6)
    gallery, _ = gallery_of([cut_out("front", "tag", front), cut_out("back", "tag", back)])
    assert gallery.registration.reference.tolist() == [0, 1]


def test_a_face_without_the_labels_anchor_is_named(library, gabor_ica, tmp_path):
    [note] = [note for note in library.notes if "anchor" in note]
    assert note.startswith("'plate' has no anchor on the face of back,")
    library.save(tmp_path / "a.gica")
    rows = [line.split()[:4] for line in gabor_ica("inspect", tmp_path / "a.gica").out.splitlines()]
    for row in "jug jug0 5 marked", "clip clip 1 default", "plate back 1 missing":
        assert row.split() in rows


def test_a_default_anchor_lies_on_the_object(library):
    for angle in (0.0, 1.0, -2.5):
        found, truth = best(library, clip(), 320, 240, angle, 0.8)
        x, y = map(int, found.anchor)
        assert truth.mask[y - 3 : y + 4, x - 3 : x + 4].all()


def test_a_default_anchor_avoids_the_hole_of_a_ring_that_was_only_boxed():
    pixels = cv2.circle(np.full((200, 200, 3), 60, np.uint8), (100, 100), 40, (200,) * 3, 20)
    picture = gid.Picture("ring", pixels, (gid.Annotation("ring", (49, 49, 152, 152)),))
    gallery, (view,) = gallery_of([picture])
    anchor = gallery.registration.view_anchor[0] + view.origin
    assert math.dist(anchor, (100, 100)) == pytest.approx(40, abs=4)


def test_an_anchor_on_any_of_very_many_views_is_kept():
    pictures = [cut_out(str(n), "board", SHAPES["board"]) for n in range(2 * MOST_VIEWS - 1)]
    pictures[1] = cut_out("marked", "board", SHAPES["board"], GRIP)
    gallery, views = gallery_of(pictures)
    assert len(gallery.views) == MOST_VIEWS
    assert abs(gallery.registration.view_anchor + views[0].origin - GRIP).max() < 0.5


def test_a_second_mark_counts_unless_it_repeats_the_first():
    marks = GRIP, np.add(GRIP, 1.5), (40.0, 90.0)
    gallery, views = gallery_of([cut_out("v", "board", SHAPES["board"], (*m,)) for m in marks])
    anchors = gallery.registration.view_anchor + views[0].origin
    np.testing.assert_allclose(anchors, [GRIP, GRIP, marks[2]], atol=0.3)


def test_turns_are_averaged_round_a_loop_of_views():
    azimuths = [*range(0, 90, 10), *range(85, 0, -10)]
    gallery, _ = gallery_of([cut_out("v", "jug", jug(a, 20 * n)) for n, a in enumerate(azimuths)])
    turns = rotation_and_scale(gallery.registration.from_reference)
    errors = np.angle(turns * np.exp(1j * np.radians(20 * np.arange(len(azimuths)))))
    assert np.degrees(abs(errors)).max() < 7


@pytest.mark.parametrize(("height", "expected"), [(30, (60, 30, 0)), (90, (90, 60, 90))])
def test_the_width_of_an_oriented_box_is_its_long_side(height, expected):
    hull = np.array([[(0, 0), (60, 0), (60, height), (0, height)]], float)
    _, _, long, short, angle = _oriented_boxes(hull, np.zeros(1))[0]
    assert (long, short, math.degrees(angle) % 180) == pytest.approx(expected)


def test_inspect_draws_the_map_that_runs(library):
    changed = {
        name: -array if name.startswith("local/") else array
        for name, array in library.arrays.items()
    }
    before, after = describe_library(library), describe_library(replace(library, arrays=changed))
    assert not np.array_equal(before["components"], after["components"])
