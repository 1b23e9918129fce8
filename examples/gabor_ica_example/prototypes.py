"""A compressor that describes its map: likeness to prototypes found by spherical k-means."""

from dataclasses import dataclass

import numpy as np

from gabor_ica_detector.plugins import AffineMap, Array, Arrays, hookimpl, option

INTERFACE_VERSION = 1


@dataclass(frozen=True)
class Prototypes:
    rounds: int = option(10, "rounds of k-means", low=1, high=1000)

    def fit(self, samples: Array, components: int, seed: int) -> Arrays:
        """Learn from (count, features). What this returns is saved in the library."""
        mean = samples.mean(axis=0)
        centred = samples - mean
        prototypes = np.random.default_rng(seed).permutation(centred)[:components]
        for _ in range(self.rounds):
            nearest = (centred @ prototypes.T).argmax(axis=1)
            np.add.at(prototypes, nearest, centred)
            prototypes /= np.linalg.norm(prototypes, axis=1, keepdims=True) + 1e-12
        return {"mean": mean, "prototypes": prototypes}

    def affine(self, state: Arrays) -> AffineMap:
        """Return the map `samples @ weights + bias`, which the compiled kernels run."""
        weights = state["prototypes"].T
        return AffineMap(weights, -state["mean"] @ weights)


@hookimpl
def compressors() -> dict[str, type]:
    return {"prototypes": Prototypes}
