"""Time each feature through the API, the command line and the node, on two sizes of input.

    scripts/ros-env python benchmarks/node/features.py [FEATURE ...] [--libraries DIR]

Cells are the processor's milliseconds a frame on one thread, without start-up. The command line
reads a bag, and the node gets the same messages over DDS. The pictures are drawn.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from sensor_msgs.msg import Image
from speed import processor_seconds
from trimesh import Trimesh

import gabor_ica_detector as gid
from gabor_ica_detector.cli.main import main
from gabor_ica_detector.demo import workcell
from gabor_ica_detector.demo.parts import draw_parts
from gabor_ica_detector.demo.piles import Stage, draw_pile
from gabor_ica_detector.demo.rgbd_messages import rgbd_messages
from gabor_ica_detector.formats.bags.writer import bag_writer
from gabor_ica_detector.formats.images import write_image
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.offline.recordings import typestore
from gabor_ica_detector.pose.rigid import offset_from
from gabor_ica_detector.ros.live import LiveNode
from gabor_ica_detector.stream.messages import MessageBuilder
from gabor_ica_detector.stream.timing import SECOND
from gabor_ica_detector.teaching.following import Follower

sys.path.append(str(Path(__file__).parents[1] / "poses"))
from random_parts import random_part

FRAMES, PERIOD = 12, SECOND // 30
LINKS, TF_A_FRAME = 7, 3  # of a small robot, and its messages between two frames
TOPICS = {"tf": "/tf", "camera_info": "/camera_info", "depth": "/aligned_depth", "image": "/image"}


@dataclass(frozen=True)
class Case:
    """A library, its frames, and what is asked for beyond 2D detections."""

    library: Path
    frames: list[tuple[Array, Array]]
    """BGR pixels and depth in metres."""
    matrix: Array
    in_3d: bool = False
    links: int = 0
    """Moving ones, from `target_frame` to the camera."""
    masks: bool = False
    parameters: dict[str, Any] = field(default_factory=dict)

    def messages(self, count: int) -> Iterator[tuple[str, Any, int]]:
        """The role, the message and the time of all that a robot publishes in so many frames."""
        builder, joint = MessageBuilder(typestore().types), offset_from((0, 0, 0.01, 1, 2, 3))
        for number in range(count):
            stamp = SECOND + number * PERIOD
            for step in range(TF_A_FRAME if self.links else 0):
                moment = stamp + PERIOD * (2 * step - 3) // (2 * TF_A_FRAME)
                links = [
                    builder.transforms(moment, f"link{link + 1}", {f"link{link}": joint})
                    for link in range(self.links)
                ]
                yield "tf", replace(links[0], transforms=[m.transforms[0] for m in links]), stamp
            frame = self.frames[number % len(self.frames)]
            for role, message in rgbd_messages(
                builder.header(stamp, "link0"), *frame, self.matrix
            ).items():
                if self.in_3d or role == "image":
                    yield role, message, stamp


def taught(path: Path, write: Callable[[Path], None], **settings: Any) -> Path:
    """Teach what `write` puts in a folder, unless an earlier run has."""
    if not path.exists():
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder))
            gid.teach(folder, **settings).save(path)
    return path


def flat_parts(libraries: Path, scale: int, tilt: float = 0, transform: str = "gabor") -> Case:
    """Three parts in 640x480, or ten such frames side by side."""

    def write(folder: Path) -> None:
        for label, picture in draw_parts().items():
            (folder / label).mkdir()
            write_image(folder / label / "view.png", picture)

    random, (rows, columns) = np.random.default_rng(7), (2, 5) if scale > 1 else (1, 1)
    frames = []
    for _ in range(3):
        pixels, depth = workcell.photograph(*workcell.random_scene(math.radians(tilt), random))
        frames.append((np.tile(pixels, (rows, columns, 1)), np.tile(depth, (rows, columns))))
    matrix = workcell.CAMERA.matrix.copy()
    if scale > 1:  # a longer lens from further off, so that no part is seen from the side
        frames = [(pixels, depth + 0.5 * (columns - 1)) for pixels, depth in frames]
        matrix[0], matrix[1, 1:] = matrix[0] * columns, matrix[1, 1:] * (columns, rows)
    library = taught(libraries / f"flat, {transform}.gica", write, transform=transform)
    return Case(library, frames, matrix)


def meshes(libraries: Path, scale: int) -> Case:
    """A library of 3 or 30 random parts, and frames of the first three."""
    parts = [random_part(900 + number) for number in range(3 * scale)]

    def write(folder: Path) -> None:
        for number, part in enumerate(parts):
            colours = None if part.colours is None else part.colours[:, ::-1]
            Trimesh(part.vertices, part.faces, face_colors=colours).export(folder / f"{number}.ply")

    stage = Stage(side=0.4, wall=0, distance=0.8, tilt=30)
    piles = [draw_pile(parts[:3], stage, seed) for seed in range(3)]
    library = taught(libraries / f"{len(parts)} meshes.gica", write, mesh_unit="m", effort=0.3)
    return Case(library, [(pile.image, pile.depth) for pile in piles], piles[0].matrix, True)


def with_tf(libraries: Path, scale: int) -> Case:
    """Poses in the frame of a robot with 7 or 70 moving links."""
    case, links = replace(flat_parts(libraries, scale), in_3d=True), LINKS * scale
    return replace(case, links=links, parameters={"target_frame": f"link{links}"})


def milliseconds(run: Callable[[], object]) -> float:
    """The processor time of a call."""
    start = time.process_time()
    run()
    return 1000 * (time.process_time() - start)


def through_api(case: Case) -> float | None:
    """None for what only a stream has."""
    if case.links or case.masks:
        return None
    detector, times = gid.Detector(gid.Library.load(case.library)), []
    for pixels, depth in case.frames * (1 + FRAMES // len(case.frames)):
        geometry = (case.matrix, depth) if case.in_3d else ()
        times.append(milliseconds(lambda own=(pixels, *geometry): detector.detect(*own)))
    return float(np.mean(times[-FRAMES:]))


def command_time(case: Case, words: Callable[[Path], list[Any]]) -> float:
    """A command's time a frame, from the difference between a long bag's and a short one's."""
    times = []
    for count in (3, 3, 3 + 2 * FRAMES):  # The first does the imports.
        with tempfile.TemporaryDirectory() as folder, open(os.devnull, "w") as nowhere:
            with bag_writer(Path(folder, "run.mcap"), typestore()) as record:
                for role, message, stamp in case.messages(count):
                    record(TOPICS[role], message, stamp)
            parameters = {"/**": {"ros__parameters": case.parameters}}
            Path(folder, "node.yaml").write_text(json.dumps(parameters))
            with contextlib.redirect_stdout(nowhere), contextlib.redirect_stderr(nowhere):
                start, status = time.process_time(), main(list(map(str, words(Path(folder)))))
            times.append(1000 * (time.process_time() - start))
            assert not status, words(Path(folder))
    return (times[2] - times[1]) / (2 * FRAMES)


