"""Random viewpoints, lights and exposures for composed scenes."""

from __future__ import annotations

import math

import cv2
import numpy as np

from gabor_ica_detector.model.types import Array
from gabor_ica_detector.teaching.sprites import similarity
from gabor_ica_detector.tune import T

LUMA = np.array([0.114, 0.587, 0.299])
_LEVELS = np.arange(256)[:, None] / 255


def pose(
    radius: float, angle: float, spot: Array, strain: float, rng: np.random.Generator
) -> Array:
    """A homography that puts the unit disc at `spot`, seen a little from one side."""
    stretch, shear, across, down = (strain * rng.standard_normal(4).clip(-2.2, 2.2)).tolist()
    slant, lean = T("slant", 0.09), T("lean", 0.06)
    tilt = [
        [1 + slant * stretch, slant * shear, 0],
        [slant * shear, 1 - slant * stretch, 0],
        [lean * across, lean * down, 1],
    ]
    return similarity(radius, angle, *spot) @ tilt


def light(radius: float, strain: float, rng: np.random.Generator) -> Array:
    """One object's brightness, tint, vividness, haze and shading, as `Canvas.paste` takes them."""
    draws = strain * rng.standard_normal(12).clip(-2.2, 2.2)
    vividness = 1 + T("sat", 0.14) * draws[0]
    gains = np.exp(T("gain", 0.2) * draws[1] - 0.04 + T("tint", 0.04) * draws[2:5])
    result = np.empty((4, 4))
    result[:3, :3] = gains[:, None] * (vividness * np.eye(3) + (1 - vividness) * LUMA)
    result[:3, 3] = T("haze", 0.03) * draws[5]
    result[3] = (
        1.8 * draws[6] / radius,
        1.8 * draws[7] / radius,
        7 * rng.random(),
        T("shade", 0.16) * draws[8],
    )
    return result


def shadow(rng: np.random.Generator) -> Array:
    """The shadow that an object casts, if any."""
    return np.array([*rng.uniform(-3.9, 3.9, 2), max(0, rng.uniform(-0.4, 0.7))])


def recolouring(rng: np.random.Generator) -> Array:
    """A colour map that gives generated clutter new hues half of the time."""
    return np.eye(3)[rng.permutation(3)] if rng.random() < 0.5 else np.eye(3)


def expose(pixels: Array, grain: Array, grey: bool, rng: np.random.Generator) -> Array:
    """Give a scene an exposure, a colour cast, a focus and noise drawn from `grain`."""
    gains = np.exp(rng.normal(-0.08, T("expo", 0.25)) + rng.normal(0, T("cast", 0.06), 3))
    curve = np.clip(_LEVELS ** math.exp(rng.normal(0, 0.17)) * gains * 255, 0, 255)
    pixels = cv2.LUT(pixels, curve.astype(np.uint8)[:, None])
    focus = rng.random()
    if focus < 0.4:
        pixels = cv2.GaussianBlur(pixels, (5, 5), 0.4 + 6 * focus**2)
    elif focus > 0.75:
        pixels = cv2.addWeighted(pixels, 1.7, cv2.blur(pixels, (3, 3)), -0.7, 0)
    height, width = pixels.shape[:2]
    y, x = rng.integers(0, len(grain) - max(height, width), 2)
    noise = grain[y : y + height, x : x + width]
    pixels = cv2.addWeighted(pixels, 1, noise, 7 * rng.random() ** 3, 0, dtype=cv2.CV_8U)
    if grey:
        pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return pixels
