"""Generated backgrounds and look-alikes: what an object must be told from."""

from __future__ import annotations

import math
import string
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import View
from gabor_ica_detector.teaching import lighting, viewpoints
from gabor_ica_detector.teaching.distractors import framed, solid
from gabor_ica_detector.teaching.sprites import NOBODY, Canvas, Sprite

SIDE = 384
HEAPS, SHAPES, SURFACES, DISTRACTORS, LOOK_ALIKES = 36, 160, 140, 120, 500
MOST_DISTRACTORS = 130  # on one heap
SOLID_SHARE = 0.25  # of look-alikes are boxes and bowls of an object's colour
PIECE = 96  # the side of a shape, a surface or a look-alike
LETTERS = list(string.ascii_letters + string.digits)


class ClutterStock:
    """A stock of clutter and look-alikes. `variety` scales how much is made."""

    def __init__(
        self, views: list[View], variety: float, rng: np.random.Generator, workers: Workers
    ) -> None:
        def make(count: int, maker: Callable[[np.random.Generator], Any]) -> list[Any]:
            return workers.map(maker, rng.spawn(max(3, round(count * variety))))

        self._views = views
        self._palette = np.concatenate([_colours_of(view, rng) for view in views[:100]])
        self._shapes = make(SHAPES, lambda rng: _shape(PIECE, rng))
        self._surfaces = make(SURFACES, lambda rng: _surface(PIECE, PIECE, self._palette, rng))
        self._distractors = make(DISTRACTORS, self._distractor)
        self._heaps = make(HEAPS, self._heap)
        self._look_alikes = make(LOOK_ALIKES, self._look_alike)

    def background(self, side: int, rng: np.random.Generator) -> Array:
        """A BGR square of recoloured clutter, often with a second kind showing through."""
        pixels = self._layer(side, rng)
        if rng.random() < 0.5:
            holes = cv2.resize(rng.integers(0, 256, (9, 9), np.uint8), (side, side))
            cv2.copyTo(self._layer(side, rng), cv2.compare(holes, 135, cv2.CMP_GT), pixels)
        return pixels

    def look_alike(self, rng: np.random.Generator) -> Sprite:
        """Something with a view's colours or texture, but not its shape."""
        return self._look_alikes[rng.integers(len(self._look_alikes))]

    def _layer(self, side: int, rng: np.random.Generator) -> Array:
        scale = math.exp(rng.uniform(-0.35, 0.8)) * side / SIDE
        warp = cv2.getRotationMatrix2D((SIDE, SIDE), rng.choice([0, rng.uniform(0, 360)]), scale)
        warp[:, 2] += side / 2 - SIDE + rng.uniform(-0.3, 0.3, 2) * side
        heap = self._heaps[rng.integers(len(self._heaps))]
        return np.asarray(
            cv2.transform(cv2.warpAffine(heap, warp, (side, side)), lighting.recolouring(rng))
        )

    def _heap(self, rng: np.random.Generator) -> Array:
        """Shaded, printed and patterned shapes of all sizes on each other, mirrored to 2x2."""
        canvas = _surface(SIDE, SIDE, self._palette, rng)
        count = int(rng.choice([0, 0, 12, 100, 250, 400, 400]))
        for radius in np.sort(7 / rng.uniform(0.003, 1, count) ** 0.55)[::-1]:
            side = min(int(2 * radius), SIDE)
            x, y = (rng.uniform(-side / 2, SIDE - side / 2, 2).clip(0, SIDE - side)).astype(int)
            region = canvas[y : y + side, x : x + side]
            shape = self._shapes[rng.integers(len(self._shapes))]
            surface = self._surfaces[rng.integers(len(self._surfaces))]
            gain, size = rng.uniform(0.5, 1.5), (side, side)
            lit = cv2.convertScaleAbs(cv2.resize(surface[: 2 * side, : 2 * side], size), alpha=gain)
            cv2.copyTo(lit, cv2.compare(cv2.resize(shape, size), 127, cv2.CMP_GT), region)
        self._scatter_distractors(canvas, int(rng.integers(MOST_DISTRACTORS)) if count else 0, rng)
        for _ in range(rng.integers(0, 2 + count // 12)):
            path = np.cumsum(np.cumsum(rng.normal(0, 4, (16, 2)), 0) + rng.normal(0, 12, 2), 0)
            points = (path + rng.uniform(0, SIDE, 2)).astype(np.int32)
            colour = _colour(self._palette, rng).tolist()
            cv2.polylines(canvas, [points], False, colour, int(rng.integers(1, 7)), cv2.LINE_AA)
        canvas = cv2.GaussianBlur(canvas, (3, 3), 0.6)
        return np.asarray(cv2.copyMakeBorder(canvas, *[SIDE // 2] * 4, cv2.BORDER_REFLECT))

    def _scatter_distractors(self, pixels: Array, count: int, rng: np.random.Generator) -> None:
        """Add distractors as large as the objects, with long edges and corners."""
        radii = np.sort(14 * 5 ** rng.random(count))[::-1]
        angles, spots = rng.uniform(0, 7, count), rng.uniform(0, SIDE, (count, 2))
        poses = viewpoints.poses(radii, angles, spots, 2.0, rng)
        lights = lighting.lights(radii, np.full((count, 3), 100.0), np.ones(count), rng)
        canvas = Canvas(pixels)
        for pose, light in zip(poses, lights, strict=True):
            canvas.paste(
                self._distractors[rng.integers(len(self._distractors))], pose, light, NOBODY
            )

    def _distractor(self, rng: np.random.Generator) -> Sprite:
        if rng.random() < 0.55:
            return solid(PIECE, _colour(self._palette, rng), rng)
        colours = np.array([_colour(self._palette, rng) for _ in range(9)])
        return framed(colours, self._surfaces[rng.integers(len(self._surfaces))], rng)

    def _look_alike(self, rng: np.random.Generator) -> Sprite:
        view, kind = self._views[rng.integers(len(self._views))], rng.random()
        if rng.random() < SOLID_SHARE:
            return solid(PIECE, np.median(_colours_of(view, rng), axis=0), rng)
        if kind < 0.25:
            image = self._surfaces[rng.integers(len(self._surfaces))]
        elif kind < 0.7:
            image = _surface(PIECE, PIECE, _colours_of(view, rng), rng, own=1)
        else:
            image = _patchwork(view, np.median(_colours_of(view, rng), axis=0), rng)
        alpha = _shape(PIECE, rng)
        for _ in range(rng.integers(0, 3)):
            x, y = rng.integers(0, PIECE // 2, 2)
            region = alpha[y : y + PIECE // 2, x : x + PIECE // 2]
            np.maximum(region, self._shapes[rng.integers(len(self._shapes))][::2, ::2], out=region)
        if rng.random() < 0.6:
            image = _rounded(image, alpha, rng)
        return Sprite(image, alpha)


def table(side: int, rng: np.random.Generator) -> Array:
    """A BGR square of one dull colour, with a little shading and grain."""
    shading = 1 + _noise(side, side, side, side, rng) * rng.uniform(0, 0.12)
    down, across = rng.uniform(3, 12, 2)
    shading += _noise(side, side, down, across, rng) * rng.uniform(0, 0.05)
    colour = rng.uniform(15, 240) * (1 + rng.normal(0, 0.08, 3))
    return cv2.convertScaleAbs(cv2.transform(shading, colour[:, None]))


def _colours_of(view: View, rng: np.random.Generator) -> Array:
    spots = np.flatnonzero(view.mask)
    return view.image.reshape(-1, 3)[spots[rng.integers(0, len(spots), 32)]].astype(float)


def _rounded(image: Array, alpha: Array, rng: np.random.Generator) -> Array:
    """Shade a flat shape as if it were a lumpy solid, lit from one side."""
    height = np.sqrt(cv2.distanceTransform(alpha, cv2.DIST_L2, 3)) + _noise(
        PIECE, PIECE, 14, 14, rng
    ) * rng.uniform(0, 0.5)
    slope = cv2.filter2D(
        cv2.blur(height, (5, 5)),
        -1,
        np.outer(rng.normal(0, 0.6, 2), [-1, 1]) + np.outer([-1, 1], rng.normal(0, 0.6, 2)),
    )
    shading = 0.75 + 0.06 * height + slope.clip(-0.35, 0.35)
    return np.asarray(cv2.multiply(image, cv2.merge([shading] * 3), dtype=cv2.CV_8U))


def _patchwork(view: View, colour: Array, rng: np.random.Generator) -> Array:
    """Pieces of a view, turned and strewn over its main colour."""
    side = PIECE
    image = np.full((side, side, 3), colour, np.uint8)
    spots, depth = np.argwhere(view.mask > 0), cv2.distanceTransform(view.mask, cv2.DIST_L2, 3)
    inside = np.clip(depth / 3 - 0.4, 0, 1)
    for _ in range(5):
        y, x = np.asarray(rng.choice(spots)).tolist()
        scale = side / (view.size * view.scale) * rng.uniform(0.8, 2)
        warp = cv2.getRotationMatrix2D((x, y), rng.uniform(0, 360), scale)
        centre = rng.uniform(0.1 * side, 0.9 * side, 2)
        warp[:, 2] += centre - (x, y)
        spot = cv2.circle(np.zeros((side, side), np.float32), centre.astype(int), side // 3, 1, -1)
        alpha = cv2.warpAffine(inside, warp, (side, side)) * cv2.blur(spot, (9, 9))
        piece = cv2.warpAffine(view.image, warp, (side, side))
        image = cv2.blendLinear(piece, image, alpha, 1 - alpha)
    return image


def _colour(palette: Array, rng: np.random.Generator, own: float = 0.25) -> Array:
    """A colour of the objects with probability `own`, else a mostly dull one."""
    if rng.random() < own:
        return np.clip(palette[rng.integers(len(palette))] * rng.uniform(0.7, 1.2), 0, 255)
    vividness = (0.04, 0.1, 0.2, 0.35, 0.9)[rng.integers(5)]
    return np.clip(
        (10 + 240 * rng.beta(0.6, 0.7)) * (1 + vividness * rng.uniform(-1.2, 1.2, 3)), 0, 255
    )


def _shape(side: int, rng: np.random.Generator) -> Array:
    """The mask of a box, an oval, a polygon or a blob, perhaps slender, perhaps holed."""
    kind = rng.integers(4)
    corners = (4, 24, int(rng.integers(3, 8)), 32)[kind]
    angles = (np.arange(corners) + 0.5) * 2 * np.pi / corners
    radii = np.ones(corners)
    if kind == 2:
        angles, radii = angles + rng.uniform(-0.4, 0.4, corners), rng.uniform(0.55, 1, corners)
    elif kind == 3:
        waves = np.arange(2, 7)[:, None]
        radii += (
            rng.normal(0, 0.4, (5, 1)) / waves * np.cos(waves * angles + rng.uniform(0, 7, (5, 1)))
        ).sum(0)
        radii = radii.clip(0.2) / radii.max()
    slender = max(float(rng.choice([1, 0.85, 0.7, 0.55, 0.35, 0.15])), 4 / side)
    points = radii * (np.cos(angles) + 1j * slender * np.sin(angles)) * np.exp(7j * rng.random())
    mask = np.zeros((side, side), np.uint8)
    for reach, value in [(1, 255), (rng.uniform(0.3, 0.8), 0)][: 1 + (rng.random() < 0.12)]:
        polygon = (np.c_[points.real, points.imag] * reach + 1) * (side - 1) / 2
        cv2.fillPoly(mask, [(polygon * 16).astype(np.int32)], value, cv2.LINE_AA, 4)
    return mask


def _surface(
    height: int, width: int, palette: Array, rng: np.random.Generator, own: float = 0.25
) -> Array:
    """A shaded material: plain, mottled, grained, striped, chequered, tiled or lettered."""
    first, second = _colour(palette, rng, own), _colour(palette, rng, own)
    if rng.random() < 0.5:
        second = np.clip(first * rng.uniform(0.3, 1.5), 0, 255)
    kind = rng.integers(10)
    mix: Array = np.zeros((height, width), np.float32)
    if kind < 3:
        stretch = rng.choice([1, 1, 8])
        for grain in 1.5 * 2.5 ** np.arange(3) * rng.uniform(1, 3):
            mix += _noise(height, width, grain, stretch * grain, rng) * rng.uniform(0, 0.35)
        mix = np.clip(mix * int(rng.choice([1, 1, 5])) + 0.4, 0, 1)
    elif kind == 3:
        x, y = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
        across, down = rng.normal(0, 0.5, 2).tolist()
        mix = np.sin(across * x + down * y)
        mix = np.clip(
            2 * (mix * np.sin(down * x - across * y) if rng.random() < 0.4 else mix), 0, 1
        )
    elif kind == 5:
        blocks = rng.integers(
            0, 2, (2 + height // rng.integers(6, 24), 2 + width // rng.integers(6, 24))
        )
        mix = cv2.resize(
            blocks.astype(np.float32), (width, height), interpolation=cv2.INTER_NEAREST
        )
        if rng.random() < 0.6:
            first, second = np.full(3, rng.uniform(0, 50)), np.full(3, rng.uniform(170, 255))
    elif kind == 4:
        size, ink = rng.uniform(0.3, 1.3), np.zeros((height, width), np.uint8)
        for line in range(int(20 * size), height, int(34 * size)):
            words = "".join(rng.choice(LETTERS, 2 + int(width / size / 20)))
            cv2.putText(ink, words, (0, line), 0, size, 255, 1 + int(size > 0.7), cv2.LINE_AA)
        mix = ink.astype(np.float32) / 255
    reach = max(height, width) / rng.uniform(1, 3.5)
    shading = 1 + _noise(height, width, reach, reach, rng) * rng.uniform(0.02, 0.25)
    colours = np.c_[first, second - first]
    return cv2.convertScaleAbs(cv2.transform(cv2.merge([shading, shading * mix]), colours))


def _noise(height: int, width: int, down: float, across: float, rng: np.random.Generator) -> Array:
    coarse = rng.standard_normal((int(height / down) + 2, int(width / across) + 2), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
