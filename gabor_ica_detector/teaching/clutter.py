"""Generated backgrounds and look-alikes: what an object must be told from."""

from __future__ import annotations

import string

import cv2
import numpy as np

from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import View
from gabor_ica_detector.teaching.sprites import Sprite

SIDE = 448
LOOK_ALIKE_SIDE = 80
LETTERS = list(string.ascii_letters + string.digits)


def palette_of(views: list[View], rng: np.random.Generator) -> Array:
    """Colours drawn from the objects."""
    return np.concatenate([rng.choice(view.image[view.mask > 0], 16) for view in views]).astype(
        float
    )


def clutter(palette: Array, rng: np.random.Generator) -> Array:
    """Heap shaded, printed and patterned shapes of all sizes on each other."""
    canvas = _surface(SIDE, SIDE, palette, rng)
    count = int(rng.choice([0, 6, 40, 120, 220, 220]))
    for radius in np.sort(7 / rng.uniform(0.004, 1, count) ** 0.55)[::-1]:
        side = min(int(2 * radius), SIDE)
        x, y = rng.integers(0, SIDE - side + 1, 2)
        region = canvas[y : y + side, x : x + side]
        alpha = _shape(side, rng).astype(np.float32) / 255
        region[:] = cv2.blendLinear(_surface(side, side, palette, rng), region, alpha, 1 - alpha)
    for _ in range(rng.integers(0, 2 + count // 10)):
        path = np.cumsum(np.cumsum(rng.normal(0, 4, (16, 2)), 0) + rng.normal(0, 12, 2), 0)
        points = (path + rng.uniform(0, SIDE, 2)).astype(np.int32)
        colour = _colour(palette, rng).tolist()
        cv2.polylines(canvas, [points], False, colour, int(rng.integers(1, 6)), cv2.LINE_AA)
    return canvas


def look_alike(view: View, palette: Array, rng: np.random.Generator) -> Sprite:
    """Something with a view's colours or texture, but not its shape."""
    side = LOOK_ALIKE_SIDE
    colours = rng.choice(view.image[view.mask > 0], 64).astype(float)
    kind = rng.random()
    if kind < 0.25:
        image = _surface(side, side, palette, rng)
    elif kind < 0.6:
        image = _surface(side, side, colours, rng, own=1)
    else:
        image = _patchwork(view, np.median(colours, axis=0), rng)
    alpha = _shape(side, rng)
    for _ in range(rng.integers(0, 3)):
        part, corner = _shape(side // 2, rng), rng.integers(0, side // 2, 2)
        region = alpha[corner[0] : corner[0] + side // 2, corner[1] : corner[1] + side // 2]
        np.maximum(region, part, out=region)
    hull = cv2.convexHull(cv2.findNonZero(alpha)).reshape(-1, 2) + 0.5
    return Sprite(image, alpha, hull)


def _patchwork(view: View, colour: Array, rng: np.random.Generator) -> Array:
    """Pieces of a view, turned and strewn over its main colour."""
    side = LOOK_ALIKE_SIDE
    image = np.full((side, side, 3), colour, np.uint8)
    spots, depth = np.argwhere(view.mask > 0), cv2.distanceTransform(view.mask, cv2.DIST_L2, 3)
    inside = np.clip(depth / 3 - 0.4, 0, 1)
    for _ in range(7):
        y, x = rng.choice(spots).tolist()
        scale = side / (view.size * view.scale) * rng.uniform(0.8, 2)
        warp = cv2.getRotationMatrix2D((x, y), rng.uniform(0, 360), scale)
        centre = rng.uniform(0.1 * side, 0.9 * side, 2)
        warp[:, 2] += centre - (x, y)
        spot = cv2.circle(np.zeros((side, side), np.float32), centre.astype(int), side // 4, 1, -1)
        alpha = cv2.warpAffine(inside, warp, (side, side)) * cv2.blur(spot, (9, 9))
        piece = cv2.warpAffine(view.image, warp, (side, side))
        image = cv2.blendLinear(piece, image, alpha, 1 - alpha)
    return image


def _colour(palette: Array, rng: np.random.Generator, own: float = 0.2) -> Array:
    """A colour of the objects with probability `own`, else a mostly dull one."""
    if rng.random() < own:
        return np.clip(palette[rng.integers(len(palette))] * rng.uniform(0.7, 1.2), 0, 255)
    vividness = rng.choice([0.04, 0.15, 0.35, 0.8])
    return np.clip(rng.uniform(10, 245) * (1 + vividness * rng.uniform(-1.2, 1.2, 3)), 0, 255)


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
    slender = max(rng.choice([1, 0.85, 0.7, 0.55, 0.35, 0.15]), 4 / side)
    points = radii * (np.cos(angles) + 1j * slender * np.sin(angles)) * np.exp(7j * rng.random())
    mask = np.zeros((side, side), np.uint8)
    for reach, value in [(1, 255), (rng.uniform(0.3, 0.8), 0)][: 1 + (rng.random() < 0.12)]:
        polygon = (np.c_[points.real, points.imag] * reach + 1) * (side - 1) / 2
        cv2.fillPoly(mask, [(polygon * 16).astype(np.int32)], value, cv2.LINE_AA, 4)
    return mask


def _surface(
    height: int, width: int, palette: Array, rng: np.random.Generator, own: float = 0.2
) -> Array:
    """A shaded material: plain, mottled, grained, striped, chequered or lettered."""
    first, second = _colour(palette, rng, own), _colour(palette, rng, own)
    if rng.random() < 0.5:
        second = np.clip(first * rng.uniform(0.3, 1.5), 0, 255)
    kind = rng.integers(9)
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
