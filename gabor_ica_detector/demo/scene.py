"""Camera frames of the drawn parts moving over a cluttered table, with their true boxes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from gabor_ica_detector.demo.parts import SIDE, draw_parts
from gabor_ica_detector.formats.images import write_image
from gabor_ica_detector.model.picture import Annotation, Picture
from gabor_ica_detector.model.types import Array

RATE = 30
"""Frames a second."""
WIDTH, HEIGHT = 640, 480


class Placement(NamedTuple):
    """Where a part lies: its cut-out's centre, its turn counter-clockwise on screen, its scale."""

    label: str
    x: float
    y: float
    angle: float = 0.0
    scale: float = 0.75


def draw_table(seed: int = 0) -> Array:
    """Return a BGR frame of a table with scraps on it, but none of the parts."""
    random = np.random.default_rng(seed)
    grain = cv2.resize(random.normal(0, 7, (90, 6)), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    wood = np.array([150, 170, 185]) + random.normal(0, 8, 3)
    table = np.clip(wood + grain[..., None], 0, 255).astype(np.uint8)
    for _ in range(14):
        centre = random.uniform(0, (WIDTH, HEIGHT))
        corners = (centre + random.normal(0, 22, (5, 2))).astype(np.int32)
        colour = (random.uniform(70, 200) + random.normal(0, 22, 3)).tolist()
        cv2.fillConvexPoly(table, cv2.convexHull(corners), colour, cv2.LINE_AA)
    return table


def write_tables(folder: Path, count: int = 4) -> Path:
    """Write pictures of other tables than the frames show, as a `background` for teaching."""
    for seed in range(1, count + 1):
        write_image(folder / f"table{seed}.png", draw_table(seed))
    return folder


def compose(
    name: str, table: Array, parts: dict[str, Array], placements: Iterable[Placement]
) -> Picture:
    """Lay parts on a copy of `table`. Each must be at least partly inside it."""
    pixels = table.copy()
    annotations = []
    middle = (SIDE - 1) / 2
    for label, x, y, angle, scale in placements:
        warp = cv2.getRotationMatrix2D((middle, middle), math.degrees(angle), scale)
        warp[:, 2] += (x - 0.5 - middle, y - 0.5 - middle)
        layer = cv2.warpAffine(parts[label], warp, table.shape[1::-1])
        cover = layer[..., 3].astype(np.float32) / 255
        pixels = cv2.blendLinear(cv2.cvtColor(layer, cv2.COLOR_BGRA2BGR), pixels, cover, 1 - cover)
        mask = cv2.inRange(layer[..., 3], np.array(128), np.array(255))
        left, top, width, height = map(float, cv2.boundingRect(mask))
        annotations.append(Annotation(label, (left, top, left + width, top + height), mask))
    return Picture(name, pixels, tuple(annotations))


def draw_frames(count: int) -> Iterator[Picture]:
    """Yield consecutive frames in which the three parts circle and turn without touching."""
    table, parts = draw_table(), draw_parts()
    for index in range(count):
        seconds = index / RATE
        placements = []
        for place, label in enumerate(parts):
            phase = 0.6 * seconds + 2 * math.pi * place / len(parts)
            x, y = WIDTH / 2 + 190 * math.cos(phase), HEIGHT / 2 + 135 * math.sin(phase)
            angle = (0.9 - 0.7 * place) * seconds + place
            placements.append(Placement(label, x, y, angle, 0.72 + 0.1 * math.sin(2 * phase)))
        yield compose(f"frame{index:04}", table, parts, placements)
