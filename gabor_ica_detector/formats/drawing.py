"""Detections drawn on a frame."""

from __future__ import annotations

import colorsys
import itertools
import unicodedata
import zlib
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from gabor_ica_detector.formats.images import in_colour
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.types import Array, Box, Point

Colour = tuple[int, int, int]
"""Blue, green, red."""

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_BLACK = (0, 0, 0)
_FRACTION_BITS = 4
_AXIS_COLOURS = ((0, 0, 255), (0, 220, 0), (255, 80, 0))
_AXIS_SHARE = 0.5
"""The length of an axis, in longest sides of the 3D box."""
_AXIS_METRES = 0.03
"""The same for a pose without a box."""
_FARTHEST = 1e6
"""Pixels. A line that ends further out would overflow OpenCV's fixed-point numbers."""
_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_EDGES = [(a, b) for a, b in itertools.combinations(range(8), 2) if a ^ b in (1, 2, 4)]


def draw_detections(
    frame: Array,
    detections: Sequence[Detection],
    ids: Sequence[object] | None = None,
    project: Callable[[Array], Array] | None = None,
) -> Array:
    """Return a BGR copy of a BGR or grey frame with boxes, outlines, anchors and labels.

    `ids` has one track id for each detection; an empty one or None is not shown.
    With `project`, which maps (n, 3) points in the poses' frame to (n, 2) pixels, each pose's
    3D box and axes are drawn too: x in red, y in green and z in blue.
    """
    picture = in_colour(frame)
    for found in detections:
        colour = label_colour(found.label)
        draw_box(picture, found.box, colour)
        if found.outline:
            _draw_polygon(picture, found.outline, colour, _stroke(picture))
        if project is not None and found.pose is not None:
            _draw_pose(picture, found, project, colour)
        elif found.anchor:
            draw_anchor(picture, found.anchor, colour)
    # Captions go over all lines, with the surest on top.
    named = zip(detections, [None] * len(detections) if ids is None else ids, strict=True)
    for found, track in sorted(named, key=lambda pair: pair[0].score):
        name = found.label if track in (None, "") else f"{found.label} #{track}"
        draw_caption(picture, f"{name} {found.score:.2f}", found.box[:2], label_colour(found.label))
    return picture


def label_colour(label: str) -> Colour:
    """Return a bright colour that a label has in every picture."""
    hue = zlib.crc32(label.encode(errors="replace")) % 360 / 360
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.65, 1.0))
    return blue, green, red


def draw_box(picture: Array, box: Box, colour: Colour, thin: bool = False) -> None:
    """Draw a box in place."""
    x0, y0, x1, y1 = box
    thickness = _stroke(picture) * (1 if thin else 2)
    _draw_polygon(picture, [(x0, y0), (x1, y0), (x1, y1), (x0, y1)], colour, thickness)


def draw_anchor(picture: Array, point: Point, colour: Colour) -> None:
    """Draw a cross with a dark edge in place."""
    stroke, centre = _stroke(picture), (int(point[0]), int(point[1]))
    for ink, thickness in ((_BLACK, 3 * stroke), (colour, stroke)):
        cv2.drawMarker(picture, centre, ink, cv2.MARKER_CROSS, 12 * stroke, thickness)


def draw_caption(picture: Array, text: str, corner: Point, colour: Colour) -> None:
    """Write on a coloured strip above `corner`, in place, moving it to stay in the picture."""
    text, stroke = _plain(text), _stroke(picture)
    (width, height), descent = cv2.getTextSize(text, _FONT, 0.45 * stroke, stroke)
    width, strip = width + 4 * stroke, height + descent + 2 * stroke
    x = max(0, min(int(corner[0]), picture.shape[1] - width))
    y = max(0, min(int(corner[1]), picture.shape[0]) - strip)
    cv2.rectangle(picture, (x, y), (x + width, y + strip), colour, cv2.FILLED)
    start = x + 2 * stroke, y + height + 2 * stroke
    cv2.putText(picture, text, start, _FONT, 0.45 * stroke, _BLACK, stroke, cv2.LINE_AA)


def _draw_pose(
    picture: Array, found: Detection, project: Callable[[Array], Array], colour: Colour
) -> None:
    assert found.pose is not None
    stroke, box = _stroke(picture), found.box_3d

    def draw(ends: Array, colour: Colour, thickness: int) -> None:
        if (np.abs(ends) < _FARTHEST).all():
            _draw_polygon(picture, ends.tolist(), colour, thickness)

    if box is not None and all(box.size):
        placed = found.pose @ box.pose
        corners = project(_CORNERS * box.size @ placed[:3, :3].T + placed[:3, 3])
        for edge in _EDGES:
            draw(corners[list(edge)], colour, stroke)
    length = _AXIS_SHARE * max(box.size) if box else _AXIS_METRES
    tips = project(found.pose[:3, 3] + length * np.eye(4, 3, -1) @ found.pose[:3, :3].T)
    for axis in (3, 2, 1):
        draw(tips[[0, axis]], _BLACK, 4 * stroke)
        draw(tips[[0, axis]], _AXIS_COLOURS[axis - 1], 2 * stroke)


def _draw_polygon(picture: Array, points: Sequence[Point], colour: Colour, thickness: int) -> None:
    # OpenCV counts from the first pixel's centre.
    fixed = np.rint((np.array(points) - 0.5) * 2**_FRACTION_BITS).astype(np.int32)
    cv2.polylines(picture, [fixed], True, colour, thickness, cv2.LINE_AA, _FRACTION_BITS)


def _stroke(picture: Array) -> int:
    return max(1, round(max(picture.shape[:2]) / 900))


def _plain(text: str) -> str:
    """Take the accents off letters: OpenCV 4 draws `?` for all but ASCII."""
    letters = unicodedata.normalize("NFKD", text.encode(errors="replace").decode())
    return "".join(c for c in letters if c.isprintable() and not unicodedata.combining(c))
