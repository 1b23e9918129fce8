"""What a library keeps of the taught pictures: enough to be fitted again."""

from __future__ import annotations

from dataclasses import dataclass

from gabor_ica_detector.model.types import Array, Box, Point

ENOUGH_VIEWS = 4


def view_scarcity(views: int) -> float:
    """1 for a label of one view, falling to 0 once its views show its usual size and light."""
    return max(0, ENOUGH_VIEWS - views) / (ENOUGH_VIEWS - 1)


@dataclass(frozen=True, eq=False)
class View:
    """One example of an object, cut from its picture with a margin."""

    label: str
    name: str
    """Unique in its library."""
    image: Array
    """BGR uint8."""
    mask: Array
    """uint8, as large as `image`, 255 on the object."""
    box: Box
    """In `image`. It may cover hidden parts that the mask lacks."""
    anchor: Point | None = None
    """In `image`, if the user marked one."""
    traced: bool = True
    """False if the mask is only a guess from a box."""
    backdrop: str | None = None
    """The name of the backdrop that it was cut from, or None for a bare picture.

    A library that was taught from very many frames keeps only some of them.
    """
    origin: Point = (0.0, 0.0)
    """Where the corner of `image` lies in the picture as it was given."""
    scale: float = 1.0
    """Pixels of `image` to one pixel of the picture as it was given."""
    picture_side: int = 0
    """The longer side of the picture as it was given."""

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width of `image`, which a loaded library knows without decoding it."""
        return self.image.shape[0], self.image.shape[1]

    @property
    def size(self) -> float:
        """The longer side of the box, in pixels of the picture as it was given."""
        x0, y0, x1, y1 = self.box
        return max(x1 - x0, y1 - y0) / self.scale


@dataclass(frozen=True, eq=False)
class Backdrop:
    """A whole teaching frame, or a picture of the workplace."""

    name: str
    """Unique in its library."""
    image: Array
    """BGR uint8."""
    scale: float = 1.0
    """Pixels of `image` to one pixel of the picture as it was given."""
    ignored: tuple[Box, ...] = ()
    """Regions of `image` that are neither examples nor background."""
    labels: tuple[str, ...] | None = None
    """The labels whose every copy in this frame is marked; None stands for all labels."""

    @property
    def shape(self) -> tuple[int, int]:
        """As View.shape."""
        return self.image.shape[0], self.image.shape[1]
