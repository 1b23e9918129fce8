"""Scene synthesis: cut-and-paste training pictures, made from the taught views."""

from __future__ import annotations

import copy
import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from gabor_ica_detector.geometry.boxes import bounds
from gabor_ica_detector.geometry.ellipses import ellipse_of
from gabor_ica_detector.geometry.transforms import project, similarity
from gabor_ica_detector.kernels.pyramid import is_grey
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import Backdrop, View, view_scarcity
from gabor_ica_detector.teaching import lighting, viewpoints
from gabor_ica_detector.teaching.clutter import ClutterStock, table
from gabor_ica_detector.teaching.sprites import (
    NOBODY,
    Canvas,
    Sprite,
    Texture,
    hull_in_backdrop,
    hull_of,
)

IGNORED = -1  # the label of what is neither an example nor background
LEAST_VISIBLE = 0.55  # an object of which less shows is IGNORED
UPRIGHT_SHARE = 0.8  # of objects stand within some 15 degrees of how they were taught
UPRIGHT_SPREAD = 0.25  # radians
# Of scenes have no colour; more if the views have none, or being grey would give an object away.
GREY_SHARE, GREY_VIEWS_SHARE = 0.06, 0.8
TABLE_SHARE = 0.12  # of generated backgrounds are plain; twice as many if an object is thin
TRAY_SHARE = 0.3  # of scenes on them show one label at one size
BACKDROP_SHARE = 0.7  # of scenes lie on a teaching frame, if there is one
MOST_PASTED = 20  # objects and look-alikes in a scene
LOOK_ALIKE_SHARE = 0.34
CROWDED_SHARE = 0.2  # of them are pasted on or beside the one before
# The augmentation strength of an object's light.
BARE_STRENGTH = 1.25  # a bare picture comes from another camera and light, or from none
SCARCITY_STRENGTH = 0.6  # more, for a label of one view
# An object narrower than THIN radii is pasted larger, since it would be less than a pixel wide.
THIN, MOST_ENLARGED, LONGEST_THIN = 0.15, 3.0, 1.8  # the last is a multiple of the layout's largest
MIRROR_SHARE = 0.4  # of flippable objects
HELD_OUT = 500_000  # the first scene number that training never uses


class Layout(NamedTuple):
    """The size of a scene, and the least and greatest length of the objects in it."""

    side: int = 352
    smallest: float = 32
    largest: float = 120


USUAL = Layout()


class SceneObject(NamedTuple):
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
    look_alikes: Array
    """The ellipses of look-alikes."""
    unmarked: Array
    """For each label, whether the backdrop may show it unlisted."""

    @property
    def boxes(self) -> Array:
        """The objects' boxes, (count, 4)."""
        return np.reshape([bounds(hull) for hull in self.hulls], (-1, 4))


