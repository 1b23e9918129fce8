"""How far a replay may be from what is expected."""

from __future__ import annotations

from dataclasses import dataclass

from gabor_ica_detector.model.options import option


@dataclass(frozen=True)
class Tolerances:
    """The last three apply to ground truth, and the others to a recorded run."""

    min_overlap: float = option(0.9, "least IoU of a box with its recorded one", low=0, high=1)
    score_tolerance: float = option(0.05, "largest change of a score", low=0, high=1)
    angle_tolerance: float = option(2.0, "largest change of an angle, in degrees", low=0, high=180)
    anchor_tolerance: float = option(2.0, "largest shift of an anchor, in pixels", low=0)
    position_tolerance: float = option(0.005, "largest shift in 3D, in metres", low=0)
    orientation_tolerance: float = option(2.0, "largest turn in 3D, in degrees", low=0, high=180)
    max_differing: float = option(0.0, "share of the frames that may differ", low=0, high=1)
    truth_overlap: float = option(0.5, "ground truth: least IoU of a hit", low=0.01, high=1)
    min_precision: float = option(0.95, "ground truth: least precision", low=0, high=1)
    min_recall: float = option(0.95, "ground truth: least recall", low=0, high=1)
