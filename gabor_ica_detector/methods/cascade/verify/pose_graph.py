"""The pose graph: links between neighbouring views, and the faces that they join the views into.

The views of a solid differ too much to be aligned closely, but neighbours still agree on the turn
between them. Chains of such links give all their views one angle.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.geometry.transforms import rotation_and_scale, similarity
from gabor_ica_detector.kernels.pyramid import build_pyramid
from gabor_ica_detector.kernels.threads import SERIAL
from gabor_ica_detector.methods.cascade.verify import evidence
from gabor_ica_detector.methods.cascade.verify.matcher import Matcher, Matches
from gabor_ica_detector.methods.cascade.verify.padded_view import PaddedView
from gabor_ica_detector.methods.cascade.verify.retrieval import SECTORS
from gabor_ica_detector.methods.cascade.verify.templates import Template
from gabor_ica_detector.model.types import Array

OWN_NEIGHBOURS, OTHER_NEIGHBOURS = 2, 5  # tried for each view: of its look, and of other looks
HYPOTHESES = 4
# What two neighbours have at least, as the mean of aligning each with the other.
LEAST_FIT, LEAST_HUE = 0.38, 0.6
PATTERN_SHARE, PATTERN_SLACK = 0.65, 0.1  # of the views' correlation with themselves, less this
MOST_DISAGREEMENT = 0.35  # radians between two estimates of one turn
MIRROR_LEAD = 0.2  # a mirror image that fits so much better is the back of a flat part


class Link(NamedTuple):
    """Two neighbouring views."""

    first: int
    second: int
    warp: Array
    """The 3x3 map from the first's unit coordinates to the second's."""
    variance: float
    """Of its error, in arbitrary units."""


def find_links(padded_views: list[PaddedView], templates: Template, looks: Array) -> list[Link]:
    """Align each view with those most like it, and return the pairs that agree, closest first."""
    count, pairs = len(looks), _likely_pairs(templates.descriptor, looks)
    matcher = Matcher(templates, np.arange(count), math.pi)
    warps, measures = np.zeros((count, count, 3, 3)), np.zeros((count, count, evidence.MEASURES))
    mirrored = np.zeros((count, count))
    for index, padded in enumerate(padded_views):
        others = np.flatnonzero(pairs[index])
        found = _align(matcher, others, padded, mirror=False)
        warps[others, index, :2], warps[others, index, 2, 2] = found.poses, 1
        warps[others, index] = np.linalg.inv(padded.pose) @ warps[others, index]
        measures[others, index] = found.measures
        others = others[(looks[others] != looks[index])]
        others = others[measures[others, index, evidence.FIT] > LEAST_FIT - MIRROR_LEAD]
        mirror_images = _align(matcher, others, padded, mirror=True)
        mirrored[others, index] = mirror_images.measures[:, evidence.FIT]

    mutual = (measures + measures.swapaxes(0, 1)) / 2
    fit, hue, pattern = (mutual[..., at] for at in (evidence.FIT, evidence.HUE, evidence.PATTERN))
    own = pattern.diagonal()
    alike = (fit > LEAST_FIT) & (hue > LEAST_HUE)
    alike &= pattern > PATTERN_SHARE * (own + own[:, None]) / 2 - PATTERN_SLACK
    alike &= (mirrored + mirrored.T) / 2 < fit + MIRROR_LEAD
    links = []
    for first, second in np.argwhere(np.triu(alike, 1)).tolist():
        there, back = warps[first, second], warps[second, first]
        if abs(_turn(back @ there)) < MOST_DISAGREEMENT:
            variance = (1.05 - fit[first, second]) ** 4
            links.append(Link(first, second, (there + np.linalg.inv(back)) / 2, variance))
    return sorted(links, key=lambda link: link.variance)


def join_faces(
    links: list[Link], looks: Array, maps: Array, symmetry: Array
) -> tuple[Array, Array, list[Link]]:
    """Join looks of equal symmetry along the closest links, then average the turns over all links.

    `looks` is each view's first view of the same look, and `maps` the (views, 3, 3) maps from that
    one's unit coordinates. Return the same for faces, and the links that agree with the result.
    """
    references, maps = looks.copy(), maps.copy()
    links = [link for link in links if symmetry[link.first] == symmetry[link.second]]
    for first, second, warp, _ in links:
        if references[first] < references[second]:
            merge(references, maps, first, second, warp)
        elif references[first] > references[second]:
            merge(references, maps, second, first, np.linalg.inv(warp))

    # Rotation averaging: errors add up along a chain, and would all show where two chains meet.
    kept, system, wanted = [], np.zeros((len(links), len(looks))), np.zeros(len(links))
    for row, link in enumerate(links):
        first, second, warp, variance = link
        period = 2 * math.pi / symmetry[first]
        error = math.remainder(_turn(np.linalg.solve(maps[second], warp @ maps[first])), period)
        if abs(error) < MOST_DISAGREEMENT:
            kept.append(link)
            system[row, [first, second]] = np.array([-1, 1]) / math.sqrt(variance)
            wanted[row] = error / math.sqrt(variance)
    turns = np.linalg.lstsq(system, wanted, rcond=None)[0]
    maps = maps @ np.array([similarity(1, turn) for turn in turns - turns[references]])
    return references, maps, kept


def merge(references: Array, maps: Array, known: int, new: int, warp: Array) -> None:
    """Move the whole group of view `new` into that of `known`, which `warp` maps to it."""
    group = references == references[new]
    maps[group] = maps[group] @ np.linalg.solve(maps[new], warp @ maps[known])
    references[group] = references[known]


def _turn(warp: Array) -> float:
    return float(np.angle(rotation_and_scale(warp[None])[0]))


def _likely_pairs(descriptors: Array, looks: Array) -> Array:
    """Which views to align, (views, views): the most similar, and those taught in a row."""
    count = len(looks)
    waves = np.fft.rfft(descriptors.astype(np.float32).reshape(count, SECTORS, -1), axis=1)
    waves = waves.swapaxes(0, 1)
    similarities = np.fft.irfft(waves @ waves.conj().swapaxes(1, 2), axis=0).max(axis=0)
    pairs = np.eye(count, dtype=bool) | np.eye(count, k=1, dtype=bool)
    for index, order in enumerate(np.argsort(-similarities, axis=1, kind="stable")):
        own = looks[order] == looks[index]
        best_of_looks = np.sort(np.unique(looks[order[~own]], return_index=True)[1])
        pairs[index, order[own][: 1 + OWN_NEIGHBOURS]] = True
        pairs[index, order[~own][best_of_looks[:OTHER_NEIGHBOURS]]] = True
    return pairs | pairs.T


def _align(matcher: Matcher, templates: Array, padded: PaddedView, mirror: bool) -> Matches:
    """Align each of these templates with a view, or with its mirror image."""
    pyramid, ellipse, count = padded.pyramid, padded.ellipse, len(templates)
    if mirror:
        pyramid = build_pyramid(padded.image[:, ::-1])
        ellipse = ellipse * (-1, 1, 1, 1, -1) + (padded.mask.shape[1], 0, 0, 0, 0)
    plan = np.tile(ellipse, (count, 1)), np.full(count, HYPOTHESES), np.full(count, -1)
    return matcher(pyramid, False, templates, *plan, SERIAL)
