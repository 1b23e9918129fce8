"""What a detector reports."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from gabor_ica_detector.model.types import Box, Point


class OrientedBox(NamedTuple):
    """A rectangle whose width lies `angle` radians counter-clockwise, on screen, from x."""

    x: float
    y: float
    width: float
    height: float
    angle: float


@dataclass(frozen=True)
class Detection:
    """One object in a frame. The pose fields are None for a method that estimates no pose."""

    label: str
    score: float
    """From 0 to 1: how likely it is that this object is here."""
    box: Box
    angle: float | None = None
    """Radians counter-clockwise on screen, from the pose that `view` shows."""
    view: str | None = None
    """The name of the taught view that `angle` refers to."""
    oriented_box: OrientedBox | None = None
    outline: tuple[Point, ...] | None = None
    visible: float | None = None
    """The share of the object that is neither hidden nor outside the frame."""
    anchor: Point | None = None
    """The point marked on the taught view, or else the outline's centroid."""
