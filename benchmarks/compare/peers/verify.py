"""What the peers do with their candidates: a colour check, then non-maximum suppression."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from tasks import Detection

from peers.models import Model

SAMPLES = 48
CHROMA_TOLERANCE = 0.2
LIGHT_TOLERANCE = 0.8
PATTERN = 0.35  # weight of the correlation of the points' colours
SAME_OBJECT_IOU = 0.3
RIVAL_IOU = 0.5
RIVAL_PENALTY = 0.7


def colour_samples(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Return points (x, y) spread over the inside of a model, and their colours."""
    inside = cv2.erode(model.mask, np.ones((3, 3), np.uint8))
    for mask in (inside, model.mask, np.ones_like(inside)):
        if (points := cv2.findNonZero(mask)) is not None:
            break
    picks = (np.arange(SAMPLES) * 0.6180339887 % 1 * len(points)).astype(int)
    points = points.reshape(-1, 2)[picks]
    return points, _colours(cv2.blur(model.image, (3, 3))[points[:, 1], points[:, 0]])


def colour_agreement(frame: np.ndarray, points: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Rate from 0 to 1 how well the frame's colours at each candidate's points are as expected.

    This is the check of Hinterstoisser et al. (ACCV 2012), with a soft tolerance in place of the
    hard one on hue, plus the correlation of the colours. `points` is (candidates, SAMPLES, 2).
    """
    height, width = frame.shape[:2]
    index = points[..., 1].clip(0, height - 1) * width + points[..., 0].clip(0, width - 1)
    seen = _colours(cv2.blur(frame, (3, 3)).reshape(-1, 3).take(index, axis=0))
    error = seen - colours
    agreement = (1 / (1 + np.einsum("nsc,nsc->ns", error, error))).mean(axis=1)
    return (1 - PATTERN) * agreement + PATTERN * _correlation(seen, colours).clip(0)


def suppress(labels: Sequence[str], scores: np.ndarray, boxes: np.ndarray) -> list[Detection]:
    """Keep the best of a label's overlapping boxes; demote a box that another label wins."""
    ids = np.unique(labels, return_inverse=True)[1].astype(np.int32)
    rects = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).astype(float)
    scores = scores.astype(np.float32)
    kept = np.ravel(cv2.dnn.NMSBoxesBatched(rects, scores, ids, 0, SAME_OBJECT_IOU)).astype(int)
    weights = np.full(len(kept), RIVAL_PENALTY)
    weights[np.ravel(cv2.dnn.NMSBoxes(rects[kept], scores[kept], 0, RIVAL_IOU)).astype(int)] = 1
    return [
        (labels[i], float(scores[i] * weight), tuple(boxes[i].tolist()))
        for i, weight in zip(kept, weights, strict=True)
    ]


def _colours(bgr: np.ndarray) -> np.ndarray:
    """Two chroma axes and log lightness, each in units of its tolerance."""
    blue, green, red = np.moveaxis(bgr.astype(np.float32), -1, 0)
    light = (blue + green + red) / 3 + 30
    gain = 1 / (light * CHROMA_TOLERANCE)
    axes = (red - green) * 0.7 * gain, (red + green - 2 * blue) * 0.4 * gain
    return np.stack([*axes, np.log(light) / LIGHT_TOLERANCE], axis=-1)


def _correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first, second = (x - np.einsum("nsc->nc", x)[:, None] / SAMPLES for x in (first, second))
    cross, one, two = (
        np.einsum("nsc,nsc->n", a, b)
        for a, b in ((first, second), (first, first), (second, second))
    )
    return cross / np.sqrt(one * two + 1e-6)
