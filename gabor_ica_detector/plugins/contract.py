"""Hold what a plugin returns to its protocol, and name the plugin when it falls short.

The compiled kernels check no index, so nothing reaches them that has not passed here.
"""

from __future__ import annotations

import traceback
import typing
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.errors import DetectorError, PluginError, SettingError
from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.plugins.protocols import AffineMap, FeatureExtractor, FilterBank

MOST_FILTERS, LARGEST_FILTER = 64, 65  # of a bank; the side in pixels
MOST_CHANNELS = 512
LONGEST_REACH, LONGEST_STRIDE = 256, 32  # pixels
SMALLEST_PICTURE = 16  # pixels each way that a transform is given
_COMBINATIONS = typing.get_args(typing.get_type_hints(FilterBank)["combine"])
_CALLERS = ("gabor_ica_detector", "importlib", "importlib_metadata", "pluggy")


class _BreachError(Exception):
    """What is wrong with a result. `blaming` adds whose it is."""


@contextmanager
def blaming(kind: str, name: str, step: str) -> Iterator[None]:
    """Turn whatever goes wrong in one step of a plugin into one line that names it."""
    try:
        yield
    except _BreachError as breach:
        raise PluginError(f"the {kind} {name!r}: {step} returned {breach}") from None
    except SettingError as error:
        raise SettingError(f"the {kind} {name!r}: {error}") from error
    except Exception as error:
        if kind == "method" and isinstance(error, DetectorError):
            raise  # It already names its cause, which may be the input or another plugin.
        raise PluginError(f"the {kind} {name!r}: {step} raised {summary(error)}") from error


def summary(error: BaseException) -> str:
    """An exception in one line, with the line of the plugin that led to it."""
    text = " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _CALLERS
        and frame.f_code.co_filename != "<string>"  # a method that `dataclass` wrote
    ]
    if not places:  # A SyntaxError names its own place.
        return text
    file = places[0][0]  # Those of NumPy and the like come after the plugin's.
    return f"{text} ({Path(file).name}, line {dict(places)[file]})"


def checked_array(value: Any, shape: tuple[int | str, ...], what: str = "an array") -> Array:
    """Return finite real numbers as float32. A word in `shape` stands for any length but 0."""
    array = _numbers(value, what, "biuf")
    if array.ndim != len(shape) or not all(
        length > 0 if isinstance(wanted, str) else length == wanted
        for length, wanted in zip(array.shape, shape, strict=True)
    ):
        raise _BreachError(f"{what} of shape {array.shape}, not ({', '.join(map(str, shape))})")
    with np.errstate(over="ignore"):
        return _finite(np.ascontiguousarray(array, np.float32), what)


def checked_state(state: Any) -> Arrays:
    """Return a copy of what `fit` gave, as a library can hold it."""
    if not isinstance(state, Mapping) or not all(isinstance(key, str) for key in state):
        raise _BreachError(f"a {type(state).__name__}, not a dict of arrays by name")
    return {
        key: _finite(_numbers(value, repr(key), "biufc").copy("K"), repr(key))
        for key, value in state.items()
    }


def checked_bank(bank: Any) -> FilterBank:
    """Return a bank whose filters are an array of floating-point numbers."""
    if not isinstance(bank, FilterBank):
        raise _BreachError(f"a {type(bank).__name__}, not a FilterBank")
    filters = _numbers(bank.filters, "filters", "biufc")
    side = filters.shape[-1] if filters.ndim else 0
    for part in (filters.real, filters.imag):
        checked_array(part, ("channels", side, side), "filters")
    if side % 2 == 0 or side > LARGEST_FILTER:
        raise _BreachError(f"filters of side {side}, not an odd one up to {LARGEST_FILTER}")
    check_count(len(filters), MOST_FILTERS, "channels")
    if not filters.any():
        raise _BreachError("filters that are all zero")
    if bank.combine not in _COMBINATIONS:
        raise _BreachError(f"combine={bank.combine!r}, not one of {', '.join(_COMBINATIONS)}")
    if bank.combine != "magnitude" and filters.imag.any():
        raise _BreachError(f"complex filters with combine={bank.combine!r}, not 'magnitude'")
    return FilterBank(filters * 1.0, bank.combine)


def checked_extractor(extractor: Any) -> FeatureExtractor:
    """Return an extractor whose reach and stride are whole numbers within the limits."""
    if not isinstance(extractor, FeatureExtractor):
        raise _BreachError(f"a {type(extractor).__name__}, not a FeatureExtractor")
    for name, low, high in ("reach", 0, LONGEST_REACH), ("stride", 1, LONGEST_STRIDE):
        value = getattr(extractor, name)
        if not (isinstance(value, int | np.integer) and low <= value <= high):
            raise _BreachError(f"{name}={value!r}, not a whole number from {low} to {high}")
    return FeatureExtractor(extractor.run, int(extractor.reach), int(extractor.stride))


def checked_map(affine: Any, features: int | str) -> AffineMap:
    """Return a map that takes `features` numbers."""
    if not isinstance(affine, AffineMap):
        raise _BreachError(f"a {type(affine).__name__}, not an AffineMap")
    weights = checked_array(affine.weights, (features, "components"), "weights")
    return AffineMap(weights, checked_array(affine.bias, weights.shape[1:], "a bias"))


def checked_detections(found: Any, labels: tuple[str, ...]) -> list[Detection]:
    """Return detections that have a taught label, a score from 0 to 1 and a proper box."""
    if not isinstance(found, list) or not all(isinstance(entry, Detection) for entry in found):
        raise _BreachError(f"a {type(found).__name__} that is not a list of Detection")
    for entry in found:
        if entry.label not in labels:
            raise _BreachError(f"the label {entry.label!r}, which was not taught")
        if not 0 <= entry.score <= 1:
            raise _BreachError(f"a score of {entry.score}, not one from 0 to 1")
        x0, y0, x1, y1 = checked_array(entry.box, (4,), "a box")
        if x1 <= x0 or y1 <= y0:
            raise _BreachError(f"the box {entry.box}, not x0, y0, x1, y1 with x0 < x1 and y0 < y1")
    return [
        replace(entry, score=float(entry.score), box=tuple(map(float, entry.box)))
        for entry in found
    ]


def check_count(count: int, most: int, what: str) -> None:
    """Refuse too many channels or components."""
    if count > most:
        raise _BreachError(f"{count} {what}, not at most {most}")


def _numbers(value: Any, what: str, kinds: str) -> Array:
    array = np.asarray(value)
    if array.dtype.kind not in kinds:
        found = array.dtype if isinstance(value, np.ndarray) else type(value).__name__
        raise _BreachError(
            f"{what} of type {found}, not {'numbers' if 'c' in kinds else 'real numbers'}"
        )
    return array


def _finite(array: Array, what: str) -> Array:
    if not np.isfinite(array).all():
        raise _BreachError(f"{what} with NaN or infinity")
    return array
