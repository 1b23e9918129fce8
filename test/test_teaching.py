"""`teach`: cut-outs, advice, edits, repeatability and refusals."""

import itertools

import cv2
import numpy as np
import pytest
from shapes import cut_out, draw_shapes, frame_of, polygon

import gabor_ica_detector as gid
from gabor_ica_detector.demo.scene import draw_table
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.methods.cascade.training import schedule
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.search import SizeRanges
from gabor_ica_detector.model.settings import SizeSettings, TeachSettings
from gabor_ica_detector.teaching.review import view_notes
from gabor_ica_detector.teaching.views import MOST_BACKDROPS, collect_views, without_repeats

SHAPES = draw_shapes()


def collected(*pictures):
    return collect_views(pictures, set(), Workers(1))


def overlap(first, second):
    return ((first > 0) & (second > 0)).sum() / ((first > 0) | (second > 0)).sum()


def on_backdrop(part, backdrop, name="photo"):
    cover = part[..., 3:] / 255
    pixels = (part[..., :3] * cover + backdrop * (1 - cover)).round().astype(np.uint8)
    return gid.Picture(name, pixels, (gid.Annotation(name, (0, 0, *pixels.shape[1::-1])),), False)


def labels_in(library, *placements):
    return sorted(
        e.label for e in gid.Detector(library).detect(frame_of(SHAPES, *placements).pixels)
    )


def assert_mask(view, truth):
    (left, top), (height, width) = view.origin, view.shape
    assert overlap(view.mask, truth[top : top + height, left : left + width]) > 0.9


@pytest.mark.parametrize("backdrop", [255, (40, 160, 40), np.linspace(170, 230, 160)[:, None]])
def test_an_object_is_cut_from_a_plain_or_shaded_backdrop(backdrop):
    (view,), _ = collected(on_backdrop(SHAPES["left"], np.array(backdrop)))
    assert view.traced
    assert_mask(view, SHAPES["left"][..., 3] > 127)


def crop_of_a_tray(*neighbours, shadow=0):
    """A bright ring with a tab on a dark table, with discs at (x, y, radius) round it."""
    pixels, own = np.full((100, 100, 3), 70, np.uint8), np.zeros((100, 100), np.uint8)
    cv2.circle(own, (46, 50), 28, 255, 12)
    own[44:56, 76:90] = 255
    solid = own.copy()
    for x, y, radius in neighbours:
        cv2.circle(solid, (x, y), radius, 255, -1)
    pixels[cv2.dilate(solid, np.ones((3, 3)), iterations=shadow) > 0] = 20
    pixels[solid > 0] = 70, 165, 200
    return gid.Picture("crop", pixels, (gid.Annotation("tab", (0, 0, 100, 100)),), False), own


@pytest.mark.parametrize(
    ("neighbours", "shadow"),
    [
        ([(0, 0, 25)], 0),
        ([(0, 0, 29)], 2),  # so close that the shadows meet
        ([(0, 0, 20), (99, 0, 25), (0, 99, 18), (99, 99, 25)], 0),  # on nearly half of the rim
    ],
)
def test_neighbours_in_a_crop_are_not_taken_for_the_object(neighbours, shadow):
    picture, truth = crop_of_a_tray(*neighbours, shadow=shadow)
    (view,), _ = collected(picture)
    assert view.box == pytest.approx(collected(crop_of_a_tray(shadow=shadow)[0])[0][0].box, abs=1)
    assert np.count_nonzero(view.mask) >= 0.95 * np.count_nonzero(truth)
    assert not view_notes([view])


def test_a_neighbour_that_touches_is_named():
    (note,) = view_notes(collected(crop_of_a_tray((0, 0, 38))[0])[0])
    assert "touches something" in note


def test_both_pieces_of_a_tightly_cropped_object_are_kept():
    pixels = np.full((100, 100, 3), 70, np.uint8)
    cv2.circle(pixels, (35, 35), 35, (200, 200, 200), -1)
    cv2.circle(pixels, (82, 82), 18, (200, 200, 200), -1)
    picture = gid.Picture("crop", pixels, (gid.Annotation("pair", (0, 0, 100, 100)),), False)
    (view,), _ = collected(picture)
    assert view.box == (0, 0, 100, 100) and view.traced and not view_notes([view])


