import pytest

from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.stream.settings import StreamSettings
from gabor_ica_detector.stream.timing import SECOND, FrameClock
from gabor_ica_detector.stream.tracking import Tracker


def at(x, y=0.0, label="cup", score=0.9):
    return Detection(label, score, (x, y, x + 50, y + 50))


def track(frames, rate=30, **settings):
    """Return {id: left edge} for each frame."""
    tracker, settings = Tracker(), StreamSettings(**settings)
    results = [tracker.update(frame, 1 / rate, lambda _: 0.5, settings) for frame in frames]
    return [{i: found.box[0] for found, i in zip(*result, strict=True)} for result in results]


def test_a_moving_object_keeps_its_id_and_the_detectors_own_box():
    assert track([[at(x)] for x in (0, 7, 21, 22)]) == [{}, {"1": 7}, {"1": 21}, {"1": 22}]


def test_a_false_alarm_of_one_frame_is_never_reported():
    assert track([[at(0)], [], [at(0)], []]) == [{}] * 4


def test_one_missed_frame_is_bridged_but_a_box_never_lingers():
    results = track([[at(0)], [at(10)], [], [], []])
    assert results[2:] == [{"1": pytest.approx(20)}, {}, {}]


@pytest.mark.parametrize("x", [10, 220], ids=["stopped", "kept going"])
def test_an_id_survives_a_short_occlusion(x):
    assert track([[at(0)], [at(10)], *[[]] * 20, [at(x)]])[-1] == {"1": x}


def test_an_id_is_not_given_again_after_a_long_absence():
    assert track([[at(0)], [at(0)], *[[]] * 31, [at(0)], [at(0)]])[-1] == {"2": 0}


def test_a_weak_detection_continues_a_track_but_starts_none():
    weak = [at(0, score=0.3), at(200, score=0.3)]
    assert track([[at(0)], [at(0)], *[weak] * 5])[2:] == [{"1": 0}] * 5


def test_copies_that_pass_each_other_keep_their_ids():
    frames = [[at(x), at(300 - x, 10)][:: 1 if x % 40 else -1] for x in range(20, 300, 20)]
    assert track(frames)[-1] == {"1": 280, "2": 20}


def test_an_object_boxed_twice_for_a_moment_keeps_its_old_id():
    frames = [[at(0)]] * 30 + [[at(0), at(8)]] * 2 + [[at(8)]] * 2
    assert track(frames)[-2:] == [{"1": 8}] * 2


def test_another_label_in_the_same_place_is_another_object():
    assert track([[at(0)]] * 2 + [[at(0, label="can")]] * 2)[-1] == {"2": 0}


def test_a_camera_slower_than_the_memory_still_tracks():
    assert track([[at(0)]] * 3 + [[]], rate=0.2) == [{}, {"1": 0}, {"1": 0}, {}]


@pytest.mark.parametrize(
    ("limit", "searched"), [(0, 300), (30, 300), (20, 200), (10, 100), (1, 10)]
)
def test_the_rate_limit_holds_with_jittered_stamps(limit, searched):
    clock = FrameClock()
    stamps = [index * SECOND // 30 + (-1) ** index * 1_000_000 for index in range(300)]
    count = sum(clock.advance(stamp, limit) is not None for stamp in stamps)
    assert count == pytest.approx(searched, abs=1)


def test_time_passes_for_a_camera_that_never_stamps():
    clock = FrameClock()
    assert [clock.advance(0, 0) for _ in range(3)] == pytest.approx([1 / 30] * 3)
