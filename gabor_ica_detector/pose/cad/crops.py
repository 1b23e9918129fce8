"""The picture round a 2D detection, as a camera that looked straight at it would take it."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import cv2
import numpy as np

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.model.types import Array, Box
from gabor_ica_detector.pose.cad import colours
from gabor_ica_detector.pose.cad.vectors import Lens, triple, turned

FILL = 0.625  # the diagonal of the detection's box, over the crop's side
LEVELS = 16  # of each axis of a colour histogram


class Crop(NamedTuple):
    """A square picture with a part in its middle."""

    image: Array
    """(side, side, 3) float32 BGR."""
    in_frame: Array
    """(side, side) bool."""
    bins: Array
    """(side, side) int16: each pixel's place in a colour histogram."""
    foreground: Array
    """(side, side) float32: the probability, by its colour, that a pixel is the part's."""
    lens: Lens
    rotation: Array
    """(4, 4), from the crop's optical frame to the camera's."""


def crop_round(image: Array, lens: Lens, box: Box, side: int) -> Crop:
    """Turn the camera towards the middle of a box, and zoom in on it."""
    fx, fy, cx, cy = lens
    x0, y0, x1, y1 = (np.array(box) - 0.5 - (cx, cy, cx, cy)) / (fx, fy, fx, fy)
    ahead = np.array([(x0 + x1) / 2, (y0 + y1) / 2, 1])
    stretch = float(np.linalg.norm(ahead))
    x, y, z = ahead / stretch
    rotation = np.eye(4)
    rotation[:2, :2] -= np.outer((x, y), (x, y)) / (1 + z)
    rotation[:3, 2], rotation[2, :2] = (x, y, z), (-x, -y)
    focal = FILL * side * stretch**1.5 / math.hypot(x1 - x0, y1 - y0)
    middle, (height, width) = (side - 1) / 2, image.shape[:2]
    to_frame = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]) @ rotation[:3, :3]
    to_frame = to_frame @ [[1, 0, -middle], [0, 1, -middle], [0, 0, focal]]
    taps = min(3, math.ceil(fx / focal / 2))  # each way, so that a large part does not alias
    finer = [[1, 0, (1 - taps) / 2], [0, 1, (1 - taps) / 2], [0, 0, taps]]
    flags, shape = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR, (side * taps, side * taps)
    pixels = cv2.warpPerspective(image, to_frame @ finer, shape, None, flags, cv2.BORDER_REPLICATE)
    pixels = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)
    in_frame, bins = _describe(pixels, _bin_table(), to_frame, width, height)
    lens, foreground = (focal, focal, middle, middle), np.zeros((side, side), np.float32)
    return Crop(pixels.astype(np.float32), in_frame, bins, foreground, lens, rotation)


@kernel
def _describe(
    pixels: Array, table: Array, to_frame: Array, width: int, height: int
) -> tuple[Array, Array]:
    """A crop's `in_frame` and `bins`, from its uint8 pixels and its homography to the frame."""
    side = len(pixels)
    in_frame, bins = np.empty((side, side), np.bool_), np.empty((side, side), np.int16)
    for row in range(side):
        for column in range(side):
            x, y, w = turned(to_frame, (float(column), float(row), 1.0))
            in_frame[row, column] = (
                (x >= 0) & (x <= (width - 1) * w) & (y >= 0) & (y <= (height - 1) * w)
            )
            blue, green, red = (
                pixels[row, column, 0],
                pixels[row, column, 1],
                pixels[row, column, 2],
            )
            bins[row, column] = table[blue >> 2, green >> 2, red >> 2]
    return in_frame, bins


@functools.cache
def _bin_table() -> Array:
    """(64, 64, 64) int16: the histogram's bin for the top six bits of blue, green and red."""
    first, second, brightness = colours.opponent.py_func(np.indices((64, 64, 64)) * 4 + 1.5)
    # The chromas are finer near grey, where most things are.
    axes = (
        *(1.15 * one / (np.abs(one) + 0.25) for one in (first, second)),
        (np.sqrt(brightness) - 11) / 7,
    )
    levels = ((np.array(axes) + 1) * LEVELS / 2).clip(0, LEVELS - 1).astype(int)
    return np.ravel_multi_index(levels, (LEVELS,) * 3).astype(np.int16)


@kernel
def learn_foreground(crop: Crop, outline: Array, palette: Array) -> None:
    """Fill `foreground` from the colours inside and outside an (n, 2) outline in the crop.

    A colour inside counts as far as it is like one of the (k, 3) BGR `palette`, if k is not 0.
    """
    side, bins = len(crop.bins), crop.bins
    inside = np.zeros((side, side), np.bool_)
    fill_polygon(inside, outline)
    counts, means = np.zeros((2, LEVELS**3), np.float32), np.zeros((1, LEVELS**3, 3), np.float32)
    margin = side // 40
    for y in range(margin, side - margin):
        for x in range(margin, side - margin):
            around = (
                inside[y - margin, x]
                + inside[y + margin, x]
                + inside[y, x - margin]
                + inside[y, x + margin]
            )
            if crop.in_frame[y, x] and around == 4:
                counts[0, bins[y, x]] += 1
                for channel in range(3):
                    means[0, bins[y, x], channel] += crop.image[y, x, channel]
            elif crop.in_frame[y, x] and around == 0:
                counts[1, bins[y, x]] += 1
    for at in range(LEVELS**3):
        if counts[0, at] and len(palette):
            blue, green, red = triple(means, 0, at, 0)
            seen = colours.opponent(
                (blue / counts[0, at], green / counts[0, at], red / counts[0, at])
            )
            best = 0.0
            for row in range(len(palette)):
                own = colours.opponent((palette[row, 0], palette[row, 1], palette[row, 2]))
                best = max(best, colours.likeness(seen, own))
            counts[0, at] *= best
    for kind in range(2):
        for stride in (1, LEVELS, LEVELS**2):
            before = counts[kind].copy()
            for at in range(stride, LEVELS**3 - stride):
                counts[kind, at] += (0.3 if stride == 1 else 0.1) * (
                    before[at - stride] + before[at + stride]
                )
        counts[kind] /= counts[kind].sum() + 1e-9
    for y in range(side):
        for x in range(side):
            own, other = counts[0, bins[y, x]], counts[1, bins[y, x]]
            crop.foreground[y, x] = (
                (own + 1e-5) / (own + other + 2e-5) if crop.in_frame[y, x] else 0.5
            )


@kernel
def fill_polygon(mask: Array, corners: Array) -> None:
    """Invert the pixels of a bool mask whose centres lie within (n, 2) corners."""
    for at in range(len(corners)):
        x0, y0, x1, y1 = corners[at - 1, 0], corners[at - 1, 1], corners[at, 0], corners[at, 1]
        top, bottom = max(0.0, np.ceil(min(y0, y1))), min(float(len(mask)), np.ceil(max(y0, y1)))
        for y in range(int(top), int(bottom)):
            start = min(max(0.0, np.ceil(x0 + (y - y0) * (x1 - x0) / (y1 - y0))), mask.shape[1])
            for x in range(int(start), mask.shape[1]):
                mask[y, x] = not mask[y, x]
