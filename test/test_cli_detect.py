"""detect on pictures, videos and bags, and all that it can write."""

import dataclasses
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from labelled import write_coco
from recorded import CAMERA, DELAY, FOCAL, RANGE, ROS1, ROS2, camera, stamp, write_bag
from rosbags.highlevel import AnyReader

from gabor_ica_detector.formats.atomic import atomic_output
from gabor_ica_detector.formats.images import read_image, write_image
from gabor_ica_detector.formats.video import Video, video_writer
from gabor_ica_detector.model.types import no_progress
from gabor_ica_detector.offline.jobs import Jobs, run_tasks
from gabor_ica_detector.offline.runner import Run
from gabor_ica_detector.offline.setup import Setup
from gabor_ica_detector.stream.messages import read_detections
from gabor_ica_detector.stream.timing import stamp_of


def boxes(line):
    return [(one["label"], one["score"], tuple(one["box"])) for one in line["detections"]]


def from_api(detector, pixels):
    found = [(one.label, one.score, one.box) for one in detector.detect(pixels)]
    assert found
    return found


def test_pictures_give_what_the_api_gives_and_a_bad_one_loses_no_other(
    gabor_ica, library_path, detector, frames, tmp_path
):
    write_image(tmp_path / "in/b.png", frames[0].pixels)
    (tmp_path / "in/a.png").write_text("no picture")
    done = gabor_ica("detect", library_path, tmp_path / "in", "--draw", tmp_path / "out")
    [line] = done.lines
    assert done.status == 2 and "a.png is not a picture" in done.err
    assert line["source"] == str(tmp_path / "in/b.png")
    assert boxes(line) == from_api(detector, frames[0].pixels)
    drawn = (read_image(tmp_path / "out/b.png") != frames[0].pixels).any(axis=2)
    x0, y0, x1, y1 = map(int, line["detections"][0]["box"])
    assert drawn[y0:y1, x0].all() and drawn[y0:y1, x1].all() and drawn.mean() < 0.1


def test_pictures_of_one_name_are_all_drawn(gabor_ica, library_path, objects_folder, tmp_path):
    assert (
        gabor_ica(
            "detect", library_path, *objects_folder.glob("*/front.png"), "--draw", tmp_path
        ).status
        == 0
    )
    assert len([*tmp_path.rglob("*.png")]) == 3


def test_videos_of_one_name_are_all_drawn(gabor_ica, library_path, frames, tmp_path):
    for name in ("clip.mp4", "clip.avi"):
        with video_writer(tmp_path / name) as write:
            write(frames[0].pixels, 0)
    assert gabor_ica("detect", library_path, tmp_path, "--draw", tmp_path / "out").status == 0
    assert len(os.listdir(tmp_path / "out")) == 2


def test_no_picture_of_a_coco_file_is_drawn_over_by_its_namesake(
    gabor_ica, library_path, frames, tmp_path
):
    labels = write_coco(tmp_path, frames[:2], ["left/0.png", "right/0.png"])
    done = gabor_ica("detect", library_path, labels, "--draw", tmp_path / "right")
    assert done.status == 2 and "drawn over" in done.err
    assert np.array_equal(read_image(tmp_path / "right/0.png"), frames[1].pixels)


def test_a_coco_file_needs_no_annotations_to_be_searched(gabor_ica, library_path, frames, tmp_path):
    labels, results = write_coco(tmp_path, frames[:1]), tmp_path / "results.json"
    labels.write_text(json.dumps({"images": json.loads(labels.read_text())["images"]}))
    assert gabor_ica("detect", library_path, labels, "-o", results).status == 0
    assert {one["image_id"] for one in json.loads(results.read_text())} == {100}


