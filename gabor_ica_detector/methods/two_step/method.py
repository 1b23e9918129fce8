"""The two-step process as a method."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from gabor_ica_detector.learning.neighbours import NeighbourTable
from gabor_ica_detector.learning.perceptron import Perceptron
from gabor_ica_detector.methods.coder import Coder
from gabor_ica_detector.methods.protocol import Finder, FitContext, Plugins
from gabor_ica_detector.methods.ranking import RankedFinder, calibrate
from gabor_ica_detector.methods.transform_runner import TransformRunner
from gabor_ica_detector.methods.two_step import visualisation
from gabor_ica_detector.methods.two_step.back_projection import PALETTE_BINS
from gabor_ica_detector.methods.two_step.classifiers import (
    NeighbourClassifier,
    PerceptronClassifier,
)
from gabor_ica_detector.methods.two_step.colour_fitting import fit_colours
from gabor_ica_detector.methods.two_step.colours import BINS, ColourScan
from gabor_ica_detector.methods.two_step.examples import gather_examples
from gabor_ica_detector.methods.two_step.options import TwoStepOptions
from gabor_ica_detector.methods.two_step.refinement_fitting import fit_refinement
from gabor_ica_detector.methods.two_step.search import CoarseStep, Refiner, TwoStepSearch
from gabor_ica_detector.methods.two_step.silhouettes import Silhouettes
from gabor_ica_detector.model.library import LibraryContents, section
from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.plugins import hookimpl


@dataclass(frozen=True)
class TwoStep(TwoStepOptions):
    """Colour histograms find areas of interest, and lateral histograms the object in them."""

    default_transform: ClassVar[str] = ""
    default_compressor: ClassVar[str] = "ica"
    plugin_options: ClassVar[dict[str, Any]] = {}

    def fit(self, context: FitContext) -> Arrays:
        """See `Method`."""
        plugins = context.plugins
        assert plugins.compressor
        context.progress("learning colours", 0.0)
        arrays = fit_colours(context, self, plugins.compressor)
        context.progress("gathering examples", 0.15)
        examples = gather_examples(context, self.coarse_step(arrays, plugins))
        arrays |= fit_refinement(context, self, plugins.compressor, examples)
        search = self.search(arrays, plugins)
        return arrays | {"weights": calibrate(context, search, 0.7, search.prior)}

    def load(self, library: LibraryContents, plugins: Plugins) -> Finder:
        """See `Method`."""
        search = self.search(library.arrays, plugins)
        # As published, each object is sought on its own: distances in two subspaces do not compare.
        exclusive = self.backdrop == "subtracted"
        return RankedFinder(library.labels, search, library.arrays["weights"], exclusive)

    def describe(self, library: LibraryContents, plugins: Plugins) -> dict[str, Array]:
        """See `Method`."""
        assert plugins.compressor
        pictures = {"colours": visualisation.palettes(library.arrays["palettes"])}
        for name, prefix in ("colour", "colours"), ("lateral", "subspace0"):
            if affine := replace(plugins.compressor, state=section(library.arrays, prefix)).affine:
                pictures[f"{name} components"] = visualisation.components(affine.weights)
        return pictures

    def coarse_step(self, arrays: Arrays, plugins: Plugins) -> CoarseStep:
        """Make the first step from fitted arrays."""
        assert plugins.compressor
        coder = Coder(plugins.compressor, section(arrays, "colours"), BINS)
        models = np.array(arrays["models"], np.float32).reshape(len(arrays["models"]), coder.width)
        palettes = arrays["palettes"].reshape(len(models), PALETTE_BINS)
        runner, scan = TransformRunner(plugins.transform), ColourScan(coder, self.smoothing)
        return CoarseStep(self, runner, scan, models, None if self.backdrop == "kept" else palettes)

    def refiners(self, arrays: Arrays, plugins: Plugins) -> list[Refiner]:
        """Make each label's second step from fitted arrays."""
        assert plugins.compressor
        channels = plugins.transform.channels if plugins.transform else 1
        features, refiners = 2 * self.side * (channels + (self.backdrop == "subtracted")), []
        for label in range(len(arrays["models"])):
            index, output = (0, label) if self.subspaces == "shared" else (label, 0)
            coder = Coder(plugins.compressor, section(arrays, f"subspace{index}"), features)
            positives, negatives, boxes = (
                arrays[f"object{label}/{name}"] for name in ("positives", "negatives", "boxes")
            )
            if not positives.shape[1] == negatives.shape[1] == coder.width:
                raise ValueError(
                    f"its compressor gives {coder.width} numbers, not {positives.shape[1]}"
                )
            classifier: NeighbourClassifier | PerceptronClassifier
            if self.classifier == "perceptron":
                perceptron = Perceptron.from_arrays(arrays, f"perceptron{index}")
                classifier = PerceptronClassifier(perceptron, output, coder.width)
            else:
                classifier = NeighbourClassifier(positives, negatives, self.neighbours)
            boxes = boxes.reshape(len(positives), 4)
            scales, silhouettes = arrays["scales"].reshape(features), None
            if self.silhouettes and self.backdrop == "subtracted":
                silhouettes = Silhouettes(section(arrays, f"object{label}"))
            refiners.append(
                Refiner(scales, coder, classifier, NeighbourTable(positives), boxes, silhouettes)
            )
        return refiners

    def search(self, arrays: Arrays, plugins: Plugins) -> TwoStepSearch:
        """Make both steps from fitted arrays."""
        return TwoStepSearch(self.coarse_step(arrays, plugins), self.refiners(arrays, plugins))


@hookimpl
def methods() -> dict[str, type]:
    """Offer `two-step`."""
    return {"two-step": TwoStep}
