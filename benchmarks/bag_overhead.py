"""Time `gabor-ica detect` on a bag against the detector's own time plus image decoding.

    python benchmarks/bag_overhead.py LIBRARY BAG [options of detect...]

Both are processor time in one run, so their ratio holds on a busy machine. Start-up is left out.
"""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

from gabor_ica_detector.cli.main import main
from gabor_ica_detector.detector import Detector
from gabor_ica_detector.stream import intake

spans: list[tuple[float, float]] = []


def timed(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        start = time.process_time()
        result = function(*arguments)
        spans.append((start, time.process_time()))
        return result

    return call


if __name__ == "__main__":
    with (
        open(os.devnull, "w") as nowhere,
        contextlib.redirect_stdout(nowhere),
        patch.object(Detector, "detect_2d", timed(Detector.detect_2d)),
        patch.object(intake, "decode_image", timed(intake.decode_image)),
    ):
        if status := main(["detect", *sys.argv[1:]]):
            sys.exit(status)
    frames = len(spans) // 2
    whole = 1000 * (time.process_time() - spans[0][0]) / frames
    own = 1000 * sum(end - start for start, end in spans) / frames
    print(
        f"{frames} frames: {own:.1f} ms decoding and detecting, {whole - own:.2f} ms added;"
        f" ratio {whole / own:.2f}"
    )
