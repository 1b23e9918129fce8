"""The cascade as a method."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from gabor_ica_detector.methods.cascade import portraits
from gabor_ica_detector.methods.cascade.cells import Cells
from gabor_ica_detector.methods.cascade.classify import Classifier
from gabor_ica_detector.methods.cascade.finder import CascadeFinder, Screen
from gabor_ica_detector.methods.cascade.options import CascadeOptions
from gabor_ica_detector.methods.cascade.propose import Proposer
from gabor_ica_detector.methods.cascade.training import Networks, Training
from gabor_ica_detector.methods.protocol import Finder, Lesson, Plugins
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.types import Array, Arrays


@dataclass(frozen=True)
class Cascade(CascadeOptions):
    """Colour first and shape second, then alignment with the nearest taught view."""

    default_transform: ClassVar[str] = "gabor"
    default_compressor: ClassVar[str] = "ica"
    plugin_options: ClassVar[dict[str, Any]] = {}

    def fit(self, lesson: Lesson) -> Arrays:
        """See `Method`."""
        transform, compressor = lesson.plugins.transform, lesson.plugins.compressor
        assert transform and compressor
        return Training(lesson, self, Cells(transform)).run(compressor).to_arrays()

    def load(self, library: LibraryContents, plugins: Plugins) -> Finder:
        """See `Method`."""
        assert plugins.transform and plugins.compressor
        cells, networks = (
            Cells(plugins.transform),
            Networks.from_arrays(library.arrays, plugins.compressor),
        )
        proposer = Proposer(cells, networks.points, networks.gate, networks.judge)
        return CascadeFinder(
            library.labels, Screen(proposer, Classifier(cells, networks.local, networks.head))
        )

    def describe(self, library: LibraryContents, plugins: Plugins) -> dict[str, Array]:
        """See `Method`."""
        assert plugins.transform and plugins.compressor
        networks = Networks.from_arrays(library.arrays, plugins.compressor)
        pictures = {"sample points": portraits.sample_points(networks.points)}
        if plugins.transform.bank is not None:
            pictures["filters"] = portraits.filters(plugins.transform.bank.filters)
        if networks.compressor.affine is not None:
            pictures["components"] = portraits.components(networks.compressor.affine.weights)
        return pictures
