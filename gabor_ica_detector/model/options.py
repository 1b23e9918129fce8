"""Typed, described and range-checked fields of frozen dataclasses.

Settings and the options of plugins are declared this way, once. The command line, the ROS
parameters and the reference page are all made from `describe`.
"""

from __future__ import annotations

import dataclasses
import difflib
import functools
import math
import numbers
import typing
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from gabor_ica_detector.model.errors import SettingError

T = TypeVar("T")

_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclasses.dataclass(frozen=True)
class Option:
    """One declared field.

    `kind` is bool, int, float, str, `tuple[kind, ...]` or `dict[str, kind]`. Any of them can be
    given as text: a tuple of numbers as `1,2`, a dict as a list of `key=value`.
    """

    name: str
    kind: Any
    default: Any
    help: str = ""
    low: float = -math.inf
    high: float = math.inf
    choices: tuple[str, ...] = ()
    live: bool = False
    """Whether a running node takes a new value."""

    def convert(self, value: Any) -> Any:
        """Return `value` as this option's type, or raise SettingError."""
        return self._convert(self.kind, value)

    def _convert(self, kind: Any, value: Any) -> Any:
        container, parts = typing.get_origin(kind), typing.get_args(kind)
        if container is dict:
            return {str(key): self._convert(parts[1], item) for key, item in self._pairs(value)}
        if container is tuple:
            if isinstance(value, str):
                value = [value] if parts[0] is str else value.split(",")
            if not isinstance(value, Iterable):
                raise SettingError(f"{self.name} must be a list, not {value!r}")
            return tuple(self._convert(parts[0], item) for item in value)
        if kind is Any:
            return value
        result = _scalar(kind, value)
        if result is None:
            raise SettingError(f"{self.name} must be {_WORDS[kind]}, not {value!r}")
        if kind in (int, float) and not self.low <= result <= self.high:
            raise SettingError(f"{self.name} must be from {self.low} to {self.high}, not {value}")
        if self.choices and result not in self.choices:
            raise SettingError(unknown(self.name, result, self.choices))
        return result

    def _pairs(self, value: Any) -> Iterable[tuple[Any, Any]]:
        if isinstance(value, Mapping):
            return value.items()
        entries = self._convert(tuple[str, ...], value)
        if bad := [entry for entry in entries if "=" not in entry]:
            raise SettingError(f"{self.name} takes name=value, not {bad[0]!r}")
        return [entry.rsplit("=", 1) for entry in entries]


def option(default: Any, help: str, **limits: Any) -> Any:
    """Declare a dataclass field, with any of Option's `low`, `high`, `choices` and `live`."""
    metadata = {"help": help, **limits}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


@functools.cache
def describe(owner: Any) -> tuple[Option, ...]:
    """List the options of a class. One that is no dataclass has none."""
    if not dataclasses.is_dataclass(owner):
        return ()
    kinds = typing.get_type_hints(owner)
    return tuple(
        Option(
            field.name,
            kinds[field.name],
            field.default_factory() if callable(field.default_factory) else field.default,
            **field.metadata,
        )
        for field in dataclasses.fields(owner)
    )


def checked(options: Iterable[Option], values: Mapping[str, Any]) -> dict[str, Any]:
    """Convert each value to its option's type. A name that no option has is refused."""
    by_name = {entry.name: entry for entry in options}
    for name in values:
        if name not in by_name:
            raise SettingError(unknown("setting", name, by_name))
    return {name: by_name[name].convert(value) for name, value in values.items()}


def build(owner: type[T], values: Mapping[str, Any]) -> T:
    """Make an `owner` from values, once they are checked."""
    return owner(**checked(describe(typing.cast(Any, owner)), values))


def overridden(values: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Put checked `changes` over checked `values`. A mapping keeps the items that they lack."""
    merged = {
        name: values[name] | change
        for name, change in changes.items()
        if isinstance(change, dict) and name in values
    }
    return {**values, **changes, **merged}


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is not among `known`, and what may have been meant."""
    names = sorted(known)
    if "," in name and all(part.strip() in names for part in name.split(",")):
        return f"unknown {what} {name!r}: give each name on its own, repeating the option"
    if close := difflib.get_close_matches(name, names, 1):
        return f"unknown {what} {name!r}: did you mean {close[0]!r}?"
    return f"unknown {what} {name!r}: the choices are {', '.join(names) or 'none'}"


def _scalar(kind: type, value: Any) -> Any:
    """Convert without loss, or return None."""
    if kind is str:
        return value if isinstance(value, str) else None
    if kind is bool:
        return {"true": True, "false": False}.get(str(value).lower())
    if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    if not math.isfinite(number) or (kind is int and not number.is_integer()):
        return None
    return kind(number)
