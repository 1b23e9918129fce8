"""Depth pictures: 16-bit PNG or TIFF in some unit, or float TIFF or `.npy` in metres."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL import Image

from gabor_ica_detector.formats.images import MAX_FILE_BYTES, MAX_PIXELS
from gabor_ica_detector.formats.reading import check_file, reading
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.types import Array


def is_depth_file(path: Path) -> bool:
    """Tell whether a file's name is that of a format that can hold depth."""
    return path.suffix.lower() in (".png", ".tif", ".tiff", ".npy")


def read_depth(path: Path, unit: float, float_unit: float = 1.0) -> Array:
    """Return (height, width) float32 metres. The units are those of whole and of float values."""
    check_file(path, MAX_FILE_BYTES)
    with reading(path, "a depth picture"):
        if path.suffix.lower() == ".npy":
            values = np.load(path, mmap_mode="r", allow_pickle=False).squeeze()
        else:
            with Image.open(path, formats=("PNG", "TIFF")) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise InputError(f"{path} has more than the limit of {MAX_PIXELS:,} pixels")
                values = np.asarray(image)
        if values.ndim != 2 or values.dtype.itemsize < 2:
            raise InputError(
                f"{path} is no depth picture: it must have one channel of 16 or 32 bits"
            )
        return np.asarray(values * (float_unit if values.dtype.kind == "f" else unit), np.float32)
