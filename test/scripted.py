"""A pipeline whose detector finds what it is told to, and that keeps all its output."""

import dataclasses
import math

import camera_messages as camera
import numpy as np

from gabor_ica_detector.model.detection import Detection, OrientedBox
from gabor_ica_detector.model.settings import DetectSettings
from gabor_ica_detector.pose.locating import locate
from gabor_ica_detector.stream.messages import OUTPUTS
from gabor_ica_detector.stream.pipeline import Pipeline
from gabor_ica_detector.stream.settings import StreamSettings
from gabor_ica_detector.stream.timing import stamp_of

BLANK = np.zeros((480, 640, 3), np.uint8)
CUP = Detection(
    "cup",
    0.9,
    (300, 200, 400, 260),
    angle=0.4,
    oriented_box=OrientedBox(350, 230, 60, 100, math.pi / 2),
    anchor=(370, 240),
)


@dataclasses.dataclass
class Scripted:
    found: list
    settings: DetectSettings = dataclasses.field(default_factory=DetectSettings)
    searches_in_3d: bool = False

    def detect(self, frame, *geometry):
        found = [entry for entry in self.found if entry.score >= self.settings.min_score]
        return locate(found, *geometry) if geometry else found

    def detect_2d(self, frame):
        return self.detect(frame), []

    def add_poses(self, detections, frame, camera, depth, plane, withheld):
        return locate(detections, camera, depth, plane)

    def with_settings(self, **changes):
        return dataclasses.replace(self, settings=dataclasses.replace(self.settings, **changes))


class Run:
    def __init__(self, found=None, topic="", searches_in_3d=False, **settings):
        self.out = {topic: [] for topic in OUTPUTS}
        detector = Scripted([CUP] if found is None else found, searches_in_3d=searches_in_3d)
        self.results, self.notes = [], []
        self.finished, self.note = self.results.append, self.notes.append
        self.pipeline = Pipeline(detector, StreamSettings(**settings), camera.TYPES, self, topic)

    def wants(self, topic):
        return True

    def publish(self, topic, message):
        data = camera.STORE.serialize_cdr(message, OUTPUTS[topic])
        self.out[topic].append(camera.STORE.deserialize_cdr(data, OUTPUTS[topic]))

    def image(self, seconds, frame_id="camera"):
        message = camera.raw(BLANK, 640, 480, "bgr8", seconds, frame_id=frame_id)
        return self.pipeline.on_image(message)

    def depth(self, seconds, metres, **options):
        self.pipeline.synchroniser.expects_depth = True
        self.pipeline.on_companion(
            "depth", camera.depth(np.full((48, 64), metres), "16UC1", seconds, **options)
        )

    def info(self, **options):
        self.pipeline.on_companion("camera_info", camera.camera_info(**options))

    def ranges(self):
        return [
            (stamp_of(message) / 1e9, entry.results[0].pose.pose.position.z)
            for message in self.out["detections_3d"]
            for entry in message.detections
        ]
