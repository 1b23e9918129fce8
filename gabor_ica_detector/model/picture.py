"""Labelled pictures, as they come from the user."""

from __future__ import annotations

from dataclasses import dataclass

from gabor_ica_detector.model.types import Array, Box, Point


@dataclass(frozen=True, eq=False)
class Annotation:
    """One object in a picture."""

    label: str
    box: Box
    mask: Array | None = None
    """uint8, as large as the picture, 255 on the object. Without one, teaching cuts it out."""
    anchor: Point | None = None
    crowd: bool = False
    """True for a region that is neither an example nor background."""
    traced: bool = True
    """False if `mask` only bounds the object, as a rotated box does."""


@dataclass(frozen=True, eq=False)
class Picture:
    """A picture and the objects in it."""

    name: str
    pixels: Array
    """BGR uint8, (height, width, 3)."""
    annotations: tuple[Annotation, ...] = ()
    in_scene: bool = True
    """True for a camera frame, whose background and object sizes are worth learning.

    False for a bare picture of one object, whose box is the whole picture unless it has a mask.
    """
