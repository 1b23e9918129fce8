"""A detection's anchor, box and outline, with a stand-in for those that its method lacks."""

from __future__ import annotations

import itertools
import math

import cv2
import numpy as np

from gabor_ica_detector.model.detection import Detection, OrientedBox
from gabor_ica_detector.model.types import Array, Point


def box_of(found: Detection, oriented: bool) -> OrientedBox:
    """Return the oriented box if it is wanted and known, or else the upright one."""
    if oriented and found.oriented_box:
        return found.oriented_box
    x0, y0, x1, y1 = found.box
    return OrientedBox((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0, 0.0)


def anchor_of(found: Detection) -> Point:
    """Return the anchor if it is known, or else the middle of the box."""
    return found.anchor or box_of(found, False)[:2]


def outline_of(found: Detection) -> Array:
    """Return the outline if it is known, or else the box's corners, as (n, 2) pixels."""
    if found.outline:
        # This is quicker than `np.array`.
        return np.fromiter(itertools.chain(*found.outline), float).reshape(-1, 2)
    x, y, width, height, angle = box_of(found, True)
    return cv2.boxPoints(((x, y), (width, height), -math.degrees(angle))).astype(float)
