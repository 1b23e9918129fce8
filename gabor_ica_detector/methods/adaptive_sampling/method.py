"""Adaptive sampling as a method."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from gabor_ica_detector.methods.adaptive_sampling.fitting import fit_sections
from gabor_ica_detector.methods.adaptive_sampling.options import SamplingOptions
from gabor_ica_detector.methods.adaptive_sampling.search import StarScanner, StarSearch
from gabor_ica_detector.methods.adaptive_sampling.sections import Signatures
from gabor_ica_detector.methods.adaptive_sampling.verification import POINTS, Catalogue
from gabor_ica_detector.methods.adaptive_sampling.visualisation import star_sheet
from gabor_ica_detector.methods.cascade.visualisation import filters
from gabor_ica_detector.methods.coder import Coder
from gabor_ica_detector.methods.protocol import Finder, FitContext, Plugins
from gabor_ica_detector.methods.ranking import RankedFinder, calibrate
from gabor_ica_detector.methods.transform_runner import TransformRunner
from gabor_ica_detector.model.library import LibraryContents, section
from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.plugins import hookimpl


@dataclass(frozen=True)
class AdaptiveSampling(SamplingOptions):
    """The nearest library entry, each entry sampled on a star of its own size."""

    default_transform: ClassVar[str] = "gabor"
    default_compressor: ClassVar[str] = ""
    plugin_options: ClassVar[dict[str, Any]] = {
        "gabor.sigma": 2.6,
        "gaussian-derivative.sigma": 1.6,
        "fourier.reach": 4,
    }

    def fit(self, context: FitContext) -> Arrays:
        """See `Method`."""
        arrays = fit_sections(context, self, TransformRunner(context.plugins.transform))
        search = self.search(arrays, context.plugins)
        return arrays | {"weights": calibrate(context, search, 0.5, search.prior)}

    def load(self, library: LibraryContents, plugins: Plugins) -> Finder:
        """See `Method`."""
        search = self.search(library.arrays, plugins)
        return RankedFinder(library.labels, search, library.arrays["weights"])

    def describe(self, library: LibraryContents, plugins: Plugins) -> dict[str, Array]:
        """See `Method`."""
        search = self.search(library.arrays, plugins)
        pictures = {"sample points": star_sheet(library, search)}
        if plugins.transform and (bank := plugins.transform.bank):
            pictures["filters"] = filters(bank.filters)
        return pictures

    def search(self, arrays: Arrays, plugins: Plugins) -> StarSearch:
        """Make the search from fitted arrays."""
        runner = TransformRunner(plugins.transform)
        width = features = (1 + 8 * self.rings) * runner.channels
        coder = None
        if plugins.compressor:
            coder = Coder(plugins.compressor, section(arrays, "compressor"), features)
            width = coder.width
        catalogue = Catalogue(*(arrays[f"catalogue/{name}"] for name in Catalogue._fields))
        entries, prototypes = (
            Signatures(*(arrays[f"{kind}/{name}"] for name in Signatures._fields))
            for kind in ("entries", "prototypes")
        )
        count = len(entries.spacings)
        shapes = catalogue.points.shape, catalogue.patterns.shape, prototypes.codes.shape[1:]
        wanted = (count, POINTS, 2), (count, POINTS, runner.channels), (width,)
        if shapes != wanted or entries.codes.shape != (count, width):
            raise ValueError(f"its entries are not the {width} numbers that its plugins give")
        return StarSearch(StarScanner(self, runner, coder), catalogue, entries, prototypes)


@hookimpl
def methods() -> dict[str, type]:
    """Offer `adaptive-sampling`."""
    return {"adaptive-sampling": AdaptiveSampling}
