"""Relate a label's views to each other, so that its angle and anchor do not jump between them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.geometry.transforms import similarity, transform_points
from gabor_ica_detector.kernels.threads import SERIAL
from gabor_ica_detector.methods.cascade.verify import evidence
from gabor_ica_detector.methods.cascade.verify.anchors import place_anchors
from gabor_ica_detector.methods.cascade.verify.matcher import Matcher, Matches
from gabor_ica_detector.methods.cascade.verify.measuring import measure_poses, new_scratch
from gabor_ica_detector.methods.cascade.verify.padded_view import PAD, PaddedView
from gabor_ica_detector.methods.cascade.verify.pose_graph import find_links, join_faces, merge
from gabor_ica_detector.methods.cascade.verify.templates import Template
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import View

SAME_FIT, SAME_INSIDE, SAME_HUE = 0.66, 0.55, 0.55  # the least measures of two views of one look
SAME_LINES, SAME_PRINT = 0.2, 0.43  # those of a printed face
PRINTED = 0.115  # the mean change in lightness between paired colour points, as a share of it
UNCHANGED = 0.86  # of a view's agreement with itself, for a turn that leaves it unchanged
ORDERS = range(12, 1, -1)
ROUND = 3600  # the order of a round part


class Registration(NamedTuple):
    """For each template: the first view of the same face, and how the two are related."""

    reference: Array
    from_reference: Array
    """The 3x3 map from the reference's unit coordinates to the template's."""
    symmetry: Array
    """How many times the face looks the same in a full turn."""
    anchor: Array
    """In the reference's unit coordinates."""
    view_anchor: Array
    """The same point, in the pixels of the template's view."""
    new_look: Array
    """Whether no earlier view aligns closely with it."""


def register(
    views: list[View], padded_views: list[PaddedView], templates: Template
) -> Registration:
    """Register the views of one label, whose templates are stacked in the same order.

    Views that align closely share a look, as all those of one side of a flat part do. A face is
    the looks that a chain of neighbouring views connects.
    """
    looks, maps = _looks(padded_views, templates)
    new_look = looks == np.arange(len(views))
    orders = np.ones(len(views), int)
    for index in np.flatnonzero(new_look).tolist():
        orders[looks == index] = _symmetry(templates, index, padded_views[index])
    links = find_links(padded_views, templates, looks)
    references, maps, links = join_faces(links, looks, maps, orders)
    anchors = place_anchors(views, padded_views, references, maps, orders, links)
    to_pixels = np.array([padded.pose for padded in padded_views]) @ maps
    in_views = transform_points(anchors[:, None], to_pixels[:, :2])[:, 0] - PAD
    return Registration(references, maps, orders, anchors, in_views, new_look)


def _looks(padded_views: list[PaddedView], templates: Template) -> tuple[Array, Array]:
    """Each view's first view of the same look, and the map from that one's unit coordinates."""
    count = len(padded_views)
    looks, maps = np.arange(count), np.tile(np.eye(3), (count, 1, 1))
    matcher = Matcher(templates, np.zeros(count, int), math.pi)
    printed = _printed(templates.colour_points)
    for index, padded in enumerate(padded_views[1:], 1):
        if twin := _twin(matcher.among_first(index), padded, printed):
            merge(looks, maps, twin[0], index, twin[1])
    # The first views of one print may look too unlike, and yet a later view bridge them.
    for first in np.unique(looks)[1:] if printed else ():
        earlier = np.flatnonzero(looks < first)
        matcher = Matcher(Template(*(part[earlier] for part in templates)), 0 * earlier, math.pi)
        for member in np.flatnonzero(looks == first).tolist():
            if twin := _twin(matcher, padded_views[member], True):
                merge(looks, maps, earlier[twin[0]], member, twin[1])
                break
    return looks, maps


def _printed(colour_points: Array) -> bool:
    """Whether a label's views have enough print to be known by it."""
    near, far = np.split(colour_points[:, evidence.BLUE :].mean(axis=1), 2, axis=1)
    return bool(np.median((abs(near - far) / (near + far + 30)).mean(axis=1)) > PRINTED)


def _twin(matcher: Matcher, padded: PaddedView, printed: bool) -> tuple[int, Array] | None:
    """The template that has a padded view's look, and the map from it to the view's own."""
    group, hypotheses, excluded = np.array([[0], [16], [-1]])
    found = matcher(
        padded.pyramid, False, group, padded.ellipse[None], hypotheses, excluded, SERIAL
    )
    measures = found.measures[0]
    inner, detail = measures[evidence.INNER], measures[evidence.DETAIL]
    fits = measures[evidence.FIT] > SAME_FIT or min(inner, detail) > SAME_INSIDE
    # Print that lines up proves a face even where the lamp, shadows and a rough cut-out differ.
    lined_up = printed and inner > SAME_LINES and detail > SAME_PRINT
    if lined_up or (fits and measures[evidence.HUE] > SAME_HUE):
        pose = np.r_[found.poses[0], [[0, 0, 1]]]
        return int(found.templates[0]), np.linalg.solve(padded.pose, pose)
    return None


def _measures(templates: Template, index: int, padded: PaddedView, pose: Array) -> Array:
    """The measures of a template at a given 3x3 pose."""
    out, shared = Matches.empty(1), ((*padded.pyramid, False), templates.points, new_scratch())
    results = out.edge_states, out.colour_states, out.measures
    measure_poses(*shared, np.array([index]), pose[None, :2].copy(), np.arange(1), results)
    return np.asarray(out.measures[0])


def _symmetry(templates: Template, index: int, padded: PaddedView) -> int:
    kept = [evidence.FIT, evidence.INNER, evidence.HUE, evidence.SHADE]
    own = _measures(templates, index, padded, padded.pose)[kept]

    def unchanged(angle: float) -> bool:
        turned = _measures(templates, index, padded, padded.pose @ similarity(1, angle))
        return bool((turned[kept] >= UNCHANGED * own).all())

    if all(map(unchanged, (0.4, 1.1, 1.9, 2.9))):
        return ROUND
    for order in ORDERS:
        if all(unchanged(2 * math.pi * turns / order) for turns in range(order // 2, 0, -1)):
            return order
    return 1
