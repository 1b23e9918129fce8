"""From an aligned view to what a gripper needs."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.geometry.transforms import rotation_and_scale, transform_points
from gabor_ica_detector.kernels.pyramid import Pyramid
from gabor_ica_detector.methods.cascade.verify.angles import AngleVote
from gabor_ica_detector.methods.cascade.verify.gallery import Gallery
from gabor_ica_detector.methods.cascade.verify.verifier import Scored
from gabor_ica_detector.model.detection import Detection, OrientedBox
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.types import Array

SQUARE = 1.04  # the greatest ratio of the sides of a box that counts as square


class DetectionBuilder:
    """Makes detections of match results."""

    def __init__(self, library: LibraryContents, gallery: Gallery) -> None:
        self._gallery, self._views = gallery, library.views
        self._vote = AngleVote(gallery)
        outlines = gallery.templates.outline
        self._corners = (outlines != outlines[:, -1:]).any(axis=2).sum(axis=1) + 1
        # The long side of the oriented box is the reference's own, so it does not jump either.
        long_sides = np.zeros(len(library.views))
        long_sides[gallery.views] = gallery.templates.shape[:, 3]
        self._long_sides = long_sides[gallery.registration.reference]

    def __call__(
        self, pyramid: Pyramid, scored: Scored, rows: Array, scores: Array
    ) -> list[Detection]:
        """Describe these rows of the results."""
        results, explanation = scored.results, scored.explanation
        chosen, poses = results.matches.templates[rows], results.matches.poses[rows]
        templates, registration = self._gallery.templates, self._gallery.registration
        references, marked = registration.reference[chosen], registration.anchor[chosen]
        whole = poses @ registration.from_reference[chosen]
        clockwise = self._vote(pyramid, results.matches, rows, np.angle(rotation_and_scale(whole)))
        period = 2 * np.pi / registration.symmetry[chosen]
        spare = np.round(clockwise / period) * period  # a turn that leaves the part unchanged
        clockwise -= spare

        marked = (marked[:, 0] + 1j * marked[:, 1]) * np.exp(-1j * spare)
        anchors = transform_points(np.array([marked.real, marked.imag]).T[:, None], whole)[:, 0]
        hulls = transform_points(templates.hull[chosen], poses)
        turned = _oriented_boxes(hulls, clockwise + self._long_sides[chosen]).tolist()
        outlines = transform_points(templates.outline[chosen], poses).round(2)  # short in JSON
        corners, views = self._corners[chosen].tolist(), [self._views[at] for at in references]
        numbers = np.array(
            [scores, -clockwise, explanation.visible[rows], explanation.match[rows]]
        ).T.tolist()
        boxes, anchors = results.boxes[rows].tolist(), anchors.tolist()
        return [
            Detection(
                label=views[at].label,
                score=score,
                box=tuple(boxes[at]),
                angle=angle,
                view=views[at].name,
                oriented_box=OrientedBox(*turned[at]),
                outline=tuple(zip(*outlines[at, : corners[at]].T.tolist(), strict=True)),
                visible=visible,
                match=match,
                anchor=tuple(anchors[at]),
            )
            for at, (score, angle, visible, match) in enumerate(numbers)
        ]


def _oriented_boxes(hulls: Array, clockwise: Array) -> Array:
    """The fields of the `OrientedBox` that holds each hull and lies along an angle, or across it.

    The width is the long side. A nearly square box is made square, since it would otherwise turn
    back and forth by a quarter from frame to frame.
    """
    direction = np.exp(1j * clockwise)
    level = (hulls[..., 0] + 1j * hulls[..., 1]) / direction[:, None]
    low = level.real.min(axis=1) + 1j * level.imag.min(axis=1)
    high = level.real.max(axis=1) + 1j * level.imag.max(axis=1)
    centres, sides = (low + high) / 2 * direction, high - low
    across = sides.imag > SQUARE * sides.real
    direction[across] *= np.where(direction[across].imag > 0, -1j, 1j)
    widths, heights = np.maximum(sides.real, sides.imag), np.where(across, sides.real, sides.imag)
    return np.array([centres.real, centres.imag, widths, heights, -np.angle(direction)]).T
