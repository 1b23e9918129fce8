"""Teaching a running node over ROS."""

import dataclasses
import queue
import threading

import pytest
from node_rig import LIMIT, NODE, Rig

import gabor_ica_detector as gid
from gabor_ica_detector.ros import library_manager
from gabor_ica_detector.ros.conversion import TYPES
from gabor_ica_detector.ros.refit import refit
from gabor_ica_detector.ros.settings import NodeParameters
from gabor_ica_detector.stream.messages import MessageBuilder
from gabor_ica_detector.stream.results import Result
from gabor_ica_detector.stream.timing import stamp_of


def teach(rig, stamp, label, box):
    frame = Result("", [gid.Detection(label, 1, box)], [""], stamp=stamp)
    rig.send(MessageBuilder(TYPES).detections(frame, oriented=False), f"{NODE}/teach")


def outcome(rig, words):
    return rig.status("library", lambda status: words in status["message"])


def test_a_node_without_a_library_is_taught_while_it_runs_and_saves(frames, tmp_path):
    path, pixels = tmp_path / "new.gica", frames[0].pixels
    board, _, gear = frames[0].annotations
    with Rig() as rig:
        rig.start(path, allow_teaching=True, teach_effort=0.05, min_score=0.2)
        stamp = stamp_of(rig.connect(lambda: rig.image(pixels)))
        assert rig.ask(rig.image(pixels[::-1])) == []
        assert not rig.trigger("save").success

        def refused():
            teach(rig, 5, "gear", gear.box)
            return rig.session.spin_until(lambda: "no recent frame has the stamp" in rig.log, 0.5)

        rig.wait(refused)
        teach(rig, stamp, "gear", (700, 0, 800, 100))
        assert outcome(rig, "outside the 640x480 frame")["level"] == 1

        teach(rig, stamp, "gear", gear.box)
        assert outcome(rig, "teaching gear")["state"] == "teaching"
        assert rig.set(max_rate=0) == []
        assert outcome(rig, "taught gear")["unsaved"] == "true"
        found = rig.ask(rig.image(frames[1].pixels))[0]
        assert found.label == "gear"
        assert found.box == pytest.approx(frames[1].annotations[2].box, abs=20)
        assert rig.trigger("save").success
        first = path.read_bytes()

        teach(rig, stamp, "board", board.box)
        outcome(rig, "teaching board")
        assert "teaching is under way" in rig.trigger("reload").message

        def taught():
            assert rig.ask(rig.image(pixels)), "a gap in the detections"
            rig.session.spin_for(0.2)
            return "taught board" in rig.log

        rig.wait(taught)
        assert {"gear", "board"} <= {entry.label for entry in rig.ask(rig.image(pixels))}
        assert path.read_bytes() == first
        assert rig.trigger("save").success
    assert gid.Library.load(path).labels == ("gear", "board")
    assert (tmp_path / "new.gica.previous").read_bytes() == first


def marking(frame, name, label, box=(0, 0, 50, 50)):
    return gid.Picture(name, frame.pixels, (gid.Annotation(label, box),))


def test_waiting_frames_share_a_refit_only_if_they_mark_the_same_labels(
    frames, library, monkeypatch
):
    lessons, started, release = queue.Queue(), threading.Event(), threading.Event()

    def held_refit(base, pictures, settings, cancelled):
        started.set()
        release.wait(LIMIT)
        lessons.put("".join(picture.name for picture in pictures))
        return library

    monkeypatch.setattr(library_manager, "refit", held_refit)
    kept = library_manager.LibraryManager(
        NodeParameters.build({}), lambda: None, lambda outcome: None
    )
    for name, label in zip("abcd", ["gear", "board", "gear", "board"], strict=True):
        kept.teach(lambda name=name, label=label: marking(frames[0], name, label))
        assert started.wait(LIMIT)
    release.set()
    assert [lessons.get(timeout=LIMIT) for _ in range(3)] == ["a", "bd", "c"]
    kept.close()


@pytest.mark.parametrize("loaded", [True, False])
def test_a_save_leaves_a_file_that_another_program_wrote_and_loses_nothing(
    frames, library, tmp_path, monkeypatch, loaded
):
    path, outcomes = tmp_path / "parts.gica", queue.Queue()
    if loaded:
        library.save(path)
    monkeypatch.setattr(library_manager, "refit", lambda *_: library)
    parameters = NodeParameters.build({"library": str(path), "allow_teaching": True})
    manager = library_manager.LibraryManager(parameters, lambda: None, outcomes.put)
    manager.open(0)
    manager.teach(lambda: marking(frames[0], "a", "gear"))
    while "taught gear" not in outcomes.get(timeout=LIMIT).message:
        pass
    dataclasses.replace(library, revision=9).save(path)
    outcome = manager.save().result()
    manager.close()
    assert not outcome.success and "parts.unsaved-1.gica" in outcome.message
    assert gid.Library.load(path).revision == 9
    assert gid.Library.load(tmp_path / "parts.unsaved-1.gica").revision == library.revision


def test_a_refit_that_fails_gives_the_reason(frames):
    with pytest.raises(gid.DetectorError, match=r"^a: the box of 'speck'"):
        refit(None, [marking(frames[0], "a", "speck", (1, 1, 2, 2))], {}, lambda: False)
