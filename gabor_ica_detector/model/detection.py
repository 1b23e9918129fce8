"""What a detector reports."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gabor_ica_detector.model.types import Array, Box, Point


class OrientedBox(NamedTuple):
    """A rectangle whose width lies `angle` radians counter-clockwise, on screen, from x."""

    x: float
    y: float
    width: float
    height: float
    angle: float


class Box3D(NamedTuple):
    """A cuboid round an object."""

    pose: Array
    """(4, 4), from the box's centre and axes to the object's own frame, `Detection.pose`."""
    size: tuple[float, float, float]
    """Full extents along the box's axes, in metres; 0 for one that is not known."""


@dataclass(frozen=True)
class Detection:
    """One object in a frame. A field is None where the method, or the input, does not give it."""

    label: str
    score: float
    """From 0 to 1: how likely it is that this object is here."""
    box: Box
    angle: float | None = None
    """Radians counter-clockwise on screen, from the pose that `view` shows."""
    view: str | None = None
    """The face that shows: the name of the taught view that `angle` refers to."""
    oriented_box: OrientedBox | None = None
    outline: tuple[Point, ...] | None = None
    visible: float | None = None
    """The share of the object that is neither hidden nor outside the frame."""
    anchor: Point | None = None
    """The point marked on the taught view, or else one on the object, near its centroid."""
    match: float | None = None
    """The share of the visible taught edges that were found."""
    pose: Array | None = field(default=None, compare=False)
    """(4, 4), from the object to the camera's optical frame, in metres.

    For a label taught from pictures it is at the anchor, with z into the surface and x along
    `angle`. For one taught from a mesh it is the mesh's own frame.
    """
    covariance: Array | None = field(default=None, compare=False)
    """(6, 6), of `pose`: x, y, z in metres, then turns about the camera's axes in radians."""
    box_3d: Box3D | None = field(default=None, compare=False)
    pickable: bool | None = None
    """With a `pose`: whether the anchor is in the picture, with nothing lying on it."""

    @property
    def size(self) -> float:
        """The longer side of the box."""
        return max(self.box[2] - self.box[0], self.box[3] - self.box[1])

    def shifted(self, right: float, down: float) -> Detection:
        """The same detection, in a frame whose origin lies further up and left."""
        x0, y0, x1, y1 = self.box
        turned, outline, anchor = self.oriented_box, self.outline, self.anchor
        return replace(
            self,
            box=(x0 + right, y0 + down, x1 + right, y1 + down),
            oriented_box=turned and turned._replace(x=turned.x + right, y=turned.y + down),
            outline=outline and tuple((x + right, y + down) for x, y in outline),
            anchor=anchor and (anchor[0] + right, anchor[1] + down),
        )
