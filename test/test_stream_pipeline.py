"""The pipeline's messages and pairing, on scripted detections."""

import dataclasses
import math

import camera_messages as camera
import pytest
from scripted import BLANK, CUP, Run

from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.ros.teach_requests import RecentFrames
from gabor_ica_detector.stream.messages import read_detections


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("Detection2DArray", "214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968"),
        ("Detection3DArray", "793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018"),
        ("VisionInfo", "95d3116a17484ad91c9a2686e1d54890bbfc3ff6c6a2de137738c4950d45d284"),
        ("LabelInfo", "3d37df4015cdf660cc851c51897f2acd957e1ca6205ba0a99aebffb9406b0783"),
    ],
)
def test_the_definitions_have_the_hashes_of_the_real_package(name, digest):
    assert camera.STORE.hash_rihs01(f"vision_msgs/msg/{name}") == f"RIHS01_{digest}"


@pytest.mark.parametrize(
    ("oriented", "box"), [(False, (100, 60, 0)), (True, (60, 100, math.pi / 2))]
)
def test_a_box_is_its_centre_and_full_extents(oriented, box):
    run = Run(oriented_boxes=oriented)
    run.image(1.5)
    (message,) = run.out["detections"]
    bbox = message.detections[0].bbox
    assert (bbox.center.position.x, bbox.center.position.y) == (350, 230)
    assert (bbox.size_x, bbox.size_y, bbox.center.theta) == box
    assert read_detections(message)[0][0].box == pytest.approx(CUP.box)
    assert message.header == message.detections[0].header == camera.header(1.5)


def test_the_anchor_and_the_turn_go_to_3d_and_tf():
    run = Run(table_plane=(0, 0, 1, -2), tracking=True, track_confirm=1, tf_prefix="left/")
    run.image(1)
    run.info()
    (entry,), (frame,) = run.out["detections_3d"][0].detections, run.out["/tf"][0].transforms
    pose, shift = entry.results[0].pose.pose, frame.transform.translation
    assert (pose.position.x, pose.position.y, pose.position.z) == pytest.approx((0.2, 0, 2))
    assert (shift.x, shift.y, shift.z) == pytest.approx((0.2, 0, 2))
    assert pose.orientation == frame.transform.rotation
    assert (pose.orientation.z, pose.orientation.w) == pytest.approx(
        (-math.sin(0.2), math.cos(0.2))
    )
    assert (entry.bbox.size.x, entry.bbox.size.y) == pytest.approx((0.24, 0.4))
    assert (entry.id, frame.child_frame_id) == ("1", "left/cup_1")


@pytest.mark.parametrize("order", ["iiddd", "dddii", "didid"])
def test_each_frame_gets_the_nearest_depth_in_any_order_of_arrival(order):
    run, images = Run(), [1.0, 1.04]
    depths = [(0.98, 0.5), (1.01, 0.6), (1.05, 0.7)]
    run.info()
    run.pipeline.synchroniser.expects_depth = True
    for kind in order:
        run.image(images.pop(0)) if kind == "i" else run.depth(*depths.pop(0))
    assert run.ranges() == [(1.0, pytest.approx(0.6)), (1.04, pytest.approx(0.7))]


def test_the_last_frame_is_placed_when_the_stream_ends():
    run = Run()
    run.info()
    run.depth(0.98, 0.5)
    run.image(1)
    assert run.ranges() == []
    run.pipeline.advance(final=True)
    assert run.ranges() == [(1, 0.5)]


