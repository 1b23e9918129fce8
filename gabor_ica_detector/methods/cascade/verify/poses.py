"""From an aligned view to what a gripper needs."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.methods.cascade.verify import evidence
from gabor_ica_detector.methods.cascade.verify.gallery import Gallery
from gabor_ica_detector.methods.cascade.verify.verifier import Verdicts, mapped
from gabor_ica_detector.model.detection import Detection, OrientedBox
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.types import Array


class Poser:
    """Makes detections of verdicts."""

    def __init__(self, library: LibraryContents, gallery: Gallery) -> None:
        self._gallery, self._views = gallery, library.views
        outlines = gallery.templates.outline
        self._corners = (outlines != outlines[:, -1:]).any(axis=2).sum(axis=1) + 1
        # The long side of the oriented box is the reference's own, so it does not jump either.
        self._axes = gallery.templates.shape[np.argsort(gallery.views)][
            np.searchsorted(np.sort(gallery.views), gallery.registration.reference), 3
        ]

    def __call__(self, verdicts: Verdicts, rows: Array, scores: Array) -> list[Detection]:
        """Describe these rows of the verdicts."""
        chosen, poses, measures = (part[rows] for part in verdicts.matches)
        templates = self._gallery.templates
        reference, from_reference, symmetry, marked = (
            part[chosen] for part in self._gallery.registration
        )
        whole = poses @ from_reference
        clockwise = np.arctan2(whole[:, 1, 0] - whole[:, 0, 1], whole[:, 0, 0] + whole[:, 1, 1])
        period = 2 * np.pi / symmetry
        spare = np.round(clockwise / period) * period  # a turn that leaves the part unchanged
        clockwise -= spare

        marked = (marked[:, 0] + 1j * marked[:, 1]) * np.exp(-1j * spare)
        anchors = np.where(
            np.isnan(marked)[:, None],
            mapped(templates.centroid[chosen, None], poses)[:, 0],
            mapped(np.stack([marked.real, marked.imag], axis=1)[:, None], whole)[:, 0],
        )
        hulls, direction = (
            mapped(templates.hull[chosen], poses),
            np.exp(1j * (clockwise + self._axes[chosen])),
        )
        level = (hulls[..., 0] + 1j * hulls[..., 1]) / direction[:, None]
        low = level.real.min(axis=1) + 1j * level.imag.min(axis=1)
        high = level.real.max(axis=1) + 1j * level.imag.max(axis=1)
        centres, sides = (low + high) / 2 * direction, high - low
        turned = np.stack(
            [centres.real, centres.imag, sides.real, sides.imag, -np.angle(direction)], 1
        )
        outlines = mapped(templates.outline[chosen], poses)
        columns = (
            reference,
            scores,
            verdicts.boxes[rows],
            -clockwise,
            turned,
            outlines,
            self._corners[chosen],
            measures[:, evidence.SHOWN],
            anchors,
        )
        return [
            Detection(
                self._views[view].label,
                score,
                tuple(box),
                angle,
                self._views[view].name,
                OrientedBox(*oriented),
                tuple(map(tuple, outline[:corners])),
                visible,
                tuple(anchor),
            )
            for view, score, box, angle, oriented, outline, corners, visible, anchor in zip(
                *(column.tolist() for column in columns), strict=True
            )
        ]
