"""An object's own surface, and the one that it rests on, from an aligned depth image."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import cv2
import numpy as np

from gabor_ica_detector.kernels.compilation import inner, kernel
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.camera import Camera, same_aspect
from gabor_ica_detector.pose.planes import Plane, fit_plane
from gabor_ica_detector.pose.shapes import anchor_of, outline_of

_GRID = 40
"""Depth is read at up to this many points a side, over the box and its surroundings."""
_MARGIN = 0.2
"""The width of those surroundings, in box sides."""
_GAP = 0.015
"""A jump in depth of this share of the range parts two surfaces."""
_QUANTILES = 50
"""Jumps are looked for between this many quantiles of the readings."""
_LEAST_SHARE = 0.1
"""Of the outline, that a surface must cover to be taken for the object."""
_LEAST_LEAD = -0.5
"""A surface that fills the surroundings but little of the outline is the background, seen past an
object that the sensor cannot read."""
_SEEDS = 48
"""Readings nearest the anchor, which choose the face whose plane is fitted."""
_LEAST_SUPPORT_READINGS = 30
_ROUGHEST_SUPPORT = 0.01
"""Surroundings that scatter about their plane by more than this share of the range are clutter."""
_RAISED_SIGMAS = 2.5
"""A reading is above the support if it is nearer by this many times the noise."""
_RIM = np.ones((7, 7), np.uint8)
"""Eroding by this takes the rim, three grid cells wide, off an outline."""
_RAISED_RIM = 0.4
"""The share of the rim that is above the support, if the object is. The outermost cells straddle
the edge, so it is never all."""


class Surfaces(NamedTuple):
    """What depth shows of one object."""

    face: Plane
    """The object's surface at its anchor."""
    support: Plane | None
    """The plane round it, if the object stands out from one."""


def checked_depth(depth: Any, size: tuple[int, int]) -> Array:
    """Return depth as float32, or raise InputError unless it suits a frame of `size`."""
    if not isinstance(depth, np.ndarray) or depth.dtype.kind != "f":
        kind = getattr(depth, "dtype", type(depth).__name__)
        raise InputError(f"depth must be a float array of metres, not {kind}")
    if depth.ndim < 2 or depth.shape[2:] not in ((), (1,)) or not depth.size:
        raise InputError(f"depth's shape must be (height, width), not {depth.shape}")
    height, width = depth.shape[:2]
    if not same_aspect((width, height), size):
        raise InputError(
            f"depth is not aligned with the image: it is {width}x{height},"
            f" and the image {size[0]}x{size[1]}"
        )
    return np.ascontiguousarray(depth.reshape(height, width), np.float32)


def measure_surfaces(
    found: Detection, camera: Camera, depth: Array, covers: list[Detection]
) -> Surfaces | None:
    """Fit an object's planes, or return None if the sensor has not read it.

    `depth` is (height, width) in metres, at any resolution. `covers` lie on top of the object.
    """
    assert camera.size is not None
    columns, xs = _grid_axis(found.box[0], found.box[2], camera.size[0], depth.shape[1])
    rows, ys = _grid_axis(found.box[1], found.box[3], camera.size[1], depth.shape[0])
    if len(xs) < 2 or len(ys) < 2:
        return None
    samples = depth[rows[:, None], columns]
    samples[~((samples > 0) & (samples < math.inf))] = math.nan
    pixels = np.empty((*samples.shape, 2))
    pixels[..., 0], pixels[..., 1] = xs, ys[:, None]
    rays = camera.rays(pixels).reshape(*samples.shape, 3)
    inside = _rasterise(found, xs, ys)
    around = (cv2.dilate(inside, None) == 0) & (samples > 0)
    for other in covers:
        if (rest := inside & ~_rasterise(other, xs, ys)).sum() >= _LEAST_SHARE * inside.sum():
            inside = rest

    # Depth relative to the support's is level on a tilted table too, so jumps in it show.
    support, levelled = _fit_support(rays[around], samples[around]), samples
    if support is not None:
        levelled = (samples / support.depths(rays)).astype(np.float32)
    low, high = _own_surface(levelled.ravel(), inside.ravel())
    own = (inside > 0) & (levelled >= low) & (levelled <= high)
    if not own.any():
        return None
    if support is not None:
        # If the rim stands above the support, what lies level with it is seen through a hole.
        raised = levelled < 1 - _RAISED_SIGMAS * support.noise
        rim = own & (cv2.erode(inside, _RIM) == 0)
        if rim.any() and raised[rim].mean() > _RAISED_RIM:
            own &= raised
        else:
            support = None
    nearest = np.argsort(((pixels[own] - anchor_of(found)) ** 2).sum(axis=1), kind="stable")
    return Surfaces(fit_plane(rays[own][nearest], samples[own][nearest], _SEEDS), support)


