"""replay against a recorded run, against ground truth, and through the real node."""

import dataclasses
import json
import math
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from labelled import write_coco
from recorded import stamp

from gabor_ica_detector.evaluation.comparing import RunComparer
from gabor_ica_detector.evaluation.expected import pair_frames
from gabor_ica_detector.evaluation.replay import assert_replay
from gabor_ica_detector.evaluation.tolerances import Tolerances
from gabor_ica_detector.formats.captures import save_capture
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.errors import InputError, SettingError
from gabor_ica_detector.offline.runner import Run
from gabor_ica_detector.offline.setup import Setup
from gabor_ica_detector.pose.rigid import offset_from
from gabor_ica_detector.stream.results import Result

NUT = Detection("nut", 0.9, (0, 0, 100, 100), math.pi - 0.01, anchor=(50, 50))
BOLT = Detection("bolt", 0.8, (200, 0, 300, 100))


@pytest.fixture
def replay(gabor_ica, library_path, bag_path):
    return lambda *words: gabor_ica("replay", library_path, bag_path, "--expect", *words)


def test_a_regression_fails_and_shows_its_frames(replay, tmp_path):
    golden, report = tmp_path / "golden.json", tmp_path / "junit.xml"
    assert "record it with --update" in replay(golden).err
    assert replay(golden, "--update").status == replay(golden).status == 0
    done = replay(golden, "--roi", "0,0,320,480", "--junit", report, "--draw", tmp_path / "diff")
    assert done.status == 1 and "6 of 6 frames differ" in done.out
    assert "frame 0 at 1700000000.123456789: " in done.out and "lost board" in done.out
    assert "lost board" in ElementTree.parse(report).find("testsuite[@failures='1']//failure").text
    assert len(os.listdir(tmp_path / "diff")) == 6


def test_frames_that_are_lost_fail_at_any_tolerance(replay, tmp_path):
    replay(golden := tmp_path / "golden.jsonl", "--update")
    done = replay(golden, "--max-rate", 15, "--max-differing", 1)
    assert done.status == 1 and done.out.count("was not searched") == 3


def test_one_call_in_pytest_with_a_bag_of_detections_as_the_record(
    gabor_ica, library_path, bag_path, tmp_path
):
    gabor_ica("detect", library_path, bag_path, "-o", golden := tmp_path / "golden.mcap")
    assert_replay(library_path, bag_path, golden, score_tolerance=0)
    with pytest.raises(AssertionError, match="lost gear"):
        assert_replay(library_path, bag_path, golden, labels=["board", "bracket"])
    with pytest.raises(AssertionError, match=r"rotated by 5\.\d degrees"):
        assert_replay(library_path, bag_path, golden, table_plane=(0.1, 0, 1, -0.8))
    with pytest.raises(SettingError, match="min_score"):
        assert_replay(library_path, bag_path, golden, min_scor=0.5)


def test_ground_truth_is_compared_and_never_updated(replay, frames, tmp_path):
    truth = write_coco(tmp_path, [frames[1], frames[4]])
    before = truth.read_bytes()
    assert "recall 100.0%" in replay(truth).out
    done = replay(truth, "--roi", "0,0,320,480", "--draw", tmp_path / "diff")
    assert done.status == 1 and "missed board" in done.out
    assert sorted(os.listdir(tmp_path / "diff")) == [
        "run-000001-differs.jpg",
        "run-000004-differs.jpg",
    ]
    assert replay(truth, "--update").status == 2 and truth.read_bytes() == before


def test_a_folder_of_captures_is_truth_for_each_of_its_bags_and_is_never_updated(
    replay, frames, tmp_path
):
    for name, frame in (("run-000001", frames[1]), ("other-000002", frames[11])):
        save_capture(tmp_path, name, frame.pixels, frame.annotations[:1])
    before = sorted(os.listdir(tmp_path))
    assert replay(tmp_path, "--update").status == 2 and sorted(os.listdir(tmp_path)) == before
    assert "recall 100.0% (needs 95.0%); 1 of 1 labelled frames" in replay(tmp_path).out


def test_a_folder_of_records_is_a_folder_for_one_bag_too(replay, tmp_path):
    assert replay(f"{tmp_path}/golden/", "--update").status == 0
    assert os.listdir(tmp_path / "golden") == ["run.jsonl"]


def test_pictures_of_one_name_meet_their_own_truth(gabor_ica, library_path, frames, tmp_path):
    labels = write_coco(tmp_path, [frames[0], frames[11]], ["left/0.png", "right/0.png"])
    done = gabor_ica("replay", library_path, labels, "--expect", labels, "--truth-overlap", 0.7)
    assert done.status == 0, done.out


def test_pictures_do_not_pass_for_a_run_through_the_node(library_path, objects_folder):
    setup = dataclasses.replace(Setup.build(library_path, None, {}), live=print)
    with pytest.raises(InputError, match="--live plays only a bag or a video"):
        Run(setup, objects_folder / "gear")


