"""The drawn parts on a robot's table, seen by a tilted colour and depth camera, with true poses.

The table is the plane z = 0 of `base_link`, whose z points up.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from gabor_ica_detector.demo.parts import SIDE, draw_parts
from gabor_ica_detector.demo.scene import HEIGHT, WIDTH, draw_table
from gabor_ica_detector.model.faces import faces_of
from gabor_ica_detector.model.library import LibraryContents
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.pose.camera import Camera
from gabor_ica_detector.pose.rigid import rigid

BASE_FRAME, CAMERA_FRAME = "base_link", "camera_optical_frame"
CAMERA = Camera(
    np.array([[600, 0, WIDTH / 2 - 0.5], [0, 600, HEIGHT / 2 - 0.5], [0, 0, 1]]),
    size=(WIDTH, HEIGHT),
)

# In metres.
TABLE_MIDDLE = (0.5, 0.0, 0.0)
THICKNESS = 0.005
_RANGE = 0.5
_RING_RADIUS = 0.095
_DEPTH_NOISE = 0.001
_PART_PIXEL = 0.1 / SIDE
_TABLE_PIXEL = 0.001

_WALL_LAYERS = 3
_WALL_SHADE = 0.6
_FACING_DOWN = Rotation.from_euler("x", math.pi)


class LaidPart(NamedTuple):
    """A part whose middle is x, y metres from the table's middle, turned by `yaw` radians."""

    label: str
    x: float
    y: float
    yaw: float = 0.0
    top: float = THICKNESS
    """The height of its top face."""

    @property
    def pose(self) -> Array:
        """(4, 4), in `base_link`: of the middle of the top face, with z into it."""
        turn = Rotation.from_euler("z", self.yaw) * _FACING_DOWN
        return rigid(np.add(TABLE_MIDDLE, (self.x, self.y, self.top)), turn)

    def true_pose(self, library: LibraryContents) -> Array:
        """(4, 4), in `base_link`: that pose at the taught anchor, which is the right answer."""
        face = next(face for face in faces_of(library) if face.reference.label == self.label)
        view = face.reference
        anchor = np.divide(face.anchors[view], view.scale) + view.origin
        return self.pose @ rigid((*(anchor - SIDE / 2) * _PART_PIXEL, 0))


def camera_pose(tilt: float, heading: float = 0.0, roll: float = 0.0) -> Array:
    """(4, 4), in `base_link`, of a camera that looks at the table's middle from half a metre.

    It leans by `tilt` from straight down, towards `heading`, and turns by `roll` about its own
    axis. All are in radians.
    """
    turn = Rotation.from_euler("ZXZ", (heading, math.pi + tilt, roll))
    return rigid(TABLE_MIDDLE - _RANGE * turn.as_matrix()[:, 2], turn)


def random_scene(tilt: float, random: np.random.Generator) -> tuple[list[LaidPart], Array]:
    """Lay the parts in a ring, and pose a camera that leans by `tilt` radians in any direction."""
    labels = list(draw_parts())
    start, heading, roll, *yaws = random.uniform(0, math.tau, 3 + len(labels))
    places = _RING_RADIUS * np.exp(1j * (start + np.arange(len(labels)) * math.tau / len(labels)))
    parts = list(map(LaidPart, labels, places.real, places.imag, yaws))
    return parts, camera_pose(tilt, heading, roll)


def photograph(parts: Iterable[LaidPart], viewpoint: Array, seed: int = 0) -> tuple[Array, Array]:
    """Return the BGR frame and the noisy float32 depth in metres, from a (4, 4) camera pose."""
    to_camera, cutouts = np.linalg.inv(viewpoint), draw_parts()
    table = to_camera @ rigid(TABLE_MIDDLE, _FACING_DOWN)
    pixels, depth = _warp(draw_table(), _TABLE_PIXEL, table, tiled=True)
    for part in sorted(parts, key=lambda part: part.top):
        for below in np.linspace(THICKNESS, 0, _WALL_LAYERS + 1):
            face = to_camera @ part.pose @ rigid((0, 0, below))
            layer, layer_depth = _warp(cutouts[part.label], _PART_PIXEL, face, tiled=False)
            cover = layer[..., 3].astype(np.float32) / 255
            colour = cv2.convertScaleAbs(layer[..., :3], alpha=_WALL_SHADE if below else 1)
            pixels = cv2.blendLinear(colour, pixels, cover, 1 - cover)
            depth = np.where(cover > 0.5, layer_depth, depth)
    noise = np.random.default_rng(seed).normal(0, _DEPTH_NOISE, depth.shape)
    return pixels, (depth + noise).astype(np.float32)


def _warp(texture: Array, pixel: float, pose: Array, tiled: bool) -> tuple[Array, Array]:
    """Project a texture that is centred in the xy plane of a (4, 4) pose, and its depth."""
    origin = (np.array(texture.shape[1::-1]) - 1) / 2
    to_metres = np.array(
        [[pixel, 0, -pixel * origin[0]], [0, pixel, -pixel * origin[1]], [0, 0, 1]]
    )
    homography = CAMERA.matrix @ pose[:3, [0, 1, 3]] @ to_metres
    border = cv2.BORDER_REFLECT if tiled else cv2.BORDER_CONSTANT
    picture = cv2.warpPerspective(texture, homography, (WIDTH, HEIGHT), borderMode=border)
    a, b, c = np.linalg.inv(homography)[2]
    return picture, 1 / (a * np.arange(WIDTH) + b * np.arange(HEIGHT)[:, None] + c)
