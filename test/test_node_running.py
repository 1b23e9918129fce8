"""What a running node does with frames and parameters. The tests share one node."""

import os
import shutil
import time

import camera_messages as camera
import numpy as np
import pytest
from node_rig import BEST_EFFORT, LATCHED, NODE, Rig, boxes, boxes_near
from rcl_interfaces.srv import DescribeParameters
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger

from gabor_ica_detector.geometry.boxes import iou
from gabor_ica_detector.ros.settings import NODE_OPTIONS, NodeParameters
from gabor_ica_detector.stream.messages import OUTPUTS, read_detections
from gabor_ica_detector.stream.pixels import decode_image
from gabor_ica_detector.stream.timing import stamp_of


@pytest.fixture(scope="module")
def running(library_path, frames, tmp_path_factory):
    with Rig() as rig:
        rig.path = shutil.copy(library_path, tmp_path_factory.mktemp("nöde") / "my parts.gica")
        rig.start(rig.path, min_scor=0.9)
        rig.connect(lambda: rig.image(frames[0].pixels))
        yield rig


@pytest.fixture
def rig(running):
    yield running
    live = {n: v for n, v in NodeParameters.build({}).ros_values().items() if NODE_OPTIONS[n].live}
    assert running.set(**live | {"library": str(running.path)}) == []


def test_the_node_gives_the_apis_boxes_under_the_images_header(rig, frames, detector):
    for picture in frames[::4]:
        message, expected = rig.image(picture.pixels, "rgb8"), detector.detect(picture.pixels)
        assert len(expected) >= 3
        assert boxes(rig.ask(message)) == boxes_near(expected)
        answer = rig.answers[-1]
        assert answer.header.frame_id == "camera"
        assert all(found.header == answer.header and not found.id for found in answer.detections)


def test_a_frame_with_nothing_in_it_is_answered_too(rig):
    assert rig.ask(rig.image(np.zeros((1, 1, 3), np.uint8))) == []


def test_every_encoding_gives_the_same_objects(rig, frames):
    for encoding in camera.COLOUR_ENCODINGS:
        best = {
            entry.label: entry.box for entry in rig.ask(rig.image(frames[0].pixels, encoding))[::-1]
        }
        for part in frames[0].annotations:
            assert iou(np.array([best[part.label]]), np.array([part.box])) > 0.6, encoding


def test_bad_frames_are_skipped_counted_and_logged_once(rig, frames):
    good = rig.image(frames[0].pixels)
    bad = [m for m, _ in camera.malformed(frames[0].pixels[:64, :64]) if hasattr(m, "step")]
    for message in bad * 3:
        rig.send(message)
        rig.ask(rig.image(frames[0].pixels[:8, :8]))
    assert rig.ask(good)
    rig.send(bad[2])
    rig.wait(lambda: "but its step is" in rig.log)
    assert rig.status("frames", lambda status: int(status["malformed"]) and status["level"])
    assert rig.log.count("but its step is") == 1
    assert rig.log.count("skipped a frame") <= len(bad)


@pytest.mark.skipif(os.environ.get("ROS_DISTRO") == "humble", reason="it cannot count lost frames")
def test_a_flood_is_dropped_and_counted_and_services_still_answer(rig, frames):
    rig.diagnostics.clear()
    rig.status("frames")  # This one may have been made before the last test ended.
    before = rig.status("frames")
    flood = [rig.image(frames[0].pixels) for _ in range(60)]
    rig.answers.clear()
    for message in flood:
        rig.send(message)
    assert rig.set(min_score=0.6) == []
    rig.wait(lambda: rig.answer_to(flood[-1]))
    stamps = [stamp_of(answer) for answer in rig.answers]
    assert stamps == sorted(stamps)
    assert len(stamps) < len(flood)

    def accounted(status):
        return sum(int(status[key]) - int(before[key]) for key in ("lost", "dropped"))

    after = rig.status("frames", lambda status: accounted(status) == len(flood) - len(stamps))
    assert {"input_hz", "output_hz", "latency_ms"} <= set(after)


def test_a_restarted_camera_is_followed_to_either_reliability(rig, frames):
    small = frames[0].pixels[:40, :40]
    for qos, wanted in ((BEST_EFFORT, "BEST_EFFORT"), (100, "RELIABLE")):
        rig.unplug("image")
        rig.connect(lambda: rig.image(small), qos=qos)
        topic = rig.client.resolve_topic_name("image")

        def policies(topic=topic):
            readers = rig.client.get_subscriptions_info_by_topic(topic)
            return [reader.qos_profile.reliability.name for reader in readers]

        rig.wait(lambda wanted=wanted: policies() == [wanted])
    rig.connect(lambda: rig.image(small))


def test_parameters_are_described_and_a_misspelt_one_is_named(rig):
    request = DescribeParameters.Request(names=list(NODE_OPTIONS))
    response = rig.call(DescribeParameters, "describe_parameters", request)
    described = {entry.name: entry for entry in response.descriptors}
    assert all(entry.description for entry in described.values())
    assert described["min_score"].floating_point_range[0].to_value == 1
    assert described["allow_teaching"].read_only
    assert "unknown parameter 'min_scor': did you mean 'min_score'?" in rig.log


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"min_score": 2}, "from 0 to 1"),
        ({"min_score": "high"}, "a number"),
        ({"labels": ["gaer"]}, "did you mean 'gear'"),
        ({"roi": [5.0, 5.0, 1.0, 1.0]}, "x0 < x1"),
        ({"allow_teaching": True}, "read-only"),
    ],
)
def test_a_wrong_value_is_refused_with_the_reason(rig, change, words):
    assert words in rig.set(**change)[0]


