"""Opening untrusted picture data, from a file or a message alike.

Pillow decodes: unlike OpenCV it gives the size before allocating, refuses data that is cut short,
and prints nothing.
"""

from __future__ import annotations

import io
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageFile, UnidentifiedImageError

from gabor_ica_detector.formats.reading import reading
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array

# A JPEG decoder pads missing data with grey, so a damaged header can claim any size. Huffman coding
# spends at least one bit on each block of 8x8 pixels, which bounds the true size.
_MOST_JPEG_PIXELS_PER_BYTE = 8 * 64


@contextmanager
def open_picture(
    source: Path | bytes, name: object, formats: Sequence[str], most_pixels: int
) -> Iterator[ImageFile.ImageFile]:
    """Yield a picture whose header has been read, in one of Pillow's `formats`.

    Any failure, also one of decoding in the block, is raised as an InputError that says `name`.
    """
    too_large = InputError(f"{name} has more than the limit of {most_pixels // 10**6} megapixels")
    with reading(name, "a picture"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        size = len(source) if isinstance(source, bytes) else source.stat().st_size
        try:
            file = io.BytesIO(source) if isinstance(source, bytes) else source
            image = Image.open(file, formats=tuple(formats))
        except UnidentifiedImageError:
            raise InputError(f"{name} is not a picture in {', '.join(formats)} format") from None
        except Image.DecompressionBombError:
            raise too_large from None
        with image:
            pixels = image.width * image.height
            if pixels > most_pixels:
                raise too_large
            if image.format in ("JPEG", "MPO") and pixels > _MOST_JPEG_PIXELS_PER_BYTE * size:
                raise ValueError(f"{size} bytes cannot hold {image.width}x{image.height} pixels")
            yield image


def decode_unchanged(content: bytes) -> Array:
    """Decode a checked picture to grey, BGR or BGRA in its own depth, or raise ValueError.

    This is for 16-bit colour, of which Pillow keeps only the high byte.
    """
    with quiet_opencv():
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("its pixels cannot be decoded")
    return pixels


@contextmanager
def quiet_opencv() -> Iterator[None]:
    """Keep OpenCV and FFmpeg from printing their own accounts of a file."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    logging = getattr(cv2.utils, "logging", cv2)
    level = logging.getLogLevel()
    logging.setLogLevel(0)
    try:
        yield
    finally:
        logging.setLogLevel(level)
