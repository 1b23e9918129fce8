"""Camera messages, made from the formats' own descriptions and never by the code under test."""

import io
import struct

import numpy as np
from PIL import Image
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

from gabor_ica_detector.stream.definitions import DEFINITIONS
from gabor_ica_detector.stream.messages import MessageBuilder

STORE = get_typestore(Stores.ROS2_JAZZY)
for _name, _text in DEFINITIONS.items():
    STORE.register(get_types_from_msg(_text, _name))
TYPES = STORE.types

MOSAICS = [f"bayer_{order}" for order in ("rggb", "bggr", "gbrg", "grbg")]
COLOUR_ENCODINGS = [
    *(f"{name}{bits}" for name in ("rgb", "bgr", "rgba", "bgra", *MOSAICS) for bits in (8, 16)),
    *("yuv422", "uyvy", "yuv422_yuy2", "yuyv", "nv12", "nv21", "nv24"),
]


def header(seconds, frame_id="camera"):
    return MessageBuilder(TYPES).header(round(seconds * 1e9), frame_id)


def raw(rows, width, height, encoding, seconds=1.0, padding=0, big=False, frame_id="camera"):
    """An Image whose buffer has these rows of samples, each followed by `padding` bytes."""
    rows = np.ascontiguousarray(rows, rows.dtype.newbyteorder(">" if big else "<"))
    rows = np.pad(rows.reshape(len(rows), -1).view(np.uint8), ((0, 0), (0, padding)), "edge")
    return TYPES["sensor_msgs/msg/Image"](
        header(seconds, frame_id), height, width, encoding, int(big), rows.shape[1], rows.ravel()
    )


