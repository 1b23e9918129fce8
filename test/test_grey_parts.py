"""Every copy of a part is found, and nothing that only resembles it."""

import logging

import cv2
import numpy as np
import pytest
from grey_parts import METAL, Table, box, canvas, fasteners, match, polygon, regular, write_crops
from shapes import frame_of

import gabor_ica_detector as gid
from gabor_ica_detector.demo.parts import draw_parts
from gabor_ica_detector.methods.cascade import finder
from gabor_ica_detector.methods.cascade.candidates import CandidateSearch
from gabor_ica_detector.methods.cascade.verify.copies import RADIUS
from gabor_ica_detector.methods.cascade.verify.tiles import plan_tiles
from gabor_ica_detector.methods.cascade.verify.verifier import Verifier

KIT = fasteners()
BRACKET = KIT.taught["bracket"]


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def grey_detector(tmp_path_factory):
    crops = write_crops(KIT, tmp_path_factory.mktemp("crops"), np.random.default_rng(1))
    return gid.Detector(gid.teach(crops, effort=0.3))


@pytest.fixture(scope="module")
def tray():
    return Table(640, 480, np.random.default_rng(2)).scatter(BRACKET, 999, 1500)


def recall(detector, label, tables):
    """Fails if anything else is reported."""
    hits = []
    for table in tables:
        found = detector.detect(table.photograph())
        own = [match(found, label, wanted) for wanted in table.boxes]
        assert len(found) == len({id(hit) for hit in own if hit})
        hits += own
    return np.mean([hit is not None for hit in hits])


def stacked(random, cover, shift=(12, 10)):
    """A bracket under another part, and the share of it that shows."""
    table = Table(640, 480, random)
    table.lay(BRACKET, 320, 240, random.uniform(0, 360))
    table.lay(cover, 320 + shift[0], 240 + shift[1], random.uniform(0, 360), 10**6)
    return table, (table.owners == 0).sum() / table.areas[0]


def test_a_full_tray_is_found_whole(grey_detector, tray):
    assert len(tray.boxes) > 55
    assert recall(grey_detector, "bracket", [tray]) >= 0.97


def test_one_wave_and_the_copies_of_its_parts_find_a_tray_with_dim_ones(
    grey_detector, tray, monkeypatch
):
    frame = tray.photograph()
    frame = (frame * np.linspace(1, 0.7, 640).reshape(-1, *[1] * (frame.ndim - 2))).astype(np.uint8)
    everything = len(grey_detector.detect(frame))
    monkeypatch.setattr(CandidateSearch, "may_hold_more", lambda *_: False)
    assert len(grey_detector.detect(frame)) == everything >= 0.97 * len(tray.boxes)


def test_a_crowd_shares_a_tile_and_other_seeds_keep_their_own():
    crowd = 100 + 80.0 * np.indices((4, 4)).reshape(2, -1).T
    centres = np.r_[crowd, [(200, 200), (1500, 900), (420, 100)]]
    radii, templates = np.r_[np.full(18, 30.0), 20], np.r_[np.zeros(16, int), 1, 0, 0]
    contrasts = np.where(np.arange(19) == 5, 50.0, 100)
    shared, *own = plan_tiles(centres, radii, contrasts, templates, np.array([1600, 1200]))
    assert [tile.seed for tile in (shared, *own)] == [0, 16, 17, 18] and shared.contrast == 50
    half = np.array([shared.columns, shared.rows]) * shared.radius / RADIUS / 2
    assert (abs(crowd - (shared.x, shared.y)) + 2 * shared.radius < half).all()


def test_proposals_go_on_while_they_find_objects(grey_detector, tray, monkeypatch):
    monkeypatch.setattr(Verifier, "match_copies", lambda *_: None)
    frame = tray.photograph()
    waves = len(grey_detector.detect(frame))
    monkeypatch.setattr(CandidateSearch, "may_hold_more", lambda *_: False)
    assert waves > len(grey_detector.detect(frame)) + 3