def through_command(case: Case) -> float:
    """`detect` on a bag. Its nearest thing to masks is an annotated video."""

    def words(folder: Path) -> list[Any]:
        video = ["-o", folder / "found.mp4"] * case.masks
        return [
            "detect",
            case.library,
            folder / "run.mcap",
            "--params",
            folder / "node.yaml",
            *video,
        ]

    return command_time(case, words)


def through_node(case: Case) -> float:
    """All the time of the node's process, with `detections_json` subscribed to."""
    in_3d = bool(gid.Library.load(case.library).meshes)
    with LiveNode(
        case.library, case.parameters, has_depth=case.in_3d, searches_in_3d=in_3d
    ) as node:
        for name in ("instance_mask", "label_mask") * case.masks:
            topic = f"gabor_ica_detector/{name}"
            node.session.node.create_subscription(Image, topic, lambda _: None, 1, raw=True)
        node.session.spin_for(1)
        marks = []
        for role, message, _ in case.messages(1 + 2 * FRAMES):
            if role != "image":
                node.on_companion(role, message)
                continue
            result = node.on_image(message)
            assert result and result.detections and not result.problem, result
            marks.append(processor_seconds(node.node.process.pid))
    return 1000 * (marks[-1] - marks[0]) / (2 * FRAMES)


def following(libraries: Path, scale: int) -> list[float | None]:
    """Follow one box through 640x480 frames, or through ones with ten times the pixels."""
    zoom, part = math.sqrt(scale), workcell.LaidPart("gear", 0, 0)
    frames = [
        workcell.photograph([part._replace(yaw=0.03 * step)], workcell.camera_pose(0.01 * step))
        for step in range(3 + 2 * FRAMES)
    ]
    frames = [(cv2.resize(pixels, None, fx=zoom, fy=zoom), depth) for pixels, depth in frames]
    box = tuple(round(zoom * side) for side in (255, 175, 385, 305))
    follower = Follower(frames[0][0], gid.Annotation("gear", box))
    start = time.process_time()
    assert all(follower.follow(pixels) for pixels, _ in frames[1:])
    api = 1000 * (time.process_time() - start) / (len(frames) - 1)
    marking = ["--label", "gear", "--box", ",".join(map(str, box)), "--every", 10]
    command = command_time(
        Case(libraries, frames, np.eye(3)),
        lambda folder: ["capture", folder / "run.mcap", "-o", folder / "views", *marking],
    )
    return [api, command, None]


CASES: dict[str, Callable[[Path, int], Case]] = {
    "2D": flat_parts,
    "masks": lambda *own: replace(flat_parts(*own), masks=True),
    "poses": lambda *own: replace(flat_parts(*own), in_3d=True),
    "tilted": lambda *own: replace(flat_parts(*own, tilt=35), in_3d=True),
    "TF": with_tf,
    "pretrained": lambda *own: flat_parts(*own, transform="pretrained"),
    "meshes": meshes,
}


def timings(feature: str, libraries: Path, scale: int) -> list[float | None]:
    """Through the API, the command line and the node."""
    if feature == "following":
        return following(libraries, scale)
    case = CASES[feature](libraries, scale)
    return [through(case) for through in (through_api, through_command, through_node)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", default=[*CASES, "following"])
    parser.add_argument("--libraries", type=Path, default=Path("build/libraries"))
    arguments = parser.parse_args()
    arguments.libraries.mkdir(parents=True, exist_ok=True)
    cv2.setNumThreads(1)
    print("| feature | API | command | node | large: API | command | node |\n|---|" + "--:|" * 6)
    for feature in arguments.features:
        row = [one for scale in (1, 10) for one in timings(feature, arguments.libraries, scale)]
        cells = " | ".join("" if one is None else f"{one:.1f}" for one in row)
        print(f"| {feature} | {cells} |", flush=True)
