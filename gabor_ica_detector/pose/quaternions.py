"""Quaternions x, y, z, w, one at a time.

SciPy's `Rotation` takes 0.2 to 0.5 ms a call, and a frame needs one for each object and TF link.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from gabor_ica_detector.model.types import Array


def quaternion_of(pose: Array) -> list[float]:
    """Return x, y, z, w of a (4, 4) pose's rotation, with w >= 0."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = pose[:3, :3].tolist()
    # Each row is a multiple of the quaternion. The longest is the least rounded (Shepperd, 1978).
    rows = (
        (1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
        (xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
        (xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
        (zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz),
    )
    longest = rows[max(range(4), key=lambda row: rows[row][row])]
    return _unit(longest, -1 if longest[3] < 0 else 1)


def rotation_of(quaternion: Sequence[float] | Array) -> list[list[float]]:
    """Return the 3x3 matrix of a quaternion of any length but 0."""
    x, y, z, w = _unit(quaternion)
    return [
        [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
        [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
        [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
    ]


def slerp(start: Sequence[float], end: Sequence[float], share: float) -> list[float]:
    """Turn at an even rate, the shorter way, for a `share` of the way from `start` to `end`."""
    cosine = math.fsum(a * b for a, b in zip(_unit(start), _unit(end), strict=True))
    angle = max(math.acos(min(abs(cosine), 1)), 1e-9)
    pairs = zip(_unit(start), _unit(end, -1 if cosine < 0 else 1), strict=True)
    return _unit(
        [math.sin((1 - share) * angle) * a + math.sin(share * angle) * b for a, b in pairs]
    )


def _unit(quaternion: Sequence[float] | Array, sign: int = 1) -> list[float]:
    if not (length := math.hypot(*quaternion)):
        raise ValueError("a quaternion is all zeros")
    return [sign * part / length for part in quaternion]
