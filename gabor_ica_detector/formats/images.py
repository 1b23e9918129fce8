"""Picture files, read as a viewer shows them."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageFile, ImageOps

from gabor_ica_detector.formats.atomic import write_file
from gabor_ica_detector.formats.bit_depth import eight_bits
from gabor_ica_detector.formats.decoding import decode_unchanged, open_picture
from gabor_ica_detector.formats.reading import check_file, children
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array

MAX_PIXELS = 120_000_000
MAX_FILE_BYTES = 2**30

_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM", "GIF")
_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif"}
_SUFFIXES |= {".ppm", ".pgm", ".pnm"}
# Listed so that they are refused by name, not passed over.
_SUFFIXES |= {".heic", ".heif", ".avif", ".jxl"}
_EXIF_ORIENTATION = 0x0112
_QUARTER_TURNS = (5, 6, 7, 8)


def is_image(path: Path) -> bool:
    """Tell whether a file's name is that of a picture."""
    return path.suffix.lower() in _SUFFIXES


def image_paths(folder: str | Path) -> list[Path]:
    """List the pictures directly in a folder, by name. There may be none."""
    return [path for path in children(Path(folder)) if is_image(path) and not path.is_dir()]


def read_image(
    path: str | Path, upright: bool = True, content: bytes | None = None, bit_depth: int = 0
) -> Array:
    """Decode a picture to BGR uint8, (height, width, 3).

    `upright` applies its EXIF rotation. Given the file's `content`, `path` only names it.
    `bit_depth` is the number of bits that a 16-bit picture uses, or 0 to estimate it.
    """
    return read_layers(path, upright, content, bit_depth)[0]


def read_layers(
    path: str | Path, upright: bool = True, content: bytes | None = None, bit_depth: int = 0
) -> tuple[Array, Array | None]:
    """Decode a picture as `read_image` does, and its uint8 alpha, (height, width), if any."""
    with _opened(Path(path), content) as file:
        image: Image.Image = file
        if image.mode == "F":
            raise InputError(f"{path} has floating-point pixels: save it with 8 or 16 bits")
        deep_colour = file.format in ("PNG", "TIFF") and ";16" in str(file.tile)
        if file.format == "PPM" and file.tile[0][0] != "raw":
            bit_depth = 16  # The header states the range, and Pillow stretches it.
        image.load()
        # Pillow turns a TIFF as it loads it.
        exif = Image.Exif() if file.format == "TIFF" else image.getexif()
        if deep_colour or image.mode.startswith("I"):
            image = _eight_bit_image(image, content or Path(path).read_bytes(), bit_depth)
            image.info["exif"] = exif.tobytes()
        if upright and exif.get(_EXIF_ORIENTATION, 1) != 1:
            image = ImageOps.exif_transpose(image)
        if image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info:
            layers = np.asarray(image.convert("RGBA"))
            return cv2.cvtColor(layers, cv2.COLOR_RGBA2BGR), layers[..., 3].copy()
        colours = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
        return cv2.cvtColor(colours, cv2.COLOR_RGB2BGR), None


def image_size(
    path: str | Path, upright: bool = True, content: bytes | None = None
) -> tuple[int, int]:
    """Return the width and height that `read_image` will give, from the header alone."""
    with _opened(Path(path), content) as image:
        if image.format == "TIFF" and image.getexif().get(_EXIF_ORIENTATION) in _QUARTER_TURNS:
            image.load()
        width, height = image.size
        # Pillow decodes a whole PNG to look for EXIF data that its header lacks.
        tagged = upright and "exif" in image.info
        if tagged and image.getexif().get(_EXIF_ORIENTATION) in _QUARTER_TURNS:
            return height, width
        return width, height


def in_colour(pixels: Array) -> Array:
    """Return a BGR copy of BGR or grey pixels."""
    grey = pixels.ndim == 2 or pixels.shape[2] == 1
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR) if grey else pixels.copy()


def write_image(path: Path, pixels: Array) -> None:
    """Write BGR pixels atomically, in the format that the suffix names."""
    write_file(path, encode_image(pixels, path.suffix))


def encode_image(pixels: Array, suffix: str) -> bytes:
    """Return the content of a picture file, for a suffix such as `.png`."""
    return cv2.imencode(suffix, pixels)[1].tobytes()


def _opened(path: Path, content: bytes | None) -> AbstractContextManager[ImageFile.ImageFile]:
    if content is None:
        check_file(path, MAX_FILE_BYTES)
    return open_picture(path if content is None else content, path, _FORMATS, MAX_PIXELS)


def _eight_bit_image(image: Image.Image, content: bytes, bit_depth: int) -> Image.Image:
    if image.mode.startswith("I"):
        colours, alpha = np.asarray(image).clip(0, 65535), None
    else:
        colours = decode_unchanged(content)[..., 2::-1]
        alpha = image.getchannel("A") if "A" in image.mode else None
    result = Image.fromarray(eight_bits(colours, bit_depth))
    if alpha is not None:
        result.putalpha(alpha)
    return result
