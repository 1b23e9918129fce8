"""Drawn grey parts on a table, for `parts.py` and the tests. Their truth is exact."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

import gabor_ica_detector as gid
from gabor_ica_detector.geometry.boxes import iou
from gabor_ica_detector.model.types import Box

FINE = 4  # drawing pixels to a frame pixel
METAL, INK, TABLE = 175, 30, 70


def canvas(side: int = 100) -> np.ndarray:
    """An empty drawing. 0 is air, and any other value is the surface's shade."""
    return np.zeros((side * FINE, side * FINE), np.uint8)


def polygon(drawing: np.ndarray, corners: ArrayLike, shade: int = METAL) -> np.ndarray:
    """Fill a polygon, given in frame pixels from the drawing's middle."""
    points = np.array(corners) * FINE + len(drawing) / 2
    return cv2.fillPoly(drawing, [points.round().astype(np.int32)], shade)


def box(
    drawing: np.ndarray, x: float, y: float, w: float, h: float, shade: int = METAL
) -> np.ndarray:
    """Fill a rectangle from its top-left corner."""
    return polygon(drawing, [(x, y), (x + w, y), (x + w, y + h), (x, y + h)], shade)


def regular(radius: float, sides: int = 64, x: float = 0, y: float = 0) -> np.ndarray:
    """The corners of a regular polygon; with many sides, a circle."""
    angles = np.arange(sides) * 2 * np.pi / sides
    return np.c_[x + radius * np.cos(angles), y + radius * np.sin(angles)]


@dataclass(frozen=True)
class Kit:
    """The parts that one library is taught, and the untaught ones that resemble them."""

    taught: dict[str, np.ndarray]
    look_alikes: dict[str, np.ndarray] = field(default_factory=dict)
    tray: str = ""
    """The label that fills trays and is covered."""


def fasteners() -> Kit:
    """A nut, an L bracket, a plain lid and a 34:1 screw."""
    bracket = polygon(canvas(), [(-32, -22), (32, -22), (32, -2), (-10, -2), (-10, 24), (-32, 24)])
    for x, y in (22, -12), (-21, 14):
        polygon(bracket, regular(5, x=x, y=y), 0)
    lid = box(canvas(120), -45, -26, 90, 52, 225)
    printed = lid.copy()
    for at, x in enumerate(range(-38, 38, 5)):
        box(printed, x, 2, 1 + at * 7 % 3, 18, INK)
    cv2.putText(printed, "K7-2041", (90, 215), cv2.FONT_HERSHEY_SIMPLEX, 2.3, INK, 8)
    screw = box(box(canvas(220), -100, -3, 200, 6), -100, -5, 8, 10, 130)
    for x in range(-40, 98, 4):
        box(screw, x, -2.5, 1, 5, 80)
    nut = polygon(polygon(canvas(), regular(30, 6)), regular(14), 0)
    washer = polygon(polygon(canvas(), regular(28)), regular(14), 0)
    return Kit(
        {"nut": nut, "bracket": bracket, "lid": lid, "screw": screw},
        {"washer": washer, "mirrored bracket": bracket[:, ::-1].copy(), "printed lid": printed},
        "bracket",
    )


def gear(teeth: int) -> np.ndarray:
    """A gear of radius 30, with a bore."""
    corners = regular(1, 4 * teeth) * np.where(np.arange(4 * teeth) % 4 < 2, 30, 24)[:, None]
    return polygon(polygon(canvas(), corners), regular(8), 0)


def stampings() -> Kit:
    """A gear, an E-clip, a plate, a plain tag and a 37:1 pin."""
    ring = polygon(polygon(canvas(), regular(26)), regular(17), 0)
    clip = box(box(ring.copy(), 8, -14, 30, 28, 0), -20, -4, 11, 8)
    plate = polygon(canvas(), [(-34, -14), (20, -24), (34, -4), (10, 24), (-34, 16)], 150)
    for x, y in (-22, 0), (14, -8):
        polygon(plate, regular(5, x=x, y=y), 0)
    pin = box(box(canvas(180), -75, -2, 150, 4, 200), 66, -2, 9, 14, 200)
    tag = box(canvas(), -30, -30, 60, 60, 200)
    look_alikes = {
        "14 teeth": gear(14),
        "10 teeth": gear(10),
        "disc": polygon(polygon(canvas(), regular(27)), regular(8), 0),
        "mirrored plate": plate[:, ::-1].copy(),
        "printed tag": cv2.putText(
            tag.copy(), "A7", (110, 240), cv2.FONT_HERSHEY_SIMPLEX, 4, INK, 12
        ),
        "ring": ring,
    }
    taught = {"gear": gear(12), "clip": clip, "plate": plate, "pin": pin, "tag": tag}
    return Kit(taught, look_alikes, "clip")


