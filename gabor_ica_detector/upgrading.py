"""Bringing a library of an older format up to date.

Fitted arrays mean something only to the version that fitted them. The views, backdrops and settings
last, so an old library is fitted again from those, and no old detector has to be kept.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from gabor_ica_detector.formats.library import Library
from gabor_ica_detector.methods import recipe_for
from gabor_ica_detector.model.errors import PluginError, SettingError
from gabor_ica_detector.model.settings import TEACHING_THREADS
from gabor_ica_detector.model.types import Progress
from gabor_ica_detector.teacher import teach


def refitted(
    library: Library, progress: Progress | None = None, threads: int = TEACHING_THREADS.default
) -> Library:
    """Fit a library afresh to its own views, or raise PluginError if it lacks a plugin."""
    current = with_current_options(library)
    fitted = teach(None, base=current, progress=progress, threads=threads)
    return replace(fitted, revision=library.revision, notes=current.notes + fitted.notes)


def with_current_options(library: Library) -> Library:
    """Drop the options that the method and its plugins no longer take, and say so in `notes`."""

    def check(options: dict[str, Any]) -> None:
        recipe_for(replace(library.settings, options=options), packages=library.packages)

    def accepted(options: dict[str, Any]) -> bool:
        try:
            check(options)
        except (SettingError, PluginError):
            return False
        return True

    check({})
    stored = library.settings.options
    # Options may be valid only together, so all of them are tried first.
    kept = dict(stored) if accepted(stored) else {}
    for _ in range(2):  # The second round takes one that needs a later one.
        for name in [name for name in stored if name not in kept]:
            if accepted(kept | {name: stored[name]}):
                kept[name] = stored[name]
    dropped = ", ".join(f"{name}={stored[name]}" for name in stored if name not in kept)
    notes = (f"options that this version does not take were dropped: {dropped}",) if dropped else ()
    return replace(library, settings=replace(library.settings, options=kept), notes=notes)
