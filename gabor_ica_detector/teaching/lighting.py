"""Photometric augmentation: how objects and scenes are lit, and how the camera exposes them.

Each spread is a standard deviation at an augmentation strength of 1.
"""

from __future__ import annotations

import math

import cv2
import numpy as np

from gabor_ica_detector.model.types import Array
from gabor_ica_detector.teaching.viewpoints import truncated_normal

LUMA = np.array([0.114, 0.587, 0.299])
WARMTH = np.array([-1, 0.1, 0.7])  # how a warmer lamp changes blue, green and red

# One object's light. Gains, saturation and contrast are logarithms.
GAIN, GAIN_SPREAD = -0.06, 0.18
SATURATION_SPREAD, CONTRAST_SPREAD = 0.13, 0.12
TINT_SPREAD, WARMTH_SPREAD = 0.03, 0.05  # of each channel alone, and along WARMTH
HAZE_SPREAD = 0.02  # of full brightness, added to all channels
SHADING_FREQUENCY, SHADING_DEPTH = 1.8, 0.15  # radians a radius, and the share of the brightness
SHADOWS = (-3.9, -3.9, -0.4), (3.9, 3.9, 0.7)  # offsets in pixels, and a depth; none if negative

# The whole scene's exposure.
EXPOSURE, EXPOSURE_SPREAD = -0.08, 0.25
CAST_SPREAD, SCENE_WARMTH_SPREAD, GAMMA_SPREAD = 0.04, 0.07, 0.17
BLURRED_SHARE, SHARPENED_SHARE = 0.4, 0.25
MOST_NOISE = 7  # grey levels; most scenes get far less
GRAIN = 32  # the deviation of the stored noise
_LEVELS = np.arange(256)[:, None] / 255


def lights(radii: Array, colours: Array, strength: Array, rng: np.random.Generator) -> Array:
    """Each object's brightness, contrast, tint, shading and shadow, for `Canvas.paste`.

    `radii` (pixels) and `strength` have one number an object. `colours`, (count, 3) BGR, are their
    means, about which the contrast changes. The result is float32 (count, 5, 4).
    """
    count = len(radii)
    draws = strength[:, None] * truncated_normal((count, 11), rng)
    saturation = np.exp(SATURATION_SPREAD * draws[:, :1, None])
    tints = TINT_SPREAD * draws[:, 2:5] + WARMTH_SPREAD * draws[:, 9:10] * WARMTH
    gains = np.exp(GAIN_SPREAD * draws[:, 1:2] + GAIN + tints)
    maps = gains[:, :, None] * (saturation * np.eye(3) + (1 - saturation) * LUMA)
    contrast = np.exp(CONTRAST_SPREAD * draws[:, 10:, None])
    result = np.zeros((count, 5, 4), np.float32)
    result[:, :3, :3] = contrast * maps
    haze = HAZE_SPREAD * draws[:, 5:6, None]
    result[:, :3, 3:] = (1 - contrast) * maps @ colours[:, :, None] / 255 + haze
    result[:, 3, :2] = SHADING_FREQUENCY * draws[:, 6:8] / radii[:, None]
    result[:, 3, 2], result[:, 3, 3] = 7 * rng.random(count), SHADING_DEPTH * draws[:, 8]
    result[:, 4, :3] = rng.uniform(*SHADOWS, (count, 3))
    return result


def recolouring(rng: np.random.Generator) -> Array:
    """A 3x4 colour map that gives generated clutter another contrast, and often other hues."""
    saturation, contrast = rng.uniform(0.3, 1.3), rng.uniform(0.7, 1.6)
    hues = np.eye(3)[rng.permutation(3)] if rng.random() < 0.4 else np.eye(3)
    colours = contrast * (saturation * hues + (1 - saturation) * LUMA)
    warmth = rng.normal(0.04, 0.08) * WARMTH[:, None]
    return np.c_[colours, np.full(3, 110 * (1 - contrast))] * (1 + warmth)


def make_grain(rng: np.random.Generator) -> Array:
    """Sensor noise for `expose`: uint8 about 128, with a deviation of GRAIN."""
    return (128.5 + GRAIN * rng.standard_normal((768, 768, 3), np.float32).clip(-3.9, 3.9)).astype(
        np.uint8
    )


def expose(pixels: Array, grain: Array, grey: bool, rng: np.random.Generator) -> Array:
    """Give a scene an exposure, a colour cast, a focus and noise drawn from `grain`."""
    exposure = rng.normal(EXPOSURE, EXPOSURE_SPREAD) + rng.normal(0, CAST_SPREAD, 3)
    gains = np.exp(exposure + rng.normal(0, SCENE_WARMTH_SPREAD) * WARMTH)
    curve = np.clip(_LEVELS ** math.exp(rng.normal(0, GAMMA_SPREAD)) * gains * 255, 0, 255)
    pixels = cv2.LUT(pixels, curve.astype(np.uint8)[:, None])
    focus = rng.random()
    if focus < BLURRED_SHARE:
        pixels = cv2.GaussianBlur(pixels, (5, 5), 0.4 + 6 * focus**2)
    elif focus > 1 - SHARPENED_SHARE:
        pixels = cv2.addWeighted(pixels, 1.7, cv2.blur(pixels, (3, 3)), -0.7, 0)
    height, width = pixels.shape[:2]
    y, x = rng.integers(0, len(grain) - max(height, width), 2)
    strength = MOST_NOISE / GRAIN * rng.random() ** 3
    noise = grain[y : y + height, x : x + width]
    pixels = cv2.addWeighted(pixels, 1, noise, strength, -128 * strength)
    if grey:
        pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return pixels
