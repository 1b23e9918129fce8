"""Fit the weights of `pose/cad/scoring.py` on rendered frames of generated parts, and print them.

Half of the parts that are looked for are absent from a frame, and a third of what lies there was
never taught. The candidates depend on the present weights, so run it again after changing them.
"""

from __future__ import annotations

import cv2
import numpy as np
from generated import random_frame, random_part

from gabor_ica_detector.demo.piles import Pile, Stage, draw_pile
from gabor_ica_detector.evaluation.pose_errors import Shape
from gabor_ica_detector.learning.calibration import fit_logistic
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad import scoring
from gabor_ica_detector.pose.cad.colour_search import search_colour
from gabor_ica_detector.pose.cad.depth_fit import Frame
from gabor_ica_detector.pose.cad.depth_map import depth_map, grid_stride
from gabor_ica_detector.pose.cad.depth_search import ScenePoints, search_depth, voted_poses
from gabor_ica_detector.pose.cad.part import Part
from gabor_ica_detector.pose.cad.vectors import pixels_of

PARTS, FRAMES = 15, 60
BINS = 3  # further frames for each part without colours, full of its copies
RIGHT = {"depth": 0.12, "colour": 0.3}  # the MSSD, in diameters, of a pose that counts as right
# The weights of wrong poses, on the right part and elsewhere. They are under 1 because suppression
# comes later, and most of these poses then lose to a better one.
MISTURNED, MISPLACED = 0.15, 0.3
MISPICKED = 3  # and in a bin, where a wrong pose costs more than a miss: there are others to pick
STIFFNESS = 1.0  # how hard a weight is drawn towards its prior, which is 0 if it is not listed
# Rendered prints match their meshes far better than real ones do, and rendered lamps stand
# anywhere, so these weights are held. So is that of the area, which few of these parts need.
HELD = {"pattern": 1.0, "strong_pattern": 4.0, "look": 2.0, "area": 1.5}
PRIORS = HELD | {
    "confirmed": 3,
    "depth_edge": 4,
    "goes_on": -6,
    "seen_through": -5,
    "background": -3,
    "colour": 4,
    "region": 5,
    "contour": 5,
    "edges": 3,
}


def frames(parts: list[Part]) -> list[tuple[Pile, Array]]:
    """Frames, each with the indices of the parts that come first in it."""
    strangers = [random_part(100 + number) for number in range(30)]
    result = []
    for seed in range(FRAMES):
        random = np.random.default_rng(seed)
        shown = random.permutation(len(parts))[:8]
        others = [strangers[at] for at in random.permutation(len(strangers))[:4]]
        result.append((random_frame([parts[at].mesh for at in shown] + others, seed), shown))
    for number in [at for at, part in enumerate(parts) if part.mesh.colours is None] * BINS:
        mesh = parts[number].mesh
        stage = Stage(6 * mesh.radius, 2 * mesh.radius, 13 * mesh.radius)
        result.append((draw_pile([mesh] * 20, stage, len(result)), np.full(20, number)))
    return result


def examples(parts: list[Part], piles: list[tuple[Pile, Array]], kind: str) -> tuple[Array, ...]:
    """Each candidate's terms, in the order of the weights; whether it is right; and its count."""
    weights = scoring.DEPTH_WEIGHTS if kind == "depth" else scoring.COLOUR_WEIGHTS
    shapes, random = list(map(Shape.of, parts)), np.random.default_rng(0)
    rows, right, counts = [], [], []
    for pile, shown in piles if kind == "depth" else piles[:FRAMES]:
        lens = tuple(pile.matrix[(0, 1, 0, 1), (0, 1, 2, 2)].tolist())
        frame = Frame(
            pile.image, lens, depth_map(pile.depth, lens, grid_stride(pile.depth, lens, 0.035))
        )
        for number, (part, shape) in enumerate(zip(parts, shapes, strict=True)):
            truths, coloured = (
                pile.poses[: len(shown)][shown == number],
                part.mesh.colours is not None,
            )
            if kind == "depth":
                *budget, count = (800, 400, 120) if len(truths) > 1 else (200, 60, 24)
                samples = ScenePoints.of(frame, part.pairs.spacing[0], part.mesh.radius)
                fits = search_depth(part, frame, voted_poses(part, samples, [], *budget), count)
                terms = scoring.depth_terms(fits.evidence, coloured)
            else:
                at = (
                    np.flatnonzero(shown == number)[0]
                    if len(truths)
                    else random.integers(len(shown))
                )
                outline = pixels_of(lens, parts[shown[at]].outline(pile.poses[at]))
                fits = search_colour(part, pile.image, lens, _seed(outline, random))
                terms = scoring.colour_terms(fits.evidence, coloured)
            rows.append(np.column_stack([terms[name] + 0 * fits.logits for name in weights]))
            for pose in fits.poses:
                error = shape.nearest(pose, truths)[1] if len(truths) else np.inf
                right.append(error < RIGHT[kind])
                on_its_part = len(truths) == 1 and error < 1.1
                wrong = MISPICKED if len(truths) > 1 else MISTURNED if on_its_part else MISPLACED
                counts.append(1 if right[-1] else wrong)
    return np.concatenate(rows), np.array(right), np.array(counts)


def _seed(outline: Array, random: np.random.Generator) -> Detection:
    """A 2D detection as loose as the cascade's."""
    middle, size = outline.mean(axis=0), np.ptp(outline, axis=0).max()
    outline = cv2.convexHull(outline.astype(np.float32))[:, 0] - middle
    outline = outline @ (np.eye(2) + random.normal(0, 0.07, (2, 2))) + random.normal(
        middle, 0.04 * size
    )
    box = (*outline.min(axis=0), *outline.max(axis=0))
    return Detection("", 1.0, box, outline=tuple(map(tuple, outline)))


def fitted(rows: Array, right: Array, counts: Array, names: list[str]) -> dict[str, float]:
    """The weights by name; the last is the bias."""
    priors = np.array([PRIORS.get(name, 0.0) for name in names])
    pulls = dict.fromkeys(HELD, 1000.0) | {"bias": 0.01, "coloured": 0.01}
    stiffness = np.array([pulls.get(name, STIFFNESS) for name in names])
    weights = fit_logistic(rows[:, :-1], right, counts, priors, stiffness)
    return dict(zip(names, weights.round(1).tolist(), strict=True))


def main() -> None:
    """Print both sets of weights."""
    parts = [Part.learn(random_part(number)) for number in range(PARTS)]
    piles = frames(parts)
    for kind, weights in (("depth", scoring.DEPTH_WEIGHTS), ("colour", scoring.COLOUR_WEIGHTS)):
        print(f"{kind.upper()}_WEIGHTS =", fitted(*examples(parts, piles, kind), list(weights)))


if __name__ == "__main__":
    main()