@pytest.mark.parametrize(("storage", "encoding"), [("SQLITE3", "png"), ("ROS1", "bgr8")])
def test_every_frame_of_a_bag_gives_what_the_api_gives(
    gabor_ica, library_path, detector, frames, tmp_path, storage, encoding
):
    pixels, ros1 = [frame.pixels for frame in frames[:3]], storage == "ROS1"
    messages = camera(pixels, ROS1 if ros1 else ROS2, encoding=encoding, depth=True)
    done = gabor_ica(
        "detect",
        library_path,
        write_bag(tmp_path / ("run.bag" if ros1 else "run"), messages, storage),
    )
    assert (done.status, done.err) == (0, "")
    assert [(line["frame"], line["stamp"]) for line in done.lines] == [
        (n, stamp(n)) for n in range(3)
    ]
    assert [boxes(line) for line in done.lines] == [from_api(detector, one) for one in pixels]
    for found in done.lines[-1]["detections"]:
        x0, y0, x1, y1 = found["box"]
        x, y = found.get("anchor") or ((x0 + x1) / 2, (y0 + y1) / 2)
        assert found["position"] == pytest.approx(
            np.array([x - 320, y - 240, FOCAL]) * RANGE / FOCAL, abs=1e-5
        )


def test_the_parameter_file_applies_and_options_override_it(
    gabor_ica, library_path, bag_path, tmp_path
):
    params = tmp_path / "detector.yaml"
    params.write_text("/**:\n  ros__parameters: {tracking: true, labels: [gear], min_scor: 1}")
    done = gabor_ica("detect", library_path, bag_path, "--params", params, "--labels", "board")
    assert "did you mean 'min_score'" in done.err
    assert (
        len({(one["label"], one["id"]) for line in done.lines for one in line["detections"]}) == 1
    )
    assert done.lines[-1]["detections"][0]["label"] == "board"
    params.write_text("/**:\n  ros__parameters: {transport: Compressed}")
    done = gabor_ica("detect", library_path, bag_path, "--params", params)
    assert done.status == 2 and "did you mean 'compressed'" in done.err


def test_all_outputs_agree_and_repeat_exactly(gabor_ica, library_path, bag_path, tmp_path):
    names = "bag", "one.mcap", "one.db3", "coco.json", "lines.jsonl", "clip.mp4"
    for run in ("a", "b"):
        done = gabor_ica(
            "detect", library_path, bag_path, *(f"-o{tmp_path / run / name}" for name in names)
        )
    for name in ("bag/bag.mcap", *names[1:]):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    assert (tmp_path / "a/lines.jsonl").read_text() == done.out
    coco = json.loads((tmp_path / "a/coco.json").read_text())
    assert [(one["image_id"] - 1, one["score"]) for one in coco] == [
        (line["frame"], one["score"]) for line in done.lines for one in line["detections"]
    ]
    times = [time for time, _ in Video(tmp_path / "a/clip.mp4")]
    assert times == pytest.approx([stamp(n) - stamp(0) for n in range(6)], abs=1e6)
    for name in names[:3]:
        with AnyReader([tmp_path / "a" / name]) as bag:
            counts = {topic: facts.msgcount for topic, facts in bag.topics.items()}
            assert counts == {"/detections": 6, "/detections_3d": 6, "/grasps": 6, "/tf": 6}
            messages = bag.messages(bag.topics["/detections"].connections)
            for (connection, time, data), line in zip(messages, done.lines, strict=True):
                message = bag.deserialize(data, connection.msgtype)
                assert (stamp_of(message), time) == (line["stamp"], line["stamp"] + DELAY)
                found = np.array([one.box for one in read_detections(message)[0]])
                assert found == pytest.approx(np.array([box for *_, box in boxes(line)]))
    again = gabor_ica("detect", library_path, bag_path, "-o", tmp_path / "a/one.mcap")
    assert again.status == 2 and "never overwritten" in again.err


def test_a_video_is_tracked_and_one_that_is_cut_short_says_so(
    gabor_ica, library_path, frames, tmp_path
):
    with video_writer(clip := tmp_path / "clip.avi") as write:
        for index, frame in enumerate(frames[:6]):
            write(frame.pixels, index * 10**8)
    done = gabor_ica("detect", library_path, clip, "--tracking")
    assert [line["stamp"] for line in done.lines] == [n * 10**8 for n in range(6)]
    assert done.status == 0 and done.lines[-1]["detections"][0]["id"]
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    done = gabor_ica("detect", library_path, clip)
    assert done.status == 2 and done.lines and done.err.count("\n") == 1 and "cut short" in done.err


