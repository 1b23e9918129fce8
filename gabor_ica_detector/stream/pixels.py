"""The pixels of `sensor_msgs` images, raw or compressed."""

from __future__ import annotations

import struct
import zlib
from types import SimpleNamespace
from typing import Any, NamedTuple

import cv2
import numpy as np

from gabor_ica_detector.formats.bit_depth import SteadyBitDepth, eight_bits
from gabor_ica_detector.formats.decoding import decode_unchanged, open_picture
from gabor_ica_detector.formats.reading import reading
from gabor_ica_detector.model.errors import InputError, SettingError
from gabor_ica_detector.model.types import Array

MAX_SIDE = 16384
MAX_PIXELS = 64_000_000


class _Layout(NamedTuple):
    """How an encoding lays its samples out."""

    sample: str
    """A NumPy type without its byte order, such as `u2`."""
    channels: int
    conversion: int | None = None
    """The `cv2.cvtColor` code that gives BGR."""
    planes: float = 1
    """The rows of the buffer to each row of the picture."""


_COLOURS = {
    "mono": (1, None),
    "bgr": (3, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "bgra": (4, cv2.COLOR_BGRA2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
    # OpenCV names a mosaic by its second row, ROS by its first.
    "bayer_rggb": (1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2BGR),
}
_LAYOUTS = {
    **{
        f"{name}{bits}": _Layout(f"u{bits // 8}", *colours)
        for name, colours in _COLOURS.items()
        for bits in (8, 16)
    },
    **{
        f"{bits}uc{_COLOURS[name][0]}": _Layout(f"u{bits // 8}", *_COLOURS[name])
        for name in ("mono", "bgr", "bgra")
        for bits in (8, 16)
    },
    **dict.fromkeys(("uyvy", "yuv422"), _Layout("u1", 2, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), _Layout("u1", 2, cv2.COLOR_YUV2BGR_YUY2)),
    "nv12": _Layout("u1", 1, cv2.COLOR_YUV2BGR_NV12, 1.5),
    "nv21": _Layout("u1", 1, cv2.COLOR_YUV2BGR_NV21, 1.5),
    "nv24": _Layout("u1", 1, None, 3),
}
_DEPTH_LAYOUTS = {"16uc1": _Layout("u2", 1), "mono16": _Layout("u2", 1), "32fc1": _Layout("f4", 1)}

# BT.601 with Y from 16 to 235, as in OpenCV's other camera formats. It has no code for 4:4:4.
_YUV_GAINS = np.array([[1.164, 2.018, 0], [1.164, -0.391, -0.813], [1.164, 0, 1.596]])
_YUV_TO_BGR = np.column_stack([_YUV_GAINS, -_YUV_GAINS @ (16, 128, 128)])

_DEPTH_HEADER = struct.Struct("<iff")  # compressedDepth: a codec, and inverse depth's two terms
_ZSTD_HEADER = struct.Struct("<IIBII")  # height, width, is_bigendian, step, the encoding's length
_MOST_PIXEL_BYTES = 8  # as in bgra16

# A driver may round its buffer up. One that is much longer than this holds another encoding.
_MOST_SLACK_SHARE, _PAGE_BYTES = 0.25, 4096
_ROW_ALIGNMENTS = (2, 4, 8, 16, 32, 64, 128)  # to which hardware pads the rows of a plane


def decode_image(
    message: Any, decoder: str = "builtin", bit_depth: int = 0, steady: SteadyBitDepth | None = None
) -> Array:
    """Return an `Image` or `CompressedImage` as uint8, or raise InputError.

    The result is BGR, (height, width, 3), or grey, (height, width), and may share the message's
    memory. `bit_depth` is the number of bits that a 16-bit image uses. If it is 0 they are
    estimated: over the stream that `steady` follows, or else from this image alone.
    """
    if getattr(message, "format", "") == "zstd":
        pixels, conversion = _raw_samples(_unpack_zstd(message))
    elif hasattr(message, "format"):
        pixels, conversion = _compressed_samples(message)
    elif decoder == "cv_bridge":
        pixels, conversion = _bridge_samples(message), None
    else:
        pixels, conversion = _raw_samples(message)
    if pixels.itemsize > 1:
        # Alpha is full scale whatever the bits in use.
        pixels = pixels[..., :3] if pixels.ndim == 3 else pixels
        pixels = eight_bits(pixels, bit_depth or (steady.update(pixels) if steady else 0))
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def decode_depth(message: Any) -> tuple[Array, float]:
    """Return a depth `Image` or compressedDepth's values, (height, width), and metres per unit.

    A value that is not positive and finite is no reading.
    """
    if getattr(message, "format", "") == "zstd":
        message = _unpack_zstd(message)
    if not hasattr(message, "format"):
        values = _view(message, _layout(message, _DEPTH_LAYOUTS, "depth"))
        values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))  # as OpenCV needs
        return values, 1.0 if values.dtype.kind == "f" else 0.001
    if "rvl" in message.format:
        raise InputError("depth in the rvl codec is not read: set the publisher's format to png")
    data = bytes(message.data)
    values = _decompress(
        data[_DEPTH_HEADER.size :] if "compressedDepth" in message.format else data
    )
    if values.ndim != 2 or values.dtype != np.uint16:
        raise InputError("compressed depth must be a 16-bit grey picture")
    if not message.format.startswith("32FC1"):
        return values, 0.001
    _, scale, offset = _DEPTH_HEADER.unpack_from(data)
    with np.errstate(all="ignore"):
        return np.where(values > 0, scale / (values.astype(np.float32) - offset), 0), 1.0


