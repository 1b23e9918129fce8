"""What counts as a frame."""

from __future__ import annotations

import numpy as np

from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array

MOST_PIXELS = 1 << 27


def check_frame(frame: Array) -> None:
    """Raise InputError unless it is a BGR or grey uint8 picture of a size that can be searched."""
    if not isinstance(frame, np.ndarray):
        raise InputError(f"a frame must be a NumPy array, not {type(frame).__name__}")
    if frame.dtype != np.uint8:
        raise InputError(f"a frame's dtype must be uint8, not {frame.dtype}")
    if frame.ndim < 2 or frame.shape[2:] not in ((), (1,), (3,)) or not frame.size:
        raise InputError(
            f"a frame's shape must be (height, width) or (height, width, 3), not {frame.shape}"
        )
    if frame.shape[0] * frame.shape[1] > MOST_PIXELS:
        raise InputError(
            f"a frame may have {MOST_PIXELS:,} pixels, not {frame.shape[1]}x{frame.shape[0]}"
        )
