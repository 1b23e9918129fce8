"""Pictures of what the cascade learned."""

from __future__ import annotations

import math

import cv2
import numpy as np

from gabor_ica_detector.methods.cascade.classifier import NEIGHBOURHOOD
from gabor_ica_detector.methods.cascade.features import CELL
from gabor_ica_detector.methods.cascade.proposal import GATE_POINTS, RADIUS, WINDOW
from gabor_ica_detector.model.types import Array

SQUARE = 44  # pixels that a cell is drawn in


def sample_points(points: Array) -> Array:
    """The window, its points numbered as chosen (the gate's darker), and an object's size."""
    picture = np.full((WINDOW * SQUARE, WINDOW * SQUARE, 3), 245, np.uint8)
    middle = len(picture) // 2
    cv2.circle(
        picture, (middle, middle), round(RADIUS / CELL * SQUARE), (170, 170, 170), 2, cv2.LINE_AA
    )
    for rank, point in enumerate(points.tolist()):
        y, x = (index * SQUARE + SQUARE // 2 for index in divmod(point, WINDOW))
        colour = (150, 70, 10) if rank < GATE_POINTS else (220, 160, 90)
        cv2.circle(picture, (x, y), 17, colour, -1, cv2.LINE_AA)
        text = str(rank + 1)
        cv2.putText(
            picture, text, (x - 5 * len(text), y + 5), 0, 0.5, (255, 255, 255), 1, cv2.LINE_AA
        )
    return picture


def components(weights: Array) -> Array:
    """A row for each component: its weights on each channel of a neighbourhood."""
    side = NEIGHBOURHOOD.side
    tiles = weights.T.reshape(weights.shape[1], side, side, -1).transpose(0, 3, 1, 2)
    return signed_tiles(tiles / np.maximum(abs(tiles).max(axis=(1, 2, 3), keepdims=True), 1e-9))


def filters(bank: Array) -> Array:
    """The filters' real parts above their imaginary parts."""
    return signed_tiles(np.stack([bank.real, bank.imag]) / abs(bank).max())


def signed_tiles(tiles: Array) -> Array:
    """Draw (rows, columns, side, side) numbers from -1 (blue) to 1 (red)."""
    colours = 255 * (1 - np.stack([tiles.clip(0), abs(tiles), (-tiles).clip(0)], axis=-1))
    zoom = math.ceil(SQUARE / tiles.shape[2] * 0.6)
    colours = colours.repeat(zoom, axis=2).repeat(zoom, axis=3)
    in_frame = np.pad(colours, ((0, 0), (0, 0), (2, 2), (2, 2), (0, 0)), constant_values=128)
    return np.vstack([np.hstack(list(row)) for row in in_frame]).astype(np.uint8)
