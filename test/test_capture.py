"""capture, from the command line and in its window."""

import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest
from labelled import LABEL, MASK, PIXELS, labelme
from orbit import orbit
from recorded import ROS2, camera, image, stamp, write_bag
from shapes import draw_shapes, frame_of

from gabor_ica_detector.demo.scene import draw_table
from gabor_ica_detector.formats.images import write_image
from gabor_ica_detector.formats.sources import read_pictures
from gabor_ica_detector.geometry.boxes import iou

SHAPES = draw_shapes()


def marks(picture):
    return [(note.label, note.box, note.anchor) for note in picture.annotations]


def test_captures_add_up_in_a_folder_that_teach_reads(gabor_ica, bag_path, frames, tmp_path):
    capture = "capture", bag_path, "-o", tmp_path
    assert (
        gabor_ica(*capture, "--label", "../nut", "--box", "10,20,110,90", "--frame", "1,4").status
        == 0
    )
    for anchor in ("1,1", "250,60"):
        gabor_ica(
            *capture, "--label", "bolt", "--box", "200,20,300,90", "--anchor", anchor, "--frame", 4
        )
    first, second = read_pictures(tmp_path)
    assert (first.name, second.name) == ("run-000001.png", "run-000004.png")
    assert np.array_equal(second.pixels, frames[4].pixels)
    assert marks(second) == [
        ("../nut", (10, 20, 110, 90), None),
        ("bolt", (200, 20, 300, 90), (250, 60)),
    ]
    done = gabor_ica(*capture, "--label", "nut", "--box", "10,20,110,90", "--frame", 6)
    assert done.status == 2 and "has 6 frames" in done.err


@pytest.mark.parametrize("source", ["dim.png", "bag"])
def test_a_dim_16_bit_frame_is_scaled_by_the_stated_depth(gabor_ica, tmp_path, source):
    dim = np.full((48, 64), 800, np.uint16)
    cv2.imwrite(str(tmp_path / "dim.png"), dim)
    write_bag(tmp_path / "bag", camera([dim], encoding="mono16"))
    for bits, grey in (0, 200), (12, 50):
        mark = "--label", "nut", "--box", "5,5,40,40", "--bit-depth", bits
        gabor_ica("capture", tmp_path / source, "-o", tmp_path / str(bits), *mark)
        [picture] = read_pictures(tmp_path / str(bits))
        assert (picture.pixels == grey).all()


def test_another_frame_of_the_same_name_replaces_nothing(gabor_ica, objects_folder, tmp_path):
    for label in ("gear", "board"):
        gabor_ica(
            "capture",
            objects_folder / label,
            "-o",
            tmp_path,
            "--label",
            label,
            "--box",
            "5,5,90,90",
        )
    assert sorted(marks(picture)[0][0] for picture in read_pictures(tmp_path)) == ["board", "gear"]


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_capturing_into_a_labelled_folder_leaves_its_pictures_alone(gabor_ica, tmp_path, suffix):
    labelme(tmp_path).rename(tmp_path / "a.json")
    next(tmp_path.glob("*.PNG")).unlink()
    write_image(
        picture := tmp_path / f"a{suffix}",
        np.dstack([PIXELS, MASK]) if suffix == ".png" else PIXELS,
    )
    before = picture.read_bytes()
    gabor_ica("capture", picture, "-o", tmp_path, "--label", "bolt", "--box", "1,1,9,9")
    assert picture.read_bytes() == before and len([*tmp_path.iterdir()]) == 2
    assert [label for label, *_ in marks(read_pictures(tmp_path)[0])] == [LABEL, "bolt"]


@pytest.fixture(scope="module")
def walk():
    return list(orbit(draw_table(), range(0, 120, 3)))


def written(pictures, folder):
    for number, picture in enumerate(pictures):
        write_image(folder / f"{number:03}.png", picture.pixels)
    return folder


def overlaps(folder, truth):
    """For the number of each captured frame, its box's IoU with the true one."""
    boxes = {int(one.name[:3]): one.annotations[0].box for one in read_pictures(folder)}
    return {
        number: iou(np.array([box]), np.array([truth[number].annotations[0].box])).item()
        for number, box in boxes.items()
    }


@pytest.fixture
def follow(gabor_ica, tmp_path):
    def run(pictures, *words, first=0):
        box = ",".join(map(str, pictures[first].annotations[0].box))
        source, folder = written(pictures, tmp_path / "in"), tmp_path / "out"
        done = gabor_ica("capture", source, "-o", folder, "--label", "a", "--box", box, *words)
        assert done.status == 0
        return overlaps(folder, pictures), done.err

    return run


def test_a_box_follows_a_solid_as_other_sides_turn_into_view(follow, walk, tmp_path):
    saved, said = follow(walk, "--every", 3, "--anchor", "160,120")
    assert len(saved) >= 8 and max(saved) >= 36 and min(saved.values()) > 0.85
    assert "lost" not in said and all(number % 3 == 0 for number in saved)
    anchors = [one.annotations[0].anchor for one in read_pictures(tmp_path / "out")]
    assert anchors[0] == (160, 120) and not any(anchors[1:])


