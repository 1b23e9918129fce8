"""A method: normalised cross-correlation with a small upright copy of each view."""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from gabor_ica_detector.methods import toolkit as kit
from gabor_ica_detector.plugins import Array, Arrays, hookimpl, option

INTERFACE_VERSION = 1


@dataclass(frozen=True)
class Correlation(kit.Method):
    side: int = option(20, "longer side of a template, in pixels", low=8, high=64)

    def fit(self, context: kit.FitContext) -> Arrays:
        """What this returns is saved in the library."""
        library, arrays = context.library, {}
        for index, view in enumerate(library.views):
            x, y, width, height = cv2.boundingRect(view.mask)
            pixels = np.where(view.mask[..., None], view.image, np.uint8(128))
            scale = self.side / max(width, height)
            arrays[f"template{index}"] = _scaled(pixels[y : y + height, x : x + width], scale)
        arrays["labels"] = np.array([library.labels.index(view.label) for view in library.views])
        # Scenes composed from the views show what a correlation is worth as a probability.
        return arrays | {"weights": kit.calibrate(context, partial(self._search, arrays), 0.1)}

    def load(self, library: kit.LibraryContents, plugins: kit.Plugins) -> kit.Finder:
        """`RankedFinder` scores the candidates and applies non-maximum suppression."""
        search = partial(self._search, library.arrays)
        return kit.RankedFinder(library.labels, search, library.arrays["weights"])

    def _search(
        self, arrays: Arrays, frame: Array, search: kit.Search, workers: kit.Workers
    ) -> kit.Candidates:
        """Give the best place of each template at each size."""
        bgr, rows = np.broadcast_to(np.atleast_3d(frame), (*frame.shape[:2], 3)), []
        for size in np.exp(np.arange(np.log(search.smallest), np.log(search.largest) + 0.1, 0.15)):
            level = _scaled(bgr, self.side / size)
            for index, label in enumerate(arrays["labels"]):
                template = arrays[f"template{index}"]
                height, width = template.shape[:2]
                if height <= level.shape[0] and width <= level.shape[1]:
                    scores = cv2.matchTemplate(level, template, cv2.TM_CCOEFF_NORMED)
                    _, best, _, (x, y) = cv2.minMaxLoc(scores)
                    box = np.array([x, y, x + width, y + height]) * size / self.side
                    rows.append([label, *box, 10 * best])
        table = np.reshape(rows, (-1, 6))
        return kit.Candidates(table[:, 0].astype(int), table[:, 1:5], evidence=table[:, 5:])


def _scaled(picture: Array, scale: float) -> Array:
    size = [max(1, round(side * scale)) for side in picture.shape[1::-1]]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


@hookimpl
def methods() -> dict[str, type]:
    return {"correlation": Correlation}
