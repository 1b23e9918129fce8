"""A transform that does its own work: gradient strength, binned by direction as in HOG."""

from dataclasses import dataclass

import numpy as np

from gabor_ica_detector.plugins import Array, Arrays, hookimpl, option

INTERFACE_VERSION = 1


@dataclass(frozen=True)
class Edges:
    bins: int = option(6, "directions over a half turn", low=2, high=32)

    def apply(self, state: Arrays, grey: Array) -> Array:
        """Map (height, width) to (height, width, bins)."""
        down, across = np.gradient(grey)
        position = np.arctan2(down, across) * (self.bins / np.pi)
        # Each pixel's strength is shared between the two bins nearest to its direction.
        gaps = position - np.arange(self.bins, dtype=np.float32)[:, None, None]
        gaps -= self.bins * np.round(gaps / self.bins)
        votes = np.maximum(1 - abs(gaps), 0) * np.sqrt(down**2 + across**2)
        # A 3x3 mean lets an edge move a little without changing the result.
        votes = np.pad(votes, ((0, 0), (1, 1), (1, 1)), mode="edge")
        votes = votes[:, :-2] + votes[:, 1:-1] + votes[:, 2:]
        votes = votes[:, :, :-2] + votes[:, :, 1:-1] + votes[:, :, 2:]
        return votes.transpose(1, 2, 0) / 9


@hookimpl
def transforms() -> dict[str, type]:
    return {"edges": Edges}
