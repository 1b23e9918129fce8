"""Complex Gabor filters at evenly spaced orientations."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gabor_ica_detector.plugins import Arrays, FilterBank, hookimpl, option


@dataclass(frozen=True)
class Gabor:
    """The magnitude of a plane wave under a Gaussian window, blind to uniform brightness."""

    orientations: int = option(6, "directions over a half turn", low=1, high=32)
    frequency: float = option(1.32, "of the wave, in radians a pixel", low=0.1, high=3.1)
    sigma: float = option(1.1, "of the window, in pixels", low=0.5, high=8)

    def bank(self, state: Arrays) -> FilterBank:
        """Return filters that reach two sigmas. Filter 0 answers to vertical stripes."""
        reach = round(2 * self.sigma)
        y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
        window = np.exp(-(x**2 + y**2) / (2 * self.sigma**2))
        window /= window.sum()
        angles = np.arange(self.orientations)[:, None, None] * np.pi / self.orientations
        waves = np.exp(1j * self.frequency * (x * np.cos(angles) + y * np.sin(angles)))
        offsets = (waves * window).sum(axis=(1, 2), keepdims=True)
        return FilterBank((waves - offsets) * window)


@hookimpl
def transforms() -> dict[str, type]:
    """Offer `gabor`."""
    return {"gabor": Gabor}
