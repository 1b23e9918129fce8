"""Choose among pose hypotheses: ICP aligns all roughly, and the better ones more closely."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gabor_ica_detector.kernels.compilation import inner
from gabor_ica_detector.kernels.pyramid import scale_of
from gabor_ica_detector.methods.cascade.verify.icp import (
    EDGES,
    FINE_STEP,
    LEAST_STEP,
    find_correspondences,
    icp_step,
)
from gabor_ica_detector.methods.cascade.verify.measuring import colour_merit, template_at
from gabor_ica_detector.model.types import Array

# Each pass: the share of the hypotheses that take part, their points, their step (in radii) and
# reach, and the fit that the pass before must have reached for this one to be worth its time.
PASSES = np.array(
    [
        (1.0, 32, 0.075, 3, 0.0),
        (0.5, 48, 0.055, 2, 0.0),
        (0.25, 64, 0.045, 2, 0.25),
        (0.125, EDGES, FINE_STEP, 2, 0.45),
        (0.0, EDGES, FINE_STEP / 2, 2, 0.6),
    ]
)
PRUNING_GAP = 0.25  # a hypothesis that is so far behind the best is dropped
SIMILARITY_WEIGHT = 0.05  # of retrieval's score, beside the edges' fit
SLIMMING = 0.35  # the power of the aspect ratio by which the early steps shrink
RESCALING_PENALTY = 0.3  # for each unit of log scale between a pose and its candidate


@inner
def run_passes(
    frame: Any,
    templates: Any,
    hypotheses: Any,
    wanted: int,
    ellipse: Array,
    scratch: Any,
    out: Array,
) -> tuple[int, Array]:
    """Move the poses, and return which hypothesis is best, and the fits of all in each pass.

    `hypotheses` is from `pose_hypotheses`. If none was `wanted`, it holds one that is nearly right.
    """
    (views, heights, poses), (found, space, _) = hypotheses, scratch
    merits, fits = np.zeros(len(views)), np.zeros((len(PASSES), len(views)))
    order, remaining = np.empty(len(views), np.int64), len(views)
    for rank in range(len(views)):
        order[rank] = rank
    slimness = math.exp(-SLIMMING * math.hypot(ellipse[3], ellipse[4]))
    for turn in range(0 if wanted else 1, len(PASSES)):
        share, points, detail, reach, least = PASSES[turn]
        if fits[turn - 1, order[0]] < least:
            break
        remaining = min(remaining, max(1, math.ceil(share * wanted)))
        while merits[order[remaining - 1]] < merits[order[0]] - PRUNING_GAP:
            remaining -= 1
        least_step = LEAST_STEP if detail >= FINE_STEP else 1.0
        for rank in range(remaining):
            hypothesis = order[rank]
            template, pose = template_at(templates, views[hypothesis]), poses[hypothesis]
            # Early passes must reach as far as the candidate is off, however thin the object.
            thinness = (template[4] / FINE_STEP) ** min(turn / 3, 1)
            radii = max(detail * slimness, min(detail, FINE_STEP)) * thinness
            step, edges = max(least_step, radii * scale_of(pose)), template[0]
            find_correspondences(
                frame[0], frame[1], edges, int(points), pose, step, int(reach), found
            )
            fits[turn, hypothesis] = icp_step(edges, found, int(points), pose, 0.6 * step, space)
            merit = (
                fits[turn, hypothesis]
                - RESCALING_PENALTY * abs(math.log(scale_of(pose)) - ellipse[2])
                + SIMILARITY_WEIGHT * heights[hypothesis]
            )
            if remaining > 1 and turn:
                merit += colour_merit(frame, template, pose, scratch, out)
            merits[hypothesis] = merit
            for slot in range(rank, 0, -1):
                if merit > merits[order[slot - 1]]:
                    order[slot - 1], order[slot] = hypothesis, order[slot - 1]
    return order[0], fits
