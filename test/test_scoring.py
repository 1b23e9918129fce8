"""Our figures against pycocotools'."""

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from gabor_ica_detector.evaluation.accuracy import Evaluation
from gabor_ica_detector.evaluation.metrics import FrameResult, Ranking
from gabor_ica_detector.evaluation.pairing import IGNORED
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.picture import Annotation
from gabor_ica_detector.model.settings import DetectSettings

LABELS = "abcd"


def random_outcomes(seed):
    """Crowded frames with tied scores and overlaps. `d` is never there; one frame has 130 `a`."""
    random = np.random.default_rng(seed)

    def box():
        corner = 4 * random.integers(0, 8, 2)
        return tuple(map(float, (*corner, *(corner + 4 * random.integers(4, 7, 2)))))

    def found(label):
        return Detection(label, random.integers(1, 20) / 20, box())

    for frame in range(12):
        truth = [
            Annotation(LABELS[random.integers(3)], box(), crowd=random.random() < 0.15)
            for _ in range(random.integers(7))
        ]
        labels = "a" * 130 if frame == 5 else random.choice(list(LABELS), random.integers(14))
        yield FrameResult(
            str(frame), truth, sorted(map(found, map(str, labels)), key=lambda one: -one.score)
        )


def pycocotools(outcomes, limit):
    def index(part, extra):
        notes = [
            {
                "image_id": frame,
                "category_id": LABELS.index(one.label),
                "area": 1,
                **extra(one),
                "bbox": [*one.box[:2], *np.subtract(one.box[2:], one.box[:2])],
            }
            for frame, outcome in enumerate(outcomes)
            for one in part(outcome)
        ]
        coco = COCO()
        coco.dataset = {
            "images": [{"id": frame} for frame in range(len(outcomes))],
            "categories": [{"id": number} for number in range(len(LABELS))],
            "annotations": [note | {"id": number} for number, note in enumerate(notes, 1)],
        }
        coco.createIndex()
        return coco

    truth = index(lambda outcome: outcome.truth, lambda one: {"iscrowd": int(one.crowd)})
    run = COCOeval(truth, index(lambda o: o.found, lambda one: {"score": one.score}), "bbox")
    run.params.maxDets = [1, 10, limit]
    run.params.areaRng = run.params.areaRng[:1]
    run.evaluate()
    run.accumulate()
    return run


@pytest.mark.parametrize("seed", range(8))
def test_figures_equal_pycocotools(seed):
    outcomes = list(random_outcomes(seed))
    summary = Evaluation(None, outcomes, DetectSettings()).summary
    precision = pycocotools(outcomes, 100).eval["precision"][..., 0, -1]
    assert summary["ap"] == pytest.approx(precision[precision >= 0].mean(), abs=1e-12)
    assert summary["labels"]["d"]["ap"] is None
    cells = [*filter(None, pycocotools(outcomes, 1000).evalImgs)]
    for number, label in enumerate("abc"):
        ours = summary["labels"][label]
        assert ours["ap50"] == pytest.approx(precision[0, :, number].mean(), abs=1e-12)
        hits = np.concatenate(
            [
                cell["dtMatches"][0][
                    (np.array(cell["dtScores"]) >= 0.5) & (cell["dtIgnore"][0] == 0)
                ]
                > 0
                for cell in cells
                if cell["category_id"] == number
            ]
        )
        assert (ours["precision"], ours["recall"]) == (hits.mean(), hits.sum() / ours["objects"])


@pytest.mark.parametrize("seed", range(3))
def test_no_threshold_has_a_better_f1_than_the_suggested_one(seed):
    outcomes = list(random_outcomes(seed))

    def summary(threshold):
        return Evaluation(None, outcomes, DetectSettings(min_score=threshold)).summary

    def f1(threshold):
        figures = summary(threshold)
        hits = figures["objects"] - figures["missed"]
        return 2 * hits / (2 * hits + figures["missed"] + figures["false_alarms"])

    assert f1(summary(0.5)["suggested_threshold"]) == max(f1(n / 20) for n in range(20))


def test_mistakes_say_what_was_in_their_place():
    left, right, far = (0, 0, 20, 20), (30, 0, 60, 30), (90, 90, 99, 99)
    truth = [Annotation("nut", left), Annotation("bolt", right)]
    found = [
        Detection("bolt", 0.9, left),
        Detection("nut", 0.7, far),
        Detection("bolt", 0.2, right),
    ]
    evaluation = Evaluation(None, [FrameResult("frame", truth, found)], DetectSettings())
    assert evaluation.misses == [(0, truth[1], found[2]), (0, truth[0], found[0])]
    assert evaluation.false_alarms == [(0, truth[0], found[0]), (0, None, found[1])]
    assert evaluation.summary["confusions"] == [{"truth": "nut", "found": "bolt", "count": 1}]


def test_frames_with_nothing_in_them_have_no_figures():
    evaluation = Evaluation(None, [FrameResult("empty", [], [])], DetectSettings())
    assert evaluation.table()[1:] == [["all labels", "0", "-", "-", "-", "-", "0", "0", "-"]]


def test_reliability_is_the_share_that_is_right_in_each_tenth_of_the_scores():
    scores, matches = np.array([1.0, 0.9, 0.55, 0.36, 0.32]), np.array([[0, 1, IGNORED, -1, 2]])
    everything = np.ones(5, bool)
    means, right = Ranking(3, scores, matches, everything, everything).reliability()
    assert means == pytest.approx([0.34, 0.95]) and right == pytest.approx([0.5, 1])
