"""A camera on a moving wrist, through the real node and over a bag."""

import json
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import camera_messages as camera
import numpy as np
import pytest
from node_rig import LATCHED, LIMIT, NODE, Rig
from rclpy.duration import Duration
from recorded import write_bag
from std_srvs.srv import Trigger

from gabor_ica_detector.demo.workcell import LaidPart, camera_pose, photograph
from gabor_ica_detector.pose.rigid import offset_from, turn_between
from gabor_ica_detector.stream.messages import OUTPUTS, read_pose
from gabor_ica_detector.stream.pixels import decode_depth
from gabor_ica_detector.stream.results import Result
from gabor_ica_detector.stream.timing import stamp_of

PARTS = {
    "board": LaidPart("board", -0.09, 0.06, 0.4),
    "bracket": LaidPart("bracket", 0.0, -0.1, -2.0),
    "gear": LaidPart("gear", 0.09, 0.06, 1.0),
}
MOUNT = offset_from((0.03, 0, 0.08, 0, 0, 90))
OFFSET = (0, 0, 0.002, 0, 0, 90)
ROOT = Path(__file__).parents[1]


def viewpoint(seconds):
    """It sways at up to 0.2 m/s, so a transform from 20 ms away is 4 mm off."""
    return camera_pose(math.radians(25 + 10 * math.sin(seconds)), heading=seconds)


def wrist(seconds):
    pose = viewpoint(seconds) @ np.linalg.inv(MOUNT)
    return camera.transforms(seconds, ("base_link", "wrist", pose))


def robot(seconds):
    """Yield the topics and messages of one frame. The arm reports before and after it."""
    pixels, depth = photograph(PARTS.values(), viewpoint(seconds))
    yield "/tf", wrist(seconds - 0.03)
    yield "eye/image_raw", camera.image(pixels, seconds=seconds)
    yield "eye/depth", camera.depth(depth, "16UC1", seconds)
    yield "/tf", wrist(seconds + 0.04)


def assert_grasps_are_true(result, library):
    assert result.pose_frame == "base_link"
    assert sorted(result.detections[index].label for index in result.grasps) == list(PARTS)
    for index, grasp in result.grasps.items():
        label = result.detections[index].label
        truth = PARTS[label].true_pose(library)
        truth = truth @ offset_from(OFFSET) if label == "gear" else truth
        assert math.dist(grasp[:3, 3], truth[:3, 3]) < 0.003
        assert turn_between(grasp, truth) < math.radians(2)
        assert result.tf_frames[index].endswith(f"{label}_1")


@pytest.fixture(scope="module")
def rig(library_path):
    with Rig() as rig:
        rig.start(
            library_path,
            {"image": "eye/image_raw", "depth": "eye/depth"},
            target_frame="base_link",
            on_demand=True,
            tracking=True,
            detect_timeout=float(LIMIT),
            grasp_offsets=[f"gear={','.join(map(str, OFFSET))}"],
        )
        rig.send(camera.transforms(0, ("wrist", "camera", MOUNT)), "/tf_static", LATCHED)
        rig.send(camera.camera_info(focal=600), "eye/camera_info", LATCHED)
        rig.seconds = 100.0
        rig.wait(lambda: detect(rig).success)  # Discovery may lose the first messages.
        yield rig


def film(rig, done, without=""):
    """Send a frame every half second until `done()`."""
    while not done():
        rig.seconds += 0.7
        for topic, message in robot(rig.seconds):
            if topic != without:
                rig.send(message, topic)
        # DDS may resend a large frame much later, and it would then answer the next call.
        assert rig.publisher("eye/image_raw", None).wait_for_all_acked(Duration(seconds=LIMIT))
        rig.session.spin_until(done, 0.5)


def detect(rig, without=""):
    call = rig.request(Trigger, "detect")
    film(rig, call.done, without)
    return call.result()


def test_each_call_gives_true_grasps_from_a_new_frame_of_a_moving_camera(rig, library):
    for _ in range(3):
        film(rig, iter([False, True, True]).__next__)  # nobody asked for this one
        unasked, searched = round(rig.seconds * 1e9), len(rig.answers)
        result = Result.from_json(detect(rig).message)
        assert result.stamp > unasked
        assert_grasps_are_true(result, library)
        assert all(one.anchor and one.view and one.visible for one in result.detections)
        rig.wait(lambda searched=searched: len(rig.answers) > searched)
        assert [stamp_of(answer) for answer in rig.answers[searched:]] == [result.stamp]


