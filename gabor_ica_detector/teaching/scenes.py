"""Compose labelled scenes from the taught views, as a camera might come to see them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from gabor_ica_detector.matching.ellipses import ellipse_of
from gabor_ica_detector.matching.workers import Workers
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import Backdrop, View
from gabor_ica_detector.teaching import camera
from gabor_ica_detector.teaching.clutter import SIDE, clutter, look_alike, palette_of
from gabor_ica_detector.teaching.sprites import (
    NOBODY,
    Canvas,
    Sprite,
    Texture,
    hull_of,
    project,
    similarity,
)
from gabor_ica_detector.tune import T

UNSURE = -1  # the label of what is neither an example nor background
LEAST_VISIBLE = T("vis", 0.4)
UPRIGHT_SHARE = T("upright", 0.5)  # of objects stand within some 15 degrees of how they were taught
GREY_SHARE = T("grey", 0.1)
BACKDROP_SHARE = T("backdrop", 0.6)


class Layout(NamedTuple):
    """The size of a scene, and the least and greatest length of the objects in it."""

    side: int = 352
    smallest: float = 32
    largest: float = 120


class Placed(NamedTuple):
    """An object in a scene."""

    label: int
    view: int
    hull: Array
    area: float


@dataclass(frozen=True, eq=False)
class Scene:
    """A BGR picture, and each object's label index, view index, convex hull and ellipse."""

    pixels: Array
    labels: Array
    views: Array
    hulls: list[Array]
    ellipses: Array
    decoys: Array
    """The ellipses of look-alikes."""
    unmarked: Array
    """For each label, whether the backdrop may show it unlisted."""

    @property
    def boxes(self) -> Array:
        """The objects' boxes, (count, 4)."""
        return np.reshape([(*hull.min(axis=0), *hull.max(axis=0)) for hull in self.hulls], (-1, 4))