def image(bgr, encoding="bgr8", seconds=1.0, padding=0, big=False, bits=16):
    height, width = bgr.shape[:2]
    if encoding.startswith(("yu", "uy", "nv")):
        rows = _yuv_rows(bgr, encoding, padding)
        return raw(rows, width, height, encoding, seconds, 0 if encoding == "nv24" else padding)
    name, deep = encoding.rstrip("816"), encoding.endswith("16")
    planes = dict(zip("bgr", np.moveaxis(bgr, 2, 0), strict=True))
    planes["m"] = (bgr @ (0.114, 0.587, 0.299)).round().astype(np.uint8)
    planes = {
        key: plane.astype("u2") << bits - 8 if deep else plane for key, plane in planes.items()
    }
    planes["a"] = np.full_like(planes["m"], 65535 if deep else 255)
    if name in MOSAICS:
        rows = planes["m"]
        for place, letter in enumerate(name[-4:]):
            sites = np.s_[place // 2 :: 2, place % 2 :: 2]
            rows[sites] = planes[letter][sites]
    else:
        rows = np.dstack([planes[letter] for letter in name.replace("mono", "m")])
    return raw(rows, width, height, encoding, seconds, padding, big)


def _yuv_rows(bgr, encoding, padding):
    """ITU-R BT.601, laid out as the V4L2 manual shows."""
    b, g, r = np.moveaxis(bgr / 255, 2, 0)
    y = np.uint8(16.5 + 65.481 * r + 128.553 * g + 24.966 * b)
    u = np.uint8(128.5 - 37.797 * r - 74.203 * g + 112 * b)
    v = np.uint8(128.5 + 112 * r - 93.786 * g - 18.214 * b)
    height = len(y)
    if encoding == "nv24":
        y, u, v = (np.pad(plane, ((0, 0), (0, padding))) for plane in (y, u, v))
        return np.vstack([y, np.dstack([u, v]).reshape(2 * height, -1)])
    if encoding in ("nv12", "nv21"):
        pair = [u, v] if encoding == "nv12" else [v, u]
        return np.vstack([y, np.dstack(pair)[::2, ::2].reshape(height // 2, -1)])
    if encoding in ("yuv422", "uyvy"):
        return np.dstack([u[:, ::2], y[:, ::2], v[:, ::2], y[:, 1::2]])
    return np.dstack([y[:, ::2], u[:, ::2], y[:, 1::2], v[:, ::2]])


def encoded(pixels, codec):
    """A picture file of BGR or grey pixels."""
    buffer = io.BytesIO()
    Image.fromarray(pixels[..., ::-1] if pixels.ndim == 3 else pixels).save(
        buffer, codec, quality=95
    )
    return buffer.getvalue()


def compressed(data, format, seconds=1.0):
    data = np.frombuffer(data, np.uint8)
    return TYPES["sensor_msgs/msg/CompressedImage"](header(seconds), format, data)


def depth(metres, form="32FC1", seconds=1.0, **options):
    """A depth image: 16UC1 or 32FC1, raw or with ` png` added. 0 metres is no reading."""
    height, width = metres.shape
    millimetres = (metres * 1000).round().astype(np.uint16)
    if form == "16UC1":
        return raw(millimetres, width, height, form, seconds, **options)
    if form == "32FC1":
        values = np.where(metres > 0, metres, np.nan).astype(np.float32)
        return raw(values, width, height, form, seconds, **options)
    scale, offset = 10100.0, -1009.0
    inverse = np.where(metres > 0, scale / np.maximum(metres, 0.2) + offset, 0).round()
    stored = millimetres if form == "16UC1 png" else inverse.astype(np.uint16)
    data = struct.pack("<iff", 0, scale, offset) + encoded(stored, "png")
    return compressed(data, f"{form[:5]}; compressedDepth png", seconds)


def camera_info(focal=500.0, d=(), model="plumb_bob", size=(640, 480), seconds=0.0):
    """A camera whose axis meets the middle of the image."""
    k = np.array([[focal, 0, size[0] / 2 - 0.5], [0, focal, size[1] / 2 - 0.5], [0, 0, 1]])
    p = np.column_stack([k, np.zeros(3)])
    roi = TYPES["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
    matrices = np.array(d, float), k.ravel(), np.eye(3).ravel(), p.ravel()
    return TYPES["sensor_msgs/msg/CameraInfo"](
        header(seconds), size[1], size[0], model, *matrices, 0, 0, roi
    )


def transforms(seconds, *links):
    """A TFMessage. Each link is a parent, a child, and the child's 4x4 pose in the parent."""
    make = {name: TYPES[f"geometry_msgs/msg/{name}"] for name in ("Vector3", "Quaternion")}
    entries = []
    for parent, child, pose in links:
        turn = make["Quaternion"](*Rotation.from_matrix(pose[:3, :3]).as_quat().tolist())
        transform = TYPES["geometry_msgs/msg/Transform"](
            make["Vector3"](*pose[:3, 3].tolist()), turn
        )
        stamped = TYPES["geometry_msgs/msg/TransformStamped"]
        entries.append(stamped(header(seconds, parent), child, transform))
    return TYPES["tf2_msgs/msg/TFMessage"](entries)


def malformed(bgr):
    """Raw and compressed frames that cannot be used, each with words that its error must have."""
    good, jpeg, png = image(bgr), encoded(bgr, "jpeg"), encoded(bgr, "png")

    def spoiled(**changes):
        fields = {name: getattr(good, name) for name in vars(good) if not name.startswith("_")}
        return type(good)(**{**fields, **changes})

    size_at = jpeg.index(b"\xff\xc0") + 5
    huge = jpeg[:size_at] + struct.pack(">HH", 9000, 9000) + jpeg[size_at + 4 :]
    return [
        (spoiled(data=good.data[:-1]), "bytes"),
        (spoiled(width=0, height=0, step=0, data=good.data[:0]), "empty"),
        (spoiled(step=good.width * 2), "step"),
        (spoiled(encoding="mono8", step=good.width), "bytes"),
        (spoiled(encoding="h264"), "unknown image encoding 'h264'"),
        (spoiled(encoding="32FC1"), "unknown image encoding"),
        (spoiled(encoding="yuyv", width=good.width - 1), "odd"),
        (spoiled(width=60000, height=60000, step=180000), "limit"),
        (compressed(jpeg[: len(jpeg) // 2], "jpeg"), "damaged"),
        (compressed(png[:200] + b"?" + png[201:], "png"), "damaged"),
        (compressed(b"", ""), "not a picture in JPEG, PNG"),
        (compressed(huge, "jpeg"), "limit"),
    ]