class Composer:
    """Makes any number of scenes; each depends only on the library's seed and its own number."""

    def __init__(self, library: LibraryContents, workers: Workers, variety: float = 1.0) -> None:
        self._library, self._labels = library, library.labels
        self._seed, self._turn = library.settings.seed, math.radians(library.settings.max_angle)
        views = library.views
        self._label_of = np.array([self._labels.index(view.label) for view in views])
        self._hulls = [hull_of(view) for view in views]
        self._sprites = list(map(_sprites, views, self._hulls))
        widths = [
            _width(view) / own[0].radius for view, own in zip(views, self._sprites, strict=True)
        ]
        self._enlargements = (THIN / np.array(widths)).clip(1, MOST_ENLARGED)
        self._table_share = TABLE_SHARE * (1 + (self._enlargements.max() > 1))
        grey = np.mean([is_grey(view.image) for view in views])
        self._grey_share = GREY_SHARE + grey * (GREY_VIEWS_SHARE - GREY_SHARE)
        self._backdrops = [Texture(backdrop.image) for backdrop in library.backdrops]
        self._marked = [self._marks(backdrop) for backdrop in library.backdrops]
        counts = np.bincount(self._label_of)[self._label_of]
        scarcities = np.array(list(map(view_scarcity, counts)))
        strengths = [1.0 if view.backdrop else BARE_STRENGTH for view in views]
        self._strengths = np.maximum(strengths, 1 + SCARCITY_STRENGTH * scarcities)
        self._upright = UPRIGHT_SHARE * (1 - 0.7 * scarcities.mean())
        chances = counts**-0.7
        self._chances = chances / chances.sum()  # labels with more views get somewhat more turns
        drawn = self._rng(0, 0).choice(len(views), 400, p=self._chances)
        variety = min(1.0, library.settings.effort * variety) ** 0.7
        self._clutter = ClutterStock(
            [views[index] for index in drawn], variety, self._rng(1, 0), workers
        )
        self._held_out_clutter = ClutterStock(
            [views[index] for index in drawn], variety / 4, self._rng(2, 0), workers
        )
        self._grain = lighting.make_grain(self._rng(3, 0))

    def scene(
        self,
        number: int,
        layout: Layout = USUAL,
        strength: float = 1.0,
        flippable: Array | None = None,
    ) -> Scene:
        """Compose a scene. `strength` scales the augmentation of the objects' pose and light.

        `flippable` says of each label whether its mirror image will do for another view of it.
        From number HELD_OUT up, scenes use clutter and look-alikes that the others never show.
        """
        rng = self._rng(4, number)
        clutter = self._held_out_clutter if number >= HELD_OUT else self._clutter
        if flippable is None:
            flippable = np.zeros(len(self._labels), bool)
        tray = False
        if self._backdrops and rng.random() < BACKDROP_SHARE:
            canvas, placed, unmarked = self._on_backdrop(layout, flippable, rng)
        else:
            on_table = rng.random() < self._table_share
            background = (
                table(layout.side, rng) if on_table else clutter.background(layout.side, rng)
            )
            canvas, placed, tray = Canvas(background), [], on_table and rng.random() < TRAY_SHARE
            unmarked = np.zeros(len(self._labels), bool)
        count = round(rng.uniform(0.5, 1) * MOST_PASTED * (1 - min(0.75, len(placed) / 8)))
        radii = layout.smallest / 2 * (layout.largest / layout.smallest) ** rng.random(count) ** 1.3
        spots = rng.uniform(0.02, 0.98, (count, 2)) * layout.side
        for index in np.flatnonzero(rng.random(count - 1) < CROWDED_SHARE):
            spots[index + 1] = spots[index] + radii[index] * rng.normal(0, 1.0, 2)
        views = rng.choice(len(self._chances), count, p=self._chances)
        if tray:
            views = rng.choice(np.flatnonzero(self._label_of == self._label_of[views[0]]), count)
            radii[:], spots = (
                radii[0],
                layout.side / 2 + (spots - layout.side / 2) * min(1, 8 * radii[0] / layout.side),
            )
        radii = np.minimum(radii * self._enlargements[views], LONGEST_THIN * layout.largest / 2)
        poses = viewpoints.poses(radii, self._angles(count, rng), spots, strength, rng)
        poses[flippable[self._label_of[views]] & (rng.random(count) < MIRROR_SHARE), :, 0] *= -1
        are_look_alikes, look_alikes = rng.random(count) < LOOK_ALIKE_SHARE, []
        sprites = [
            clutter.look_alike(rng)
            if is_look_alike
            else self._sprites[view][rng.integers(len(self._sprites[view]))]
            for view, is_look_alike in zip(views, are_look_alikes, strict=True)
        ]
        colours = np.array([sprite.colour for sprite in sprites])
        lights = lighting.lights(radii, colours, strength * self._strengths[views], rng)
        for view, is_look_alike, sprite, pose, light in zip(
            views, are_look_alikes, sprites, poses, lights, strict=True
        ):
            area = canvas.paste(sprite, pose, light, NOBODY if is_look_alike else len(placed))
            if is_look_alike:
                look_alikes.append(ellipse_of(project(sprite.hull, pose)))
            else:
                placed.append(
                    SceneObject(self._label_of[view], view, project(sprite.hull, pose), area)
                )

        ellipses = np.reshape([ellipse_of(entry.hull) for entry in placed], (-1, 5))
        areas = np.array([entry.area for entry in placed])
        hidden = canvas.shown(len(placed)) < LEAST_VISIBLE * areas
        hidden |= ellipses[:, 2] < math.log(0.36 * layout.smallest)
        grey = rng.random() < self._grey_share
        return Scene(
            lighting.expose(canvas.pixels, self._grain, grey, rng),
            np.where(hidden, IGNORED, [entry.label for entry in placed]).astype(int),
            np.array([entry.view for entry in placed], int),
            [entry.hull for entry in placed],
            ellipses,
            np.reshape(look_alikes, (-1, 5)),
            unmarked,
        )

    def favouring(self, labels: Collection[str], factor: float) -> Composer:
        """A composer that pastes these labels so many times as often, against the others."""
        other, factors = copy.copy(self), [factor if own in labels else 1 for own in self._labels]
        chances = self._chances * np.array(factors)[self._label_of]
        other._chances = chances / chances.sum()
        return other

    def longest(self, layout: Layout) -> float:
        """The greatest length of an object in scenes of this layout."""
        return layout.largest * min(self._enlargements.max(), LONGEST_THIN)

    def _rng(self, stream: int, number: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, self._library.revision, stream, number])

    def _angles(self, count: int, rng: np.random.Generator) -> Array:
        upright = rng.normal(0, UPRIGHT_SPREAD, count).clip(-self._turn, self._turn)
        return np.where(
            rng.random(count) < self._upright, upright, rng.uniform(-1, 1, count) * self._turn
        )

    def _on_backdrop(
        self, layout: Layout, flippable: Array, rng: np.random.Generator
    ) -> tuple[Canvas, list[SceneObject], Array]:
        """A part of a teaching frame, scaled so that its objects are of use."""
        index = rng.integers(len(self._backdrops))
        backdrop, marks = self._library.backdrops[index], self._marked[index]
        extent = np.array(backdrop.shape[::-1])
        lengths = [np.ptp(hull, axis=0).max() for label, _, hull in marks if label != IGNORED]
        scale = layout.side / extent.min() * math.exp(rng.uniform(-0.1, 0.7))
        if lengths and rng.random() < 0.7:
            wanted = (
                1.3 * layout.smallest * (layout.largest / layout.smallest / 1.3) ** rng.random()
            )
            scale = max(min(wanted / rng.choice(lengths), 1.5), 0.7 * layout.side / extent.min())
        slack = np.maximum(extent / 2 - 0.45 * layout.side / scale, 0.05 * extent)
        centre = extent / 2 + slack * rng.uniform(-1, 1, 2)
        middle = np.full((1, 2), layout.side / 2)
        reach = max(extent.max(), layout.side / scale)
        warp = viewpoints.poses(np.array([scale * reach]), self._angles(1, rng), middle, 0.8, rng)[
            0
        ]
        if rng.random() < MIRROR_SHARE and all(
            flippable[mark[0]] for mark in marks if mark[0] != IGNORED
        ):
            warp[:, 0] *= -1
        warp = warp @ similarity(1 / reach) @ similarity(1, 0, *-centre)
        size = layout.side, layout.side
        canvas = Canvas(self._backdrops[index].draw(warp, scale, size, cv2.BORDER_REPLICATE))
        placed: list[SceneObject] = []
        for label, view, hull in marks:
            hull = project(hull, warp)
            if (hull.max(axis=0) > 0).all() and (hull.min(axis=0) < layout.side).all():
                cv2.fillConvexPoly(canvas.owners, hull.round().astype(np.int32), len(placed))
                placed.append(
                    SceneObject(label, view, hull, cv2.contourArea(hull.astype(np.float32)))
                )
        # Their labeller saw enough of the real objects, however they overlap each other.
        placed = [
            entry._replace(area=area) if _within(entry.hull, layout.side) else entry
            for entry, area in zip(placed, canvas.shown(len(placed)), strict=True)
        ]
        marked = self._labels if backdrop.labels is None else backdrop.labels
        return canvas, placed, np.array([label not in marked for label in self._labels])

    def _marks(self, backdrop: Backdrop) -> list[tuple[int, int, Array]]:
        """The label, view and hull of each object in a backdrop, largest first."""
        marks = [
            (self._label_of[index], index, hull_in_backdrop(view, backdrop))
            for index, view in enumerate(self._library.views)
            if view.backdrop == backdrop.name
        ]
        marks.sort(key=lambda mark: -cv2.contourArea(mark[2].astype(np.float32)))
        corners = [[0, 1], [2, 1], [2, 3], [0, 3]]
        return [(IGNORED, -1, np.array(box, float)[corners]) for box in backdrop.ignored] + marks


def _width(view: View) -> float:
    """About the mean width of its mask along its length, in pixels."""
    return cv2.countNonZero(view.mask) / math.dist(view.box[:2], view.box[2:])


def _within(hull: Array, side: int) -> bool:
    return bool(hull.min() >= 0 and hull.max() <= side)


def _sprites(view: View, hull: Array) -> list[Sprite]:
    """The ways to paste a view. A guessed cut-out also comes with a little of its surroundings."""
    sprites = [Sprite(view.image, view.mask, hull)] * 2
    if view.backdrop is not None and not view.traced:
        reach = max(3, round(0.08 * view.size * view.scale)) | 1
        around = cv2.fillConvexPoly(np.zeros_like(view.mask), hull.astype(np.int32), 255)
        alpha = cv2.blur(cv2.dilate(around, np.ones((reach + 2, reach + 2))), (reach, reach))
        sprites.append(Sprite(view.image, alpha, hull))
    return sprites