def test_following_keeps_only_the_views_that_differ(follow, walk):
    saved, _ = follow([walk[0]] * 4 + walk[:7] + walk[5::-1], "--every", 2)
    assert 2 not in saved and 4 not in saved and 0 < max(saved) <= 10


def test_following_starts_at_a_frame_and_ends_at_a_count(follow, walk):
    saved, _ = follow(walk, "--frame", 5, "--every", 6, "--count", 2, first=5)
    assert list(saved) == [5, 11] and saved[11] > 0.85


def test_a_thin_part_is_followed_after_lying_still(follow):
    moves = [0] * 25 + [*range(20)]
    video = [frame_of(SHAPES, ("rod", 200 + 6 * n, 240, 0.5 + 0.05 * n, 0.9)) for n in moves]
    saved, said = follow(video, "--every", 4)
    assert "lost" not in said and sorted(saved)[1] > 25 and min(saved.values()) > 0.85


@pytest.mark.parametrize("speed", [6, 320])
def test_following_stops_when_the_object_is_covered(follow, walk, speed):
    def covered(number, picture):
        pixels = picture.pixels.copy()
        pixels[:, : max(0, 80 + speed * (number - 4))] = 90, 120, 170
        return replace(picture, pixels=pixels)

    saved, said = follow([covered(*entry) for entry in enumerate(walk)], "--every", 1)
    assert "lost 'a' in frame" in said and min(saved.values()) > 0.7


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs Xvfb")
def test_following_from_the_window(walk, tmp_path):
    pytest.importorskip("tkinter")
    words = "capture", written(walk[:9], tmp_path / "in"), "-o", tmp_path / "out", "--every", "8"
    command = [sys.executable, __file__, *words, "--label", "carton"]
    subprocess.run(["xvfb-run", "-a", *command], check=True, timeout=60)
    saved = overlaps(tmp_path / "out", walk)
    assert list(saved) == [0, 8] and saved[8] > 0.85


def test_a_live_topic(gabor_ica, frames, tmp_path, monkeypatch):
    pytest.importorskip("rclpy")
    from gabor_ica_detector.ros.conversion import TYPES, from_bag
    from gabor_ica_detector.ros.session import Session

    with closing(Session("camera", private=True)) as session, ThreadPoolExecutor() as pool:
        for name, value in session.environment.items():
            monkeypatch.setenv(name, value)
        publisher = session.node.create_publisher(TYPES["sensor_msgs/msg/Image"], "image", 1)
        mark = "--label", "nut", "--box", "10,20,110,90"
        stop = threading.Event()

        def publish():
            while not stop.wait(0.1):
                publisher.publish(from_bag(image(ROS2, 0, frames[0].pixels)))

        pool.submit(publish)
        try:
            done = gabor_ica("capture", "--topic", publisher.topic_name, "-o", tmp_path, *mark)
        finally:
            stop.set()
    [picture] = read_pictures(tmp_path)
    assert done.status == 0 and picture.name.endswith(f"_image-{stamp(0)}.png")
    assert np.array_equal(picture.pixels, frames[0].pixels)


def test_with_no_display_it_says_so(gabor_ica, bag_path, tmp_path, monkeypatch):
    pytest.importorskip("tkinter")
    monkeypatch.delenv("DISPLAY", raising=False)
    done = gabor_ica("capture", bag_path, "-o", tmp_path, "--label", "nut")
    assert done.status == 2 and "no display" in done.err and "--box" in done.err


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs Xvfb")
def test_dragging_and_clicking_in_a_window_smaller_than_the_frame(bag_path, tmp_path):
    pytest.importorskip("tkinter")
    command = [
        sys.executable,
        __file__,
        "capture",
        bag_path,
        "-o",
        tmp_path,
        "--label",
        "nut",
        "--every",
        "2",
    ]
    subprocess.run(
        ["xvfb-run", "-a", "-s", "-screen 0 800x300x24", *command], check=True, timeout=60
    )
    [picture] = read_pictures(tmp_path)
    assert picture.name == "run-000002.png"
    assert marks(picture) == [("nut", (20, 40, 640, 200), (100, 120))]


if __name__ == "__main__":
    import tkinter

    from gabor_ica_detector.cli.main import main

    def act(root):
        """Skip a frame, drag a box backwards from past the edge, click, and undo a second box."""
        root.update()
        bar, _, canvas = root.winfo_children()
        next_, undo, _, done = bar.winfo_children()[2:]
        next_.invoke()
        for start, end in [((400, 100), (10, 20)), ((50, 60), (50, 60)), ((5, 5), (40, 40))]:
            canvas.event_generate("<ButtonPress-1>", x=start[0], y=start[1])
            canvas.event_generate("<ButtonRelease-1>", x=end[0], y=end[1])
        undo.invoke()
        done.invoke()

    def follow(root):
        root.update()
        bar, _, canvas = root.winfo_children()
        x0, y0, x1, y1 = map(round, next(orbit(draw_table(), [0])).annotations[0].box)
        canvas.event_generate("<ButtonPress-1>", x=x0, y=y0)
        canvas.event_generate("<ButtonRelease-1>", x=x1, y=y1)
        bar.winfo_children()[4].invoke()

    tkinter.Tk.mainloop = follow if "carton" in sys.argv else act
    sys.exit(main())
