"""Pictures of what the two-step method learned."""

from __future__ import annotations

import cv2
import numpy as np

from gabor_ica_detector.methods.two_step.back_projection import BIN_WIDTH, BINS_A_SIDE
from gabor_ica_detector.model.types import Array

WIDTH, HEIGHT = 768, 24  # of a strip


def palettes(shares: Array) -> Array:
    """A strip for each label: its colours from dark to light, each as wide as it is common."""
    colours = (np.indices((BINS_A_SIDE,) * 3).reshape(3, -1).T + 0.5) * BIN_WIDTH
    order, spots = np.argsort(colours.sum(axis=1)), (np.arange(WIDTH) + 0.5) / WIDTH
    strips = [order[np.searchsorted(row[order].cumsum() / row.sum(), spots)] for row in shares]
    return _stacked(colours[np.array(strips)])


def components(weights: Array) -> Array:
    """A strip for each component: its weight on each feature, from blue (below zero) to red."""
    rows = weights.T / np.maximum(abs(weights).max(axis=0), 1e-12)[:, None]
    rows = cv2.resize(rows, (WIDTH, len(rows)), interpolation=cv2.INTER_AREA)
    return _stacked(255 * (1 - np.stack([rows.clip(0), abs(rows), (-rows).clip(0)], axis=-1)))


def _stacked(strips: Array) -> Array:
    tall = np.pad(strips[:, None].repeat(HEIGHT, 1), ((0, 0), (1, 1), (0, 0), (0, 0)))
    return tall.reshape(-1, WIDTH, 3).astype(np.uint8)
