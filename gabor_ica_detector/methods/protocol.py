"""What a detection method provides."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.search import Search
from gabor_ica_detector.model.types import Array, Arrays, Progress
from gabor_ica_detector.plugins.fitted import ReadyCompressor, ReadyTransform
from gabor_ica_detector.teaching.scenes import Composer


@dataclass(frozen=True, eq=False)
class Plugins:
    """A library's plugins. One is None if neither the user nor the method names it."""

    transform: ReadyTransform | None
    """Already fitted."""
    compressor: ReadyCompressor | None
    """With no state: the method fits it as often as it needs, and keeps the states."""


@dataclass(frozen=True, eq=False)
class FitContext:
    """All that a method is fitted from."""

    library: LibraryContents
    plugins: Plugins
    composer: Composer
    """Scene numbers from 1,000,000 up are kept for reviewing the result."""
    previous: LibraryContents | None
    """A library with the same method and plugins, of which this one is an edit."""
    progress: Progress
    workers: Workers
    pilot: LibraryContents | None = None
    """The briefly trained cascade of the same views that searched the backdrops, if one did."""


class Finder(Protocol):
    """A fitted method. Several threads may call it at once."""

    def find(self, frame: Array, search: Search, workers: Workers) -> list[Detection]:
        """List, in any order, all that may be an object in a BGR or grey frame of any strides."""


class Method(Protocol):
    """The base of a frozen dataclass whose fields are the method's options."""

    default_transform: ClassVar[str | None] = None
    """The one used if the user names none. "" is none by default; None refuses any."""
    default_compressor: ClassVar[str | None] = None
    """Likewise."""
    plugin_options: ClassVar[dict[str, Any]] = {}
    """Its own defaults for the options of plugins, such as `gabor.sigma`."""

    @abstractmethod
    def fit(self, context: FitContext) -> Arrays:
        """Learn the library's objects. The arrays are saved, and are all that `load` is given."""

    @abstractmethod
    def load(self, library: LibraryContents, plugins: Plugins) -> Finder:
        """Make a finder from the fitted arrays, without touching the views' pixels."""

    def describe(self, library: LibraryContents, plugins: Plugins) -> dict[str, Array]:
        """Draw what was learned, as named BGR pictures."""
        return {}