@pytest.mark.parametrize(
    ("feed", "words"),
    [
        (lambda run: run.depth(1, 0.5), "no camera_info"),
        (lambda run: (run.info(focal=0), run.depth(1, 0.5)), "not calibrated"),
        (lambda run: (run.info(), run.depth(9, 0.5)), "depth_tolerance"),
        (lambda run: (run.info(), run.depth(1, 0.5, frame_id="infrared")), "not aligned"),
        (
            lambda run: (run.info(), run.pipeline.on_companion("depth", camera.image(BLANK))),
            "depth encoding",
        ),
    ],
)
def test_missing_3d_has_a_reason_and_2d_goes_on(feed, words):
    run = Run()
    feed(run)
    run.image(1)
    run.pipeline.advance(final=True)
    assert words in run.results[0].problem
    assert (len(run.out["detections"]), run.out["detections_3d"]) == (1, [])


def test_a_topic_named_rect_is_not_undistorted_again():
    def x(topic):
        run = Run(topic=topic, table_plane=(0, 0, 1, -1))
        run.info(d=(-0.9, 0, 0, 0, 0))
        run.image(1)
        return run.out["/tf"][0].transforms[0].transform.translation.x

    assert x("/cam/image_rect_color") == pytest.approx(0.1)
    assert x("/direct/image_raw") == pytest.approx(0.1009, abs=1e-4)


def test_a_looped_bag_gives_the_same_messages_again():
    run = Run(tracking=True)
    run.info()
    for _ in range(2):
        for step in range(40):
            run.depth(step / 30, 1 + step / 100)
            run.image(step / 30)
    for messages in run.out.values():
        half = len(messages) // 2
        assert half >= 39
        assert repr(messages[:half]) == repr(messages[half:])


def test_tracking_keeps_a_fading_object_and_places_no_predicted_box():
    found = [CUP]
    run = Run(found, tracking=True, table_plane=(0, 0, 1, -1))
    run.info()
    ids = []
    for step, score in enumerate([0.3, 0.9, 0.9, 0.3, 0.3, 0.1, 0.1]):
        found[0] = dataclasses.replace(CUP, score=score)
        ids += ["".join(run.image(step / 30).ids)]
    assert ids == ["", "", "1", "1", "1", "1", ""]
    assert len(run.ranges()) == 3


@pytest.mark.parametrize("seconds", [0, 2e9])
def test_a_bad_frame_with_a_wild_stamp_ends_no_track(seconds):
    run = Run(tracking=True)
    run.image(1.0), run.image(1.1)
    with pytest.raises(InputError):
        run.pipeline.on_image(camera.compressed(b"junk", "jpeg", seconds))
    assert run.image(1.2).ids == ["1"]


def test_boxes_are_joined_to_the_frame_of_their_stamp_while_it_is_kept():
    run, recent = Run(), RecentFrames(megabytes=2)
    for second in (1, 2, 3):
        recent.add(camera.image(BLANK + second, "bgr8", second))
        run.image(second)
    picture = recent.picture(run.out["detections"][1], "builtin")
    assert picture.pixels.max() == 2
    assert [(mark.label, mark.box) for mark in picture.annotations] == [("cup", CUP.box)]
    with pytest.raises(InputError, match=r"those kept are 2\.0+ to 3\.0+"):
        recent.picture(run.out["detections"][0], "builtin")


def lesson(label, box):
    run, recent = Run([Detection(label, 1, box)]), RecentFrames(megabytes=2)
    recent.add(camera.image(BLANK, "mono8", 1))
    run.image(1)
    return recent.picture(run.out["detections"][0], "builtin")


@pytest.mark.parametrize("box", [(9, 9, 12, 12), (9, 9, 9.5, 60), (638, 478, 700, 700)])
def test_a_box_too_small_to_teach_is_refused_before_it_joins_others(box):
    with pytest.raises(InputError, match="'speck' is under 4 pixels"):
        lesson("speck", box)


def test_a_lesson_has_colour_and_labels_spelt_as_those_from_files():
    picture = lesson("e\u0301crou ", CUP.box)
    assert (picture.annotations[0].label, picture.pixels.shape) == ("\u00e9crou", BLANK.shape)
    with pytest.raises(InputError, match="bad class_id"):
        lesson("nut\x1b", CUP.box)
