"""`detector_node`, printing each frame's milliseconds from callback to publish, and in `detect`."""

import time
from typing import Any

from gabor_ica_detector.detector import Detector
from gabor_ica_detector.ros.feed import Feed
from gabor_ica_detector.ros.main import main
from gabor_ica_detector.ros.outputs import Outputs

on_image, detect, publish = Feed._on_image, Detector.detect_2d, Outputs.publish
marks = {"callback": 0.0, "detect": 0.0}


def timed_callback(feed: Feed, message: Any) -> None:
    marks["callback"] = time.perf_counter()
    on_image(feed, message)


def timed_detect(detector: Detector, frame: Any) -> Any:
    start = time.perf_counter()
    found = detect(detector, frame)
    marks["detect"] = time.perf_counter() - start
    return found


def timed_publish(outputs: Outputs, topic: str, message: Any) -> None:
    publish(outputs, topic, message)
    if topic == "detections":
        whole = time.perf_counter() - marks["callback"]
        print("timed", 1000 * whole, 1000 * marks["detect"], flush=True)


Feed._on_image, Detector.detect_2d, Outputs.publish = timed_callback, timed_detect, timed_publish
main()
