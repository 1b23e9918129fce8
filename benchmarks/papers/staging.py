"""Place cut-outs on backgrounds, independently of the scenes that teaching composes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from gabor_ica_detector import Annotation, Detection, Picture
from gabor_ica_detector.formats.images import image_paths, read_image
from gabor_ica_detector.geometry.boxes import iou
from gabor_ica_detector.model.types import Array, Box


def cutout(label: str, pixels: Array, mask: Array, name: str = "") -> Picture:
    """A bare picture of one object."""
    return Picture(name or label, pixels, (Annotation(label, box_of(mask), mask),), in_scene=False)


def box_of(mask: Array) -> Box:
    """The box round a mask."""
    x, y, width, height = cv2.boundingRect(mask)
    return x, y, x + width, y + height


def paste(
    frame: Array, picture: Picture, spot: Sequence[float], degrees: float = 0, scale: float = 1
) -> Annotation:
    """Draw a cut-out into a frame with the middle of its box at `spot`, and say where it lies."""
    note = picture.annotations[0]
    middle = np.reshape(note.box, (2, 2)).mean(axis=0) - 0.5
    warp = cv2.getRotationMatrix2D(middle, degrees, scale)
    warp[:, 2] += np.subtract(spot, 0.5) - middle
    pixels, alpha = (
        cv2.warpAffine(layer, warp, frame.shape[1::-1]) for layer in (picture.pixels, note.mask)
    )
    frame[:] = cv2.blendLinear(pixels, frame, np.float32(alpha), np.float32(255 - alpha))
    mask = (alpha > 127) * np.uint8(255)
    return Annotation(note.label, box_of(mask), mask)


def photographs(data: Path) -> list[Array]:
    """The cluttered backgrounds, all lying on their long side."""
    pictures = map(read_image, image_paths(data / "backgrounds"))
    return [np.rot90(one, one.shape[0] > one.shape[1]).copy() for one in pictures]


def covers(found: Detection, truth: Annotation) -> bool:
    """Whether two boxes overlap by half."""
    return bool(iou(np.array([found.box]), np.array([truth.box])) >= 0.5)


def mean(measure: Callable[..., Any], seeds: range, *arguments: Any) -> Any:
    """The mean of the numbers that `measure(*arguments, seed)` gives, as nested lists."""
    return np.mean([measure(*arguments, seed) for seed in seeds], axis=0).tolist()


def print_table(title: str, heading: Iterable[object], rows: Iterable[Iterable[object]]) -> None:
    """Print Markdown, a row as soon as it is known."""
    names = list(map(str, heading))
    print(f"\n{title}\n\n| {' | '.join(names)} |\n|---|{'--:|' * (len(names) - 1)}")
    for row in rows:
        cells = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
