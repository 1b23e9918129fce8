"""Small operations on masks."""

from __future__ import annotations

import cv2
import numpy as np

from gabor_ica_detector.model.types import Array


def eroded(mask: Array, pixels: int) -> Array:
    """A uint8 mask, less so many pixels all round."""
    return cv2.erode(mask.astype(np.uint8), np.ones((3, 3)), iterations=pixels)


def main_parts(mask: Array, least: float) -> Array:
    """Drop the parts that are smaller than `least` times the largest."""
    _, parts, stats, _ = cv2.connectedComponentsWithStats(mask)
    areas = np.r_[0, stats[1:, cv2.CC_STAT_AREA]]
    return (areas > least * areas.max())[parts] * np.uint8(255)


def enlarged(mask: Array, image: Array) -> Array:
    """A mask of 0 and 255, at the size of a picture."""
    return (cv2.resize(mask, image.shape[1::-1]) > 127) * np.uint8(255)