class Composer:
    """Makes any number of scenes; each depends only on the library's seed and its own number."""

    def __init__(self, library: LibraryContents, workers: Workers) -> None:
        self._library, self._labels = library, library.labels
        self._seed, self._turn = library.settings.seed, math.radians(library.settings.max_angle)
        views = library.views
        self._label_of = np.array([self._labels.index(view.label) for view in views])
        self._hulls = [hull_of(view) for view in views]
        self._sprites = workers.map(
            lambda pair: _sprites(*pair), zip(views, self._hulls, strict=True)
        )
        self._backdrops = [Texture(backdrop.image) for backdrop in library.backdrops]
        self.chances = 1 / np.bincount(self._label_of)[self._label_of]
        """How often each view is drawn, relative to the others."""
        palette = palette_of(list(views), self._rng(0, 0))
        variety = min(1.0, library.settings.effort) ** 0.7
        self._clutter = workers.map(
            lambda number: Texture(clutter(palette, self._rng(1, number))),
            range(math.ceil(T("nclutter", 48) * variety)),
        )
        self._decoys = workers.map(
            lambda number: self._look_alike(palette, self._rng(2, number)),
            range(math.ceil(T("ndecoy", 500) * variety)),
        )
        self._grain = self._rng(3, 0).standard_normal((1024, 1024, 3), np.float32)

    def scene(self, number: int, layout: Layout = Layout(), strain: float = 1.0) -> Scene:  # noqa: B008
        """Compose a scene. `strain` scales how far the objects' looks stray from their views."""
        rng = self._rng(4, number)
        canvas, placed, unmarked = self._background(layout, rng)
        grey = rng.random() < GREY_SHARE
        decoys, spots = [], [entry.hull.mean(axis=0) for entry in placed]
        count = round(rng.uniform(0.4, 1) * T("nobj", 17) * (1 - min(0.6, len(placed) / 10)))
        choices = rng.choice(len(self.chances), count, p=self.chances / self.chances.sum())
        for view in choices.tolist():
            radius = layout.smallest / 2 * (layout.largest / layout.smallest) ** rng.random() ** 1.2
            spot = rng.uniform(0.02, 0.98, 2) * layout.side
            if spots and rng.random() < T("near", 0.25):
                spot = spots[rng.integers(len(spots))] + radius * rng.normal(0, 1.1, 2)
            pose = camera.pose(radius, self._angle(rng), spot, strain, rng)
            light, shadow = camera.light(radius, strain, rng), camera.shadow(rng)
            if rng.random() < T("decoy", 0.3):
                sprite = self._decoys[rng.integers(len(self._decoys))]
                canvas.paste(sprite, pose, light, shadow, NOBODY)
                decoys.append(ellipse_of(project(sprite.hull, pose)))
                continue
            sprite = self._sprites[view][-1 if rng.random() < T("boxed", 0.35) else 0]
            area = canvas.paste(sprite, pose, light, shadow, len(placed))
            placed.append(Placed(self._label_of[view], view, project(sprite.hull, pose), area))
            spots.append(spot)

        shown = np.bincount(canvas.owners.ravel() + 1, minlength=len(placed) + 1)[1:]
        hidden = shown < LEAST_VISIBLE * np.array([entry.area for entry in placed])
        return Scene(
            camera.expose(canvas.pixels, self._grain, grey, rng),
            np.where(hidden, UNSURE, [entry.label for entry in placed]).astype(int),
            np.array([entry.view for entry in placed], int),
            [entry.hull for entry in placed],
            np.reshape([ellipse_of(entry.hull) for entry in placed], (-1, 5)),
            np.reshape(decoys, (-1, 5)),
            unmarked,
        )

    def _rng(self, stream: int, number: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, self._library.revision, stream, number])

    def _angle(self, rng: np.random.Generator) -> float:
        if rng.random() < UPRIGHT_SHARE:
            return min(max(rng.normal(0, 0.25), -self._turn), self._turn)
        return rng.uniform(-self._turn, self._turn)

    def _look_alike(self, palette: Array, rng: np.random.Generator) -> Sprite:
        view = rng.choice(len(self.chances), p=self.chances / self.chances.sum())
        return look_alike(self._library.views[view], palette, rng)

    def _background(
        self, layout: Layout, rng: np.random.Generator
    ) -> tuple[Canvas, list[Placed], Array]:
        size, middle = (layout.side, layout.side), np.full(2, layout.side / 2)
        if not self._backdrops or rng.random() > BACKDROP_SHARE:
            scale = math.exp(rng.uniform(-0.5, 0.5)) * layout.side / Layout().side
            x, y = -rng.uniform(0.3, 0.7, 2) * SIDE
            warp = similarity(scale, rng.uniform(0, 7), *middle) @ similarity(1, 0, x, y)
            texture = self._clutter[rng.integers(len(self._clutter))]
            pixels = texture.draw(warp, scale, size, cv2.BORDER_REFLECT)
            pixels = cv2.transform(pixels, camera.recolouring(rng))
            return Canvas(pixels), [], np.zeros(len(self._labels), bool)

        index = rng.integers(len(self._backdrops))
        backdrop = self._library.backdrops[index]
        marks = self._marks(backdrop)
        extent = np.array(backdrop.image.shape[1::-1])
        lengths = [np.ptp(hull, axis=0).max() for label, _, hull in marks if label != UNSURE]
        scale = layout.side / extent.min() * math.exp(rng.uniform(-0.2, 0.7))
        if lengths and rng.random() < 0.7:
            wanted = (
                1.2 * layout.smallest * (layout.largest / layout.smallest / 1.2) ** rng.random()
            )
            scale = float(
                np.clip(wanted / rng.choice(lengths), 0.5 * layout.side / extent.min(), 1.5)
            )
        slack = np.maximum(extent / 2 - 0.4 * layout.side / scale, 0.05 * extent)
        centre = extent / 2 + slack * rng.uniform(-1, 1, 2)
        warp = camera.pose(scale * extent.max(), self._angle(rng), middle, 0.8, rng)
        warp = warp @ similarity(1 / extent.max()) @ similarity(1, 0, *-centre)
        canvas = Canvas(self._backdrops[index].draw(warp, scale, size, cv2.BORDER_REPLICATE))
        placed: list[Placed] = []
        for label, view, hull in marks:
            hull = project(hull, warp)
            if (hull.max(axis=0) > 0).all() and (hull.min(axis=0) < layout.side).all():
                cv2.fillConvexPoly(canvas.owners, hull.round().astype(np.int32), len(placed))
                placed.append(Placed(label, view, hull, cv2.contourArea(hull.astype(np.float32))))
        marked = self._labels if backdrop.labels is None else backdrop.labels
        return canvas, placed, ~np.isin(self._labels, marked)

    def _marks(self, backdrop: Backdrop) -> list[tuple[int, int, Array]]:
        """The label, view and hull of each object in a backdrop, largest first."""
        marks = [
            (
                self._label_of[index],
                index,
                (self._hulls[index] / view.scale + view.origin) * backdrop.scale,
            )
            for index, view in enumerate(self._library.views)
            if view.backdrop == backdrop.name
        ]
        marks.sort(key=lambda mark: -cv2.contourArea(mark[2].astype(np.float32)))
        corners = [[0, 1], [2, 1], [2, 3], [0, 3]]
        return [(UNSURE, -1, np.array(box)[corners]) for box in backdrop.ignored] + marks


def _sprites(view: View, hull: Array) -> list[Sprite]:
    """A view's cut-out and, if that is only a guess, the view with a little of its surroundings."""
    sprites = [Sprite(view.image, view.mask, hull)]
    if view.backdrop is not None and not view.traced:
        reach = max(3, round(0.08 * view.size * view.scale)) | 1
        around = cv2.fillConvexPoly(np.zeros_like(view.mask), hull.astype(np.int32), 255)
        alpha = cv2.blur(cv2.dilate(around, np.ones((reach + 2, reach + 2))), (reach, reach))
        sprites.append(Sprite(view.image, alpha, hull))
    return sprites
