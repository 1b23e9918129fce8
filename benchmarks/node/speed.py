"""Measure the node's results, speed and idle cost.

    scripts/ros-env python benchmarks/node/speed.py CHECK LIBRARY [LABELS.json]

LABELS is a COCO file, whose pictures are played in order. Without one, the demo's frames are.
"""

import argparse
import contextlib
import itertools
import os
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

import gabor_ica_detector as gid
from gabor_ica_detector.demo.scene import draw_frames
from gabor_ica_detector.formats.sources import read_pictures
from gabor_ica_detector.geometry.boxes import iou
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.ros.conversion import TYPES, image_message
from gabor_ica_detector.ros.live import LiveNode
from gabor_ica_detector.ros.session import Session, node_process
from gabor_ica_detector.stream.messages import MessageBuilder
from gabor_ica_detector.stream.results import Result
from gabor_ica_detector.stream.timing import SECOND

RATE = 30


def lock_step(node: LiveNode, pictures: list[gid.Picture], rgb: bool = False) -> Iterator[Result]:
    """Send each picture when the last has been answered, stamped as by a 30 Hz camera."""
    for number, picture in enumerate(pictures):
        header = MessageBuilder(TYPES).header(number * SECOND // RATE, "camera")
        message = image_message(picture.pixels[..., ::-1] if rgb else picture.pixels, header)
        message.encoding = "rgb8" if rgb else "bgr8"
        yield node.on_image(message)


def same(library: Path, pictures: list[gid.Picture]) -> None:
    """The node's boxes against the API's."""
    detector = gid.Detector(gid.Library.load(library))
    boxes, differing, worst = 0, 0, 0.0
    with LiveNode(library) as node:
        for picture, frame in zip(pictures, lock_step(node, pictures, rgb=True), strict=True):
            ours, theirs = detector.detect(picture.pixels), frame.detections
            boxes += len(ours)
            if [(d.label, d.score) for d in ours] != [(d.label, d.score) for d in theirs]:
                differing += 1
            elif ours:
                gaps = np.subtract([d.box for d in ours], [d.box for d in theirs])
                worst = max(worst, np.abs(gaps).max())
    print(
        f"{len(pictures)} frames, {boxes} boxes: {differing} frames differ, {worst:.1e} px at most"
    )


def enlarged(pixels: Array) -> Array:
    """The frame scaled to a height of 1080, and padded to 1920x1080."""
    width = min(round(pixels.shape[1] * 1080 / pixels.shape[0]), 1920)
    scaled = cv2.resize(pixels, (width, 1080))
    return cv2.copyMakeBorder(scaled, 0, 0, 0, 1920 - width, cv2.BORDER_REPLICATE)


def rate(library: Path, pictures: list[gid.Picture]) -> None:
    """Rate and stamp-to-detection latency with 30 Hz input, as given and at 1920x1080."""
    small = [picture.pixels for picture in pictures]
    large = [enlarged(pixels) for pixels in small[:300:3]]
    # The objects grow with the frame, so the sizes to find do too.
    sizes = [view.size * 1080 / len(small[0]) for view in gid.Library.load(library).views]
    grown = {"min_size": np.percentile(sizes, 5).item() * 2 / 3, "max_size": 1.7 * max(sizes)}
    for frames, parameters in ((small, {}), (large * 3, grown)):
        with LiveNode(library, parameters) as node:
            answers = list(node.play(frames, RATE))
        median, p95 = np.percentile([1000 * answer.latency for answer in answers], [50, 95])
        print(
            f"{frames[0].shape[1]}x{len(frames[0])}: {len(answers)} of {len(frames)} answered,"
            f" {RATE * len(answers) / len(frames):.1f} Hz; latency {median:.1f} ms, p95 {p95:.1f};"
            f" {sum(bool(answer.message.detections) for answer in answers)} with a detection"
        )


def overhead(library: Path, pictures: list[gid.Picture]) -> None:
    """What the node adds, from callback to publish. The API runs on each frame in turn with it."""
    detector, pictures = gid.Detector(gid.Library.load(library)), pictures[:150]
    program = [str(Path(__file__).with_name("timed.py"))]
    for rgb in (False, True):
        alone = []
        with LiveNode(library, program=program) as node:
            for picture, _ in zip(pictures, lock_step(node, pictures, rgb), strict=True):
                time.sleep(0.005)
                start = time.perf_counter()
                detector.detect(picture.pixels)
                alone.append(1000 * (time.perf_counter() - start))
                time.sleep(0.005)
            lines = [line.split() for line in node.node.log.splitlines()]
        whole, inside = np.array([line[1:] for line in lines if line[0] == "timed"], float).T
        print(
            f"{'rgb8' if rgb else 'bgr8'}: API {np.median(alone):.2f} ms; the node adds"
            f" {np.median(whole - alone):.2f} ms, and spends {np.median(whole - inside):.2f} ms"
            f" (p95 {np.percentile(whole - inside, 95):.2f}) outside detect()"
        )


def idle(library: Path, pictures: list[gid.Picture], seconds: float = 20) -> None:
    """The CPU of an active node that has nothing to search, under three kinds of traffic."""
    image = image_message(pictures[0].pixels, MessageBuilder(TYPES).header(0, "camera"))
    clock = TYPES["rosgraph_msgs/msg/Clock"]()
    cases = {
        "no frames": ({}, "/clock", clock, 1),
        "/clock at 1 kHz": ({"use_sim_time": True}, "/clock", clock, 1000),
        "on demand, frames at 30 Hz": ({"on_demand": True}, "image", image, RATE),
    }
    for name, (parameters, topic, message, rate) in cases.items():
        with (
            contextlib.closing(Session("idler", private=True)) as session,
            node_process(session, {"library": str(library), **parameters}) as node,
        ):
            publisher = session.node.create_publisher(type(message), topic, 1)
            assert session.spin_until(lambda node=node: "active: " in node.log, 600), node.log
            session.spin_for(2)
            start, before = time.monotonic(), processor_seconds(node.process.pid)
            for number in range(round(seconds * rate)):
                publisher.publish(message)
                time.sleep(max(start + (number + 1) / rate - time.monotonic(), 0))
            share = (processor_seconds(node.process.pid) - before) / (time.monotonic() - start)
        print(f"{name}: {share:.2%} of one core")


def processor_seconds(pid: int) -> float:
    """The user and system time that a process has had."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def tracking(library: Path, pictures: list[gid.Picture]) -> None:
    """How often the labelled objects are found at an overlap of 0.5, and under which ids."""
    for tracked in (False, True):
        ids: Counter[str] = Counter()
        seen, reported = [], 0
        with LiveNode(library, {"tracking": tracked}) as node:
            for picture, frame in zip(pictures, lock_step(node, pictures), strict=True):
                hits = [
                    f"{found.label} {id_}".strip()
                    for found, id_ in zip(frame.detections, frame.ids, strict=True)
                    for mark in picture.annotations
                    if mark.label == found.label
                    and iou(np.array([mark.box]), np.array([found.box])) >= 0.5
                ]
                ids.update(hits)
                seen.append(bool(hits))
                reported += len(frame.detections)
        losses = sum(before and not after for before, after in itertools.pairwise(seen))
        print(
            f"tracking {tracked}: found in {np.mean(seen):.1%} of the frames as {dict(ids)},"
            f" lost {losses} times; {reported - ids.total()} other boxes"
        )


def main(description: str, *checks: object) -> None:
    """Run the check that the command line names."""
    named = {check.__name__: check for check in checks}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("check", choices=named)
    parser.add_argument("library", type=Path)
    parser.add_argument("labels", type=Path, nargs="?")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    pictures = read_pictures(arguments.labels) if arguments.labels else draw_frames(300)
    named[arguments.check](arguments.library, list(pictures))


if __name__ == "__main__":
    main(__doc__, same, rate, overhead, idle, tracking)
