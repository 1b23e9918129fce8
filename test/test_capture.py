"""capture, from the command line and in its window."""

import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from labelled import LABEL, MASK, PIXELS, labelme
from recorded import ROS2, image, stamp

from gabor_ica_detector.formats.images import write_image
from gabor_ica_detector.formats.sources import read_pictures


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


def test_a_live_topic(gabor_ica, frames, tmp_path, monkeypatch):
    pytest.importorskip("rclpy")
    from gabor_ica_detector.ros.conversion import TYPES, from_bag
    from gabor_ica_detector.ros.session import Session

    with closing(Session("camera", private=True)) as session, ThreadPoolExecutor() as pool:
        for name, value in session.environment.items():
            monkeypatch.setenv(name, value)
        camera = session.node.create_publisher(TYPES["sensor_msgs/msg/Image"], "image", 1)
        mark = "--label", "nut", "--box", "10,20,110,90"
        stop = threading.Event()

        def publish():
            while not stop.wait(0.1):
                camera.publish(from_bag(image(ROS2, 0, frames[0].pixels)))

        pool.submit(publish)
        try:
            done = gabor_ica("capture", "--topic", camera.topic_name, "-o", tmp_path, *mark)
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
        next_, undo, done = bar.winfo_children()[2:]
        next_.invoke()
        for start, end in [((400, 100), (10, 20)), ((50, 60), (50, 60)), ((5, 5), (40, 40))]:
            canvas.event_generate("<ButtonPress-1>", x=start[0], y=start[1])
            canvas.event_generate("<ButtonRelease-1>", x=end[0], y=end[1])
        undo.invoke()
        done.invoke()

    tkinter.Tk.mainloop = act
    sys.exit(main())