def test_an_object_is_cut_from_its_box():
    frame = frame_of(SHAPES, ("board", 300, 200, 0.6, 0.8))
    (truth,) = frame.annotations
    (view,), _ = collected(gid.Picture("f", frame.pixels, (gid.Annotation("board", truth.box),)))
    assert_mask(view, truth.mask)


def test_a_thin_part_that_lies_aslant_is_cut_from_its_box():
    pixels, truth = np.full((240, 320, 3), 70, np.uint8), np.zeros((240, 320), np.uint8)
    cv2.line(truth, (100, 60), (200, 170), 255, 3)
    cv2.line(pixels, (175, 90), (260, 20), (190, 190, 190), 3)  # a neighbour, partly in the box
    pixels[truth > 0] = 190
    (view,), _ = collected(gid.Picture("f", pixels, (gid.Annotation("pin", (98, 58, 203, 173)),)))
    assert_mask(view, truth)


def test_a_busy_crop_and_a_tiny_object_are_named():
    busy = cv2.resize(np.random.default_rng(0).integers(0, 256, (9, 9, 3), np.uint8), (90, 90))
    crop = gid.Picture("crop.png", busy, (gid.Annotation("card", (0, 0, 90, 90)),), False)
    views, _ = collected(crop, frame_of(SHAPES, ("ball", 99, 99, 0, 0.1), ("nut", 300, 200)))
    assert views[0].mask.all()
    first, second = view_notes(views)
    assert "crop.png ('card') has no plain backdrop" in first
    assert "frame#1 ('ball') is only 14 pixels long" in second


def test_very_many_frames_are_thinned_but_no_view_is_lost():
    picture = cut_out("same", "ball", SHAPES["ball"])
    views, backdrops = collected(*[gid.Picture("same", picture.pixels, picture.annotations)] * 450)
    assert len({view.name for view in views}) == 450
    assert MOST_BACKDROPS // 2 <= len(backdrops) <= MOST_BACKDROPS


def test_the_sizes_searched_follow_the_taught_frames():
    views, _ = collected(frame_of(SHAPES, ("ball", 300, 200, 0, 1.0)))
    ranges = SizeRanges(LibraryContents(TeachSettings(), tuple(views)), SizeSettings())
    searches = [ranges.search(side) for side in (640, 1280, 320)]
    expected = np.array([(2 / 3, 1.7), (2 / 3, 3.4), (1 / 3, 1.7)]) * views[0].size
    np.testing.assert_allclose([(each.smallest, each.largest) for each in searches], expected)


def test_one_small_picture_on_white_finds_the_object_four_times_as_large():
    small = cv2.resize(
        on_backdrop(SHAPES["board"], 255).pixels, (56, 56), interpolation=cv2.INTER_AREA
    )
    picture = gid.Picture("small", small, (gid.Annotation("board", (0, 0, 56, 56)),), False)
    library = gid.teach([picture], effort=0.08)
    assert labels_in(library, ("board", 320, 240, 2.0, 1.4), ("left", 90, 90)) == ["board"]
    assert not any(gid.Detector(library).detect(draw_table(seed)) for seed in range(8))


def test_a_rotation_range_and_the_same_library_from_any_number_of_threads():
    pictures, steps = [cut_out("left", "left", SHAPES["left"])], []
    settings = {"effort": 0.04, "max_angle": 30}
    library = gid.teach(
        pictures, threads=1, progress=lambda _, share: steps.append(share), **settings
    )
    again = gid.teach(pictures, threads=3, **settings)
    np.testing.assert_equal(again.arrays, library.arrays)
    assert steps == sorted(steps) and steps[-1] == 1
    assert labels_in(library, ("left", 320, 240, 0.4)) == ["left"]
    assert labels_in(library, ("left", 320, 240, 2.8)) == []


def test_adding_and_removing_report_on_the_other_labels(library):
    before = {name: array.copy() for name, array in library.arrays.items()}
    edited = gid.teach([cut_out("ball", "ball", SHAPES["ball"])], base=library, remove=["gear"])
    assert edited.labels == ("board", "bracket", "ball") and edited.revision == 2
    assert [note.split(":")[0] for note in edited.notes if "before" in note] == [
        "'board'",
        "'bracket'",
    ]
    assert labels_in(edited, ("ball", 150, 150), ("board", 400, 300, 1.0)) == ["ball", "board"]
    np.testing.assert_equal(library.arrays, before)


