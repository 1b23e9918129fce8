"""Relate a label's views to each other, so that its angle and anchor do not jump between them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gabor_ica_detector.matching.workers import Workers
from gabor_ica_detector.methods.cascade.verify import align, evidence
from gabor_ica_detector.methods.cascade.verify.search import Matcher
from gabor_ica_detector.methods.cascade.verify.templates import FINE_STEP, PAD, Stage, Template
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import View
from gabor_ica_detector.teaching.sprites import similarity

SAME_FACE = 0.72  # of a view's fit to itself
SAME_LOOK = 0.88  # likewise, for a turn that leaves it unchanged
ORDERS = range(12, 1, -1)
ROUND = 3600  # the order of a round part


class Registration(NamedTuple):
    """For each template: the first view of the same face, and how the two are related."""

    reference: Array
    from_reference: Array
    """The 3x3 map from the reference's unit coordinates to the template's."""
    symmetry: Array
    """How many times the reference looks the same in a full turn."""
    anchor: Array
    """In the reference's unit coordinates; NaN where no view of the face has one."""


def register(views: list[View], stages: list[Stage], templates: Template) -> Registration:
    """Register the views of one label, whose templates are stacked in the same order."""
    count = len(views)
    result = Registration(
        np.arange(count),
        np.tile(np.eye(3), (count, 1, 1)),
        np.ones(count, int),
        np.full((count, 2), np.nan),
    )
    for index, (view, stage) in enumerate(zip(views, stages, strict=True)):
        if index:
            earlier = Matcher(
                Template(*(part[:index] for part in templates)), np.zeros(index, int), math.pi
            )
            match = earlier(
                stage.pyramid,
                False,
                np.zeros(1, int),
                stage.ellipse[None],
                np.full(1, 16),
                np.full(1, -1),
                Workers(1),
            )
            other, measures = match.templates[0], match.measures[0]
            best = _likeness(templates, other, stages[other], stages[other].pose)
            if (
                measures[evidence.FIT] > SAME_FACE * best[evidence.FIT]
                and measures[evidence.STRETCH] < 0.08
                and measures[evidence.HUE] > 0.6
            ):
                onto = np.linalg.inv(stage.pose) @ np.r_[match.poses[0], [[0, 0, 1]]]
                result.reference[index] = result.reference[other]
                result.from_reference[index] = onto @ result.from_reference[other]
        reference = result.reference[index]
        result.symmetry[index] = (
            _symmetry(templates, index, stage) if reference == index else result.symmetry[reference]
        )
        if view.anchor is not None and np.isnan(result.anchor[reference, 0]):
            marked = np.r_[np.add(view.anchor, PAD), 1]
            result.anchor[reference] = np.linalg.solve(
                stage.pose @ result.from_reference[index], marked
            )[:2]
    return result._replace(anchor=result.anchor[result.reference])


def _likeness(templates: Template, index: int, stage: Stage, pose: Array) -> Array:
    """The measures of a template at a given 3x3 pose."""
    measures, found = (
        np.empty(evidence.MEASURES),
        np.empty((align.PROBE_ROWS, align.EDGES), np.float32),
    )
    edges, step = templates.edges[index], max(1.0, FINE_STEP * math.exp(stage.ellipse[2]))
    align.probe(*stage.pyramid, edges, align.EDGES, pose[:2], step, 2, found)
    evidence.compare_edges(edges, found, pose[:2], 0.9 * step, measures)
    space = np.empty((evidence.COLOUR_ROWS, evidence.DOTS), np.float32)
    evidence.compare_dots(*stage.pyramid, templates.dots[index], pose[:2], False, space, measures)
    return measures


def _symmetry(templates: Template, index: int, stage: Stage) -> int:
    kept = [evidence.FIT, evidence.INNER, evidence.HUE, evidence.SHADE]
    own = _likeness(templates, index, stage, stage.pose)[kept]

    def unchanged(angle: float) -> bool:
        turned = _likeness(templates, index, stage, stage.pose @ similarity(1, angle))
        return bool((turned[kept] >= SAME_LOOK * own).all())

    if all(map(unchanged, (0.4, 1.1, 1.9, 2.9))):
        return ROUND
    for order in ORDERS:
        if all(unchanged(2 * math.pi * turns / order) for turns in range(order // 2, 0, -1)):
            return order
    return 1