def test_a_bad_frame_is_passed_over_and_reported(gabor_ica, library_path, frames, tmp_path):
    messages = list(camera(frame.pixels for frame in frames[:3]))
    messages[1] = CAMERA, messages[1][1], dataclasses.replace(messages[1][2], step=7)
    done = gabor_ica("detect", library_path, write_bag(tmp_path / "run", messages))
    assert [line["frame"] for line in done.lines] == [0, 2]
    assert done.status == 2 and "1 of 3 image messages" in done.err and "step is 7" in done.err


@pytest.fixture(params=["loky", "dask"])
def elsewhere(request):
    if request.param == "loky":
        yield "--jobs", 2
        return
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, processes=False, **options
    ) as cluster:
        yield "--dask", cluster.scheduler_address


def test_jobs_give_the_same_and_one_bad_bag_loses_no_other(
    gabor_ica, library_path, bag_path, tmp_path, monkeypatch, elsewhere
):
    monkeypatch.chdir(tmp_path)
    content = (bag_path / "run.mcap").read_bytes()
    (tmp_path / "bags").mkdir()
    (tmp_path / "bags/bad.mcap").write_text("no bag")
    (tmp_path / "bags/cut.mcap").write_bytes(content[: int(0.6 * len(content))])
    shutil.copytree(bag_path, "bags/whole")
    alone = gabor_ica("detect", library_path, "bags")
    done = gabor_ica(
        "detect", library_path, "bags", *elsewhere, "-o", "out/{name}", "-o", "all.jsonl"
    )
    assert [line["source"] for line in done.lines] == ["bags/cut.mcap"] * 3 + ["bags/whole"] * 6
    assert done.out == (tmp_path / "all.jsonl").read_text()
    # Kernels that were just compiled round otherwise than those that a worker loads.
    here, there = ([box for line in run.lines for *_, box in boxes(line)] for run in (alone, done))
    assert np.array(there) == pytest.approx(np.array(here), abs=0.01)
    assert done.status == 2 and "bad.mcap" in done.err and "cut.mcap is cut short" in done.err
    assert sorted(os.listdir("out")) == ["cut", "whole"]


def test_a_worker_finds_relative_paths_and_reports_them_as_given(
    library_path, frames, tmp_path, monkeypatch
):
    write_image(tmp_path / "frames/0.png", frames[0].pixels)
    shutil.copy(library_path, tmp_path)
    monkeypatch.chdir(tmp_path)
    setup = Setup.build("parts.gica", None, {}).for_workers()
    monkeypatch.chdir(tmp_path / "frames")
    assert [result.source for result in Run(setup, Path("frames"))] == ["frames/0.png"]


def test_a_killed_worker_loses_only_its_own_input_and_leaves_nothing(tmp_path):
    def die_while_writing(progress):
        with atomic_output(tmp_path / "found.mp4"):
            os._exit(1)

    tasks = [lambda _: "first", die_while_writing, lambda _: "last"]
    results = run_tasks(
        tasks, Jobs(jobs=2), lambda *why: why, [tmp_path / "found.mp4"], no_progress
    )
    assert list(results) == ["first", (1, "its worker was killed"), "last"]
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    ("end", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (None, 141)]
)
def test_an_early_end_is_quiet_and_leaves_nothing(library_path, bag_path, tmp_path, end, status):
    outputs = [f"-o{tmp_path / name}" for name in ("all.json", "all.jsonl")]
    command = [sys.executable, "-m", "gabor_ica_detector.cli.main", "detect", library_path]
    with subprocess.Popen(
        [*command, *[bag_path] * 300, *outputs],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a CI may ignore it
    ) as process:
        assert process.stdout.readline()
        process.send_signal(end) if end else process.stdout.close()
        errors = process.communicate(timeout=60)[1]
    assert (process.returncode, errors, os.listdir(tmp_path)) == (status, b"", [])