def compile_depth_kernels() -> None:
    """Compile or load the kernels now, so that the first frame need not wait for them."""
    camera = Camera(np.eye(3), size=(4, 4))
    measure_surfaces(Detection("", 1, (0, 0, 4, 4)), camera, np.ones((4, 4), np.float32), [])


def _grid_axis(start: float, end: float, frame_side: int, depth_side: int) -> tuple[Array, Array]:
    """Along one axis: the depth pixels to read, and their centres in pixels of the frame."""
    margin, scale = _MARGIN * (end - start), depth_side / frame_side
    first = max(math.floor((start - margin) * scale), 0)
    length = max(min(math.ceil((end + margin) * scale), depth_side) - first, 0)
    count = min(length, _GRID)
    indices = first + (2 * np.arange(count) + 1) * length // (2 * max(count, 1))
    return indices, (indices + 0.5) / scale


def _rasterise(found: Detection, xs: Array, ys: Array) -> Array:
    """A (len(ys), len(xs)) uint8 mask that is 1 at the grid's points within an outline."""
    pitch = (xs[-1] - xs[0]) / (len(xs) - 1), (ys[-1] - ys[0]) / (len(ys) - 1)
    cells = np.rint((outline_of(found) - (xs[0], ys[0])) / pitch).astype(np.int32)
    return cv2.fillPoly(np.zeros((len(ys), len(xs)), np.uint8), [cells], 1)


def _fit_support(rays: Array, depths: Array) -> Plane | None:
    if len(depths) < _LEAST_SUPPORT_READINGS:
        return None
    plane = fit_plane(rays, depths, len(depths))
    return plane if 0 < plane.noise < _ROUGHEST_SUPPORT else None


@kernel
def _own_surface(samples: Array, inside: Array) -> tuple[float, float]:
    """The least and greatest depth of the surface that is most inside and least around an outline.

    That sets the object apart from the background, and from anything in front of it.
    """
    readings, count = np.empty(len(samples), np.float32), 0
    for index, sample in enumerate(samples):
        if inside[index] and 0 < sample < math.inf:
            readings[count] = sample
            count += 1
    readings[:count].sort()
    # Taking one reading in several keeps stray pixels on an edge from joining two surfaces.
    coarse = readings[: count : max(count // _QUANTILES, 1)]
    best, best_lead, first = (math.nan, math.nan), _LEAST_LEAD, 0
    for last in range(len(coarse)):
        if last + 1 == len(coarse) or coarse[last + 1] > coarse[last] * (1 + _GAP):
            low, high = coarse[first] * (1 - _GAP / 2), coarse[last] * (1 + _GAP / 2)
            within, around = _shares(samples, inside, low, high)
            if within >= _LEAST_SHARE and within - around > best_lead:
                best, best_lead = (low, high), within - around
            first = last + 1
    return best


@inner
def _shares(samples: Array, inside: Array, low: float, high: float) -> tuple[float, float]:
    """The shares of the outline, and of its surroundings, whose depth is from `low` to `high`."""
    area = within = everywhere = 0
    for index in range(len(samples)):
        hit = (low <= samples[index]) & (samples[index] <= high)
        area += inside[index]
        within += hit * inside[index]
        everywhere += hit
    return within / area, (everywhere - within) / max(len(samples) - area, 1)
