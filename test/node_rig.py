"""The far side of a real `detector_node`: a camera, listeners and clients, over DDS."""

import contextlib
import itertools

import pytest

pytest.importorskip("rclpy")

import camera_messages as camera
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_srvs.srv import Trigger

from gabor_ica_detector.ros.conversion import TYPES, from_bag
from gabor_ica_detector.ros.session import Session, node_process
from gabor_ica_detector.stream.messages import OUTPUTS, read_detections
from gabor_ica_detector.stream.timing import stamp_of

LIMIT = 120
"""Seconds for anything to happen. It is only ever reached by a test that fails."""
BEST_EFFORT = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
NODE = "gabor_ica_detector"


class Rig(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self.session = self.enter_context(contextlib.closing(Session("rig", private=True)))
        self.client = self.session.node
        self.nodes = []
        self._publishers, self._clients = {}, {}
        self._seconds = itertools.count(100, 1 / 32)
        self.answers = self.listen("detections", OUTPUTS["detections"])
        self.diagnostics = self.listen("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray")

    def start(self, library="", remappings=None, **parameters):
        parameters = {"library": str(library), **parameters}
        self.nodes.append(self.enter_context(node_process(self.session, parameters, remappings)))
        return self.nodes[-1]

    @property
    def log(self):
        return "".join(node.log for node in self.nodes)

    def wait(self, done):
        """Return the first true value of `done()`."""
        values = []

        def ended():
            values[:] = [done()]
            return values[0] or any(node.process.poll() is not None for node in self.nodes)

        self.session.spin_until(ended, LIMIT)
        assert values[0], f"it never happened; the node said:\n{self.log}"
        return values[0]

    def listen(self, topic, kind, qos=100):
        messages = []
        self.client.create_subscription(TYPES[kind], topic, messages.append, qos)
        return messages

    def publisher(self, topic, kind, qos=100):
        if topic not in self._publishers:
            self._publishers[topic] = self.client.create_publisher(kind, topic, qos)
        return self._publishers[topic]

    def unplug(self, topic):
        self.client.destroy_publisher(self._publishers.pop(topic))

    def send(self, message, topic="image", qos=100):
        message = from_bag(message)
        publisher = self.publisher(topic, type(message), qos)
        self.wait(publisher.get_subscription_count)
        publisher.publish(message)
        return message

    def image(self, pixels, encoding="bgr8"):
        """An image with the next stamp of a 32 Hz camera."""
        return camera.image(pixels, encoding, next(self._seconds))

    def answer_to(self, message, answers=None):
        answers = self.answers if answers is None else answers
        return next((a for a in reversed(answers) if stamp_of(a) == stamp_of(message)), None)

    def ask(self, message, topic="image"):
        """Send one frame, which must be answered. Return the detections."""
        self.answers.clear()
        self.send(message, topic)
        return read_detections(self.wait(lambda: self.answer_to(message)))[0]

    def connect(self, make_message, topic="image", qos=100, answers=None):
        """Send frames until one is answered: discovery may lose the first few."""

        def answered():
            message = self.send(make_message(), topic, qos)
            self.session.spin_until(lambda: self.answer_to(message, answers), 0.5)
            return self.answer_to(message, answers)

        return self.wait(answered)

    def request(self, kind, name, request=None):
        if name not in self._clients:
            self._clients[name] = self.client.create_client(kind, f"{NODE}/{name}")
        self.wait(self._clients[name].service_is_ready)
        return self._clients[name].call_async(request or kind.Request())

    def call(self, kind, name, request=None):
        return self.wait(self.request(kind, name, request).result)

    def trigger(self, name):
        return self.call(Trigger, name)

    def set(self, **values):
        """Set parameters, and return the reasons for any refusals."""
        items = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        response = self.call(
            SetParameters, "set_parameters", SetParameters.Request(parameters=items)
        )
        return [result.reason for result in response.results if not result.successful]

    def transition(self, id_):
        request = ChangeState.Request()
        request.transition.id = id_
        return self.call(ChangeState, "change_state", request).success

    def state(self):
        return self.call(GetState, "get_state").current_state.label

    def status(self, name, accept=lambda values: True):
        """Wait for a new `frames` or `library` status, as a dict, that `accept` takes."""

        def newest():
            while self.diagnostics:
                for entry in self.diagnostics.pop(0).status:
                    values = {pair.key: pair.value for pair in entry.values}
                    values |= {"level": ord(entry.level), "message": entry.message}
                    if entry.name.endswith(f": {name}") and accept(values):
                        return values
            return None

        return self.wait(newest)


def boxes(detections):
    """Labels and numbers in one flat list."""
    return [item for found in detections for item in (found.label, found.score, *found.box)]


def boxes_near(detections):
    """The same, as another process may round them."""
    return pytest.approx(boxes(detections), abs=1e-3)
