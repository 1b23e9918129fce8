"""Check a window against an object's silhouettes. This step is not in the paper.

Row and column sums cannot tell a whole object from a fragment of it with clutter beside it. The
back-projection on a grid can, since it must fall to nothing all round the silhouette.
"""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.kernels.affine import Layer, pack
from gabor_ica_detector.learning.neighbours import NeighbourTable, clustered
from gabor_ica_detector.methods.ranking import FIXED, WeightPrior
from gabor_ica_detector.model.types import Array, Arrays

GRID = 20  # cells along a window
MOST_SILHOUETTES = 96  # of a label; more are replaced by cluster centres
FAINT = 0.05  # the deviation of a window's weights below which its correlation is damped
USUAL_SIZE, AMPLE_SIZE = 64, 128  # pixels: where size counts for nothing, and for no more
# Composed scenes are full of look-alikes in the objects' own colours, and hold no small objects, so
# they would mislead about the second and third weights. Those were chosen on photographs.
WEIGHT_PRIOR = WeightPrior(
    (
        -4.0,  # the log of what the correlation lacks
        2.0,  # the log of the weights' deviation: how well the object's colours stand out
        0.7,  # the log of the size: a fragment, or a speck of clutter, matches more easily
        -3.0,
    ),
    (1.0, FIXED, FIXED, 1.0),
)


def fit_silhouettes(grids: Array, boxes: Array, rng: np.random.Generator) -> Arrays:
    """Keep a label's masks, (count, GRID * GRID), with their boxes, (count, 4)."""
    grids = _standardised(grids)
    centres = _standardised(clustered(grids, MOST_SILHOUETTES, rng))
    return {
        "silhouettes": centres,
        "silhouette_boxes": boxes[NeighbourTable(grids).nearest(centres)[0]],
    }


class Silhouettes:
    """One object's silhouettes, as `fit_silhouettes` left them."""

    def __init__(self, arrays: Arrays) -> None:
        self.boxes = arrays["silhouette_boxes"]
        self._layer = Layer(pack(arrays["silhouettes"].reshape(len(self.boxes), GRID**2).T))

    def match(self, grids: Array) -> tuple[Array, Array]:
        """The correlation of each of (count, GRID * GRID) with its best silhouette, and which."""
        products = self._layer(grids)[:, : len(self.boxes)]
        return products.max(axis=1) / (GRID * np.hypot(grids.std(axis=1), FAINT)), products.argmax(
            axis=1
        )

    def evidence(self, grids: Array, sizes: Array) -> tuple[Array, Array]:
        """Return (count, 3) in the order of `WEIGHT_PRIOR`, and the best silhouettes' boxes."""
        correlations, nearest = self.match(grids)
        contrasts, sizes = grids.std(axis=1) + 0.01, sizes.clip(max=AMPLE_SIZE) / USUAL_SIZE
        return np.log(np.c_[1.02 - correlations, contrasts, sizes]), self.boxes[nearest]


def _standardised(grids: Array) -> Array:
    centred = grids - grids.mean(axis=1, keepdims=True)
    return np.asarray(centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-9))
