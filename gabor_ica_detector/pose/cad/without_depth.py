"""The search of a whole frame for all parts, from colour alone."""

from __future__ import annotations

from itertools import chain

import numpy as np

from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.learning.activations import sigmoid
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.cad.colour_fit import ColourEvidence
from gabor_ica_detector.pose.cad.colour_search import search_colour
from gabor_ica_detector.pose.cad.depth_map import DepthMap
from gabor_ica_detector.pose.cad.nms import Candidate, candidates_of, explained
from gabor_ica_detector.pose.cad.part import Part
from gabor_ica_detector.pose.cad.scoring import COLOUR, plane_terms
from gabor_ica_detector.pose.cad.seeds import range_on, without_repeats, worthwhile
from gabor_ica_detector.pose.cad.support import (
    NO_PLANES,
    colour_support,
    common_plane,
    settled,
)
from gabor_ica_detector.pose.cad.vectors import Lens

SEED_WAVES = 5, 4, 4, 3  # weak seeds that are followed up, wave by wave
LIKELY = -1.5  # log odds from which a pose explains the seeds on it
PLAUSIBLE = -3.0  # and from which it has a say on the plane
SETTLING = 0.6  # a guessed plane's share in a resting part's range; its own size has the rest


def find_by_colour(
    parts: dict[str, Part],
    image: Array,
    lens: Lens,
    scene: DepthMap,
    seeds: list[Detection],
    workers: Workers,
) -> list[Candidate]:
    """Follow the best seeds, then the best of those whose place and label are still open.

    Once some parts are seen to rest on one plane, that guides the search for the others.
    """
    found: list[Candidate] = []
    leaders: list[Candidate] = []
    planes, seeds = NO_PLANES, without_repeats(seeds)
    for count in SEED_WAVES:
        likely = [one for one in leaders if one.logit > LIKELY]
        ranges = [
            range_on(plane, seed, parts[seed.label], lens) for plane in planes for seed in seeds
        ]
        wave = worthwhile(seeds, count, likely, parts, lens, ranges)
        found += follow_seeds(parts, image, lens, [seeds[at] for at in wave], planes, workers)
        seeds = [seed for at, seed in enumerate(seeds) if at not in wave]
        leaders = explained([one for one in found if one.logit > PLAUSIBLE], parts, scene)[0]
        planes = common_plane(
            [parts[one.label] for one in leaders],
            np.array([one.pose for one in leaders]),
            sigmoid(np.array([one.logit for one in leaders])),
        )
    return on_plane(parts, found, planes, measured=False)


def on_plane(
    parts: dict[str, Part], found: list[Candidate], planes: Array, measured: bool
) -> list[Candidate]:
    """Add the evidence of a plane, if there is one, to poses from colour."""
    result = []
    for label in dict.fromkeys(one.label for one in found):
        part, own = parts[label], [one for one in found if one.label == label]
        poses = np.array([one.pose for one in own])
        terms = plane_terms(colour_support(part, planes, poses))
        poses, rests = settled(part, planes, poses, 1.0 if measured else SETTLING)
        rows = zip(own, poses, terms, COLOUR.logits(terms), rests & measured, strict=True)
        result += [
            one._replace(pose=pose, logit=one.logit + gain, terms=one.terms + row, on_plane=on)
            for one, pose, row, gain, on in rows
        ]
    return result


def follow_seeds(
    parts: dict[str, Part],
    image: Array,
    lens: Lens,
    seeds: list[Detection],
    planes: Array,
    workers: Workers,
) -> list[Candidate]:
    """The poses that fit the colours where the seeds point."""

    def follow(seed: Detection) -> list[Candidate]:
        fits = search_colour(parts[seed.label], image, lens, seed, planes)
        seen = ColourEvidence(*fits.evidence.T)
        return candidates_of(seed.label, fits, seen.visible, seen.contour, by_depth=False)

    return list(chain(*workers.map(follow, seeds)))
