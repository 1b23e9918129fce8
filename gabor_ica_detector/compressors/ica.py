"""Independent component analysis."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np

from gabor_ica_detector.compressors.pca import Pca
from gabor_ica_detector.plugins import AffineMap, Array, Arrays, hookimpl, option


@dataclass(frozen=True)
class Ica:
    """Whitened principal components, turned by FastICA to be as independent as they can be."""

    iterations: int = option(60, "most rounds of FastICA", low=1, high=10000)

    def fit(self, samples: Array, components: int, seed: int) -> Arrays:
        """Return components of unit variance, each with its long tail on the positive side."""
        from sklearn.decomposition import FastICA  # slow to import, and detection does not need it
        from sklearn.exceptions import ConvergenceWarning

        state = Pca(whiten=True).fit(samples, components, seed)
        white = samples @ state["weights"] + state["bias"]
        if white.shape[1] == 1:
            return state
        with warnings.catch_warnings():
            # Every round leaves a valid rotation, so one that has not settled is still of use.
            warnings.simplefilter("ignore", ConvergenceWarning)
            ica = FastICA(whiten=False, max_iter=self.iterations, tol=1e-3, random_state=seed)
            rotation = ica.fit(white).components_.T
        rotation = rotation * np.where(((white @ rotation) ** 3).mean(axis=0) < 0, -1, 1)
        return {name: array @ rotation for name, array in state.items()}

    def affine(self, state: Arrays) -> AffineMap:
        """Return the unmixing."""
        return AffineMap(state["weights"], state["bias"])


@hookimpl
def compressors() -> dict[str, type]:
    """Offer `ica`."""
    return {"ica": Ica}
