"""Hold another package's method to the protocol, and name it when it falls short."""

from __future__ import annotations

from dataclasses import dataclass

from gabor_ica_detector.kernels.thread_limits import single_threaded
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.methods.protocol import Finder, FitContext, Method, Plugins
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.plugins import contract


@dataclass(frozen=True, eq=False)
class CheckedMethod(Method):
    """Passes each call on, and checks its result."""

    name: str
    method: Method

    def fit(self, context: FitContext) -> Arrays:
        with contract.blaming("method", self.name, "fit"):
            return contract.checked_state(self.method.fit(context))

    def load(self, library: LibraryContents, plugins: Plugins) -> Finder:
        with contract.blaming("method", self.name, "load"):
            return _CheckedFinder(self.name, self.method.load(library, plugins), library.labels)

    def describe(self, library: LibraryContents, plugins: Plugins) -> dict[str, Array]:
        with contract.blaming("method", self.name, "describe"):
            return dict(self.method.describe(library, plugins))


@dataclass(frozen=True, eq=False)
class _CheckedFinder:
    name: str
    finder: Finder
    labels: tuple[str, ...]

    def find(self, frame: Array, search: Search, workers: Workers) -> list[Detection]:
        with single_threaded(), contract.blaming("method", self.name, "find"):
            found = self.finder.find(frame.copy(), search, workers)
            return contract.checked_detections(found, self.labels)
