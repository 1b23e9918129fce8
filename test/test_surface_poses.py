"""Poses of parts that were taught from pictures, against rendered scenes with known answers."""

import dataclasses
import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import gabor_ica_detector as gid
from gabor_ica_detector.demo.workcell import (
    CAMERA,
    THICKNESS,
    LaidPart,
    camera_pose,
    photograph,
    random_scene,
)
from gabor_ica_detector.formats.drawing import draw_detections
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.pose.locating import locate
from gabor_ica_detector.pose.picking import pick_order


@pytest.mark.parametrize("source", ["depth", "plane"])
@pytest.mark.parametrize("tilt", [0, 20, 35, 45])
def test_place_normal_and_turn_on_a_tilted_table(detector, tilt, source):
    distances = []
    for seed in range(3):
        parts, viewpoint = random_scene(math.radians(tilt), np.random.default_rng([tilt, seed]))
        pixels, depth = photograph(parts, viewpoint, seed)
        given = {"depth": depth, "plane": np.array([0, 0, 1, -THICKNESS]) @ viewpoint}
        detections = detector.with_settings(min_score=0.2).detect(
            pixels, camera=CAMERA.matrix, **{source: given[source]}
        )
        for part in parts:
            found = next(one for one in detections if one.label == part.label)
            truth = np.linalg.solve(viewpoint, part.true_pose(detector.library))
            error = np.linalg.solve(truth, found.pose)
            assert np.linalg.norm(error[:3, 3]) < 0.003
            assert error[2, 2] > math.cos(math.radians(2))
            assert abs(math.atan2(error[1, 0], error[0, 0])) < math.radians(2)
            assert found.pickable
            height = THICKNESS if source == "depth" else 0
            assert found.box_3d.size[2] == pytest.approx(height, abs=0.001)
            if part.label == "board":
                # At a tilt, the box may take in the side that shows.
                excess = np.subtract(found.box_3d.size[:2], (0.091, 0.06))
                assert excess.min() > -0.002 and excess.max() < 0.002 + THICKNESS * (tilt > 0)
            turn = Rotation.from_matrix(found.pose[:3, :3] @ truth[:3, :3].T).as_rotvec()
            off = np.r_[found.pose[:3, 3] - truth[:3, 3], turn]
            distances.append(off @ np.linalg.solve(found.covariance, off))
    # Chi-squared with six degrees of freedom: the covariance is neither too sure, nor useless.
    assert 0.03 < np.mean(distances) < 12


def test_there_is_no_pose_without_a_camera_or_a_range(detector, frames):
    pixels, unread = frames[0].pixels, np.full((480, 640), np.nan, np.float32)
    for given in ({"depth": unread}, {"camera": CAMERA}, {"camera": CAMERA, "depth": unread}):
        found = detector.detect(pixels, **given)
        assert found == detector.detect(pixels) != []
        assert all(one.pose is one.pickable is None for one in found)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"depth": np.ones((480, 640), np.uint16)}, "float array of metres"),
        ({"depth": np.ones((480, 848), np.float32)}, "not aligned"),
        ({"camera": np.eye(4)}, "3x3"),
        ({"camera": CAMERA.matrix.T}, "fx, 0, cx"),
        ({"plane": (0, 0, 1)}, "a, b, c, d"),
        ({"plane": (0, 0, 1, 0)}, "through the camera"),
    ],
)
def test_what_cannot_give_a_pose_is_refused(detector, frames, given, words):
    with pytest.raises(InputError, match=words):
        detector.detect(frames[0].pixels, **{"camera": CAMERA} | given)


def test_a_camera_is_read_from_a_ros_calibration_file(tmp_path):
    (path := tmp_path / "ost.yaml").write_text(
        "image_width: 1280\nimage_height: 960\ncamera_name: left\ndistortion_model: plumb_bob\n"
        "camera_matrix: {rows: 3, cols: 3, data: [1000, 0, 639.5, 0, 1000, 479.5, 0, 0, 1]}\n"
        "distortion_coefficients: {rows: 1, cols: 5, data: [-2e-1, 0, 0, 0, 0]}\n"
        "projection_matrix: {data: [800, 0, 639.5, 0, 0, 800, 479.5, 0, 0, 0, 1, 0]}\n"
    )
    point = np.array([[0.5, 0, 1]])
    raw, rectified = (gid.Camera.load(path, flag).for_size((640, 480)) for flag in (False, True))
    assert raw.project(point)[0] == pytest.approx((320 + 250 * (1 - 0.2 * 0.25), 240))
    assert rectified.project(point)[0] == pytest.approx((520, 240))
    path.write_text("image_width: 1280")
    with pytest.raises(InputError, match="camera_matrix"):
        gid.Camera.load(path)


