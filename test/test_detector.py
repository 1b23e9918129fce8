"""The Detector's promises, on the session's library."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import threadpoolctl
from shapes import frame_of

import gabor_ica_detector as gid
from gabor_ica_detector.demo.parts import draw_parts
from gabor_ica_detector.demo.scene import draw_table
from gabor_ica_detector.geometry.boxes import iou
from gabor_ica_detector.kernels import pyramid
from gabor_ica_detector.methods.cascade import features

PARTS = draw_parts()


def labels_found(found, picture):
    """The labels of the true boxes that were found; fails on a false alarm."""
    truth = picture.annotations
    shared = iou(np.reshape([e.box for e in found], (-1, 4)), np.array([n.box for n in truth]))
    for entry, row in zip(found, shared, strict=True):
        assert row.max() > 0.7 and truth[row.argmax()].label == entry.label
    return sorted(entry.label for entry in found)


def test_every_part_is_found_best_first(detector, frames):
    for frame in frames:
        found = detector.detect(frame.pixels)
        assert labels_found(found, frame) == ["board", "bracket", "gear"]
        assert [entry.score for entry in found] == sorted((e.score for e in found), reverse=True)


def test_three_copies_give_three_boxes(detector):
    frame = frame_of(
        PARTS, ("gear", 120, 130, 0, 0.5), ("gear", 330, 300, 1, 0.9), ("gear", 520, 150, 2)
    )
    assert labels_found(detector.detect(frame.pixels), frame) == ["gear"] * 3


def test_a_crowd_of_copies_is_not_cut_short(detector):
    spots = [("gear", 40 + 70 * x, 36 + 68 * y, x + y, 0.38) for x in range(9) for y in range(7)]
    frame = frame_of(PARTS, *spots)
    assert len(labels_found(detector.detect(frame.pixels), frame)) >= 60


def test_a_grey_camera_works(detector, frames):
    grey = cv2.cvtColor(frames[0].pixels, cv2.COLOR_BGR2GRAY)
    found = detector.detect(grey)
    assert labels_found(found, frames[0]) == ["board", "bracket", "gear"]
    assert detector.detect(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)) == found


def test_a_higher_min_score_gives_the_lower_ones_results_filtered(detector, frames):
    everything = detector.with_settings(min_score=0).detect(frames[0].pixels)
    assert len(everything) > 3
    for least in (0.001, everything[1].score, 0.5):
        found = detector.with_settings(min_score=least).detect(frames[0].pixels)
        assert found == [entry for entry in everything if entry.score >= least]


def test_label_filters_only_filter(detector, frames):
    found = detector.detect(frames[0].pixels)
    gears = [entry for entry in found if entry.label == "gear"]
    assert detector.with_settings(labels=["gear"]).detect(frames[0].pixels) == gears
    strict = detector.with_settings(label_min_scores={"gear": 1}).detect(frames[0].pixels)
    assert strict == [entry for entry in found if entry not in gears]


def test_a_region_of_interest_keeps_the_frames_coordinates(detector, frames):
    wanted = next(entry for entry in detector.detect(frames[0].pixels) if entry.label == "board")
    x0, y0, x1, y1 = wanted.box
    (found,) = detector.with_settings(roi=(x0 - 25, y0 - 25, x1 + 25, y1 + 25)).detect(
        frames[0].pixels
    )
    assert found.box == pytest.approx(wanted.box, abs=1)
    assert found.anchor == pytest.approx(wanted.anchor, abs=1)
    assert detector.with_settings(roi=(700, 0, 800, 100)).detect(frames[0].pixels) == []


def test_a_size_range_holds_at_any_frame_size(detector):
    frame = frame_of(PARTS, ("board", 150, 150, 0.1, 0.2), ("gear", 400, 260, 0, 1.0))
    large = cv2.copyMakeBorder(frame.pixels, 0, 600, 0, 1280, cv2.BORDER_REPLICATE)
    for pixels in (frame.pixels, large):
        assert labels_found(
            detector.with_settings(min_size=24, max_size=60).detect(pixels), frame
        ) == ["board"]
        assert labels_found(detector.with_settings(min_size=100).detect(pixels), frame) == ["gear"]


@pytest.mark.parametrize("shape", [(1, 1), (1, 640), (487, 2), (7, 13), (31, 37), (479, 641)])
def test_frames_of_odd_sizes_in_one_stream(detector, frames, shape):
    before = detector.detect(frames[0].pixels)
    assert detector.detect(cv2.resize(draw_table(), shape[::-1])) == []
    assert detector.detect(frames[0].pixels) == before


def test_read_only_and_strided_frames_need_no_new_compile(detector, frames):
    expected = detector.detect(frames[0].pixels)
    compiled = [len(kernel.signatures) for kernel in (pyramid._halve, features._fill)]
    strided = np.repeat(frames[0].pixels, 2, axis=1)[:, ::2]
    strided.flags.writeable = False
    assert detector.detect(strided) == expected
    assert [len(kernel.signatures) for kernel in (pyramid._halve, features._fill)] == compiled


def test_threads_change_neither_the_results_nor_the_hosts_settings(detector, frames):
    settings = cv2.getNumThreads(), threadpoolctl.threadpool_info()
    pixels = [frame.pixels for frame in frames]
    alone = list(map(detector.with_settings(min_score=0).detect, pixels))
    with ThreadPoolExecutor(2) as callers:
        assert (
            list(callers.map(detector.with_settings(min_score=0, threads=3).detect, pixels))
            == alone
        )
    assert (cv2.getNumThreads(), threadpoolctl.threadpool_info()) == settings


def test_a_saved_library_gives_the_same_detections_in_a_new_process(
    detector, library_path, frames, tmp_path
):
    np.save(tmp_path / "frame.npy", frames[0].pixels)
    program = (
        "import sys, numpy, gabor_ica_detector as gid;"
        "print(gid.Detector(gid.Library.load(sys.argv[1])).detect(numpy.load(sys.argv[2])))"
    )
    command = [sys.executable, "-c", program, library_path, tmp_path / "frame.npy"]
    printed = subprocess.run(
        command, capture_output=True, text=True, check=True, timeout=300
    ).stdout
    expected = str(detector.detect(frames[0].pixels))
    # With numba 0.59, a process that has taught rounds a little otherwise than one that has not.
    number = re.compile(r"-?\d+\.\d+(?:e-\d+)?")
    assert number.split(printed.strip()) == number.split(expected)
    theirs, ours = (np.array(number.findall(text), float) for text in (printed, expected))
    assert theirs == pytest.approx(ours, abs=1e-3)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (np.zeros((48, 48, 3), np.float32), "uint8, not float32"),
        (np.zeros((48, 48, 4), np.uint8), "shape"),
        (np.zeros((0, 48, 3), np.uint8), "shape"),
        (None, "NumPy array"),
        (np.broadcast_to(np.uint8(0), (20000, 20000)), "20000x20000"),
    ],
)
def test_a_bad_frame_is_refused_by_cause(detector, frame, cause):
    with pytest.raises(gid.DetectorError, match=cause):
        detector.detect(frame)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"min_scor": 0.5}, "did you mean 'min_score'"),
        ({"min_score": 2}, "from 0 to 1"),
        ({"labels": ["gears"]}, "did you mean 'gear'"),
        ({"min_size": 10}, "24 pixels or more"),
        ({"roi": (10, 10, 5, 20)}, "x0 < x1"),
    ],
)
def test_a_bad_setting_is_refused_by_name(detector, settings, cause):
    with pytest.raises(gid.DetectorError, match=cause):
        detector.with_settings(**settings)
