"""Pose hypotheses: the peaks of a candidate's similarity to each view at each turn."""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.methods.cascade.verify.retrieval import SECTORS
from gabor_ica_detector.model.types import Array

# A partly hidden object looks smaller than it is, and one on its own colour larger. So the best
# hypothesis is also tried at these scales and shifts.
RESIZINGS = np.array([(1.2, 0.2, 0), (1.2, -0.2, 0), (1.2, 0, 0.2), (1.2, 0, -0.2), (0.82, 0, 0)])
SHAPE_PENALTY = 1.0  # similarity lost for each unit between the view's aspect and the ellipse's
UPRIGHT_BONUS = 0.15  # similarity gained by lying as taught


@kernel
def pose_hypotheses(
    similarities: Array, shapes: Array, ellipse: Array, excluded: int, max_angle: float, wanted: int
) -> tuple[Array, Array, Array]:
    """Return the views, heights and (count, 2, 3) poses of up to `wanted` peaks, highest first.

    `similarities` is (SECTORS, views) and is overwritten. `shapes` is the views' `Template.shape`,
    and `max_angle` in radians. The view `excluded` is not tried unless it is the only one.
    """
    views, poses = np.empty(wanted, np.int64), np.empty((wanted, 2, 3))
    sector = 2 * math.pi / SECTORS
    for turn in range(SECTORS):
        angle = sector * min(turn, SECTORS - turn)
        cos, sin = math.cos(2 * sector * turn), math.sin(2 * sector * turn)
        bonus = UPRIGHT_BONUS * math.exp(-2 * angle * angle) - 1000.0 * (
            angle > max_angle + sector / 2
        )
        for view in range(len(shapes)):
            plus = shapes[view, 0] * cos - shapes[view, 1] * sin - ellipse[3]
            cross = shapes[view, 0] * sin + shapes[view, 1] * cos - ellipse[4]
            similarities[turn, view] += bonus - SHAPE_PENALTY * math.sqrt(
                plus * plus + cross * cross + 0.04
            )
    heights, angles, count = np.empty(len(views)), np.empty(len(views)), 0
    for view in range(len(shapes)):
        for turn in range(SECTORS if view != excluded or len(shapes) == 1 else 0):
            before, here = similarities[turn - 1, view], similarities[turn, view]
            after = similarities[(turn + 1) % SECTORS, view]
            if here < max(before, after, -500) or (count == len(views) and here <= heights[-1]):
                continue
            slot = min(count, len(views) - 1)
            while slot and heights[slot - 1] < here:
                heights[slot], angles[slot] = heights[slot - 1], angles[slot - 1]
                views[slot] = views[slot - 1]
                slot -= 1
            heights[slot], views[slot] = here, view
            angles[slot] = sector * (
                turn + 0.5 * (after - before) / (2 * here - before - after + 1e-6)
            )
            count = min(count + 1, len(views))
    for slot in range(count):
        radius = math.exp(ellipse[2])
        cos, sin = radius * math.cos(angles[slot]), radius * math.sin(angles[slot])
        poses[slot, 0, 0], poses[slot, 0, 1], poses[slot, 0, 2] = cos, -sin, ellipse[0]
        poses[slot, 1, 0], poses[slot, 1, 1], poses[slot, 1, 2] = sin, cos, ellipse[1]
    resized = len(RESIZINGS) * (wanted >= 2 * len(RESIZINGS))
    for index in range(resized):
        slot, (scale, right, down) = min(count, wanted - resized) + index, RESIZINGS[index]
        views[slot], heights[slot] = views[0], heights[0]
        for row in range(2):
            along, across, centre = poses[0, row]
            poses[slot, row, 0], poses[slot, row, 1] = scale * along, scale * across
            poses[slot, row, 2] = centre + right * along + down * across
    return views[: min(count + resized, wanted)], heights, poses
