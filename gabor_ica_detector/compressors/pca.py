"""Principal component analysis."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gabor_ica_detector.plugins import AffineMap, Array, Arrays, hookimpl, option

NOISE_FLOOR = 1e-8  # of the largest variance


@dataclass(frozen=True)
class Pca:
    """The directions of greatest variance."""

    whiten: bool = option(False, "scale each component to unit variance")

    def fit(self, samples: Array, components: int, seed: int) -> Arrays:
        """Keep at most `components` directions, and none in which the samples do not vary."""
        from sklearn.decomposition import PCA  # slow to import, and detection does not need it

        pca = PCA(min(components, *samples.shape), random_state=seed)
        with np.errstate(invalid="ignore"):
            pca.fit(samples.astype(float))  # in float32, rounding would pass for variance
        variance = pca.explained_variance_
        kept = max(1, int((variance > NOISE_FLOOR * variance[0]).sum()))
        weights = pca.components_[:kept].T
        if self.whiten and variance[0] > 0:
            weights = weights / np.sqrt(variance[:kept])
        bias = -pca.mean_ @ weights
        return {"weights": weights.astype(np.float32), "bias": bias.astype(np.float32)}

    def affine(self, state: Arrays) -> AffineMap:
        """Return the projection."""
        return AffineMap(state["weights"], state["bias"])


@hookimpl
def compressors() -> dict[str, type]:
    """Offer `pca`."""
    return {"pca": Pca}
