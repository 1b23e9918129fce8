"""A detector's accuracy and speed on labelled pictures."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gabor_ica_detector.evaluation.leakage import TaughtPictures
from gabor_ica_detector.evaluation.metrics import FrameResult, Ranking, pool, rank
from gabor_ica_detector.evaluation.mistakes import FalseAlarm, Miss, false_alarms, misses
from gabor_ica_detector.formats.sources import Pictures, read_pictures
from gabor_ica_detector.formats.text import warn
from gabor_ica_detector.geometry.boxes import areas
from gabor_ica_detector.model.settings import DetectSettings
from gabor_ica_detector.model.types import Progress, no_progress

if TYPE_CHECKING:
    from gabor_ica_detector.detector import Detector

LOWEST_SCORE = 0.01
"""The score down to which detections count for AP."""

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


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The result on each picture, and the figures that follow from them."""

    pictures: Pictures
    results: Sequence[FrameResult]
    settings: DetectSettings
    taught: Sequence[str] = ()
    """The names of the pictures that the library was taught from."""

    @cached_property
    def rankings(self) -> dict[str, Ranking]:
        """The detections of each label."""
        return rank(self.results, self.settings.min_score_of)

    @cached_property
    def pooled(self) -> Ranking:
        """The detections of all labels."""
        return pool(list(self.rankings.values()))

    @cached_property
    def summary(self) -> dict[str, Any]:
        """All figures, ready for JSON. Shares run from 0 to 1, and are None where undefined."""
        labels = {label: _figures(one, [one]) for label, one in self.rankings.items()}
        times = 1000 * np.array([result.seconds for result in self.results])
        return {
            "frames": len(self.results),
            "taught_frames": len(self.taught),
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
        if self.taught:
            lines.append(
                f"{len(self.taught)} of these frames were taught ({self.taught[0]} is one), so the "
                "figures are better than new frames would give."
            )
        return lines

    @cached_property
    def misses(self) -> list[Miss]:
        """False negatives, largest first."""
        threshold, frames = self.settings.min_score_of, enumerate(self.results)
        found = [miss for frame, result in frames for miss in misses(frame, result, threshold)]
        return sorted(found, key=lambda miss: -float(areas(np.array(miss.truth.box))))

    @cached_property
    def false_alarms(self) -> list[FalseAlarm]:
        """False positives, highest score first."""
        threshold, frames = self.settings.min_score_of, enumerate(self.results)
        found = [one for frame, result in frames for one in false_alarms(frame, result, threshold)]
        return sorted(found, key=lambda alarm: -alarm.found.score)

    @cached_property
    def confusions(self) -> Counter[tuple[str, str]]:
        """How often an object of the first label was reported as the second."""
        return Counter(
            (truth.label, found.label)
            for _, truth, found in self.false_alarms
            if truth and truth.label != found.label
        )


def evaluate(
    detector: Detector, pictures: Pictures, progress: Progress = no_progress
) -> Evaluation:
    """Run a detector on labelled pictures. Its `labels` setting also limits what is looked for."""
    settings = detector.settings
    lowest = min(LOWEST_SCORE, settings.min_score, *settings.label_min_scores.values())
    sensitive = detector.with_settings(min_score=lowest, label_min_scores={})
    results, taught, known = [], [], TaughtPictures(detector.library.views)
    for index, picture in enumerate(pictures):
        start = time.perf_counter()
        found = sensitive.detect(picture.pixels)
        seconds = time.perf_counter() - start
        truth = [
            replace(note, mask=None)
            for note in picture.annotations
            if not settings.labels or note.label in settings.labels
        ]
        results.append(FrameResult(picture.name, truth, found, seconds))
        if picture in known:
            taught.append(picture.name)
        progress("evaluating", (index + 1) / len(pictures))
    evaluation = Evaluation(pictures, results, settings, taught)
    warn(f"{len(taught)} of the {len(pictures)} pictures were taught", taught)
    untaught = [label for label in evaluation.rankings if label not in detector.library.labels]
    warn("labels that the library lacks count as missed", untaught)
    return evaluation


def read_labels(path: str | Path, **settings: Any) -> Pictures:
    """Read the pictures to evaluate on, in the order in which pycocotools breaks ties."""
    pictures = read_pictures(path, masks=False, split="val", **settings)
    ids = [record.id for record in pictures.records if isinstance(record.id, int)]
    if len(ids) < len(pictures):
        return pictures
    return replace(
        pictures, entries=[pictures.entries[at] for at in np.argsort(ids, kind="stable")]
    )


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