def test_masks_markers_grasps_and_json_agree_with_the_answer(rig):
    kinds = {
        "grasps": OUTPUTS["grasps"],
        "detections_json": "std_msgs/msg/String",
        f"{NODE}/markers": "visualization_msgs/msg/MarkerArray",
        f"{NODE}/instance_mask": "sensor_msgs/msg/Image",
        f"{NODE}/label_mask": "sensor_msgs/msg/Image",
    }
    heard = [rig.listen(topic, kind) for topic, kind in kinds.items()]
    labels = rig.listen("label_info", "vision_msgs/msg/LabelInfo", LATCHED)
    rig.wait(lambda: detect(rig) and rig.session.spin_until(lambda: all(heard) and labels, 1))
    rig.session.spin_for(0.3)
    for messages in heard:
        messages.clear()
    answer = detect(rig).message
    rig.wait(lambda: all(heard))
    result, ((grasps,), (text,), (markers,), *masks) = Result.from_json(answer), heard
    assert text.data == answer
    assert np.array([*map(read_pose, grasps.poses)]) == pytest.approx(
        np.array([*result.grasps.values()])
    )
    arrows = [marker for marker in markers.markers if marker.ns == "grasps"]
    assert [arrow.pose for arrow in arrows] == list(grasps.poses)
    assert {marker.header.frame_id for marker in markers.markers} == {"base_link"}
    instances, classes = (decode_depth(messages[0])[0] for messages in masks)
    names = {entry.class_id: entry.class_name for entry in labels[0].class_map}
    assert instances[0, 0] == classes[0, 0] == 0 and 0 not in names
    for number, found in enumerate(result.detections, 1):
        at = int(found.anchor[1]), int(found.anchor[0])
        assert (instances[at], names[classes[at]]) == (number, found.label)


def test_a_call_fails_with_the_reason_when_an_input_is_missing(rig):
    assert rig.set(detect_timeout=2.0) == []
    silent = rig.trigger("detect")
    assert not silent.success and "eye/image_raw (reliable) for 2 s" in silent.message

    def stale():
        """On a busy machine, the frame may miss so short a timeout."""
        answer = detect(rig, without="/tf")
        assert not answer.success
        return "base_link -> wrist is stale" in answer.message

    assert "_mask" not in silent.message
    rig.wait(stale)
    rig.wait(lambda: "no transform from camera to base_link" in rig.log)
    assert "did you mean 'gear'" in rig.set(grasp_offsets=["gaer=0,0,0"])[0]
    assert rig.set(detect_timeout=float(LIMIT)) == []


def test_the_example_client_gets_a_pick(rig, library):
    script, space = ROOT / "examples/next_pick.py", f"__ns:={rig.session.namespace}"
    with subprocess.Popen(
        [sys.executable, script, "--ros-args", "-r", space],
        env=os.environ | rig.session.environment,
        stdout=subprocess.PIPE,
        text=True,
    ) as client:
        film(rig, lambda: client.poll() is not None)
        said = client.stdout.read()
    label, x, y = re.search(r"'(\w+)'.*'base_link'.*Point\(x=(.*?), y=(.*?),", said).groups()
    assert (float(x), float(y)) == pytest.approx(PARTS[label].true_pose(library)[:2, 3], abs=0.003)


def test_a_bag_gives_the_same_grasps_with_or_without_the_node(
    gabor_ica, library, library_path, tmp_path
):
    events = [
        ("/tf_static", camera.transforms(0, ("wrist", "camera", MOUNT))),
        ("eye/camera_info", camera.camera_info(focal=600)),
        *(event for seconds in (1, 1.4, 1.8) for event in robot(seconds)),
    ][:-1]
    timed = [(f"/{topic.lstrip('/')}", time, one) for time, (topic, one) in enumerate(events)]
    bag, golden = write_bag(tmp_path / "run", timed), tmp_path / "golden.jsonl"
    options = "--target-frame", "base_link", "--grasp-offsets", "gear=0,0,0.002,0,0,90"
    done = gabor_ica("detect", library_path, bag, *options, "-o", golden)
    for line in done.lines[:2]:
        assert_grasps_are_true(Result.from_json(json.dumps(line)), library)
    assert done.lines[2]["grasps"] == []
    assert "1 of 3 frames have no 3D results: no transform from camera to base_link" in done.err
    exact = "--position-tolerance", 1e-5, "--orientation-tolerance", 0.01
    done = gabor_ica("replay", library_path, bag, "--expect", golden, *options, *exact, "--live")
    assert done.status == 0 and "0 of 3 frames differ" in done.out, done
    done = gabor_ica("replay", library_path, bag, "--expect", golden, *options[:2])
    assert done.status == 1 and "its grasp rotated by 90.0 degrees" in done.out