def test_many_bags_have_a_record_each_and_a_bad_one_is_an_error(
    gabor_ica, library_path, bag_path, tmp_path
):
    bags = [shutil.copy(bag_path / "run.mcap", tmp_path / name) for name in ("a.mcap", "b.mcap")]
    command = "replay", library_path, *bags, "--expect", tmp_path / "golden"
    assert gabor_ica(*command, "--update").status == 0
    before = (tmp_path / "golden/a.jsonl").read_bytes()
    os.truncate(bags[0], 2_500_000)
    done = gabor_ica(*command, "--junit", tmp_path / "junit.xml")
    assert done.status == 2 and f"ERROR {bags[0]}" in done.out and f"PASS {bags[1]}" in done.out
    cases = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    assert [case[0].tag for case in cases] == ["error", "system-out"]
    assert gabor_ica(*command, "--update").status == 2
    assert (tmp_path / "golden/a.jsonl").read_bytes() == before


def test_the_real_node_gives_what_the_bag_runner_gives(replay, tmp_path):
    pytest.importorskip("rclpy")
    (params := tmp_path / "detector.yaml").write_text("/**: {ros__parameters: {tracking: true}}")
    replay(golden := tmp_path / "golden.jsonl", "--update", "--params", params)
    last = json.loads(golden.read_text().splitlines()[-1])["detections"]
    assert last and all(found["id"] and found["position"] for found in last)
    exact = "--min-overlap", 0.9999, "--score-tolerance", 1e-4, "--position-tolerance", 1e-5
    done = replay(golden, "--live", "--params", params, *exact)
    assert done.status == 0 and "0 of 6 frames differ" in done.out, done


def posed(z=1, tilt=0):
    return dataclasses.replace(NUT, pose=offset_from((0, 0, z, tilt, 0, 0)), pickable=True)


def test_orientations_and_grasps_are_compared_where_the_record_has_them():
    def differences(old, new):
        return "".join(RunComparer(Tolerances()).differences(old, new))

    level = frame(posed(), grasps={0: posed().pose}, pose_frame="base_link")
    assert not differences(level, frame(posed(tilt=1.9), pose_frame="base_link"))
    assert "rotated by 2.5 degrees" in differences(level, frame(posed(tilt=2.5)))
    assert "were in 'base_link'" in differences(level, frame(posed(), pose_frame="camera"))
    assert "its grasp moved by 20" in differences(
        level, frame(posed(), grasps={0: posed(1.02).pose})
    )
    assert "lost its grasp" in differences(
        level, frame(dataclasses.replace(posed(), pickable=False))
    )
    released = Result.from_json(
        '{"source": "run", "frame": 0, "stamp": 5, "detections": [{"label": "nut", "score": 0.9,'
        ' "box": [0, 0, 100, 100], "id": "1", "position": [0, 0, 1]}]}'
    )
    assert not differences(released, frame(posed(tilt=40), pose_frame="camera"))
    assert "moved by 10 mm" in differences(released, frame(posed(1.01)))


def frame(*detections, ids=("1", "2"), **fields):
    result = Result("run", list(detections), list(ids[: len(detections)]), **fields)
    return Result.from_json(result.to_json())


@pytest.mark.parametrize(
    ("within", "beyond", "words"),
    [
        ({"box": (4, 0, 104, 100)}, {"box": (6, 0, 106, 100)}, "overlaps by only 0.89"),
        ({"score": 0.86}, {"score": 0.84}, "0.90 is now 0.84"),
        ({"angle": 0.01 - math.pi}, {"angle": 0.04 - math.pi}, "turned by 2.9"),
        ({"anchor": (51, 51)}, {"anchor": (52, 52)}, "anchor moved by 2.8"),
        ({}, {"label": "bolt"}, "lost nut"),
    ],
)
def test_each_tolerance(within, beyond, words):
    def differences(changes):
        return RunComparer(Tolerances()).differences(
            frame(NUT), frame(dataclasses.replace(NUT, **changes))
        )

    assert differences(within) == [] and words in differences(beyond)[0]


def test_a_stamp_written_with_a_point_keeps_its_nanoseconds():
    assert Result.from_json(f'{{"stamp": {stamp(0)}.0, "detections": []}}').stamp == stamp(0)


def test_ids_may_be_renamed_but_not_swapped_and_positions_must_stay():
    comparer, old = RunComparer(Tolerances()), frame(NUT, BOLT)
    assert comparer.differences(old, frame(BOLT, NUT, ids=("7", "8"))) == []
    assert len(comparer.differences(old, frame(NUT, BOLT, ids=("7", "8")))) == 2
    placed, moved = (frame(posed(z=z), ids=[""]) for z in (1, 1.01))
    assert "moved by 10 mm" in comparer.differences(placed, moved)[0]
    assert "lost its 3D" in comparer.differences(placed, frame(NUT, ids=[""]))[0]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["run-000002.png", "run-000000.png"], [2, 0]),
        ([f"{stamp(1)}.png"], [1]),
        (["cam_1700000000.123456789.png"], [0]),
        (["3.png", "1.png", "2.png"], [2, 0, 1]),
        (["a.png", "b.png", "c.png"], [0, 1, 2]),
    ],
)
def test_labelled_pictures_find_their_frames(names, expected):
    results = [Result("run", [], [], number, stamp(number)) for number in range(3)]
    assert [one.frame for one in pair_frames(names, results, 3, Path("truth"))] == expected
    with pytest.raises(InputError, match="cannot be paired"):
        pair_frames(["7.png"], results, 3, Path("truth"))