def check_decoder(decoder: str) -> None:
    """Raise SettingError if this decoder is not installed."""
    if decoder == "cv_bridge":
        _load_bridge()


def _load_bridge() -> Any:
    try:
        import cv_bridge
    except (ImportError, AttributeError) as error:  # The second: built for another NumPy.
        raise SettingError(f"decoder is cv_bridge, which cannot be imported: {error}") from error
    return cv_bridge


def _raw_samples(message: Any) -> tuple[Array, int | None]:
    """Return an `Image`'s samples, and the `cv2.cvtColor` code that makes them BGR."""
    layout = _layout(message, _LAYOUTS, "image")
    if layout.planes != 3:
        return _view(message, layout), layout.conversion
    rows, height, width = _rows(message, layout), message.height, message.width
    chroma = rows[height:].reshape(height, -1)[:, : 2 * width].reshape(height, width, 2)
    return cv2.transform(np.dstack([rows[:height, :width], chroma]), _YUV_TO_BGR), None


def _bridge_samples(message: Any) -> Array:
    bridge = _load_bridge()
    _check_size(message.width, message.height)
    colours = "mono" if message.encoding.startswith("mono") else "bgr"
    bits = 16 if message.encoding.endswith("16") else 8
    try:
        return bridge.CvBridge().imgmsg_to_cv2(message, f"{colours}{bits}")
    except (TypeError, ValueError, RuntimeError, bridge.CvBridgeError) as error:
        raise InputError(f"cv_bridge cannot decode {message.encoding[:40]!r}: {error}") from error


def _layout(message: Any, layouts: dict[str, _Layout], what: str) -> _Layout:
    if layout := layouts.get(message.encoding.lower()):
        return layout
    raise InputError(f"unknown {what} encoding {message.encoding[:40]!r}")


def _check_size(width: int, height: int) -> None:
    if not width or not height:
        raise InputError(f"the image is empty: {width}x{height}")
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise InputError(
            f"a {width}x{height} image is past the limit of {MAX_SIDE} pixels a side"
            f" and {MAX_PIXELS // 10**6} megapixels"
        )


def _rows(message: Any, layout: _Layout) -> Array:
    """View the buffer as rows of bytes, padding included, once it agrees with the header."""
    width, height, step = message.width, message.height, message.step
    _check_size(width, height)
    name = f"a {width}x{height} {message.encoding} image"
    if (layout.channels == 2 and width % 2) or (layout.planes == 1.5 and (width | height) % 2):
        raise InputError(f"{name} cannot have an odd side")
    data = np.frombuffer(message.data, np.uint8)
    filled = width * layout.channels * np.dtype(layout.sample).itemsize
    if data.size == step * height and step >= filled * layout.planes:
        step = int(step / layout.planes)  # Some drivers count all the planes in `step`.
    if step < filled:
        raise InputError(f"{name} has rows of {filled} bytes, but its step is {step}")
    rows = int(height * layout.planes)
    if not step * rows <= data.size < (1 + _MOST_SLACK_SHARE) * step * rows + _PAGE_BYTES:
        raise InputError(f"{name} with step {step} needs {step * rows} bytes, not {data.size}")
    if layout.planes == 1 or data.size == step * rows:
        return data[: step * rows].reshape(rows, step)
    lines = data[: data.size - data.size % step].reshape(-1, step)
    start = _chroma_row(data.size, step, height, layout.planes)
    if start is None:
        raise InputError(
            f"{name} with step {step} needs {step * rows} bytes, not {data.size}: its planes are "
            "padded in an unknown way, so publish it unpadded or in another encoding"
        )
    return np.vstack([lines[:height], lines[start : start + rows - height]])