def test_thresholds_filters_and_the_region_change_live(rig, frames, detector):
    pixels = frames[0].pixels
    changes = [
        {"labels": ["gear", "board"]},
        {"label_min_scores": ["gear=0.01"], "min_score": 1},
        {"labels": [], "min_score": 0.3, "roi": [320, 0, 640, 480]},
    ]
    for change in changes:
        assert rig.set(**change) == []
        detector = detector.with_settings(**change)
        assert boxes(rig.ask(rig.image(pixels))) == boxes_near(detector.detect(pixels))


def test_the_rate_limit_goes_by_stamps(rig, frames):
    assert rig.set(max_rate=1) == []
    small = frames[0].pixels[:8, :8]
    rig.ask(camera.image(small, seconds=1.0))
    rig.send(camera.image(small, seconds=1.5))
    rig.status("frames", lambda status: status["rate_limited"] == "1")
    rig.ask(camera.image(small, seconds=2.0))
    assert len(rig.answers) == 1


def test_ids_are_stable_and_a_second_pass_repeats_the_first(rig, frames):
    assert rig.set(tracking=True) == []

    def one_pass():
        results = []
        for index, picture in enumerate(frames[:5]):
            rig.ask(camera.image(picture.pixels, seconds=0.5 + index / 30))
            found, ids = read_detections(rig.answers[-1])
            results.append({id_: entry.label for entry, id_ in zip(found, ids, strict=True)})
        return results

    first = one_pass()
    assert {"board", "bracket", "gear"} <= set(first[1].values())
    assert first[1].items() <= first[-1].items()
    assert one_pass() == first


def test_3d_takes_any_camera_info_and_either_unit_and_2d_waits_for_neither(rig, frames, detector):
    placed = rig.listen("detections_3d", OUTPUTS["detections_3d"])
    transforms = rig.listen("/tf", OUTPUTS["/tf"])
    rig.send(camera.camera_info(seconds=7e8), "camera_info", LATCHED)
    assert rig.set(labels=["gear"]) == []
    gear = frames[0].annotations[2]
    metres = np.where(gear.mask, 0.8, 1.0)
    centre = np.array(detector.with_settings(labels=["gear"]).detect(frames[0].pixels)[0].anchor)

    def point(form):
        message = rig.image(frames[0].pixels)
        rig.publisher("depth", Image)
        assert rig.ask(message)
        rig.send(camera.depth(metres, form, stamp_of(message) / 1e9), "depth")
        rig.session.spin_until(lambda: rig.answer_to(message, placed) and transforms, 0.5)
        answer = transforms and rig.answer_to(message, placed)
        return answer and answer.detections[0].results[0].pose.pose.position

    for form in ("16UC1", "32FC1"):
        found = rig.wait(lambda form=form: point(form))
        expected = [*((centre - (320, 240)) * 0.8 / 500), 0.8]
        assert [found.x, found.y, found.z] == pytest.approx(expected, abs=0.002)
        assert found.z == pytest.approx(0.8)
    rig.unplug("depth")
    transform = transforms[-1].transforms[0]
    assert (transform.header.frame_id, transform.child_frame_id[-6:]) == ("camera", "gear_1")
    assert transform.transform.translation.z == pytest.approx(0.8)


def test_the_debug_image_shows_the_boxes(rig, frames):
    for suffix, kind in (("", "Image"), ("/compressed", "CompressedImage")):
        drawn = rig.listen(f"{NODE}/debug_image{suffix}", f"sensor_msgs/msg/{kind}")
        picture = rig.connect(lambda: rig.image(frames[0].pixels), answers=drawn)
        changed = np.abs(decode_image(picture).astype(int) - frames[0].pixels).max(axis=2) > 60
        assert 0.003 < changed.mean() < 0.1


def test_reloads_leave_no_frame_unanswered_and_raise_the_version(rig, frames):
    infos = rig.listen("vision_info", "vision_msgs/msg/VisionInfo", LATCHED)
    labels = rig.listen("label_info", "vision_msgs/msg/LabelInfo", LATCHED)
    rig.wait(lambda: infos and labels)
    assert [entry.class_name for entry in labels[0].class_map] == ["board", "bracket", "gear"]
    assert (infos[0].method, infos[0].database_location) == ("cascade", str(rig.path))
    for _ in range(3):
        reloading = rig.request(Trigger, "reload")
        deadline = time.monotonic() + 60
        while not reloading.done() and time.monotonic() < deadline:
            assert rig.ask(rig.image(frames[0].pixels))
        assert reloading.result().success
    rig.wait(lambda: infos[-1].database_version == infos[0].database_version + 3)


def test_a_failed_reload_leaves_the_old_library_running(rig, frames, tmp_path):
    (tmp_path / "cut.gica").write_bytes(rig.path.read_bytes()[:5000])
    assert rig.set(library=str(tmp_path / "cut.gica")) == []
    response = rig.trigger("reload")
    assert not response.success
    assert "cut.gica is damaged" in response.message
    assert rig.status("library", lambda status: status["level"])["message"] == response.message
    assert rig.ask(rig.image(frames[0].pixels))


def test_teaching_is_off_and_a_save_then_changes_nothing(rig):
    assert rig.client.count_subscribers(rig.client.resolve_topic_name(f"{NODE}/teach")) == 0
    assert "nothing new" in rig.trigger("save").message
    assert list(rig.path.parent.iterdir()) == [rig.path]
