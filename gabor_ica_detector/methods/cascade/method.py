"""The cascade as a method."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

from gabor_ica_detector.learning.perceptron import Perceptron
from gabor_ica_detector.methods.cascade import visualisation
from gabor_ica_detector.methods.cascade.crops import AugmentationLimits
from gabor_ica_detector.methods.cascade.dense_head import DenseFeatures, DenseHead, is_wide
from gabor_ica_detector.methods.cascade.features import Cells
from gabor_ica_detector.methods.cascade.finder import CascadeFinder
from gabor_ica_detector.methods.cascade.networks import Networks
from gabor_ica_detector.methods.cascade.options import CascadeOptions
from gabor_ica_detector.methods.cascade.training.dense_training import DenseTraining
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
from gabor_ica_detector.plugins.fitted import ReadyTransform
from gabor_ica_detector.transforms.gabor import Gabor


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
        cells, dense_features = _features(transform)
        context.progress("making templates", 0.0)
        if context.pilot:
            gallery = Gallery.from_arrays(context.pilot.arrays)
        else:
            gallery = Gallery.of(context.library, context.workers)
        limits = _augmentation_limits(context.library, gallery)
        share = 1 / 3 if dense_features else 1.0
        networks = Training(_part(context, 0, share), self, cells, limits).run(compressor)
        candidate_filter, arrays = networks.candidate_filter(cells, limits), networks.to_arrays()
        if dense_features:
            training = DenseTraining(_part(context, share, 0.92), self, dense_features, limits)
            dense_head = training.run(compressor)
            candidate_filter = candidate_filter._replace(dense_head=dense_head)
            arrays |= dense_head.to_arrays()
        context.progress("calibrating", 0.92)
        tolerances = contradiction_tolerances(context.library, gallery, context.workers)
        weights = fit_score_weights(context, candidate_filter, gallery, tolerances)
        scoring = {"score_weights": weights, "tolerances": tolerances}
        return arrays | gallery.to_arrays() | scoring

    def load(self, library: LibraryContents, plugins: Plugins) -> Finder:
        """See `Method`."""
        assert plugins.transform and plugins.compressor
        networks = Networks.from_arrays(library.arrays, plugins.compressor)
        gallery = Gallery.from_arrays(library.arrays)
        cells, dense_features = _features(plugins.transform)
        candidate_filter = networks.candidate_filter(cells, _augmentation_limits(library, gallery))
        if dense_features:
            dense_head = DenseHead.from_arrays(library.arrays, dense_features, plugins.compressor)
            candidate_filter = candidate_filter._replace(dense_head=dense_head)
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


def _features(transform: ReadyTransform) -> tuple[Cells, DenseFeatures | None]:
    """A wide transform feeds the dense head, and leaves windows and crops to Gabor filters."""
    if not is_wide(transform):
        return Cells(transform), None
    cells = Cells(ReadyTransform("gabor", Gabor(), {}))
    return cells, DenseFeatures(transform, cells)


def _part(context: FitContext, start: float, end: float) -> FitContext:
    """The context of a step that takes this stretch of the progress."""
    return replace(
        context, progress=lambda step, done: context.progress(step, start + done * (end - start))
    )


def _augmentation_limits(library: LibraryContents, gallery: Gallery) -> AugmentationLimits:
    return AugmentationLimits(library.settings.max_angle == 180, gallery.many_sided())


@hookimpl
def methods() -> dict[str, type]:
    """Offer `cascade`."""
    return {"cascade": Cascade}