KITS = {"fasteners": fasteners, "stampings": stampings}


class Table:
    """A frame on which parts are laid, later ones on top."""

    def __init__(self, width: int, height: int, rng: np.random.Generator) -> None:
        self._rng = rng
        self._shades = TABLE + self._grain((height, width), 25, 2) + np.linspace(-8, 8, width)
        self.owners = np.full((height, width), -1)
        self.boxes: list[Box] = []
        self.areas: list[int] = []

    def lay(self, drawing: np.ndarray, x: int, y: int, degrees: float, touch: int = 12) -> bool:
        """Lay a part unless it leaves the frame or covers over `touch` pixels of others."""
        side = len(drawing) // FINE
        turn = cv2.getRotationMatrix2D(((len(drawing) - 1) / 2,) * 2, degrees, 1)
        layers = np.dstack([drawing, drawing > 0]).astype(np.float32)
        layers = cv2.warpAffine(layers, turn, drawing.shape)
        shade, alpha = cv2.split(cv2.resize(layers, (side, side), interpolation=cv2.INTER_AREA))
        left, top, width, height = cv2.boundingRect(np.uint8(alpha > 0.02))
        x0, y0 = x - side // 2 + left, y - side // 2 + top
        region = np.s_[y0 : y0 + height, x0 : x0 + width]
        own = np.s_[top : top + height, left : left + width]
        solid = alpha[own] > 0.5
        if min(x0, y0) < 0 or self.owners[region].shape != solid.shape:
            return False
        if (self.owners[region][solid] >= 0).sum() > touch:
            return False
        bevel = np.minimum(cv2.distanceTransform(np.uint8(alpha > 0.5), cv2.DIST_L2, 3) / 2.5, 1)
        shade = shade * self._rng.uniform(0.88, 1.1) * (0.6 + 0.4 * bevel)
        shade = shade + alpha * (40 * sum(np.gradient(bevel)) + self._grain(alpha.shape, 14, 1))
        self._shades[region] = self._shades[region] * (1 - alpha[own]) + shade[own]
        self.owners[region][solid] = len(self.boxes)
        self.boxes.append((x0, y0, x0 + width, y0 + height))
        self.areas.append(int(solid.sum()))
        return True

    def scatter(self, drawing: np.ndarray, count: int, tries: int) -> Table:
        """Lay up to `count` copies at random; they may touch."""
        height, width = self.owners.shape
        for _ in range(tries):
            x, y = self._rng.integers(width), self._rng.integers(height)
            if len(self.boxes) < count and self.owners[y, x] < 0:
                self.lay(drawing, x, y, self._rng.uniform(0, 360))
        return self

    def photograph(self) -> np.ndarray:
        """The grey frame, with a little blur and noise."""
        shades = cv2.GaussianBlur(self._shades, (0, 0), 0.6)
        return np.uint8((shades + self._rng.normal(0, 3, shades.shape)).clip(0, 255))

    def _grain(self, shape: tuple[int, ...], strength: float, size: float) -> np.ndarray:
        return cv2.GaussianBlur(self._rng.normal(0, strength, shape), (0, 0), size)


def match(found: list[gid.Detection], label: str, wanted: Box) -> gid.Detection | None:
    """The detection of this label that overlaps the box most, if by 0.6 or more; else None."""
    own = [entry for entry in found if entry.label == label]
    overlaps = iou(np.array([wanted]), np.reshape([entry.box for entry in own], (-1, 4)))[0]
    return own[overlaps.argmax()] if overlaps.max(initial=0) >= 0.6 else None


def write_crops(kit: Kit, folder: Path, rng: np.random.Generator) -> Path:
    """Save one photo of each taught part, alone on the table, as `<label>/one.png`."""
    for label, drawing in kit.taught.items():
        side = len(drawing) // FINE + 20
        table = Table(side, side, rng)
        table.lay(drawing, side // 2, side // 2, 0)
        x0, y0, x1, y1 = table.boxes[0]
        (folder / label).mkdir(parents=True, exist_ok=True)
        crop = table.photograph()[y0 - 10 : y1 + 10, x0 - 10 : x1 + 10]
        cv2.imwrite(str(folder / label / "one.png"), crop)
    return folder
