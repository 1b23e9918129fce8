"""How the node starts, is wired and stops."""

import re
import signal
import threading
import time
from pathlib import Path

import camera_messages as camera
import numpy as np
import pytest
from node_rig import BEST_EFFORT, LIMIT, Rig, boxes, boxes_near
from rcl_interfaces.msg import ParameterType
from rcl_interfaces.srv import GetParameters, GetParameterTypes
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage, Image

from gabor_ica_detector.model.errors import DetectorError
from gabor_ica_detector.ros.conversion import from_bag
from gabor_ica_detector.ros.grabbing import grab_frames
from gabor_ica_detector.ros.live import LiveNode
from gabor_ica_detector.ros.session import PROGRAM, node_process
from gabor_ica_detector.stream.messages import OUTPUTS
from gabor_ica_detector.stream.pixels import decode_image

CONFIGURE, CLEAN_UP, ACTIVATE, DEACTIVATE = 1, 2, 3, 4
SMALL = np.zeros((32, 32, 3), np.uint8)


@pytest.fixture
def rig():
    with Rig() as rig:
        yield rig


def stops_quietly(node, number):
    said = node.log
    node.process.send_signal(number)
    return node.process.wait(LIMIT) == 0 and node.log == said


def test_the_lifecycle_by_hand(rig, library_path, frames, tmp_path):
    node = rig.start(tmp_path / "missing.gica", autostart=False, min_score=1)
    assert rig.state() == "unconfigured"
    request = GetParameterTypes.Request(names=["min_score", "labels", "roi"])
    assert list(rig.call(GetParameterTypes, "get_parameter_types", request).types) == [
        ParameterType.PARAMETER_DOUBLE,
        ParameterType.PARAMETER_STRING_ARRAY,
        ParameterType.PARAMETER_DOUBLE_ARRAY,
    ]
    assert not rig.transition(ACTIVATE)
    assert not rig.transition(CONFIGURE)
    assert "missing.gica: No such file" in rig.log
    assert rig.set(library=str(library_path), min_score=0.5) == []
    topic = rig.client.resolve_topic_name("image")
    for _ in range(2):
        assert rig.transition(CONFIGURE)
        assert (rig.state(), rig.client.count_subscribers(topic)) == ("inactive", 0)
        assert rig.transition(ACTIVATE)
        assert rig.connect(lambda: rig.image(frames[0].pixels)).detections
        assert rig.transition(DEACTIVATE)
        rig.wait(lambda: rig.client.count_subscribers(topic) == 0)
        assert rig.transition(CLEAN_UP)
    assert stops_quietly(node, signal.SIGINT)


@pytest.mark.parametrize(
    ("parameters", "words"),
    [({}, "set the parameter `library`"), ({"min_score": 7.0}, "min_score must be from 0 to 1")],
)
def test_a_node_that_cannot_start_says_why_in_one_line(rig, parameters, words):
    node = rig.start(**parameters)
    assert node.process.wait(LIMIT) == 2
    assert words in node.log
    assert node.log.count("\n") == 1


def test_a_transition_that_raises_says_why_and_leaves_the_state_as_it_was(rig, library_path):
    rig.start(library_path, {"camera_info": "image"}, autostart=False)  # one topic, two types
    assert not rig.transition(ACTIVATE) and rig.transition(CONFIGURE)
    assert "not active" in rig.trigger("detect").message
    assert not rig.transition(ACTIVATE)
    assert "cannot activate: " in rig.log and "incompatible type" in rig.log
    assert rig.state() == "inactive"
    rig.wait(lambda: rig.client.count_subscribers(rig.client.resolve_topic_name("image")) == 0)


def test_depth_on_another_transport_is_named_with_the_remedy(rig, library_path, tmp_path):
    rig.publisher("depth/compressed", CompressedImage)
    (params := tmp_path / "p.yaml").write_text(
        "detector_node:\n  ros__parameters: {min_score: 0.9}"
    )
    program = *PROGRAM, "--ros-args", "--params-file", str(params), "--"
    values = {"library": str(library_path), "min_score": 0.1, "launch_arguments.min_score": 0.7}
    rig.nodes.append(rig.enter_context(node_process(rig.session, values, program=program)))
    rig.connect(lambda: rig.image(SMALL))
    space = rig.session.namespace
    rig.wait(
        lambda: f"set depth:={space}/depth/compressed and depth_transport:=compressed" in rig.log
    )
    assert f"no section of {params} names the node {space}/gabor_ica_detector" in rig.log
    request = GetParameters.Request(names=["min_score"])
    assert rig.call(GetParameters, "get_parameters", request).values[0].double_value == 0.7


