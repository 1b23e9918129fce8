"""The two-step process as a method."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from gabor_ica_detector.learning.perceptron import Perceptron
from gabor_ica_detector.methods.coder import Coder
from gabor_ica_detector.methods.protocol import Finder, FitContext, Plugins
from gabor_ica_detector.methods.ranking import RankedFinder, calibrate
from gabor_ica_detector.methods.transform_runner import TransformRunner
from gabor_ica_detector.methods.two_step import visualisation
from gabor_ica_detector.methods.two_step.colour_fitting import fit_colours
from gabor_ica_detector.methods.two_step.colours import BINS, ColourScan
from gabor_ica_detector.methods.two_step.filling import PROBES, SHADES
from gabor_ica_detector.methods.two_step.options import TwoStepOptions
from gabor_ica_detector.methods.two_step.search import CoarseStep, Shape, TwoStepSearch
from gabor_ica_detector.methods.two_step.shape_fitting import fit_shapes, gather_examples
from gabor_ica_detector.methods.two_step.shapes import Neighbours, Network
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
        context.progress("learning shapes", 0.55)
        arrays |= fit_shapes(context, self, plugins.compressor, examples)
        return arrays | {"weights": calibrate(context, self.search(arrays, plugins), 0.7)}

    def load(self, library: LibraryContents, plugins: Plugins) -> Finder:
        """See `Method`."""
        search = self.search(library.arrays, plugins)
        return RankedFinder(library.labels, search, library.arrays["weights"])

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
        return CoarseStep(
            self, TransformRunner(plugins.transform), ColourScan(coder, self.smoothing), models
        )

    def search(self, arrays: Arrays, plugins: Plugins) -> TwoStepSearch:
        """Make both steps from fitted arrays."""
        assert plugins.compressor
        coarse, shapes = self.coarse_step(arrays, plugins), []
        features = 2 * self.side * (plugins.transform.channels if plugins.transform else 1)
        for label in range(len(coarse.models)):
            index, output = (0, label) if self.subspaces == "shared" else (label, 0)
            coder = Coder(plugins.compressor, section(arrays, f"subspace{index}"), features)
            own, others, boxes, probes = (
                arrays[f"object{label}/{name}"] for name in ("own", "others", "boxes", "probes")
            )
            if not own.shape[1] == others.shape[1] == coder.width:
                raise ValueError(f"its compressor gives {coder.width} numbers, not {own.shape[1]}")
            classifier: Neighbours | Network = Neighbours(own, others, self.neighbours)
            if self.classifier == "perceptron":
                perceptron = Perceptron.from_arrays(arrays, f"perceptron{index}")
                classifier = Network(own, perceptron, output)
            shapes.append(Shape(coder, classifier, boxes, probes.reshape(len(own), PROBES, 2)))
        palettes = arrays["palettes"].reshape(len(shapes), SHADES**3)
        return TwoStepSearch(coarse, shapes, palettes if self.filling else None)


@hookimpl
def methods() -> dict[str, type]:
    """Offer `two-step`."""
    return {"two-step": TwoStep}
