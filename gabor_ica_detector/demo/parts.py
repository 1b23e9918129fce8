"""Three flat parts, drawn as BGRA cut-outs."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from gabor_ica_detector.formats.images import write_image
from gabor_ica_detector.model.types import Array

SIDE = 160
"""Of a cut-out, in pixels."""

_CANVAS = 640
_CLEAR = (0, 0, 0, 0)


def draw_parts() -> dict[str, Array]:
    """Return each label's cut-out, BGRA uint8 (SIDE, SIDE, 4)."""
    parts = {}
    for label, draw in {"board": _board, "bracket": _bracket, "gear": _gear}.items():
        canvas = np.zeros((_CANVAS, _CANVAS, 4), np.uint8)
        draw(canvas)
        small = cv2.resize(canvas, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        parts[label] = cv2.cvtColor(small, cv2.COLOR_mRGBA2RGBA)
    return parts


def write_parts(folder: Path) -> Path:
    """Write the cut-outs as `<label>/front.png`, which `teach` reads, and return `folder`."""
    for label, cutout in draw_parts().items():
        write_image(folder / label / "front.png", cutout)
    return folder


def _board(canvas: Array) -> None:
    """A circuit board with a chip, a connector and a row of pads."""
    cv2.rectangle(canvas, (30, 130), (610, 510), (60, 125, 25, 255), -1)
    for row in range(4):
        trace = np.array([(170, 250 + 40 * row), (430, 250 + 40 * row), (500, 210 + 65 * row)])
        cv2.polylines(canvas, [trace], False, (95, 175, 70, 255), 12)
    cv2.rectangle(canvas, (250, 240), (400, 390), (35, 32, 30, 255), -1)
    cv2.rectangle(canvas, (30, 255), (160, 385), (205, 200, 195, 255), -1)
    cv2.circle(canvas, (535, 435), 42, (50, 45, 200, 255), -1)
    for left in range(190, 570, 55):
        cv2.rectangle(canvas, (left, 150), (left + 30, 195), (80, 200, 230, 255), -1)


def _bracket(canvas: Array) -> None:
    """An angle bracket with unequal legs, so that it differs from its mirror image."""
    corners = np.array(
        [(110, 40), (290, 40), (290, 350), (360, 420), (530, 420), (530, 600), (110, 600)]
    )
    cv2.fillPoly(canvas, [corners], (190, 105, 35, 255))
    cv2.polylines(canvas, [corners], True, (130, 65, 20, 255), 14)
    for centre in ((200, 130), (200, 300), (440, 510)):
        cv2.circle(canvas, centre, 52, (225, 215, 205, 255), -1)
        cv2.circle(canvas, centre, 28, (60, 50, 45, 255), -1)


def _gear(canvas: Array) -> None:
    """A gear of ten teeth, with a hole and a timing mark."""
    middle = _CANVAS // 2
    turns = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    radii = 255 + 40 * np.clip(2 * np.cos(10 * turns), -1, 1)
    rim = middle + radii[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])
    cv2.fillPoly(canvas, [rim.round().astype(np.int32)], (30, 140, 240, 255))
    cv2.circle(canvas, (middle, middle), 175, (20, 95, 190, 255), 22)
    cv2.circle(canvas, (middle, middle), 90, (70, 65, 65, 255), -1)
    cv2.rectangle(
        canvas, (middle + 80, middle - 26), (middle + 215, middle + 26), (245,) * 3 + (255,), -1
    )
    cv2.circle(canvas, (middle, middle), 40, _CLEAR, -1)