def test_simulated_time_is_read_when_needed_and_does_not_wake_the_node(rig, library_path):
    node = rig.start(library_path, use_sim_time=True)
    rig.connect(lambda: rig.image(SMALL))

    def executor_wakes():
        """The voluntary context switches of the Python threads, which are the oldest two."""
        tasks = sorted(Path(f"/proc/{node.process.pid}/task").iterdir(), key=lambda t: int(t.name))
        return sum(
            int(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", (task / "status").read_text())[1])
            for task in tasks[:2]
        )

    before = executor_wakes()
    for tick in range(500):
        rig.send(Clock(clock=from_bag(camera.header(77 + tick / 1000).stamp)), "/clock")
        time.sleep(0.001)
    assert executor_wakes() - before < 100
    rig.wait(lambda: rig.diagnostics and rig.diagnostics[-1].header.stamp.sec == 77)


def test_silence_is_explained(rig, library_path):
    rig.publisher("camera/image_raw", Image)
    rig.publisher("image", Image, BEST_EFFORT)
    node = rig.start(library_path, reliability="reliable", use_sim_time=True)
    space = rig.session.namespace
    rig.wait(lambda: f"{space}/camera/image_raw" in rig.log)
    assert f"no frame on {space}/image (reliable) for 5 s" in rig.log
    assert f"{space}/rig (sensor_msgs/msg/Image, best_effort)" in rig.log
    assert stops_quietly(node, signal.SIGTERM)


def test_two_cameras_in_namespaces_do_not_clash(rig, library_path, frames):
    """The cameras start first, one of each reliability, and the nodes are stopped mid-frame."""
    space, cameras = rig.session.namespace, {"left": 100, "right": BEST_EFFORT}
    transforms = rig.listen("/tf", OUTPUTS["/tf"])
    jpeg = camera.encoded(frames[0].pixels, "jpeg")
    for name, qos in cameras.items():
        rig.publisher(f"{name}/eye/compressed", CompressedImage, qos)
        remappings = {"__ns": f"{space}/{name}", "image": "eye"}
        rig.start(library_path, remappings, transport="compressed", table_plane=[0, 0, 1, -1])
    for name in cameras:
        placed = rig.listen(f"{name}/detections_3d", OUTPUTS["detections_3d"])

        def frame(name=name):
            rig.send(camera.camera_info(), f"{name}/camera_info")
            return camera.compressed(jpeg, "rgb8; jpeg compressed bgr8")

        rig.connect(frame, f"{name}/eye/compressed", answers=placed)

    def names():
        return {item.child_frame_id for message in transforms for item in message.transforms}

    rig.wait(lambda: {f"{space[1:]}/{name}/gear_1" for name in cameras} <= names())
    for name, number in zip(cameras, (signal.SIGINT, signal.SIGTERM), strict=True):
        for _ in range(5):
            rig.send(camera.compressed(jpeg, "jpeg"), f"{name}/eye/compressed")
        assert stops_quietly(rig.nodes.pop(0), number)


def test_a_live_node_answers_as_a_pipeline_does(library_path, detector, frames):
    with LiveNode(library_path, {"max_rate": 1}, has_depth=True) as node:
        message = camera.image(frames[0].pixels, "nv12")
        result = node.on_image(message)
        assert node.on_image(message) is None
        node.on_companion("camera_info", camera.camera_info())
        node.on_companion("depth", camera.depth(np.ones((48, 64)), seconds=0.98))
        assert result.detections == []
        node.advance(final=True)
        assert boxes(result.detections) == boxes_near(detector.detect(decode_image(message)))
        assert result.detections[0].pose[2, 3] == pytest.approx(1)
        assert [answer.number for answer in node.play([SMALL] * 3, 30)][-1] == 2


def test_a_live_node_that_cannot_start_raises_the_reason(tmp_path):
    with pytest.raises(DetectorError, match=r"none\.gica"), LiveNode(tmp_path / "none.gica"):
        pass


def test_frames_are_grabbed_from_a_topic(rig, frames, monkeypatch):
    for name, value in rig.session.environment.items():
        monkeypatch.setenv(name, value)
    message = from_bag(camera.image(frames[0].pixels[:40, :40], "rgb8", seconds=3))
    publisher, done = rig.publisher("eye", type(message), BEST_EFFORT), threading.Event()

    def film():
        while not done.wait(0.05):
            publisher.publish(message)

    thread = threading.Thread(target=film)
    thread.start()
    try:
        stamp, pixels = next(grab_frames(f"{rig.session.namespace}/eye", LIMIT))
    finally:
        done.set()
        thread.join()
    assert stamp == 3 * 10**9
    assert np.array_equal(pixels, frames[0].pixels[:40, :40])
    with pytest.raises(DetectorError, match="no frame on /nothing"):
        next(grab_frames("/nothing", 0.1))
