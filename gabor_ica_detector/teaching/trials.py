"""Trials of a fitted method on held-out scenes, for calibrating its score and for the review."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from gabor_ica_detector.geometry.boxes import iou
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.teaching.scenes import HELD_OUT, Composer, Layout, Scene

Result = TypeVar("Result")


class Trial(NamedTuple):
    """A scene whose clutter no training has seen, and the search that suits it."""

    number: int
    scene: Scene
    search: Search

    def iou(self, boxes: Array) -> Array:
        """The IoU of (count, 4) boxes with the true ones, cut at the rim: (count, objects)."""
        return iou(boxes, self.scene.boxes.clip(0, len(self.scene.pixels)))


@dataclass(frozen=True)
class TrialSet:
    """A kind of held-out scene."""

    layout: Layout
    augmentation: float
    """How far the objects' looks stray from their views; training uses 1."""
    search_from: float = 0.8
    """The smallest size that is searched for, as a share of the layout's smallest."""
    first: int = HELD_OUT
    """The number of the first scene."""

    def run(
        self,
        attempt: Callable[[Trial], Result],
        count: int,
        composer: Composer,
        labels: int,
        workers: Workers,
    ) -> list[Result]:
        """Compose `count` scenes, and give each to `attempt`, which searches for `labels`."""
        layout = self.layout
        search = Search.between(
            self.search_from * layout.smallest, composer.longest(layout), labels
        )

        def job(number: int) -> Result:
            scene = composer.scene(self.first + number, layout, self.augmentation)
            return attempt(Trial(number, scene, search))

        return workers.map(job, range(count))
