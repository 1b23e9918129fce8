"""The running library: loaded, taught and saved in the background, and swapped in whole."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus

from gabor_ica_detector.detector import Detector
from gabor_ica_detector.formats.library import Library
from gabor_ica_detector.formats.library_file import LibraryChangedError, LibraryFile
from gabor_ica_detector.model.errors import DetectorError, LibraryError
from gabor_ica_detector.model.picture import Picture
from gabor_ica_detector.ros.health import Outcome, reason_of, status
from gabor_ica_detector.ros.refit import refit
from gabor_ica_detector.ros.settings import NodeParameters

MAX_WAITING_PICTURES = 100


class LibraryManager:
    """Owns the detector. Whatever fails, the one before keeps running."""

    def __init__(
        self,
        parameters: NodeParameters,
        changed: Callable[[], None],
        reported: Callable[[Outcome], None],
    ) -> None:
        """`changed` follows a new detector or settings, `reported` an outcome, on any thread."""
        self.parameters = parameters
        self.detector: Detector | None = None
        self.path = ""
        """The file that the library came from, and is saved to."""
        self.version = 0
        self.unsaved = False
        self.lock = threading.RLock()
        """Held while the fields above change, and during `changed` and `reported`."""
        self._changed, self._reported = changed, reported
        self._file: LibraryFile | None = None
        """What the library's file held when it was last read or written."""
        self._last = Outcome(True, "")
        self._waiting: list[Picture] = []
        self._teaching = self._closed = False
        # One thread each, so that a save does not wait for teaching.
        self._files = ThreadPoolExecutor(1, "library")
        self._refits = ThreadPoolExecutor(1, "teaching")

    @property
    def library(self) -> Library | None:
        """The running library, if there is one."""
        return None if self.detector is None else self.detector.library

    def open(self, last_version: int) -> Outcome:
        """Load the library and compile, on this thread. A node that may be taught needs none."""
        self.version = last_version
        wiring = self.parameters.node
        if wiring.allow_teaching and not os.path.lexists(self._named_path()):
            self._file = LibraryFile(path) if (path := self._named_path()) else None
            missing = f"{wiring.library} does not exist" if wiring.library else "no library is set"
            return self._attempt("load", lambda: f"{missing}: nothing is found until taught")
        return self._attempt("load", self._load)

    def apply(self, parameters: NodeParameters) -> None:
        """Take new parameters, or raise DetectorError if they do not suit the library."""
        with self.lock:
            if self.detector is not None:
                parameters.stream.check_labels(self.detector.library.labels)
                self.detector = self.detector.with_settings(**vars(parameters.detect))
            self.parameters = parameters
            self._changed()

    def reload(self) -> Future[Outcome]:
        """Read the file that the `library` parameter names."""
        return self._files.submit(self._attempt, "reload", self._load)

    def save(self) -> Future[Outcome]:
        """Write what has been taught, and keep the previous file."""
        return self._files.submit(self._attempt, "save", self._save)

    def teach(self, make_picture: Callable[[], Picture]) -> None:
        """Queue the picture that `make_picture` makes. Those of the same labels share a refit."""
        with self.lock:  # so that the start is reported before the end
            self._attempt("teaching", lambda: self._queue(make_picture()))

    def report(self) -> DiagnosticStatus:
        """Return the status for `/diagnostics`."""
        with self.lock:
            library, busy = self.library, self._teaching or bool(self._waiting)
            values = {
                "state": "teaching" if busy else "empty" if library is None else "ready",
                "file": self.path,
                "version": self.version,
                "labels": "" if library is None else ", ".join(library.labels),
                "unsaved": str(self.unsaved).lower(),
            }
            level = DiagnosticStatus.OK if self._last.success else DiagnosticStatus.WARN
            return status("library", level, self._last.message, values)

    def close(self) -> None:
        """Stop teaching, and finish a save that is under way."""
        self._closed = True
        self._refits.shutdown()
        self._files.shutdown()

    def _attempt(self, what: str, job: Callable[[], str]) -> Outcome:
        try:
            outcome = Outcome(True, job())
        except Exception as error:  # A plugin's own failure must not end the node either.
            outcome = Outcome(False, f"{what} failed: {reason_of(error)}")
        with self.lock:
            self._last = outcome
            if not self._closed:
                self._reported(outcome)
        return outcome

    def _named_path(self) -> str:
        name = self.parameters.node.library
        return name and os.path.abspath(os.path.expanduser(name))

    def _load(self) -> str:
        if not (path := self._named_path()):
            raise LibraryError("set the parameter `library` to a file made by `gabor-ica teach`")
        version, file = self.version, LibraryFile(path)
        detector = self._prepare(Library.load(path))
        with self.lock:
            if self._teaching or self._waiting or self.version != version:
                raise LibraryError("teaching is under way; try again when it has ended")
            lost = "; what was taught and not saved is gone" if self.unsaved else ""
            self._install(detector, path)
            self._file = file
        return f"loaded {path}: {', '.join(detector.library.labels)}{lost}"

    def _save(self) -> str:
        with self.lock:
            library, path = self.library, self.path or self._named_path()
            later = "; teaching is under way, so save again" if self._teaching else ""
            if library is None:
                raise LibraryError("nothing has been taught yet")
            if not path:
                raise LibraryError("set the parameter `library` to the file to write")
            # The file may be newer than what runs, and is then not to be overwritten.
            if not self.unsaved and os.path.exists(path):
                return f"nothing new to save to {path}{later}"
        try:
            previous = self._file_at(path).save(library)
        except LibraryChangedError as error:
            kept = LibraryFile(path).save_beside(library)
            raise LibraryError(f"{error}, so it is left alone: this library is in {kept}") from None
        with self.lock:
            self.path, self.unsaved = path, self.library is not library
            self._changed()
        return f"saved {path}{f', and kept {previous}' if previous else ''}{later}"

    def _file_at(self, path: str) -> LibraryFile:
        if self._file is None or str(self._file.path) != path:
            if os.path.lexists(path):
                raise LibraryChangedError(f"{path} holds a library that the node has not loaded")
            self._file = LibraryFile(path)
        return self._file

    def _queue(self, picture: Picture) -> str:
        if len(self._waiting) >= MAX_WAITING_PICTURES:
            raise DetectorError(f"{MAX_WAITING_PICTURES} frames are already waiting")
        self._waiting.append(picture)
        if len(self._waiting) == 1:
            self._refits.submit(self._attempt, "teaching", self._teach)
        return f"teaching {_labels(picture)} from {picture.name}"

    def _teach(self) -> str:
        with self.lock:
            pictures, self._teaching = self._next_batch(), True
        settings: dict[str, Any] = {"threads": self.parameters.detect.threads}
        if effort := self.parameters.node.teach_effort:
            settings["effort"] = effort
        try:
            library = refit(self.library, pictures, settings, lambda: self._closed)
            self._install(self._prepare(library), None)
        finally:
            self._teaching = False
        return "; ".join([f"taught {_labels(pictures[0])}", *library.notes])

    def _next_batch(self) -> list[Picture]:
        """Take the waiting pictures that mark the same labels as the first.

        Teaching takes every picture to mark all the labels that any does, so in a mixed batch an
        object that one picture leaves unmarked would be learned as background.
        """
        labels = _labels(self._waiting[0])
        pictures = [picture for picture in self._waiting if _labels(picture) == labels]
        self._waiting = [picture for picture in self._waiting if _labels(picture) != labels]
        if self._waiting:
            self._refits.submit(self._attempt, "teaching", self._teach)
        return pictures

    def _prepare(self, library: Library) -> Detector:
        self.parameters.stream.check_labels(library.labels)
        return Detector(library, **vars(self.parameters.detect))

    def _install(self, detector: Detector, loaded_from: str | None) -> None:
        with self.lock:
            # The parameters may have changed while it was being prepared.
            self.detector = detector.with_settings(**vars(self.parameters.detect))
            self.path, self.unsaved = loaded_from or self.path, loaded_from is None
            self.version = max(self.version + 1, detector.library.revision)
            self._changed()


def _labels(picture: Picture) -> str:
    return ", ".join(sorted({mark.label for mark in picture.annotations}))
