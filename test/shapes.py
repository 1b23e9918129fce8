"""Parts that are hard in one way each, drawn as BGRA cut-outs of the demo's size."""

import cv2
import numpy as np

from gabor_ica_detector.demo.parts import SIDE, draw_parts
from gabor_ica_detector.demo.scene import Placement, compose, draw_table
from gabor_ica_detector.model.picture import Annotation, Picture

MIDDLE = SIDE // 2


def _drawn(draw):
    canvas = np.zeros((4 * SIDE, 4 * SIDE, 4), np.uint8)
    draw(canvas)
    small = cv2.resize(canvas, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(small, cv2.COLOR_mRGBA2RGBA)


def polygon(corners, colour, reach=0.45):
    turns = 2j * np.pi * np.arange(corners) / corners
    points = 4 * SIDE * (0.5 + 0.5j + reach * np.exp(turns))
    outline = np.c_[points.real, points.imag].round().astype(np.int32)
    return _drawn(lambda canvas: cv2.fillPoly(canvas, [outline], (*colour, 255)))


def _rod(canvas):
    middle = 2 * SIDE
    cv2.rectangle(canvas, (20, middle - 24), (4 * SIDE - 20, middle + 24), (40, 40, 45, 255), -1)
    cv2.rectangle(canvas, (20, middle - 40), (200, middle + 40), (30, 215, 235, 255), -1)


def draw_shapes():
    parts = draw_parts()
    return {
        "board": parts["board"],
        "left": parts["bracket"],
        "right": np.ascontiguousarray(parts["bracket"][:, ::-1]),
        "ball": polygon(90, (45, 45, 210)),
        "nut": polygon(6, (75, 75, 75)),
        "rod": _drawn(_rod),
        "small tile": polygon(3, (170, 40, 150)),
        "large tile": polygon(3, (170, 40, 150)),
    }


def cut_out(name, label, part, anchor=None):
    """A bare picture of a BGRA part."""
    mask = cv2.inRange(part[..., 3], np.array(128), np.array(255))
    x, y, width, height = cv2.boundingRect(mask)
    note = Annotation(label, (x, y, x + width, y + height), mask, anchor)
    return Picture(name, np.ascontiguousarray(part[..., :3]), (note,), in_scene=False)


def turned(part, degrees):
    """A part turned counter-clockwise about its middle, on a larger canvas."""
    warp = cv2.getRotationMatrix2D(((SIDE - 1) / 2,) * 2, degrees, 1)
    warp[:, 2] += 20
    return cv2.warpAffine(part, warp, (SIDE + 40, SIDE + 40))


def frame_of(parts, *placements, table=0):
    return compose("frame", draw_table(table), parts, [Placement(*entry) for entry in placements])
