"""The library, parameters and topics that a command searches with."""

from __future__ import annotations

import dataclasses
import functools
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gabor_ica_detector.formats.library import Library
from gabor_ica_detector.formats.reading import reading
from gabor_ica_detector.model.errors import LibraryError, SettingError
from gabor_ica_detector.model.options import checked, describe, overridden
from gabor_ica_detector.offline.bag_topics import Topics
from gabor_ica_detector.stream.parameter_file import NODE_NAME, read_parameter_file
from gabor_ica_detector.stream.parameters import OPTIONS, WIRING, Parameters

if TYPE_CHECKING:
    from gabor_ica_detector.detector import Detector
    from gabor_ica_detector.offline.rig import Rig

logger = logging.getLogger(__name__)

_NAMING = "give it with --node-name"


@dataclass(frozen=True)
class Setup:
    """All that decides the results."""

    library: Path
    parameters: Parameters
    topics: Topics = field(default_factory=Topics)
    live: Callable[..., Any] | None = None
    """`ros.live.LiveNode`, to have the real node search recordings."""
    home: Path = Path()
    """Where relative paths start."""
    rig: Rig | None = None
    """The calibration and the depth of pictures. A bag has its own."""

    @classmethod
    def build(
        cls, library: str | Path, params: str | Path | None, settings: Mapping[str, Any]
    ) -> Setup:
        """Read the node's parameter file, if there is one, and override it with `settings`.

        Their `node_name` is the node's full name, which chooses the file's sections.
        """
        settings = dict(settings)
        node = str(settings.pop("node_name", NODE_NAME)).strip("/")
        given = {"tf_prefix": node[: node.rfind("/") + 1]}
        if params:
            file = read_parameter_file(params, node)
            if not file.applies:
                raise SettingError(f"{file.warning}; if the node has one of those names, {_NAMING}")
            if file.warning:
                logger.warning("%s; if that is the node, %s", file.warning, _NAMING)
            given |= file.values
        from_file = Parameters.build(given)
        for line in from_file.unknown:
            logger.warning("%s: %s", params, line)
        wiring = {name: settings.pop(name) for name in settings.keys() & WIRING}
        changes = checked([*OPTIONS.values(), *describe(Topics)], settings)
        topics = {name: changes.pop(name) for name in changes.keys() - OPTIONS}
        values = from_file.wiring | wiring | vars(from_file.detect) | vars(from_file.stream)
        return cls(Path(library), Parameters.build(overridden(values, changes)), Topics(**topics))

    def for_workers(self) -> Setup:
        """Return a copy to send to another process, which may have another working folder."""
        return dataclasses.replace(self, home=Path.cwd())

    @functools.cached_property
    def detector(self) -> Detector:
        """The detector. A worker loads each version of a library once, for all its tasks."""
        path = self.home / self.library
        with reading(path, "a library", LibraryError):
            status = path.stat()
        loaded = _load(path, (status.st_ino, status.st_ctime_ns, status.st_size))
        self.parameters.stream.check_labels(loaded.library.labels)
        return loaded.with_settings(**vars(self.parameters.detect))


@functools.lru_cache(maxsize=1)
def _load(path: Path, version: object) -> Detector:
    from gabor_ica_detector.detector import Detector

    return Detector(Library.load(path))
