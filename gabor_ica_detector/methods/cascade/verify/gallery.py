"""The templates of a whole library."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.methods.cascade.verify.padded_view import PaddedView
from gabor_ica_detector.methods.cascade.verify.registration import Registration, register
from gabor_ica_detector.methods.cascade.verify.templates import Template, template_of
from gabor_ica_detector.model.library import LibraryContents, nest, section
from gabor_ica_detector.model.types import Array, Arrays

MANY_FACES = 4
MOST_VIEWS = 64  # of one label are matched against; the perceptrons learn from all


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
            own = np.flatnonzero([view.label == label for view in library.views])
            if len(own) > MOST_VIEWS:
                own = own[np.linspace(0, len(own) - 1, MOST_VIEWS).round().astype(int)]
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
        old = {"colour_points": "dots", "bitmap": "stencil"}
        templates = Template(
            *(own[name if name in own else old[name]] for name in Template._fields)
        )
        registration = Registration(*(own[name] for name in Registration._fields))
        return cls(own["labels"], own["views"], templates, registration)

    def many_sided(self) -> Array:
        """For each label, whether its views show many faces, as those of a flat part do not.

        Most solid objects have a plane of symmetry, so their mirrored views are further views.
        """
        faces = np.bincount(self.labels, self.registration.reference == self.views)
        return np.asarray(faces >= MANY_FACES)

    def to_arrays(self) -> Arrays:
        """Name its arrays for a library."""
        arrays = {"labels": self.labels, "views": self.views}
        return nest("gallery", arrays | self.templates._asdict() | self.registration._asdict())
