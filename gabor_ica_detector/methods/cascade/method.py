"""The cascade as a method."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from gabor_ica_detector.learning.perceptron import Perceptron
from gabor_ica_detector.methods.cascade import visualisation
from gabor_ica_detector.methods.cascade.crops import AugmentationLimits
from gabor_ica_detector.methods.cascade.features import Cells
from gabor_ica_detector.methods.cascade.finder import CascadeFinder
from gabor_ica_detector.methods.cascade.networks import Networks
from gabor_ica_detector.methods.cascade.options import CascadeOptions
from gabor_ica_detector.methods.cascade.training.schedule import Training
from gabor_ica_detector.methods.cascade.training.score_calibration import fit_score_weights
from gabor_ica_detector.methods.cascade.training.tolerances import contradiction_tolerances
from gabor_ica_detector.methods.cascade.verify.detections import DetectionBuilder
from gabor_ica_detector.methods.cascade.verify.gallery import Gallery
from gabor_ica_detector.methods.cascade.verify.verifier import Verifier
from gabor_ica_detector.methods.protocol import Finder, FitContext, Plugins
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.plugins import hookimpl


@dataclass(frozen=True)
class Cascade(CascadeOptions):
    """Colour first and shape second, then alignment with the nearest taught view."""

    default_transform: ClassVar[str] = "gabor"
    default_compressor: ClassVar[str] = "ica"
    plugin_options: ClassVar[dict[str, Any]] = {}

    def fit(self, context: FitContext) -> Arrays:
        """See `Method`."""
        transform, compressor = context.plugins.transform, context.plugins.compressor
        assert transform and compressor
        cells = Cells(transform)
        context.progress("making templates", 0.0)
        if context.pilot:
            gallery = Gallery.from_arrays(context.pilot.arrays)
        else:
            gallery = Gallery.of(context.library, context.workers)
        limits = _augmentation_limits(context.library, gallery)
        networks = Training(context, self, cells, limits).run(compressor)
        context.progress("calibrating", 0.92)
        weights = fit_score_weights(context, networks.candidate_filter(cells, limits), gallery)
        tolerances = contradiction_tolerances(context.library, gallery, context.workers)
        scoring = {"score_weights": weights, "tolerances": tolerances}
        return networks.to_arrays() | gallery.to_arrays() | scoring

    def load(self, library: LibraryContents, plugins: Plugins) -> Finder:
        """See `Method`."""
        assert plugins.transform and plugins.compressor
        networks = Networks.from_arrays(library.arrays, plugins.compressor)
        gallery = Gallery.from_arrays(library.arrays)
        candidate_filter = networks.candidate_filter(
            Cells(plugins.transform), _augmentation_limits(library, gallery)
        )
        scoring = library.arrays["score_weights"], library.arrays["tolerances"]
        verifier = Verifier(gallery, library.settings.max_angle, *scoring)
        return CascadeFinder(candidate_filter, verifier, DetectionBuilder(library, gallery))

    def describe(self, library: LibraryContents, plugins: Plugins) -> dict[str, Array]:
        """See `Method`."""
        assert plugins.transform and plugins.compressor
        networks = Networks.from_arrays(library.arrays, plugins.compressor)
        pictures = {"sample points": visualisation.sample_points(networks.points)}
        if plugins.transform.bank is not None:
            pictures["filters"] = visualisation.filters(plugins.transform.bank.filters)
        if isinstance(networks.local, Perceptron):
            pictures["components"] = visualisation.components(networks.local.parameters[0])
        return pictures


def _augmentation_limits(library: LibraryContents, gallery: Gallery) -> AugmentationLimits:
    return AugmentationLimits(library.settings.max_angle == 180, gallery.many_sided())


@hookimpl
def methods() -> dict[str, type]:
    """Offer `cascade`."""
    return {"cascade": Cascade}
