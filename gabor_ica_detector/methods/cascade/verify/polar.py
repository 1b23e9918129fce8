"""Describe a patch in polar coordinates, where a turn of the object is a shift of the rows."""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.matching.compiled import kernel
from gabor_ica_detector.matching.lanes import WIDTH, load, ramp, sqrt, store
from gabor_ica_detector.matching.pyramid import octave_for, sample
from gabor_ica_detector.model.types import Array

SECTORS, RINGS = 32, 8
CHANNELS = 5  # edge direction against the radius (two), lightness, redness, yellowness
ROW = CHANNELS * RINGS
RING = 0.15  # width of a ring, in radii
_TURNS = np.arange(2 * SECTORS + 1) * np.pi / SECTORS
_COSINES, _SINES = np.cos(_TURNS).astype(np.float32), np.sin(_TURNS).astype(np.float32)


@kernel
def describe(pixels: Array, octaves: Array, x: float, y: float, radius: float, out: Array) -> None:
    """Fill float32 (2 x SECTORS, CHANNELS, RINGS) with the sectors twice over.

    Each sector of each ring is read at 3x3 points, and pools the four squares between them.
    """
    octave = octave_for(octaves, 0.5 * RING * radius)
    x32, y32, ring = np.float32(x), np.float32(y), np.float32(RING * radius)
    spokes = np.empty((2 * SECTORS + 1, 3, 3, RINGS), np.float32)
    for spoke in range(2 * SECTORS + 1):
        for part in range(3):
            reach = (ramp() + 0.5 * part) * ring
            blue, green, red = sample(
                pixels, octave, reach * _COSINES[spoke] + x32, reach * _SINES[spoke] + y32
            )
            at = (spoke * 3 + part) * 3 * WIDTH
            store(spokes, at, blue)
            store(spokes, at + WIDTH, green)
            store(spokes, at + 2 * WIDTH, red)
    zero = ramp() * 0
    for sector in range(SECTORS):
        cos = sin = blue = green = red = zero
        for square in range(4):
            at = ((2 * sector + square // 2) * 3 + square % 2) * 3 * WIDTH
            # A step round the circle is this much shorter than a step outwards, at most 2.5 times.
            arc = 1 / ((ramp() + (0.25 + 0.5 * (square % 2))) * (2 * math.pi / SECTORS) + 0.1)
            radial = tangential = mixed = light = zero
            for channel in range(3):
                near, far = load(spokes, at), load(spokes, at + 3 * WIDTH)
                next_near, next_far = load(spokes, at + 9 * WIDTH), load(spokes, at + 12 * WIDTH)
                outwards = far + next_far - near - next_near
                around = (next_near + next_far - near - far) * arc
                radial, tangential = radial + outwards * outwards, tangential + around * around
                mixed += outwards * around
                light += near
                if channel == 0:
                    blue += far + next_near
                elif channel == 1:
                    green += far + next_near
                else:
                    red += far + next_near
                at += WIDTH
            noise = light * 0.07 + 16
            gain = 0.25 / (radial + tangential + noise * noise)
            cos, sin = cos + (radial - tangential) * gain, sin + mixed * gain * 2
        light, redness, yellowness = blue + green + red, red - green, (red + green) * 0.5 - blue
        gain = 1 / (light * 0.2 + 80 + sqrt(redness * redness + yellowness * yellowness))
        for at in (sector * ROW, (sector + SECTORS) * ROW):
            store(out, at, cos)
            store(out, at + RINGS, sin)
            store(out, at + 2 * RINGS, sqrt(light * (1 / 6120)))
            store(out, at + 3 * RINGS, redness * gain)
            store(out, at + 4 * RINGS, yellowness * gain)


def sample_points() -> Array:
    """The middle of each (sector, ring), in radii from the centre."""
    turns = np.exp(2j * np.pi * (np.arange(SECTORS)[:, None] + 0.5) / SECTORS)
    points = turns * (np.arange(RINGS) + 0.5) * RING
    return np.stack([points.real, points.imag], axis=-1)
