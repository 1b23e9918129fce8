"""Random viewpoints, lights and exposures for composed scenes."""

from __future__ import annotations

import math

import cv2
import numpy as np

from gabor_ica_detector.model.types import Array

LUMA = np.array([0.114, 0.587, 0.299])
WARMTH = np.array([-1, 0.1, 0.7])  # how a warmer lamp changes blue, green and red
GRAIN = 32
_LEVELS = np.arange(256)[:, None] / 255


def poses(
    radii: Array, angles: Array, spots: Array, strain: float, rng: np.random.Generator
) -> Array:
    """Homographies that put the unit disc at `spots`, each seen a little from one side."""
    draws = strain * rng.standard_normal((4, len(radii))).clip(-2.2, 2.2)
    stretch, shear = 0.09 * draws[:2]
    across, down = 0.08 * draws[2:]
    cos, sin, zero = radii * np.cos(angles), radii * np.sin(angles), np.zeros(len(radii))
    tilts = [[1 + stretch, shear, zero], [shear, 1 - stretch, zero], [across, down, zero + 1]]
    moves = [[cos, -sin, spots[:, 0]], [sin, cos, spots[:, 1]], [zero, zero, zero + 1]]
    return np.asarray(np.transpose(moves, (2, 0, 1)) @ np.transpose(tilts, (2, 0, 1)))


def lights(radii: Array, colours: Array, strain: Array, rng: np.random.Generator) -> Array:
    """Each object's brightness, contrast, tint, shading and shadow, for `Canvas.paste`.

    `colours` are the objects' mean colours, about which their contrast changes.
    """
    count = len(radii)
    draws = strain[:, None] * rng.standard_normal((count, 11)).clip(-2.2, 2.2)
    vividness = np.exp(0.13 * draws[:, :1, None])
    tints = 0.03 * draws[:, 2:5] + 0.05 * draws[:, 9:10] * WARMTH
    gains = np.exp(0.18 * draws[:, 1:2] - 0.06 + tints)
    maps = gains[:, :, None] * (vividness * np.eye(3) + (1 - vividness) * LUMA)
    contrast = np.exp(0.12 * draws[:, 10:, None])
    result = np.zeros((count, 5, 4), np.float32)
    result[:, :3, :3] = contrast * maps
    haze = 0.02 * draws[:, 5:6, None]
    result[:, :3, 3:] = (1 - contrast) * maps @ colours[:, :, None] / 255 + haze
    result[:, 3, :2] = 1.8 * draws[:, 6:8] / radii[:, None]
    result[:, 3, 2], result[:, 3, 3] = 7 * rng.random(count), 0.15 * draws[:, 8]
    result[:, 4, :3] = rng.uniform((-3.9, -3.9, -0.4), (3.9, 3.9, 0.7), (count, 3))
    return result


def recolouring(rng: np.random.Generator) -> Array:
    """A 3x4 colour map that gives generated clutter another contrast, and often other hues."""
    vividness, contrast = rng.uniform(0.3, 1.3), rng.uniform(0.7, 1.6)
    hues = np.eye(3)[rng.permutation(3)] if rng.random() < 0.4 else np.eye(3)
    colours = contrast * (vividness * hues + (1 - vividness) * LUMA)
    warmth = rng.normal(0.04, 0.08) * WARMTH[:, None]
    return np.c_[colours, np.full(3, 110 * (1 - contrast))] * (1 + warmth)


def make_grain(rng: np.random.Generator) -> Array:
    """Sensor noise for `expose`: uint8 about 128, with a deviation of GRAIN."""
    return (128.5 + GRAIN * rng.standard_normal((768, 768, 3), np.float32).clip(-3.9, 3.9)).astype(
        np.uint8
    )


def expose(pixels: Array, grain: Array, grey: bool, rng: np.random.Generator) -> Array:
    """Give a scene an exposure, a colour cast, a focus and noise drawn from `grain`."""
    gains = np.exp(rng.normal(-0.08, 0.25) + rng.normal(0, 0.04, 3) + rng.normal(0, 0.07) * WARMTH)
    curve = np.clip(_LEVELS ** math.exp(rng.normal(0, 0.17)) * gains * 255, 0, 255)
    pixels = cv2.LUT(pixels, curve.astype(np.uint8)[:, None])
    focus = rng.random()
    if focus < 0.4:
        pixels = cv2.GaussianBlur(pixels, (5, 5), 0.4 + 6 * focus**2)
    elif focus > 0.75:
        pixels = cv2.addWeighted(pixels, 1.7, cv2.blur(pixels, (3, 3)), -0.7, 0)
    height, width = pixels.shape[:2]
    y, x = rng.integers(0, len(grain) - max(height, width), 2)
    strength = 7 / GRAIN * rng.random() ** 3
    noise = grain[y : y + height, x : x + width]
    pixels = cv2.addWeighted(pixels, 1, noise, strength, -128 * strength)
    if grey:
        pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return pixels
