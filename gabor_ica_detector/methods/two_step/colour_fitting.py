"""Fit the colour subspace, and each object's model and palette."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.methods.coder import Coder
from gabor_ica_detector.methods.protocol import FitContext
from gabor_ica_detector.methods.ranking import TRIALS, scene_count
from gabor_ica_detector.methods.two_step.back_projection import palette_of
from gabor_ica_detector.methods.two_step.colours import BINS, ColourScan, histogram, smoothed
from gabor_ica_detector.methods.two_step.options import TwoStepOptions
from gabor_ica_detector.model.library import nest
from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.plugins.fitted import ReadyCompressor

FEWEST_COLOURS = 8  # components: N objects' own histograms would span only N - 1
COLOUR_SCENES, COLOUR_WINDOWS = 24, 1200  # the windows are of views, and as many of scenes


def fit_colours(
    context: FitContext, options: TwoStepOptions, compressor: ReadyCompressor
) -> Arrays:
    """The colour subspace, and each object's model in it."""
    library = context.library
    samples = smoothed(_window_histograms(context, options.window), options.smoothing)
    components = options.colours or max(len(library.labels), FEWEST_COLOURS)
    compressor = compressor.fit(samples, components, library.settings.seed)
    scan, models = ColourScan(Coder(compressor, compressor.state, BINS), options.smoothing), []
    palettes = []
    for label in library.labels:
        views = [view for view in library.views if view.label == label]
        codes = scan.compress(np.array([histogram(view.image[view.mask > 0]) for view in views]))
        # The main view is the one whose colours are most typical.
        models.append(codes[((codes - codes.mean(axis=0)) ** 2).sum(axis=1).argmin()])
        palettes.append(palette_of(views))
    arrays = {"models": np.array(models), "palettes": np.array(palettes, np.float32)}
    return arrays | nest("colours", compressor.state)


def _window_histograms(context: FitContext, share: float) -> Array:
    """Of windows on the views, with the backdrop taken out, and of windows on composed scenes."""
    rng, histograms = np.random.default_rng([context.library.settings.seed, 30]), []

    def window(y: int, x: int, size: float) -> tuple[slice, ...]:
        reach = round(share * size / 2)
        return tuple(slice(max(0, middle - reach), middle + reach + 1) for middle in (y, x))

    labels = [view.label for view in context.library.views]
    _, label_of, views = np.unique(labels, return_inverse=True, return_counts=True)
    chances = 1 / views[label_of]
    counts = rng.multinomial(COLOUR_WINDOWS, chances / chances.sum())
    for index in np.flatnonzero(counts):
        view = context.library.views[index]
        for y, x in rng.choice(np.argwhere(view.mask), counts[index]):
            region = window(y, x, view.size * view.scale)
            histograms.append(histogram(view.image[region][view.mask[region] > 0]))
    scenes = min(scene_count(context, COLOUR_SCENES), COLOUR_SCENES)
    for number in range(scenes):
        pixels = context.composer.scene(number, TRIALS.layout, TRIALS.augmentation).pixels
        for y, x in rng.integers(0, TRIALS.layout.side, (COLOUR_WINDOWS // scenes, 2)):
            size = rng.uniform(TRIALS.layout.smallest, TRIALS.layout.largest)
            histograms.append(histogram(pixels[window(y, x, size)]))
    return np.array(histograms)
