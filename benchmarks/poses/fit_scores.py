"""Fit the scorers of `pose/cad/scoring.py` on rendered frames of generated parts, and print them.

The candidates come from the whole detector, so they depend on the present weights and on the 2D
method. Run it again after changing either.
"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from random_frames import random_frame
from random_parts import random_part
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from trimesh import Trimesh

import gabor_ica_detector as gid
from gabor_ica_detector.demo.piles import Pile
from gabor_ica_detector.evaluation.pose_errors import Shape
from gabor_ica_detector.formats.images import is_image, read_image
from gabor_ica_detector.kernels.threads import SERIAL
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad.colour_search import SEED_SCORE
from gabor_ica_detector.pose.cad.estimator import PoseEstimator
from gabor_ica_detector.pose.cad.nms import lead_of, places_of
from gabor_ica_detector.pose.cad.part import parts_of
from gabor_ica_detector.pose.cad.scoring import COLOUR, DEPTH, Scorer
from gabor_ica_detector.pose.rigid import rigid

LIBRARIES, PARTS, FRAMES, STRANGERS = 2, 11, 100, 42
RIGHT = {True: 0.12, False: 0.17}  # the MSSD, in diameters, of a right pose, with depth and without
RANGE_SLACK = 0.06  # a pose from colour is right apart from this share of its range
# Rendered lamps stand almost anywhere and real ones overhead, so this weight is not fitted.
HELD = {"look": 2.0}
STIFFNESS = 0.1  # how hard a weight is drawn towards 0


class Example(NamedTuple):
    """The candidates for one place of a frame, the best first."""

    terms: Array
    right: Array
    cost: float
    lead: float


def taught(numbers: range) -> gid.Library:
    """A library of these random parts."""
    with tempfile.TemporaryDirectory() as folder:
        for number in numbers:
            mesh = random_part(number)
            colours = None if mesh.colours is None else mesh.colours[:, ::-1]
            body = Trimesh(mesh.vertices, mesh.faces, face_colors=colours, process=False)
            body.export(f"{folder}/p{number}.ply")
        return gid.teach(folder, mesh_unit="m")


def examples(
    estimator: PoseEstimator,
    shapes: dict[str, Shape],
    frame: tuple[Pile, list[str]],
    seeds: list[gid.Detection],
    by_depth: bool,
) -> Iterator[Example]:
    """Search one frame, and mark its candidates."""
    (pile, labels), parts = frame, estimator.parts
    lens = tuple(pile.matrix[(0, 1, 0, 1), (0, 1, 2, 2)].tolist())
    scene = estimator.scene(pile.depth, lens) if by_depth else None
    found, scene = estimator.candidates(pile.image, lens, scene, seeds, SERIAL)
    for place in places_of([one for one in found if one.by_depth == by_depth], parts, scene):
        right = []
        for one in place.candidates:
            pose = one.pose @ rigid(-parts[one.label].mesh.centre)
            truths = pile.poses[np.equal(labels, one.label)]
            if len(truths) and not by_depth:
                truth = truths[shapes[one.label].nearest(pose, truths)[0]]
                ratio = (truth @ rigid(parts[one.label].mesh.centre))[2, 3] / one.pose[2, 3]
                pose[:3, 3] += np.clip(ratio - 1, -RANGE_SLACK, RANGE_SLACK) * one.pose[:3, 3]
            error = shapes[one.label].nearest(pose, truths)[1] if len(truths) else np.inf
            right.append(error < RIGHT[by_depth])
        lead = lead_of(place.candidates[0], place, parts)
        terms = np.array([one.terms for one in place.candidates])
        yield Example(terms, np.array(right), place.cost, lead)


def fitted(old: Scorer, places: list[Example]) -> Scorer:
    """The likeliest weights, and then the calibration of the score that `suppress` makes."""
    terms = np.concatenate([place.terms for place in places])
    right = np.concatenate([place.right for place in places])
    owners = np.repeat(np.arange(len(places)), [len(place.right) for place in places])
    starts = np.searchsorted(owners, np.arange(len(places)))
    present = np.bincount(owners, right) > 0
    costs, leads = np.array([(place.cost, min(place.lead, 50)) for place in places]).T
    stiffness = STIFFNESS * np.isin(list(old.weights), ("bias", "coloured"), invert=True)

    def nested_loss(values: Array) -> float:
        weights, gain = values[:-1], values[-1]
        logits = terms @ weights
        best = np.maximum.reduceat(logits, starts)
        odds = np.exp(gain * (logits - best[owners]))
        shares = np.bincount(owners, odds * right) / np.bincount(owners, odds)
        misses = -log_expit(np.where(present, 1, -1) * (best - costs)).sum()
        return misses - np.log(shares[present] + 1e-3).sum() + stiffness @ weights**2 / 2

    bounds = [(HELD.get(name), HELD.get(name)) for name in (*old.weights, "gain")]
    weights = minimize(nested_loss, [*old.weights.values(), old.gain], bounds=bounds).x[:-1]

    def score_loss(values: Array) -> float:
        shift, gain, doubt = values
        scores = expit(terms[starts] @ weights + shift - costs) * expit(gain * leads - doubt)
        return -np.log(np.where(right[starts], scores, 1 - scores) + 1e-9).sum()

    bounds = (None, None), (1, None), (0, None)
    shift, gain, doubt = minimize(score_loss, (0, old.gain, 0.1), bounds=bounds).x.round(1).tolist()
    named = dict(zip(old.weights, weights.round(2).tolist(), strict=True))
    return Scorer(named | {"bias": round(named["bias"] + shift, 2)}, gain, doubt)


def main() -> None:
    """Print both scorers."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of any photos, to lie under the parts")
    photos = list(map(read_image, sorted(filter(is_image, parser.parse_args().photos.iterdir()))))
    strangers = [random_part(1000 + number) for number in range(STRANGERS)]
    places: dict[bool, list[Example]] = {True: [], False: []}
    for number in range(LIBRARIES):
        library = taught(range(number * PARTS, (number + 1) * PARTS))
        detector = gid.Detector(library, min_score=SEED_SCORE)
        estimator = PoseEstimator(parts_of(library))
        shapes = {label: Shape.of(part) for label, part in estimator.parts.items()}
        for seed in range(number * FRAMES, (number + 1) * FRAMES):
            frame = random_frame(library.meshes, strangers, photos, seed)
            seeds = detector.detect(frame[0].image)
            for by_depth, own in places.items():
                own += examples(estimator, shapes, frame, seeds, by_depth)
    print("DEPTH =", fitted(DEPTH, places[True]))
    print("COLOUR =", fitted(COLOUR, places[False]))


if __name__ == "__main__":
    main()
