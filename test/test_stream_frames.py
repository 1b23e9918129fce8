"""The frames that results are in, and the TF frames that objects get, on scripted detections."""

import dataclasses
import math

import camera_messages as camera
import numpy as np
import pytest
from scripted import CUP, Run

from gabor_ica_detector.model.detection import Box3D
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.pose.rigid import offset_from
from gabor_ica_detector.stream.camera_info import named_rectified
from gabor_ica_detector.stream.messages import read_pose
from gabor_ica_detector.stream.results import Result
from gabor_ica_detector.stream.tf_buffer import TfBuffer

MOUNT = offset_from((0, 0, -0.1, 180, 0, 0))
"""The camera on its wrist, looking down."""
SEEN = offset_from((0.1, 0, 1, 0, 0, -math.degrees(CUP.angle)))
"""The cup from a metre away."""


def wrist(seconds):
    return offset_from((0.5 * seconds, 0.2, 1.1, 0, 0, 40 * seconds))


class Robot(Run):
    def __init__(self, *found, table_plane=(0, 0, 1, 0), **settings):
        super().__init__(*found, target_frame="base", table_plane=table_plane, **settings)
        self.info()
        self.send("tf_static", 0, ("/wrist", "/camera", MOUNT))

    def send(self, role, seconds, *links):
        self.pipeline.on_companion(role, camera.transforms(seconds, *links))

    def move(self, *times):
        for seconds in times:
            self.send("tf", seconds, ("base", "wrist", wrist(seconds)))


def test_a_moving_camera_is_placed_at_the_images_stamp_and_the_table_stays():
    run = Robot(grasp_offsets={"cup": (0.01, 0, 0.02, 0, 0, 90)})
    run.send("tf", 0.1, ("map", "base", MOUNT))  # stale, but not on the way
    run.move(1.0)
    run.image(1.03)
    assert (len(run.out["detections"]), run.results) == (1, [])
    run.move(1.1, 1.2)
    truth = wrist(1.03) @ MOUNT @ SEEN
    (message,), (grasps,), (links,) = (run.out[n] for n in ("detections_3d", "grasps", "/tf"))
    assert (
        message.header == grasps.header == links.transforms[0].header == camera.header(1.03, "base")
    )
    assert run.out["detections"][0].header.frame_id == "camera"
    pose = message.detections[0].results[0].pose
    assert read_pose(pose.pose) == pytest.approx(truth, abs=1e-6)
    assert pose.pose.position.z == pytest.approx(0, abs=1e-9)
    assert (np.linalg.eigvalsh(pose.covariance.reshape(6, 6)) > 0).all()
    grasp = read_pose(grasps.poses[0])
    assert grasp[:3, 3] == pytest.approx((truth @ (0.01, 0, 0.02, 1))[:3], abs=1e-6)
    assert grasp[:3, 0] == pytest.approx(truth[:3, 1], abs=1e-6)


@pytest.mark.parametrize(
    ("times", "words"),
    [
        ((), "roots are wrist and base"),
        ((0.8, 0.99), "base -> wrist is stale"),
        ((1.01, 1.1), "base -> wrist starts after"),
        ((0.5, 1.1), "tf_max_gap"),
    ],
)
def test_a_missing_or_stale_transform_gives_no_pose_and_names_the_frames(times, words):
    run = Robot()
    run.move(*times)
    run.image(1.0)
    run.image(1.6)
    result = run.results[0]
    assert "no transform from camera to base" in result.problem and words in result.problem
    assert result.detections[0].pose is None
    assert run.out["detections_3d"] == run.out["/tf"] == run.out["grasps"][0].poses == []


def test_transforms_from_before_a_jump_back_in_time_are_not_used():
    run = Robot()
    run.move(*np.arange(1, 3, 0.1))
    run.image(2.5)
    run.image(1.5)
    assert len(run.results) == 1
    run.send("tf", 1.5, ("base", "wrist", wrist(0)))
    assert run.results[1].detections[0].pose == pytest.approx(wrist(0) @ MOUNT @ SEEN, abs=1e-6)


def test_the_buffer_goes_up_and_down_the_tree_and_ignores_bad_links():
    buffer, tool = TfBuffer(), offset_from((1, 2, 3, 10, 20, 30))
    links = ("base", "camera", MOUNT), ("base", "tool", tool), ("a", "b", tool), ("b", "a", tool)
    buffer.add(camera.transforms(0, *links), static=True)
    spoiled = camera.transforms(0, ("base", "tool", MOUNT))
    spoiled.transforms[0].transform.rotation.w = 3
    buffer.add(spoiled, static=True)
    assert buffer.lookup("tool", "camera", 5, 0) == pytest.approx(np.linalg.solve(tool, MOUNT))
    with pytest.raises(InputError, match="from a to base"):
        buffer.lookup("base", "a", 5, 0)


