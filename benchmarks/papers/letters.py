"""A library like Alterson and Spetsakis's: 52 letters, 5 symbols and 11 tools."""

from __future__ import annotations

import string
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from staging import cutout, paste, photographs

import gabor_ica_detector as gid
from gabor_ica_detector.formats.sources import read_pictures
from gabor_ica_detector.kernels.pyramid import build_pyramid
from gabor_ica_detector.methods.adaptive_sampling.star import sample
from gabor_ica_detector.methods.transform_runner import TransformRunner
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.plugins.fitted import ReadyTransform
from gabor_ica_detector.transforms.gabor import Gabor

SIDE = 144  # of a picture
MIDDLE = SIDE / 2, SIDE / 2
FONT = Path(matplotlib.get_data_path()) / "fonts/ttf/STIXGeneral.ttf"  # a Times
FONT_SIZE = 106  # capitals 70 pixels high, and small letters 50
SYMBOLS = "&@%§£"
TOOL_LENGTH = 110
RUNNER = TransformRunner(ReadyTransform("gabor", Gabor(sigma=2.6), {}))


def objects(data: Path) -> list[gid.Picture]:
    """The 68 objects, each upright in the middle of a white picture."""
    return [centred(one) for one in (*map(_glyph, string.ascii_letters + SYMBOLS), *_tools(data))]


def hundred(pictures: list[gid.Picture]) -> list[gid.Picture]:
    """The paper's 100 pictures: the letters, and the symbols and tools at three turns."""
    return pictures[:52] + [centred(one, turn) for one in pictures[52:] for turn in (-18, 0, 18)]


def centred(picture: gid.Picture, degrees: float = 0, scale: float = 1) -> gid.Picture:
    """An object in the middle of a white picture."""
    frame = np.full((SIDE, SIDE, 3), 255, np.uint8)
    note = paste(frame, picture, MIDDLE, degrees, scale)
    return gid.Picture(picture.name, frame, (note,), in_scene=False)


def textures(data: Path) -> list[Array]:
    """Photographs, made pale enough for black letters to show on them."""
    return [cv2.convertScaleAbs(one, alpha=0.55, beta=115) for one in photographs(data)]


def vectors(pictures: list[Array], rings: int, spacings: Array, scale: float = 1) -> Array:
    """Sample the middle of each picture, reduced by `scale`: (pictures, spacings, features)."""
    side = 2 * rings * int(spacings.max()) + 1
    responses, corner = np.empty((side, side, 6), np.float32), (SIDE - side / scale) / 2
    warp, rows = np.array([[1 / scale, 0, corner], [0, 1 / scale, corner]]), []
    for pixels in pictures:
        RUNNER.fill(build_pyramid(pixels), warp, 0, side, responses)
        rows.append(sample(responses, rings, spacings))
    return np.array(rows)


def same(first: str, second: str) -> bool:
    """Whether labels agree. Case does not count, as o and O differ only in scale."""
    return first.lower() == second.lower()


def _glyph(text: str) -> gid.Picture:
    canvas = Image.new("L", (2 * SIDE, 2 * SIDE))
    ImageDraw.Draw(canvas).text((40, 40), text, 255, ImageFont.truetype(FONT, FONT_SIZE))
    return cutout(text, np.full((*canvas.size, 3), 20, np.uint8), np.array(canvas))


def _tools(data: Path) -> list[gid.Picture]:
    """The largest view of each tool."""
    largest: dict[str, tuple[int, gid.Picture]] = {}
    for frame in read_pictures(data / "tasks/tools/teach.json"):
        for note in frame.annotations:
            area = 0 if note.crowd else cv2.countNonZero(note.mask)
            if area > largest.get(note.label, (0,))[0]:
                scale = TOOL_LENGTH / np.ptp(np.reshape(note.box, (2, 2)), axis=0).max()
                pixels, mask = (
                    cv2.resize(layer, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
                    for layer in (frame.pixels, note.mask)
                )
                largest[note.label] = area, cutout(note.label, pixels, mask)
    return [picture for _, (_, picture) in sorted(largest.items())]
