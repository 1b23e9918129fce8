"""Cut an object from a plain or evenly shaded backdrop, and from the neighbours in its crop."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import View
from gabor_ica_detector.teaching.morphology import enlarged, eroded, main_parts

WORKING_SIZE = 512
# The share of a picture's rim that a plain backdrop fills; less if neighbours lie on the rim.
PLAIN_RIM, CROWDED_RIM = 0.7, 0.4
MOST_NOISE = 22  # of a plain backdrop, as a distance in BGR
LEAST_SOLID = 0.15  # the share of a cut-out that differs from the backdrop, if holes are the rest
CORE = 0.7  # of the usual contrast: more than a shadow has, or the blur between two close parts
SHADOW = 0.04  # the width of what goes with a neighbour's core, as a share of the picture's
SAME_COLOUR = 0.25  # a distance in BGR, as a share of the object's contrast
# Shares of a crop's width or height that its object spans: at least, and if there is no margin.
LEAST_SPAN, TIGHT = 0.5, 0.9
BOX_MARGIN = 4  # pixels round a marked box, in which its backdrop is read
CUT_WEIGHT = 0.4  # of the box of a piece that reaches the rim, in choosing the object


class _Foreground(NamedTuple):
    """At the working size: what differs from the backdrop, and by how much."""

    solid: Array
    contrast: Array
    pixels: Array


def cut_from_plain_backdrop(image: Array) -> Array | None:
    """Mask the object in a photo or a crop of it. None if the backdrop is not plain."""
    if plain := _foreground(image, PLAIN_RIM):
        return _tidied(plain.solid & ~_neighbours(plain), image)
    if crowded := _foreground(image, CROWDED_RIM):
        others = _neighbours(crowded)
        if _lies_among_copies(crowded, others):
            return _tidied(crowded.solid & ~others, image)
    return None


def cut_from_plain_box(view: View) -> Array | None:
    """Mask a view inside the box that is its mask. None if the backdrop there is not plain."""
    x, y, width, height = cv2.boundingRect(view.mask)
    left, top = max(0, x - BOX_MARGIN), max(0, y - BOX_MARGIN)
    crop = np.s_[top : y + height + BOX_MARGIN, left : x + width + BOX_MARGIN]
    own = cut_from_plain_backdrop(view.image[crop])
    if own is None or _spans(own).min() <= LEAST_SPAN:
        return None
    mask = np.zeros_like(view.mask)
    mask[crop] = own & view.mask[crop]
    return mask if mask.any() else None


def without_holes(view: View) -> Array:
    """A view's mask, less the plain backdrop that shows through it if it was cut from a box."""
    plain = None if view.traced else _foreground(view.image, PLAIN_RIM)
    solid = _tidied(plain.solid, view.image) if plain else None
    if solid is None or cv2.mean(solid, view.mask)[0] < 255 * LEAST_SOLID:
        return view.mask
    return np.asarray(solid & view.mask)


def _foreground(image: Array, share: float) -> _Foreground | None:
    """Fit the backdrop's shading to the plainest `share` of the rim. None if that is not plain."""
    height, width = image.shape[:2]
    if min(height, width) < 8:
        return None
    scale = min(1.0, WORKING_SIZE / max(height, width))
    size = max(8, round(width * scale)), max(8, round(height * scale))
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    y, x = np.mgrid[-1 : 1 : size[1] * 1j, -1 : 1 : size[0] * 1j]
    terms, rim = np.dstack([x * 0 + 1, x, y, x * y]), np.maximum(abs(x), abs(y)) > 0.97
    distance = np.linalg.norm(small - np.median(small[rim], axis=0), axis=2)
    for _ in range(2):
        plain = rim & (distance <= max(np.quantile(distance[rim], share), 3))
        shading = terms @ np.linalg.lstsq(terms[plain], small[plain], rcond=None)[0]
        distance = np.linalg.norm(small - shading, axis=2)
    noise = np.quantile(distance[rim], share)
    if noise > MOST_NOISE:
        return None
    solid = distance > 12 + 2.5 * noise
    # An edge lies where the difference is half of what it soon reaches; this drops soft shadows.
    solid &= (distance > 0.45 * cv2.dilate(distance, np.ones((3, 3)))) | (eroded(solid, 2) > 0)
    return _Foreground(solid, distance, small)


def _neighbours(foreground: _Foreground) -> Array:
    """Mask the pieces that run out of the picture, if the object is clearly another piece."""
    solid, contrast, _ = foreground
    dropped = np.zeros_like(solid)
    # First the detached ones, then those that a shadow joins to it, then the rest of their shadows.
    for strong in (False, True, False):
        left = solid & ~dropped
        if not _on_rim(left).any():
            break
        cores = left & (contrast > strong * CORE * np.median(contrast[left]))
        count, pieces, boxes, _ = cv2.connectedComponentsWithStats(cores.astype(np.uint8))
        cut = np.isin(np.arange(count), _on_rim(pieces))
        own = 1 + np.argmax((boxes[:, 2] * boxes[:, 3] * np.where(cut, CUT_WEIGHT, 1))[1:])
        spans, (corner, sides) = _spans(pieces == own), boxes[own, :4].reshape(2, 2)
        central = (abs(2 * corner + sides - solid.shape[::-1]) < sides).all()
        whole = not strong or spans.max() > LEAST_SPAN  # A thread or a print breaks into cores.
        if central and whole and (not cut[own] or spans.min() > TIGHT):
            cut[own] = False
            gaps, nearest = ndimage.distance_transform_edt(~cores, return_indices=True)
            dropped |= left & cut[pieces[tuple(nearest)]] & (gaps <= SHADOW * max(solid.shape))
    return dropped


def _lies_among_copies(foreground: _Foreground, neighbours: Array) -> bool:
    """Tell a crop of a full tray from a print that fills the picture, and is plain in places."""
    own = foreground.solid & ~neighbours
    if not neighbours.any() or _on_rim(own).any() or _spans(own).min() <= LEAST_SPAN:
        return False
    ours, theirs = (np.median(foreground.pixels[mask], axis=0) for mask in (own, neighbours))
    return bool(np.linalg.norm(ours - theirs) < SAME_COLOUR * np.median(foreground.contrast[own]))


def _on_rim(values: Array) -> Array:
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])


def _spans(mask: Array) -> Array:
    """The shares of the picture's width and height that a mask's box covers."""
    return np.divide(cv2.boundingRect(mask.astype(np.uint8))[2:], mask.shape[::-1])


def _tidied(solid: Array, image: Array) -> Array | None:
    """The mask without specks and pinholes, at the picture's size. None if next to none is left."""
    mask = main_parts(solid.astype(np.uint8) * 255, 0.02)
    if mask.mean() < 0.005 * 255:
        return None
    mask = 255 - main_parts(255 - mask, 0.002 * mask.mean() / max(1, 255 - mask.mean()))
    return enlarged(mask, image)