def square(left, top, side=100, score=0.9, **fields):
    return gid.Detection("part", score, (left, top, left + side, top + side), 0.0, **fields)


def test_a_thin_ring_on_a_tilted_table_is_not_taken_for_the_table_in_its_hole():
    normal = np.array([0, math.sin(0.7), math.cos(0.7)])
    rays = CAMERA.rays(np.indices((640, 480)).T + 0.5).reshape(480, 640, 3)
    distance = np.full((480, 640), 0.4)
    distance[190:290, 270:370], distance[215:265, 295:345] = 0.395, 0.4
    depth = distance / (rays @ normal) + np.random.default_rng(0).normal(0, 0.001, (480, 640))
    (found,) = locate([square(270, 190)], CAMERA, depth.astype(np.float32))
    assert found.pose[:3, 3] @ normal == pytest.approx(0.395, abs=0.0005)
    assert found.box_3d.size[2] == pytest.approx(0.005, abs=0.0005)


def test_covered_parts_come_last_and_a_covered_or_unseen_anchor_gets_no_grasp():
    detections = [
        square(100, 100, score=0.99, visible=0.7),  # a corner is under the next one
        square(170, 170, score=0.6, visible=1.0),
        square(400, 100, visible=0.5),  # its anchor is under the next one
        square(430, 110, score=0.8, visible=0.98),
        square(-60, 300, visible=0.4),
    ]
    located = locate(detections, CAMERA, plane=(0, 0, 1, -1))
    assert all(found.pose is not None for found in located)
    assert pick_order(located) == [3, 1, 0]
    unknown = [dataclasses.replace(found, visible=None) for found in detections[2:4]]
    assert pick_order(locate(unknown, CAMERA, plane=(0, 0, 1, -1))) == []


@pytest.mark.parametrize("labels", [(), ("board",)])
def test_a_part_over_an_anchor_counts_even_if_its_label_is_not_asked_for(detector, labels):
    parts = LaidPart("board", 0, 0), LaidPart("gear", 0.036, 0.02, top=2 * THICKNESS)
    pixels, depth = photograph(parts, camera_pose(0.1))
    detector = detector.with_settings(labels=labels, label_min_scores={"board": 0.05})
    found = {one.label: one for one in detector.detect(pixels, CAMERA, depth)[::-1]}
    assert found["board"].pickable is False
    assert "gear" not in found if labels else found["gear"].pickable


def test_the_part_on_top_still_covers_when_it_is_filtered_out(detector):
    parts = LaidPart("board", 0, 0), LaidPart("gear", 0.036, 0.02, top=2 * THICKNESS)
    pixels, _ = photograph(parts, viewpoint := camera_pose(0.1))
    detector = detector.with_settings(label_min_scores={"board": 0.05}, labels=["board"])
    (board, *_), withheld = detector.detect_2d(pixels)
    plane = np.array([0, 0, 1, -THICKNESS]) @ viewpoint
    assert detector.add_poses([board], pixels, CAMERA, None, plane, withheld)[0].pickable is False
    assert detector.add_poses([board], pixels, CAMERA, None, plane)[0].pickable


def test_depth_shows_an_untaught_thing_over_the_anchor():
    depth = np.ones((480, 640), np.float32)
    depth[200:300, 300:400] = 0.98
    assert locate([square(300, 200)], CAMERA, depth)[0].pickable
    depth[:, 335:365] = 0.9
    (found,) = locate([square(300, 200)], CAMERA, depth)
    assert (found.pose[2, 3], found.pickable) == (pytest.approx(0.98), False)


def test_the_axes_are_drawn_from_the_anchor():
    turned = dataclasses.replace(square(270, 190), angle=math.pi / 2)
    located = locate([turned], CAMERA, plane=(0, 0, 1, -1))
    drawn = draw_detections(np.zeros((480, 640, 3), np.uint8), located, None, CAMERA.project)
    assert drawn[210, 320].argmax() == 2  # x, in red, points up the screen
    assert drawn[240, 350].argmax() == 1  # y, in green, to the right
