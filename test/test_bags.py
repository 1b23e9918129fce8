"""Reading bags of every form, whole or cut short, and choosing their topics."""

import shutil
import struct
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from recorded import (
    CAMERA,
    DELAY,
    DEPTH,
    INFO,
    ROS1,
    ROS2,
    camera,
    open_old_database,
    stamp,
    write_bag,
    write_split_bag,
)

from gabor_ica_detector.formats.bags.reader import Bag, Topic
from gabor_ica_detector.formats.bags.writer import bag_writer
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.offline.bag_topics import COMPRESSED, IMAGE, Topics, choose_topics
from gabor_ica_detector.offline.inputs import find_inputs

FRAMES = np.random.default_rng(0).integers(0, 255, (10, 240, 320, 3), np.uint8)
FORMS = [
    *(("MCAP", compression) for compression in ("NONE", "STORAGE", "FILE", "MESSAGE")),
    *(("SQLITE3", compression) for compression in ("NONE", "FILE", "MESSAGE")),
    *(("ROS1", compression) for compression in ("NONE", "LZ4", "BZ2")),
]


def record(folder, storage, compression):
    """Return the bag, and the file that has its messages."""
    ros1 = storage == "ROS1"
    messages = camera(FRAMES, ROS1 if ros1 else ROS2)
    path = write_bag(
        folder / ("run 1 é.bag" if ros1 else "run 1 é"), messages, storage, compression
    )
    return path, path if ros1 else next(path.glob("run*"))


def read(path):
    """Check that the bag gives the first of FRAMES; return how many, and its problems."""
    bag, count = Bag(path), 0
    for raw in bag.messages([CAMERA]):
        assert raw.time == stamp(count) + DELAY
        assert np.array_equal(bag.deserialize(raw).data, FRAMES[count].ravel())
        count += 1
    return count, bag.problems


@pytest.mark.parametrize(("storage", "compression"), FORMS)
def test_every_form_gives_all_frames_and_when_cut_those_that_it_has(tmp_path, storage, compression):
    path, file = record(tmp_path, storage, compression)
    assert read(path) == read(file) == (10, [])
    file.write_bytes(file.read_bytes()[: int(0.68 * file.stat().st_size)])
    for source in (path, file):
        count, problems = read(source)
        # The first of bzip2's blocks of 900 kB is the only whole one in its chunk.
        assert count == 6 or (compression == "BZ2" and count == 5)
        assert "cut short" in problems[0] and "run 1 é" in problems[0]


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_power_loss_leaves_no_metadata(tmp_path, storage):
    path, file = record(tmp_path, storage, "NONE")
    (path / "metadata.yaml").unlink()
    file.rename(file.with_stem(f"{path.name}_0"))
    assert read(path) == (10, [f"{path} is cut short: it has no metadata.yaml"])


def test_an_sqlite_path_is_not_read_as_a_url(tmp_path):
    with bag_writer(path := tmp_path / "run #2?.db3", ROS2) as write:
        for topic, time, message in camera(FRAMES):
            write(topic, message, time)
    assert read(path) == (10, []) and [*tmp_path.iterdir()] == [path]


