"""Labels and numbers in a parsed file. What does not fit raises ValueError, for `reading`."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")  # unseen on screen, and a NUL ends a ROS string
_LARGEST = 1e9  # no coordinate comes near this


def label_text(value: Any) -> str:
    """Spell a label one way: macOS stores accents apart, and pasted text has no-break spaces."""
    named = isinstance(value, str | int) and not isinstance(value, bool)
    text = " ".join(str(value).split()) if named else ""
    if not text or _CONTROL.search(text):
        raise ValueError(f"{value!r} is not a label")
    return unicodedata.normalize("NFC", text)


def numbers(values: Iterable[Any], count: int | None = None) -> list[float]:
    """Convert numbers, or their text, and refuse any that is not finite."""
    if isinstance(values, str):
        raise ValueError(f"{values!r} is not a list of numbers")
    result = list(map(float, values))
    if not math.hypot(*result) < _LARGEST:
        raise ValueError(f"{result} are not coordinates")
    if count is not None and len(result) != count:
        raise ValueError(f"{count} numbers were expected, not {result}")
    return result