def test_an_edit_stays_near_the_old_weights_unless_most_labels_are_new(library, monkeypatch):
    def likeness(edited):
        return np.corrcoef(*(own.arrays["head/0"].ravel() for own in (library, edited)))[0, 1]

    averaged = likeness(gid.teach(None, base=library, remove="gear"))
    monkeypatch.setattr(schedule, "OLD_WEIGHTS", 0.0)
    assert 1 - averaged < (1 - likeness(gid.teach(None, base=library, remove="gear"))) / 2
    new = [cut_out(label, label, SHAPES[label]) for label in ("ball", "nut")]
    assert likeness(gid.teach(new, base=library, remove=["gear", "board"])) < 0.9 < averaged


def test_adding_a_folder_again_repeats_nothing(library_path, objects_folder, background_folder):
    base = gid.Library.load(library_path)
    edited = gid.teach(objects_folder, background=background_folder, base=base, effort=0.02)
    assert [view.name for view in edited.views] == [view.name for view in base.views]
    assert len(edited.backdrops) == len(base.backdrops)


def test_a_frame_with_a_newly_marked_object_is_added_whole():
    frame, other = (
        frame_of(SHAPES, ("ball", 99, 99), ("nut", 300, 200)),
        cut_out("x", "x", SHAPES["rod"]),
    )
    old = collected(gid.Picture("frame", frame.pixels, frame.annotations[:1]), other)
    views, frames = without_repeats(*collected(frame, other), *old)
    assert [view.label for view in views] == ["ball", "nut"] and len(frames) == 1
    assert without_repeats(*collected(frame), *collected(frame)) == ([], [])


def test_two_labels_of_one_look_are_reported():
    twins = [cut_out(name, name, SHAPES["ball"]) for name in ("this", "that")]
    assert any("was taken for" in note for note in gid.teach(twins, effort=0.04).notes)


@pytest.mark.parametrize("count", [10, 80])
def test_false_alarms_do_not_grow_with_the_number_of_objects(count):
    colours = itertools.product((30, 130, 230), repeat=3)
    looks = [(corners, colour) for colour in colours if np.ptp(colour) for corners in (5, 6, 8, 50)]
    pictures = [cut_out(str(look), str(look), polygon(*look)) for look in looks[:count]]
    detector = gid.Detector(gid.teach(pictures, effort=0.04))
    assert sum(len(detector.detect(draw_table(seed))) for seed in range(20)) <= 1
    frame = frame_of({"part": polygon(*looks[0])}, ("part", 320, 240))
    best = detector.with_settings(min_score=0).detect(frame.pixels)[0]
    assert best.box == pytest.approx(frame.annotations[0].box, abs=8)


def with_note(**note):
    return [gid.Picture("p.png", draw_table(), (gid.Annotation("a", **note),))]


@pytest.mark.parametrize(
    ("source", "settings", "cause"),
    [
        ([], {}, "no objects to teach"),
        (None, {}, "at least one label"),
        (with_note(box=(700, 0, 800, 50)), {}, "p.png: the box of 'a' is empty or off the picture"),
        (with_note(box=(0, 0, 50, 50), mask=np.ones((5, 5), np.uint8)), {}, "p.png: the mask"),
        (with_note(box=(0, 0, 50, 50)), {"label_sizes": {"b": (30, 60)}}, "unknown label 'b'"),
        ([gid.Picture("p.png", np.zeros((9, 9, 3)))], {}, "p.png: pixels must be BGR uint8"),
        ([], {"transform": "gabour"}, "did you mean 'gabor'"),
        ([], {"options": {"gabor.sigm": 2}}, "did you mean 'gabor.sigma'"),
        ([], {"remove": ["a"]}, "unknown label 'a'"),
    ],
)
def test_bad_input_is_refused_by_cause(source, settings, cause):
    with pytest.raises(gid.DetectorError, match=cause):
        gid.teach(source, **settings)