def _chroma_row(size: int, step: int, height: int, planes: float) -> int | None:
    """Return the row at which the chroma plane starts in a padded buffer of `size` bytes.

    Hardware pads the luma plane to a multiple of some rows (1080 to 1088), and an `Image` has no
    field for that. The buffer's size tells: chroma is padded alike or not at all, and the whole
    may be rounded up to a page. None if no padding fits, or if more than one does.
    """
    chroma = int(height * (planes - 1))
    starts = {-(-height // alignment) * alignment for alignment in _ROW_ALIGNMENTS} | {height}
    # A size that is explained to the byte comes before one that is explained by rounding.
    for unit in (1, _PAGE_BYTES):
        fitting = [
            start
            for start in starts
            if size
            in (-(-int(step * rows) // unit) * unit for rows in (start * planes, start + chroma))
        ]
        if fitting:
            return fitting[0] if len(fitting) == 1 else None
    return height if size < step * (height + chroma + 1) else None


def _view(message: Any, layout: _Layout) -> Array:
    rows = _rows(message, layout)
    sample = np.dtype((">" if message.is_bigendian else "<") + layout.sample)
    pixels = rows[:, : message.width * layout.channels * sample.itemsize].view(sample)
    return pixels.reshape(len(rows), -1, layout.channels) if layout.channels > 1 else pixels


def _compressed_samples(message: Any) -> tuple[Array, int | None]:
    """Return a `CompressedImage`'s samples, and the `cv2.cvtColor` code that makes them BGR.

    The format reads `<encoding before compression>; <codec> compressed <stored encoding>`.
    """
    if "compressedDepth" in message.format:
        raise InputError("the image is compressedDepth, not a camera picture")
    before, _, stored = message.format.lower().partition(";")
    pixels = _decompress(bytes(message.data))
    if pixels.ndim == 2:
        mosaic = before.startswith("bayer") and before in _LAYOUTS and "mono" not in stored
        return pixels, _LAYOUTS[before].conversion if mosaic else None
    if "compressed rgb" in stored:
        return pixels, cv2.COLOR_RGB2BGR
    return pixels, cv2.COLOR_BGRA2BGR if pixels.shape[2] == 4 else None


def _unpack_zstd(message: Any) -> SimpleNamespace:
    """Return the `Image` in a message of the `zstd` transport, which despite its name is gzip."""
    data = bytes(message.data)
    with reading("the zstd image", "gzip data"):
        height, width, big, step, length = _ZSTD_HEADER.unpack_from(data)
        _check_size(width, height)
        start, inflater = _ZSTD_HEADER.size + length, zlib.decompressobj(zlib.MAX_WBITS + 16)
        most = 2 * _MOST_PIXEL_BYTES * width * height + _PAGE_BYTES  # with room for padding
        samples = inflater.decompress(data[start:], most)
        if not inflater.eof:
            raise ValueError("it is cut short, or longer than its header allows")
        encoding = data[_ZSTD_HEADER.size : start].decode()
    return SimpleNamespace(
        height=height, width=width, is_bigendian=big, step=step, encoding=encoding, data=samples
    )


def _decompress(data: bytes) -> Array:
    """Decode a JPEG or PNG to grey, BGR or BGRA, in its own depth."""
    with open_picture(data, "the compressed image", ("JPEG", "PNG"), MAX_PIXELS) as image:
        _check_size(*image.size)
        if image.format == "PNG":
            image.verify()  # OpenCV would print libpng's complaints.
            return decode_unchanged(data)
        if image.mode == "L":
            return np.asarray(image)
        colours = image if image.mode == "RGB" else image.convert("RGB")
        packed = np.frombuffer(colours.tobytes("raw", "BGR"), np.uint8)
        return packed.reshape(image.height, image.width, 3)
