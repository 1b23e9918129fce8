"""The pilot: a briefly trained cascade that has seen the views, but none of the backdrops."""

from __future__ import annotations

from dataclasses import replace

from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.methods import recipe_for
from gabor_ica_detector.methods.protocol import FitContext
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.settings import TeachSettings
from gabor_ica_detector.model.types import no_progress
from gabor_ica_detector.teaching.scenes import Composer

EFFORT = 0.1  # with less, it is as sure of look-alikes as of copies


def fit_pilot(library: LibraryContents, workers: Workers) -> LibraryContents:
    """Fit a library with which to search the backdrops, whatever the library's own method."""
    own = library.settings
    recipe = recipe_for(TeachSettings(effort=EFFORT, max_angle=own.max_angle, seed=own.seed))
    bare = LibraryContents(recipe.settings, library.views)
    context = FitContext(bare, recipe.plugins, Composer(bare, workers), None, no_progress, workers)
    return replace(bare, arrays=recipe.method.fit(context))
