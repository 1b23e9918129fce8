"""The product, driven through its public API with its defaults."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from tasks import Detection

AP_MIN_SCORE = 0.01


class Product:
    """`detect` gives both AP and time; `detect_default` gives the default operating point."""

    def __init__(self, source: Path, threads: int, transform: str) -> None:
        import gabor_ica_detector as gid

        self._gid, self._threads = gid, threads
        self._library = gid.teach(source, transform=transform)
        self._ranking = gid.Detector(self._library, min_score=AP_MIN_SCORE, threads=threads)
        self._default: Any = None

    def detect(self, bgr: np.ndarray) -> list[Detection]:
        """Detect with the low threshold that AP needs."""
        return [(d.label, d.score, d.box) for d in self._ranking.detect(bgr)]

    def detect_default(self, bgr: np.ndarray) -> list[Detection]:
        """Detect with the default threshold (built on first use, outside the teaching time)."""
        if self._default is None:
            self._default = self._gid.Detector(self._library, threads=self._threads)
        return [(d.label, d.score, d.box) for d in self._default.detect(bgr)]