@pytest.mark.parametrize("side", [35, 60])
def test_a_long_database_that_lost_the_top_of_its_tree(tmp_path, side):
    messages = [*camera([FRAMES[0, :side, :side]] * 1000)]
    file = next(write_bag(tmp_path / "long", messages, "SQLITE3").glob("*.db3"))
    content = file.read_bytes()
    file.write_bytes(content[: len(content) // 4])
    bag = Bag(file)
    found = [(raw.time, raw.data) for raw in bag.messages([CAMERA])]
    assert 230 < len(found) <= 250 and "cut short" in bag.problems[0]
    assert found == [
        (time, ROS2.serialize_cdr(one, IMAGE)) for _, time, one in messages[: len(found)]
    ]


def test_a_tail_of_zeros_ends_an_mcap_file(tmp_path):
    _, file = record(tmp_path, "MCAP", "NONE")
    content = file.read_bytes()
    first_chunk = content.index(b"rosbags-") + content[content.index(b"rosbags-") - 4]
    end = first_chunk + 9 + struct.unpack_from("<Q", content, first_chunk + 1)[0]
    file.write_bytes(content[:end] + bytes(2**20))
    count, problems = read(file)
    assert count == 5 and "cut short" in problems[0]


def test_a_ros1_bag_that_was_still_being_written(tmp_path):
    path, _ = record(tmp_path, "ROS1", "NONE")
    content = bytearray(path.read_bytes())
    size = content.index(b"index_pos=") + 10
    content[size : size + 8] = bytes(8)
    chunk = 4096 + 13
    size = chunk + 4 + struct.unpack_from("<I", content, chunk)[0]
    content[size : size + 4] = bytes(4)
    (active := tmp_path / "run.bag.active").write_bytes(content[:800_000])
    count, problems = read(active)
    assert count == 3 and "cut short" in problems[0]


def test_an_old_database_with_frames_still_in_its_log(tmp_path):
    (crashed := tmp_path / "crashed").mkdir()
    with open_old_database(tmp_path / "old_0.db3", camera(FRAMES)):
        for file in tmp_path.glob("old_0.*"):
            shutil.copy(file, crashed)
    assert read(tmp_path / "old_0.db3") == (10, [])
    before = {file: file.read_bytes() for file in crashed.iterdir()}
    count, problems = read(crashed)
    assert count == 10 and "not closed" in problems[-1]
    assert {file: file.read_bytes() for file in crashed.iterdir()} == before


@pytest.mark.parametrize("compression", ["NONE", "FILE"])
def test_a_split_bag_and_one_that_lacks_a_file(tmp_path, compression):
    parts = [camera(FRAMES[first : first + 4], first=first) for first in (0, 4, 8)]
    path = write_split_bag(tmp_path / "run", parts, compression=compression)
    assert read(path) == (10, [])
    next(path.glob("run_2.*")).unlink()
    count, [problem] = read(path)
    assert count == 8 and "run_2.mcap" in problem


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_memory_does_not_grow_with_the_bag(tmp_path, storage):
    bag = Bag(write_bag(tmp_path / "long", camera([FRAMES[0]] * 150), storage))
    tracemalloc.start()
    count = sum(1 for _ in bag.messages([CAMERA]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 150 and peak < 10e6


@pytest.mark.parametrize("name", ["x.mcap", "x.db3", "x.bag", "x.db3.zstd"])
@pytest.mark.parametrize("content", [b"", b"not a bag" * 200])
def test_a_file_that_is_no_bag_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        Bag(tmp_path / name)


def test_a_folder_is_one_bag_only_if_its_files_are_numbered_from_zero(tmp_path):
    for name in ("split/a_0.bag", "split/a_1.bag", "days/a_1.bag", "days/a_2.bag", "days/b.mp4"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found = find_inputs([tmp_path / "split", tmp_path / "days"])
    assert [path.name for path in found] == ["split", "a_1.bag", "a_2.bag", "b.mp4"]


def bag_of(*names):
    def kind(name):
        info, packed = name.endswith("camera_info"), "compr" in name or "zstd" in name
        return "sensor_msgs/msg/CameraInfo" if info else COMPRESSED if packed else IMAGE

    return SimpleNamespace(path="run", problems=[], topics={n: Topic(kind(n), 5) for n in names})


def test_a_depth_camera_needs_no_options():
    unaligned = "/camera/depth/image_rect_raw", "/camera/depth/camera_info"
    bag = bag_of(CAMERA, f"{CAMERA}/compressed", DEPTH, INFO, *unaligned, "/detector/debug_image")
    assert choose_topics(bag, Topics()) == Topics(CAMERA, DEPTH, INFO)
    assert choose_topics(bag, Topics(), compressed=True).topic == f"{CAMERA}/compressed"
    assert choose_topics(bag, Topics(depth_topic="none")).depth_topic == ""


def test_two_cameras_are_listed_and_do_not_share_a_calibration():
    bag = bag_of("/left/image", "/left/camera_info", "/right/image/compressed")
    with pytest.raises(InputError, match=r"--topic: /left/image \(5 frames\), /right/image/comp"):
        choose_topics(bag, Topics())
    assert choose_topics(bag, Topics("right/image")) == Topics("/right/image/compressed")
    with pytest.raises(InputError, match="no image topic /middle: the choices are /left/image"):
        choose_topics(bag, Topics("/middle"))


def test_the_twins_that_record_all_adds_are_one_camera():
    twins = ("/zstd", "/compressed", "/compressedDepth")
    names = [INFO, *(topic + twin for topic in (CAMERA, DEPTH) for twin in twins)]
    assert choose_topics(bag_of(*names, CAMERA, DEPTH), Topics()) == Topics(CAMERA, DEPTH, INFO)
    packed = Topics(f"{CAMERA}/zstd", f"{DEPTH}/compressedDepth", INFO)
    for asked in (Topics(), Topics(CAMERA, DEPTH)):
        assert choose_topics(bag_of(*names), asked) == packed
    assert choose_topics(bag_of(CAMERA, f"{CAMERA}/compressedDepth"), Topics()) == Topics(CAMERA)


def test_ros1_messages_in_an_mcap_file(tmp_path):
    def record(operation, *fields):
        return struct.pack("<BQ", operation, sum(map(len, fields))) + b"".join(fields)

    def texts(*values):
        return (struct.pack("<I", len(value)) + value.encode() for value in values)

    magic = b"\x89MCAP0\r\n"
    content = magic + record(1, *texts("ros1", ""))
    content += record(3, struct.pack("<H", 1), *texts("sensor_msgs/Image", "ros1msg", ""))
    content += record(4, struct.pack("<HH", 1, 1), *texts(CAMERA, "ros1", ""))
    for _, time, message in camera(FRAMES, ROS1):
        data = bytes(ROS1.serialize_ros1(message, IMAGE))
        content += record(5, struct.pack("<HIQQ", 1, 0, time, time), data)
    (path := tmp_path / "run.mcap").write_bytes(content + record(2, bytes(20)) + magic)
    assert choose_topics(Bag(path), Topics()).topic == CAMERA and read(path) == (10, [])
