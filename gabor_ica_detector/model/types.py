"""Names for the plain types that cross module borders."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]

Point = tuple[float, float]
"""x, y in pixels, from the top-left pixel's corner."""

Box = tuple[float, float, float, float]
"""x0, y0, x1, y1 in pixels, from the top-left pixel's corner."""

Progress = Callable[[str, float], None]
"""Called with the name of the present step and the share of the whole job that is done."""


def no_progress(step: str, share: float) -> None:
    """The `Progress` function for a job that nobody watches."""
