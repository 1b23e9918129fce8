"""First and second derivatives of a Gaussian, steered to evenly spaced orientations."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gabor_ica_detector.plugins import Arrays, FilterBank, hookimpl, option


@dataclass(frozen=True)
class GaussianDerivative:
    """The joint magnitude of the edge (first) and line (second) derivative in each direction."""

    orientations: int = option(6, "directions over a half turn", low=1, high=32)
    sigma: float = option(0.9, "of the Gaussian, in pixels", low=0.5, high=8)

    def bank(self, state: Arrays) -> FilterBank:
        """Return scale-normalised pairs: the second derivative real, the first imaginary."""
        reach = round(2.5 * self.sigma)
        y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1] / self.sigma
        window = np.exp(-(x**2 + y**2) / 2)
        window /= window.sum()
        angles = np.arange(self.orientations)[:, None, None] * np.pi / self.orientations
        along = x * np.cos(angles) + y * np.sin(angles)
        # The window is cut short, so its own variance stands in for 1 to keep the sum at zero.
        variance = (along**2 * window).sum(axis=(1, 2), keepdims=True)
        return FilterBank((along**2 - variance + 1j * along) * window)


@hookimpl
def transforms() -> dict[str, type]:
    """Offer `gaussian-derivative`."""
    return {"gaussian-derivative": GaussianDerivative}
