"""A detector's accuracy and speed on labelled pictures."""

from __future__ import annotations

import dataclasses
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gabor_ica_detector.evaluation.pairing import FALSE_ALARM, overlaps
from gabor_ica_detector.evaluation.scoring import Outcome, Ranking, pool, rank
from gabor_ica_detector.formats.annotations.records import warn
from gabor_ica_detector.formats.sources import Pictures, read_pictures
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.picture import Annotation
from gabor_ica_detector.model.settings import DetectSettings

if TYPE_CHECKING:
    from gabor_ica_detector.detector import Detector
    from gabor_ica_detector.model.types import Progress

LOWEST_SCORE = 0.01
"""AP needs the unsure detections too."""

COLUMNS = {
    "objects": ("objects", "d"),
    "ap50": ("AP50", ".1%"),
    "ap": ("AP", ".1%"),
    "precision": ("precision", ".1%"),
    "recall": ("recall", ".1%"),
    "missed": ("missed", "d"),
    "false_alarms": ("false alarms", "d"),
    "suggested_threshold": ("best threshold", "g"),
}


class Mistake(NamedTuple):
    """A missed object or a false alarm, and what else is in its place, if anything."""

    frame: int
    truth: Annotation | None
    found: Detection | None


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The outcome of each picture, and the figures that follow from them."""

    pictures: Pictures
    outcomes: Sequence[Outcome]
    settings: DetectSettings

    def threshold(self, label: str) -> float:
        """Return the lowest score that the detector reports for a label."""
        return self.settings.label_min_scores.get(label, self.settings.min_score)

    @cached_property
    def rankings(self) -> dict[str, Ranking]:
        """The detections of each label."""
        return rank(self.outcomes, self.threshold)

    @cached_property
    def pooled(self) -> Ranking:
        """The detections of all labels."""
        return pool(list(self.rankings.values()))

    @cached_property
    def summary(self) -> dict[str, Any]:
        """All figures, ready for JSON. Shares run from 0 to 1, and are None where undefined."""
        labels = {label: _figures(one, [one]) for label, one in self.rankings.items()}
        times = 1000 * np.array([outcome.seconds for outcome in self.outcomes])
        return {
            "frames": len(self.outcomes),
            "min_score": self.settings.min_score,
            "label_min_scores": self.settings.label_min_scores,
            **_figures(self.pooled, list(self.rankings.values())),
            "median_ms": float(np.median(times)),
            "p95_ms": float(np.percentile(times, 95)),
            "labels": labels,
            "confusions": [
                {"truth": truth, "found": found, "count": count}
                for (truth, found), count in self.confusions.most_common()
            ],
        }

    def table(self) -> list[list[str]]:
        """Return a heading, a row for each label, and one for all of them."""
        rows = [*self.summary["labels"].items(), ("all labels", self.summary)]
        return [["label", *(heading for heading, _ in COLUMNS.values())]] + [
            [name, *(_cell(figures[key], form) for key, (_, form) in COLUMNS.items())]
            for name, figures in rows
        ]

    def remarks(self) -> list[str]:
        """Return the sentences that go under the table."""
        summary, own = self.summary, " or a label's own" if self.settings.label_min_scores else ""
        lines = [
            f"Precision and recall are at IoU 0.5 and min_score {summary['min_score']:g}{own}."
        ]
        if (best := summary["suggested_threshold"]) is not None:
            hits, alarms = self.pooled.counts(self.pooled.scores >= best)
            lines.append(
                f"Suggested threshold: min_score {best:g} gives {hits / (hits + alarms):.1%} "
                f"precision and {hits / self.pooled.objects:.1%} recall (the best F1)."
            )
        lines.append(
            f"{summary['frames']} frames: {summary['median_ms']:.1f} ms median, "
            f"{summary['p95_ms']:.1f} ms at the 95th percentile."
        )
        return lines

    @cached_property
    def misses(self) -> list[Mistake]:
        """Objects that were not reported, largest first, with the surest detection there."""
        misses = []
        for frame, outcome in enumerate(self.outcomes):
            reported = [found.score >= self.threshold(found.label) for found in outcome.found]
            hit = set(outcome.matches[0][np.array(reported, bool)].tolist())
            # A detection that is another object's hit explains no miss.
            spare = [
                found
                for found, other, shown in zip(
                    outcome.found, outcome.matches[0], reported, strict=True
                )
                if other < 0 or not shown
            ]
            for index, note in enumerate(outcome.truth):
                if index not in hit and not note.crowd:
                    near = overlaps([note.box], [found.box for found in spare])[0] >= 0.5
                    misses.append(
                        Mistake(frame, note, spare[near.argmax()] if near.any() else None)
                    )
        return sorted(misses, key=lambda miss: -_area(miss))

    @cached_property
    def false_alarms(self) -> list[Mistake]:
        """Wrong reports, surest first, with any object that they lie on."""
        alarms = []
        for frame, outcome in enumerate(self.outcomes):
            boxes = [note.box for note in outcome.truth]
            for found, index in zip(outcome.found, outcome.matches[0], strict=True):
                if index == FALSE_ALARM and found.score >= self.threshold(found.label):
                    overlap = overlaps([found.box], boxes)[0]
                    under = outcome.truth[overlap.argmax()] if (overlap >= 0.5).any() else None
                    alarms.append((found.score, Mistake(frame, under, found)))
        return [alarm for _, alarm in sorted(alarms, key=lambda pair: -pair[0])]

    @cached_property
    def confusions(self) -> Counter[tuple[str, str]]:
        """How often an object of the first label was reported as the second."""
        return Counter(
            (truth.label, found.label)
            for _, truth, found in self.false_alarms
            if truth and found and truth.label != found.label
        )


def evaluate(
    detector: Detector, labels: str | Path | Pictures, progress: Progress | None = None
) -> Evaluation:
    """Run a detector on labelled pictures. Its `labels` setting also limits what is looked for."""
    pictures = labels if isinstance(labels, Pictures) else read_labels(labels)
    settings = detector.settings
    lowest = min(LOWEST_SCORE, settings.min_score, *settings.label_min_scores.values())
    unsure = detector.with_settings(min_score=lowest, label_min_scores={})
    outcomes = []
    for index, picture in enumerate(pictures):
        start = time.perf_counter()
        found = unsure.detect(picture.pixels)
        seconds = time.perf_counter() - start
        truth = [
            dataclasses.replace(note, mask=None)
            for note in picture.annotations
            if not settings.labels or note.label in settings.labels
        ]
        outcomes.append(Outcome(picture.name, truth, found, seconds))
        if progress:
            progress("evaluating", (index + 1) / len(pictures))
    evaluation = Evaluation(pictures, outcomes, settings)
    untaught = [label for label in evaluation.rankings if label not in detector.library.labels]
    warn("labels that the library lacks count as missed", untaught)
    return evaluation


def read_labels(path: str | Path) -> Pictures:
    """Read the pictures to evaluate on, in the order in which pycocotools breaks ties."""
    entries = read_pictures(path, masks=False, split="val").entries
    ids = [getattr(getattr(entry, "record", None), "id", None) for entry in entries]
    if all(isinstance(one, int) for one in ids):
        entries = [entries[index] for index in np.argsort(np.array(ids), kind="stable")]
    return Pictures(entries)


def _figures(ranking: Ranking, parts: Sequence[Ranking]) -> dict[str, Any]:
    precisions = np.array([part.precisions for part in parts if part.objects])
    hits, alarms = ranking.counts(ranking.reported)
    return {
        "objects": ranking.objects,
        "ap50": float(precisions[:, 0].mean()) if ranking.objects else None,
        "ap": float(precisions.mean()) if ranking.objects else None,
        "precision": hits / (hits + alarms) if hits + alarms else None,
        "recall": hits / ranking.objects if ranking.objects else None,
        "missed": ranking.objects - hits,
        "false_alarms": alarms,
        "suggested_threshold": ranking.best_threshold(),
    }


def _cell(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form).removesuffix("%")


def _area(miss: Mistake) -> float:
    x0, y0, x1, y1 = miss.truth.box if miss.truth else (0, 0, 0, 0)
    return (x1 - x0) * (y1 - y0)
