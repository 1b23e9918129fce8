"""Put the node under overload, bad input, reloads and SIGKILL.

scripts/ros-env python benchmarks/node/endurance.py CHECK LIBRARY [LABELS.json]
"""

import array
import contextlib
import itertools
import random
import shutil
import struct
import tempfile
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from speed import RATE, main
from std_srvs.srv import Trigger

import gabor_ica_detector as gid
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.ros.conversion import TYPES, image_message
from gabor_ica_detector.ros.live import LiveNode
from gabor_ica_detector.ros.session import Session, node_process
from gabor_ica_detector.stream.messages import MessageBuilder
from gabor_ica_detector.stream.results import Result

BUILDER = MessageBuilder(TYPES)


def megabytes(node: LiveNode) -> float:
    """The node's resident memory."""
    status = Path(f"/proc/{node.node.process.pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1024


def totals(node: LiveNode) -> dict[str, str]:
    """The node's next report on its frames."""
    reports: list[Any] = []
    kind = TYPES["diagnostic_msgs/msg/DiagnosticArray"]
    node.session.node.create_subscription(kind, "/diagnostics", reports.append, 1)
    node.session.spin_until(lambda: len(reports) > 1 and len(reports[-1].status) > 1, 30)
    counts = {pair.key: pair.value for pair in reports[-1].status[0].values}
    return {key: counts[key] for key in ("lost", "received", "searched", "dropped", "malformed")}


def overload(library: Path, pictures: list[gid.Picture], minutes: int = 10) -> None:
    """Frames at three times the rate that the node can answer."""
    frames = [picture.pixels for picture in pictures]
    # By CPU time, so that other work on the machine does not lighten the load.
    detector, start = gid.Detector(gid.Library.load(library)), time.thread_time()
    capacity = len([detector.detect(frame) for frame in frames[::6]]) / (time.thread_time() - start)
    print(f"capacity {capacity:.0f} Hz, input {3 * capacity:.0f} Hz")
    with LiveNode(library, {"tracking": True}) as node:
        for minute in range(1, minutes + 1):
            end, sent = time.monotonic() + 60, itertools.count()
            stream = (
                frames[next(sent) % len(frames)]
                for _ in iter(lambda end=end: time.monotonic() < end, False)
            )
            latencies = [1000 * answer.latency for answer in node.play(stream, 3 * capacity)]
            median, p95 = np.percentile(latencies, [50, 95])
            print(
                f"minute {minute}: in {next(sent) / 60:.0f} Hz,"
                f" out {len(latencies) / 60:.0f} Hz, latency {median:.0f} ms, p95 {p95:.0f},"
                f" {megabytes(node):.1f} MB",
                flush=True,
            )
        print(totals(node))


def packed(data: bytes) -> Any:
    return TYPES["sensor_msgs/msg/CompressedImage"](format="jpeg", data=array.array("B", data))


def spoiled(pixels: Array, transport: str, chance: random.Random) -> Any:
    """A frame with one of the faults that its transport can have."""
    if transport == "compressed":
        jpeg = cv2.imencode(".jpg", pixels)[1].tobytes()
        size_at, cut = jpeg.index(b"\xff\xc0") + 5, chance.randrange(len(jpeg) - 100)
        huge = jpeg[:size_at] + struct.pack(">HH", 60000, 60000) + jpeg[size_at + 4 :]
        return packed(chance.choice([jpeg[:cut], chance.randbytes(cut), b"", huge]))
    message = image_message(pixels, BUILDER.header(0, "camera"))
    faults = [
        {"data": message.data[: chance.randrange(len(message.data))]},
        {"width": 0, "height": 0, "step": 0, "data": array.array("B")},
        {"step": chance.randrange(message.step)},
        {"encoding": f"odd{chance.randrange(1000)}"},
        {"width": 100_000, "height": 100_000, "step": 300_000},
    ]
    for name, value in chance.choice(faults).items():
        setattr(message, name, value)
    return message


def malformed(library: Path, pictures: list[gid.Picture]) -> None:
    """500 bad frames of each transport, and then a good one."""
    chance, pixels = random.Random(0), pictures[0].pixels
    good = {
        "raw": image_message(pixels, BUILDER.header(0, "camera")),
        "compressed": packed(cv2.imencode(".jpg", pixels)[1].tobytes()),
    }
    for transport, message in good.items():
        with LiveNode(library, {"transport": transport}) as node:
            for _ in range(500):
                node.send(spoiled(pixels, transport, chance))
                node.session.spin_for(1 / RATE)
            found, lines = node.on_image(message).detections, node.node.log.count("\n")
            print(f"{transport}: {totals(node)}; {lines} log lines; then {len(found)} detections")


def reloads(library: Path, pictures: list[gid.Picture]) -> None:
    """50 reloads, one after another, under a 30 Hz camera."""
    with LiveNode(library) as node:
        client = node.session.node.create_client(Trigger, "gabor_ica_detector/reload")
        node.session.spin_until(client.service_is_ready, 30)
        calls, sent, before = [client.call_async(Trigger.Request())], [0], megabytes(node)

        def camera() -> Any:
            for picture in itertools.cycle(pictures):
                if calls[-1].done():
                    if len(calls) == 50:
                        return
                    calls.append(client.call_async(Trigger.Request()))
                sent[0] += 1
                yield picture.pixels

        latencies = [1000 * answer.latency for answer in node.play(camera(), RATE)]
        print(
            f"{sum(call.result().success for call in calls)} reloads: {len(latencies)} of {sent[0]}"
            f" frames answered, at worst after {max(latencies):.0f} ms;"
            f" {before:.0f} MB before, {megabytes(node):.0f} after"
        )


def kill(library: Path, pictures: list[gid.Picture], rounds: int = 5) -> None:
    """Teach, call ~/save, and kill the node while the new file is being written."""
    mark = pictures[0].annotations[0]
    lesson = Result("", [gid.Detection(mark.label, 1, mark.box)], [""])
    boxes = BUILDER.detections(lesson, oriented=False)
    image = image_message(pictures[0].pixels, BUILDER.header(1, "camera"))
    for round_ in range(rounds):
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            path = Path(shutil.copy(library, folder))
            session = stack.enter_context(contextlib.closing(Session("killer", private=True)))
            parameters = {"library": str(path), "allow_teaching": True, "teach_effort": 0.02}
            node = stack.enter_context(node_process(session, parameters))
            save = session.node.create_client(Trigger, "gabor_ica_detector/save")
            for message, topic in ((image, "image"), (boxes, "gabor_ica_detector/teach")):
                publisher = session.node.create_publisher(type(message), topic, 1)
                session.spin_until(publisher.get_subscription_count, 120)
                session.spin_for(1)
                publisher.publish(message)
            assert session.spin_until(lambda node=node: "taught " in node.log, 300), node.log
            call = save.call_async(Trigger.Request())
            share = library.stat().st_size * round_ / rounds
            while (written := partly_written(folder)) <= share and not call.done():
                session.executor.spin_once(0)
            node.process.kill()
            node.process.wait()
            old = path.read_bytes() == library.read_bytes()
            views = len(gid.Library.load(path).views)
            print(f"killed at {written} bytes: the {'old' if old else 'new'} file, {views} views")


def partly_written(folder: Path) -> int:
    """The size of the file that a save is writing, or 0."""
    with contextlib.suppress(OSError):
        return sum(path.stat().st_size for path in folder.glob(".*/*"))
    return 0


if __name__ == "__main__":
    main(__doc__, overload, malformed, reloads, kill)