def test_a_pose_from_a_mesh_is_only_moved_and_its_search_waits_for_depth():
    pose, box = offset_from((0.1, 0, 1, 30, 40, 50)), Box3D(MOUNT, (0.2, 0.3, 0.4))
    mesh = dataclasses.replace(CUP, pose=pose, box_3d=box)
    run = Robot([mesh], searches_in_3d=True, table_plane=(), grasp_offsets={"cup": (0, 0, 0.1)})
    run.move(1.0)
    run.depth(0.9, 1.0)
    run.image(1.0)
    assert run.out["detections"] == []
    run.depth(1.0, 1.0)
    (entry,), truth = run.out["detections_3d"][0].detections, wrist(1) @ MOUNT @ pose
    assert read_pose(entry.results[0].pose.pose) == pytest.approx(truth)
    assert read_pose(entry.bbox.center) == pytest.approx(truth @ MOUNT)
    again = Result.from_json(run.results[0].to_json())
    assert again.grasps[0] == pytest.approx(truth @ offset_from((0, 0, 0.1)))
    assert again.detections[0].box_3d.pose == pytest.approx(MOUNT)
    assert (again.detections, again.tf_frames) == (run.results[0].detections, {0: "cup_1"})


def test_frames_stop_waiting_for_depth_that_has_stopped_until_it_is_back():
    run = Run()
    run.info()
    run.depth(1, 0.5)
    for seconds in (2, 2.6, 2.7):
        run.image(seconds)
    assert ["depth has stopped" in result.problem for result in run.results] == [True] * 3
    run.depth(2.7, 0.5)
    run.image(2.8)
    run.depth(2.8, 0.6)
    assert run.ranges() == [(2.8, pytest.approx(0.6))]


@pytest.mark.parametrize("tracking", [False, True])
def test_a_tf_frames_name_stays_with_its_object(tracking):
    found, places, random = [], {}, np.random.default_rng(0)
    run = Run(found, table_plane=(0, 0, 1, -1), tracking=tracking, track_confirm=1)
    run.info()
    for step in range(60):
        cups = [CUP.shifted(-240, 0), CUP.shifted(step, 0)][20 <= step < 30 :]
        scored = [dataclasses.replace(cup, score=random.uniform(0.8, 1)) for cup in cups]
        found[:] = sorted(scored, key=lambda cup: -cup.score)
        run.image(step / 30)
        for link in run.out["/tf"][-1].transforms:
            places.setdefault(link.child_frame_id, set()).add(link.transform.translation.x > 0)
    assert sorted(places) == ["cup_1", "cup_2"]
    assert all(len(sides) == 1 for sides in places.values())


def test_a_name_goes_to_another_object_only_when_tf_has_forgotten_the_first():
    found = []
    run = Run(found, table_plane=(0, 0, 1, -1))
    run.info()
    for seconds, right in ((1, 0), (2, -250), (30, 200), (60, -250)):
        found[:] = [CUP.shifted(right, 0)]
        run.image(seconds)
    assert [one.tf_frames[0] for one in run.results] == ["cup_1", "cup_2", "cup_1", "cup_2"]


def test_an_empty_frame_id_is_named_with_its_remedy():
    run = Run(topic="/eye/image", table_plane=(0, 0, 1, -1))
    run.info()
    run.image(1, frame_id="")
    assert run.out["/tf"] == [] and "/eye/image have an empty frame_id" in run.notes[0]


def test_a_table_behind_the_camera_is_named():
    run = Run(table_plane=(0, 0, 1, 1))
    run.info()
    run.image(1)
    assert "table_plane, in camera, is not in front" in run.notes[0]


@pytest.mark.parametrize(
    ("image_frame", "info_frame", "x"),
    [
        ("ir_2", "ir_1", 0.1),
        ("left", "left", 0.15),
        ("zed_right_optical", "zed_right_optical", 0.1),
    ],
)
def test_the_second_camera_of_a_pair_is_placed_in_the_frame_of_its_image(
    image_frame, info_frame, x
):
    run, info = Run(topic="/image_rect_raw", table_plane=(0, 0, 1, -1)), camera.camera_info()
    info.header.frame_id, info.p[3] = info_frame, -500 * 0.05
    run.pipeline.on_companion("camera_info", info)
    assert run.image(1, image_frame).detections[0].pose[:3, 3] == pytest.approx((x, 0, 1))
    assert "second camera of a stereo pair, 0.050 m" in run.notes[0]


def test_the_guess_of_raw_or_rectified_is_told_only_if_it_matters():
    def notes(distortion, **settings):
        run = Run(topic="/eye/image", table_plane=(0, 0, 1, -1), **settings)
        run.info(d=(distortion, 0, 0, 0, 0))
        run.image(1)
        return "".join(run.notes)

    assert "/eye/image are taken to be raw" in notes(0.1) and "geometry:=rectified" in notes(0.1)
    assert notes(0) == notes(0.1, geometry="raw") == ""
    assert all(map(named_rectified, ["/a/imageRect", "/a/rect/image", "/a/image_undistorted"]))
    assert not any(map(named_rectified, ["/direct/image_raw", "/a/image_unrectified"]))
