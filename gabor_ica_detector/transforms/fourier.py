"""Local spectra: the Fourier transform of a small window round each pixel."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gabor_ica_detector.plugins import Arrays, FilterBank, hookimpl, option


@dataclass(frozen=True)
class Fourier:
    """The magnitudes of the lowest frequencies under a Hann window, less the window's mean."""

    reach: int = option(2, "of the window from its centre, in pixels", low=1, high=16)
    frequencies: int = option(12, "most frequencies to keep, lowest first", low=1, high=64)

    def bins(self) -> list[tuple[int, int]]:
        """Each channel's cycles across and down the window. Opposite bins have one magnitude."""
        span = range(-self.reach, self.reach + 1)
        half = [(across, down) for down in span for across in span if (down, across) > (0, 0)]
        return sorted(half, key=lambda pair: pair[0] ** 2 + pair[1] ** 2)[: self.frequencies]

    def bank(self, state: Arrays) -> FilterBank:
        """Return one filter for each of `bins`."""
        side = 2 * self.reach + 1
        taper = np.hanning(side + 2)[1:-1]
        window = np.outer(taper, taper) / taper.sum() ** 2
        y, x = np.mgrid[:side, :side] - self.reach
        cycles = np.array([across * x + down * y for across, down in self.bins()]) / side
        waves = np.exp(-2j * np.pi * cycles)
        return FilterBank((waves - (waves * window).sum(axis=(1, 2), keepdims=True)) * window)


@hookimpl
def transforms() -> dict[str, type]:
    """Offer `fourier`."""
    return {"fourier": Fourier}
