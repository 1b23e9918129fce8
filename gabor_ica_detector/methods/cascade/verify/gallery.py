"""The templates of a whole library."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.methods.cascade.verify.padded_view import PaddedView
from gabor_ica_detector.methods.cascade.verify.registration import Registration, register
from gabor_ica_detector.methods.cascade.verify.templates import Template, template_of
from gabor_ica_detector.model.faces import face_arrays
from gabor_ica_detector.model.library import LibraryContents, nest, section
from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.model.view import View

MANY_LOOKS = 4
MOST_VIEWS = 64  # of one label are matched against; the perceptrons learn from all
MOST_MARKED = 16  # of those are chosen for their anchors


@dataclass(frozen=True, eq=False)
class Gallery:
    """Templates in the order of their labels."""

    labels: Array
    views: Array
    """Each template's index among the library's views."""
    templates: Template
    registration: Registration
    """Its references are indices among the library's views too."""

    @classmethod
    def of(cls, library: LibraryContents, workers: Workers) -> Gallery:
        """Make and register the templates."""

        def of_label(label: str) -> tuple[Array, Template, Registration]:
            own = _chosen(library.views, label)
            views = [library.views[index] for index in own]
            padded_views = list(map(PaddedView.of, views))
            templates = Template(
                *map(np.stack, zip(*map(template_of, views, padded_views), strict=True))
            )
            registration = register(views, padded_views, templates)
            return own, templates, registration._replace(reference=own[registration.reference])

        views, templates, registrations = zip(*workers.map(of_label, library.labels), strict=True)
        return cls(
            np.repeat(np.arange(len(views)), list(map(len, views))),
            np.concatenate(views),
            Template(*map(np.concatenate, zip(*templates, strict=True))),
            Registration(*map(np.concatenate, zip(*registrations, strict=True))),
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Gallery:
        """Read it from a library."""
        own = section(arrays, "gallery")
        templates = Template(*(own[name] for name in Template._fields))
        registration = Registration(*(own[name] for name in Registration._fields))
        return cls(own["labels"], own["views"], templates, registration)

    def many_sided(self) -> Array:
        """For each label, whether its views have many looks, as those of a flat part do not.

        Most solid objects have a plane of symmetry, so their mirrored views are further views.
        """
        return np.asarray(np.bincount(self.labels, self.registration.new_look) >= MANY_LOOKS)

    def to_arrays(self) -> Arrays:
        """Name its arrays for a library."""
        arrays = {"labels": self.labels, "views": self.views}
        arrays |= self.templates._asdict() | self.registration._asdict()
        faces = face_arrays(self.views, self.registration.reference, self.registration.view_anchor)
        return nest("gallery", arrays) | faces


def _chosen(views: tuple[View, ...], label: str) -> Array:
    """Index the label's views to align with: those that have anchors, and an even choice."""

    def spread(indices: Array, most: int) -> Array:
        return indices[
            np.linspace(0, len(indices) - 1, min(most, len(indices))).round().astype(int)
        ]

    own = np.flatnonzero([view.label == label for view in views])
    marked = spread(own[[views[index].anchor is not None for index in own]], MOST_MARKED)
    return np.union1d(marked, spread(np.setdiff1d(own, marked), MOST_VIEWS - len(marked)))