def test_reaching_the_limit_of_objects_is_reported(grey_detector, tray, monkeypatch, caplog):
    with caplog.at_level(logging.WARNING):
        grey_detector.detect(tray.photograph())
        assert not caplog.text
        monkeypatch.setattr(finder, "MOST_OBJECTS", 20)
        grey_detector.detect(tray.photograph())
    assert "limit of 20 objects" in caplog.text


def test_a_thin_part_is_found_at_any_angle(grey_detector, random):
    tables = [Table(640, 480, random).scatter(KIT.taught["screw"], 4, 99) for _ in range(5)]
    assert recall(grey_detector, "screw", tables) >= 0.85


def test_thin_parts_in_a_heap_are_reported_at_their_whole_length(grey_detector, random):
    tables = [Table(640, 480, random).scatter(KIT.taught["screw"], 30, 1500) for _ in range(6)]
    found = [one for table in tables for one in grey_detector.detect(table.photograph())]
    assert len(found) > 50  # enough to judge their lengths by
    assert np.mean([one.oriented_box.width < 180 for one in found]) < 0.06


@pytest.mark.parametrize("name", KIT.look_alikes)
def test_an_untaught_look_alike_is_left_alone(grey_detector, random, name):
    table = Table(640, 480, random).scatter(KIT.look_alikes[name], 10, 99)
    assert grey_detector.detect(table.photograph()) == []


def test_a_mirror_image_and_a_print_contradict_a_cut_out(detector):
    bracket = draw_parts()["bracket"]
    printed = bracket.copy()
    for x in range(0, len(printed), 14):
        cv2.line(printed, (x, 0), (x, len(printed)), (30, 30, 30, 255), 2)
    printed[cv2.erode(bracket[..., 3], np.ones((13, 13))) < 255] = 0
    printed = np.where(printed[..., 3:] > 0, printed, bracket)
    parts = {"bracket": bracket, "mirrored": bracket[:, ::-1].copy(), "printed": printed}
    for angle in (0.3, 2.0, -1.4):
        counts = [len(detector.detect(frame_of(parts, (n, 320, 240, angle)).pixels)) for n in parts]
        assert counts == [1, 0, 0]


def test_min_match_rejects_a_bracket_that_lacks_a_hole(grey_detector, random):
    table = Table(640, 480, random)
    table.lay(BRACKET, 200, 200, 30)
    table.lay(polygon(BRACKET.copy(), regular(6, x=22, y=-12), METAL), 420, 300, 140)
    frame = table.photograph()
    good, faulty = (match(grey_detector.detect(frame), "bracket", place) for place in table.boxes)
    assert good.match > 0.96 and 0.8 < faulty.match < 0.94
    assert faulty.visible > 0.95
    assert grey_detector.with_settings(min_match=0.95).detect(frame) == [good]


def test_visible_tells_which_of_two_grey_parts_is_on_top(grey_detector, random):
    errors = []
    while len(errors) < 12:
        table, shown = stacked(random, BRACKET)
        if 0.6 < shown < 0.85:
            frame = table.photograph()
            under, top = (match(grey_detector.detect(frame), "bracket", b) for b in table.boxes)
            errors.append(abs(under.visible - shown) if under and under != top else 1)
            assert grey_detector.with_settings(min_visible=0.9).detect(frame) in ([top], [])
    assert np.quantile(errors, 0.75) < 0.1


def test_visible_sees_an_untaught_part_of_the_same_grey(grey_detector, random):
    errors = []
    while len(errors) < 8:
        table, shown = stacked(random, box(canvas(), -14, -22, 28, 44), (22, 0))
        if 0.65 < shown < 0.85:
            under = match(grey_detector.detect(table.photograph()), "bracket", table.boxes[0])
            errors.append(abs(under.visible - shown) if under else 1)
    assert np.median(errors) < 0.12


def test_max_detections_keeps_the_best(grey_detector, tray):
    frame = tray.photograph()
    assert (
        grey_detector.with_settings(max_detections=5).detect(frame)
        == (grey_detector.detect(frame)[:5])
    )
