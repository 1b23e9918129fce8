"""Cut-outs made ready to paste, and the canvas that they are pasted on."""

from __future__ import annotations

import math

import cv2
import numpy as np

from gabor_ica_detector.geometry.ellipses import ellipse_of
from gabor_ica_detector.geometry.transforms import project, similarity
from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import Backdrop, View

NOBODY = -1
SHADOW = 6  # pixels kept round a pasted sprite


def convex_outline(mask: Array) -> Array:
    """The convex hull of the centres of a mask's pixels."""
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return np.asarray(cv2.convexHull(np.concatenate(contours)).reshape(-1, 2) + 0.5)


def hull_of(view: View) -> Array:
    """The convex outline of a view's mask, made to touch each side of its box."""
    corners = (
        convex_outline(view.mask)[:, None] + np.array([(-1, -1), (1, -1), (-1, 1), (1, 1)]) / 2
    )
    points = np.clip(corners.reshape(-1, 2).astype(float), view.box[:2], view.box[2:])
    touches = []
    for side, limit in enumerate(view.box):
        gaps = abs(points[:, side % 2] - limit)
        nearest = points[gaps <= gaps.min() + 1].copy()
        nearest[:, side % 2] = limit
        touches.append(nearest)
    hull = cv2.convexHull(np.concatenate([points, *touches]).astype(np.float32))
    return hull.reshape(-1, 2).astype(float)


def hull_in_backdrop(view: View, backdrop: Backdrop) -> Array:
    """A view's hull, in the pixels of the backdrop that it was cut from."""
    return np.asarray((hull_of(view) / view.scale + view.origin) * backdrop.scale)


# OpenCV counts from the pixel's centre, and we from its corner.
_FROM_CORNERS = similarity(1, 0, -0.5, -0.5)
_TO_CORNERS = [similarity(2**octave, 0, 2**octave / 2, 2**octave / 2) for octave in range(16)]


class Texture:
    """A picture at halving sizes, so that it can be drawn at any scale without aliasing."""

    def __init__(self, image: Array) -> None:
        self._octaves = [image]
        while min(image.shape[:2]) >= 16:
            even = image[: image.shape[0] & ~1, : image.shape[1] & ~1]
            image = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            self._octaves.append(image)

    def draw(self, warp: Array, scale: float, size: tuple[int, int], border: int) -> Array:
        """Map it by a homography, which scales by about `scale`, onto a picture of `size`."""
        octave = min(max(0, int(math.log2(1.2 / scale))), len(self._octaves) - 1)
        warp = _FROM_CORNERS @ warp @ _TO_CORNERS[octave]
        return cv2.warpPerspective(self._octaves[octave], warp, size, borderMode=border)


class Sprite:
    """A picture with transparency, and the hull that stands for its extent."""

    def __init__(self, image: Array, alpha: Array, hull: Array | None = None) -> None:
        outline = convex_outline(alpha)
        hull = outline if hull is None else hull
        x, y, width, height = cv2.boundingRect(alpha)
        region = np.s_[y : y + height, x : x + width]
        premultiplied = cv2.cvtColor(
            cv2.merge([image[region], alpha[region]]), cv2.COLOR_RGBA2mRGBA
        )
        self.texture = Texture(cv2.copyMakeBorder(premultiplied, 2, 8, 2, 8, cv2.BORDER_CONSTANT))
        centre_x, centre_y, log_radius = ellipse_of(hull)[:3]
        self.colour = cv2.mean(image, alpha)[:3]
        self.radius = math.exp(log_radius)
        self.to_unit = similarity(1 / self.radius) @ similarity(
            1, 0, x - 2 - centre_x, y - 2 - centre_y
        )
        """From the texture to coordinates whose origin is the centre and whose unit the radius."""
        self.hull = (hull - (centre_x, centre_y)) / self.radius
        self.extent = (outline - (centre_x, centre_y)) / self.radius


class Canvas:
    """A BGR picture that remembers which object each pixel shows."""

    def __init__(self, pixels: Array) -> None:
        self.pixels = pixels
        self.owners = np.full(pixels.shape[:2], NOBODY, np.int16)

    def shown(self, count: int) -> Array:
        """About how many pixels show each of the first `count` owners."""
        return 4 * np.bincount(self.owners[::2, ::2].ravel() + 1, minlength=count + 1)[1:]

    def paste(self, sprite: Sprite, pose: Array, light: Array, owner: int) -> int:
        """Draw a sprite whose unit coordinates `pose` maps to pixels, and return its area.

        `light` is a 3x4 colour map; then a wave of shading (frequency across and down, phase,
        depth); then a shadow (offset across and down, depth).
        """
        left, top, width, height = cv2.boundingRect(project(sprite.extent, pose).astype(np.float32))
        left, top, size = left - SHADOW, top - SHADOW, (width + 2 * SHADOW, height + 2 * SHADOW)
        warp = pose @ sprite.to_unit
        warp[0] -= left * warp[2]
        warp[1] -= top * warp[2]
        scale = math.sqrt(abs(warp[0, 0] * warp[1, 1] - warp[0, 1] * warp[1, 0]))
        patch = sprite.texture.draw(warp, scale, size, cv2.BORDER_CONSTANT)
        if light[4, 2] > 0:
            shade = cv2.blur(cv2.extractChannel(patch, 3), (SHADOW + 1, SHADOW + 1))
            _darken(
                self.pixels, shade, left + int(light[4, 0]), top + int(light[4, 1]), light[4, 2]
            )
        return int(_blend(self.pixels, self.owners, patch, left, top, light, owner))


@kernel
def _darken(pixels: Array, shade: Array, left: int, top: int, depth: float) -> None:
    first, end = max(0, -left), min(shade.shape[1], pixels.shape[1] - left)
    strength = int(256 * depth)
    for row in range(max(0, -top), min(len(shade), len(pixels) - top) if first < end else 0):
        line, darkness = pixels[top + row, left + first :].reshape(-1), shade[row, first:]
        for column in range(end - first):
            keep = 65536 - strength * darkness[column]
            for channel in range(3 * column, 3 * column + 3):
                line[channel] = (line[channel] * keep) >> 16


@kernel
def _blend(
    pixels: Array, owners: Array, patch: Array, left: int, top: int, light: Array, owner: int
) -> int:
    rows, columns, _ = patch.shape
    waves = np.empty((2, columns), np.float32)
    for column in range(columns):
        waves[0, column] = math.cos(light[3, 0] * column) * light[3, 3]
        waves[1, column] = math.sin(light[3, 0] * column) * light[3, 3]
    area = 0
    for row in range(rows):
        phase = np.float32(light[3, 1] * row + light[3, 2])
        cos, sin, y = np.cos(phase), np.sin(phase), top + row
        for column in range(columns):
            x, alpha = left + column, patch[row, column, 3]
            area += alpha > 127
            if alpha == 0 or not (0 <= y < len(owners) and 0 <= x < owners.shape[1]):
                continue
            if alpha > 127:
                owners[y, x] = owner
            cover = np.float32(alpha)
            behind = np.float32(1) - cover * np.float32(1 / 255)
            gain = np.float32(1) + waves[0, column] * cos - waves[1, column] * sin
            blue, green, red = patch[row, column, 0], patch[row, column, 1], patch[row, column, 2]
            for channel in range(3):
                lit = light[channel, 0] * blue + light[channel, 1] * green + light[channel, 2] * red
                value = gain * lit + light[channel, 3] * cover + behind * pixels[y, x, channel]
                pixels[y, x, channel] = min(max(int(value + np.float32(0.5)), 0), 255)
    return area
