"""Choose the points by which a view is aligned: on its outline and its strongest inner edges."""

from __future__ import annotations

import cv2
import numpy as np

from gabor_ica_detector.methods.cascade.verify import icp
from gabor_ica_detector.methods.cascade.verify.icp import EDGES
from gabor_ica_detector.methods.cascade.verify.padded_view import PaddedView
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import View

INNER_SHARE, GUESSED_INNER_SHARE = 0.45, 0.7  # at most; a guessed outline deserves fewer points
INNER_SPACING = 0.1  # radii of strong edge to each inner point
WEAKEST = 0.12


def edge_points(view: View, padded: PaddedView, contours: tuple[Array, ...]) -> Array:
    """Return the rows that `align` names, float32 (7, EDGES), with the two kinds mixed evenly."""
    step = icp.fine_step(padded.radius, padded.detail)
    rim, sharpness = _rim_points(padded, contours, step)
    inside, strength = _inner_points(padded, step)
    most = EDGES * (INNER_SHARE if view.traced else GUESSED_INNER_SHARE)
    inner = int(min(most, strength.sum() * step / (INNER_SPACING * padded.radius), len(strength)))
    outer = EDGES - inner
    chosen = np.r_[
        rim[_spread(rim, sharpness**0.5, outer)], inside[_spread(inside, strength**2, inner)]
    ]
    ranks = np.r_[(np.arange(outer) + 0.4) / outer, (np.arange(inner) + 0.6) / max(inner, 1)]
    chosen[:, :2] = padded.to_unit(chosen[:, :2])
    edges = chosen[np.argsort(ranks)].T.astype(np.float32, order="C")

    # Put each point where the search itself finds the edge, so that a perfect match has no bias.
    found = np.empty((icp.CORRESPONDENCE_ROWS, EDGES), np.float32)
    reach = 1 if view.backdrop is None else 2
    icp.find_correspondences(*padded.pyramid, edges, EDGES, padded.pose[:2], step, reach, found)
    edges[:2] += edges[2:4] * found[icp.OFFSET] * (found[icp.AGREEMENT] > 0.3) / padded.radius
    edges[icp.WEIGHT] = np.clip(found[icp.AGREEMENT] * 1.3, 0.15, 1)
    return edges


def _rows(places: Array, normals: Array, polarity: Array | float, outline: bool) -> Array:
    ones = np.ones(len(places))
    return np.column_stack([places, normals, ones, polarity * ones, outline * ones])


def _rim_points(
    padded: PaddedView, contours: tuple[Array, ...], step: float
) -> tuple[Array, Array]:
    """Candidates on the mask's rim, and how clear each one's direction is."""
    rim = np.concatenate(contours).reshape(-1, 2)
    rim = rim[:: 1 + len(rim) // 400]
    soft = cv2.GaussianBlur(padded.mask.astype(np.float32), (0, 0), max(1.6, 0.8 * step))
    slopes = np.dstack([cv2.Sobel(soft, -1, 1, 0), cv2.Sobel(soft, -1, 0, 1)])[rim[:, 1], rim[:, 0]]
    length = np.hypot(*slopes.T) + 1e-6
    outward = -slopes / length[:, None]
    return _rows(rim + 0.5 + 0.5 * outward, outward, 0.0, True), length


def _inner_points(padded: PaddedView, step: float) -> tuple[Array, Array]:
    """Candidates inside the mask, and their strengths from 0 to 1."""
    image = padded.reduced(step, 0.7)
    across, down = cv2.Sobel(image, -1, 1, 0) / 8, cv2.Sobel(image, -1, 0, 1) / 8
    slopes = (4 * across).astype(np.int16), (4 * down).astype(np.int16)
    peaks = np.argwhere(cv2.Canny(*slopes, 8, 12, L2gradient=True))
    spots = np.minimum(((peaks + 0.5) * step).astype(int), np.array(padded.depth.shape) - 1)
    y, x = peaks[padded.depth[tuple(spots.T)] > 2 * step + 0.5].T

    doubled = ((across + 1j * down) ** 2).sum(axis=2)  # opposite slopes agree
    cos, sin, size = cv2.blur(np.dstack([doubled.real, doubled.imag, abs(doubled)]), (3, 3))[y, x].T
    angle, power = np.arctan2(sin, cos) / 2, abs(doubled[y, x])
    noise = 0.025 * image[y, x].sum(axis=1) + 6
    strength = np.hypot(cos, sin) / (size + 1e-6) * power / (power + noise**2)
    rise = across[y, x].sum(axis=1) * np.cos(angle) + down[y, x].sum(axis=1) * np.sin(angle)
    polarity = np.sign(rise) * (abs(rise) > 0.7 * np.sqrt(3 * power))
    rows = _rows((np.c_[x, y] + 0.5) * step, np.c_[np.cos(angle), np.sin(angle)], polarity, False)
    return rows[strength > WEAKEST], strength[strength > WEAKEST]


def _spread(points: Array, worth: Array, count: int) -> Array:
    """Index points one by one, each the best by worth times distance from those before."""
    places = points[:, 0] + 1j * points[:, 1]
    gaps, chosen = np.full(len(points), 1e6), []
    for _ in range(count):
        chosen.append(int((gaps * worth).argmax()))
        gaps = np.minimum(gaps, abs(places - places[chosen[-1]]))
    return np.array(chosen, int)
