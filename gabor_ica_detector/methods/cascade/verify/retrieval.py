"""Template retrieval: polar descriptors, in which a turn of the object is a shift of the rows."""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.kernels.byte_simd import new_spots
from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.kernels.pyramid import aim, octave_for, read
from gabor_ica_detector.kernels.simd import WIDTH, load, ramp, splat, sqrt, store
from gabor_ica_detector.model.types import Array

SECTORS, RINGS = 32, 8
CHANNELS = 5  # edge direction against the radius (two), lightness, redness, yellowness
ROW = CHANNELS * RINGS
HARMONICS = 13  # round the circle; finer detail would not survive a rough centre
RING = 0.15  # width of a ring, in radii
SPOKES = 5  # that are read together, of 2 x SECTORS + 1
_TURNS = np.arange(2 * SECTORS + 1) * np.pi / SECTORS
_COSINES, _SINES = np.cos(_TURNS).astype(np.float32), np.sin(_TURNS).astype(np.float32)


@kernel
def describe(pixels: Array, octaves: Array, x: float, y: float, radius: float, out: Array) -> None:
    """Fill float32 (SECTORS, CHANNELS, RINGS).

    Each sector of each ring is read at 3x3 points, and pools the four squares between them.
    """
    octave = octave_for(octaves, 0.5 * RING * radius)
    x32, y32, ring = np.float32(x), np.float32(y), np.float32(RING * radius)
    spokes = np.empty((2 * SECTORS + 1, 3, 3, RINGS), np.float32)
    spots = new_spots()
    for first in range(0, 2 * SECTORS + 1, SPOKES):
        for slot in range(3 * SPOKES):
            reach, spoke = (ramp() + 0.5 * (slot % 3)) * ring, first + slot // 3
            aim(spots, slot, octave, reach * _COSINES[spoke] + x32, reach * _SINES[spoke] + y32)
        for slot in range(3 * SPOKES):
            blue, green, red = read(pixels, octave, spots, slot)
            at = (first * 3 + slot) * 3 * WIDTH
            store(spokes, at, blue)
            store(spokes, at + WIDTH, green)
            store(spokes, at + 2 * WIDTH, red)
    zero = splat(0)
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
        at = sector * ROW
        store(out, at, cos)
        store(out, at + RINGS, sin)
        store(out, at + 2 * RINGS, sqrt(light * (1 / 6120)))
        store(out, at + 3 * RINGS, redness * gain)
        store(out, at + 4 * RINGS, yellowness * gain)


def spectra(descriptors: Array) -> Array:
    """Lay (views, SECTORS x ROW) weights out for `correlate`, eight views to a block."""
    padded = np.pad(descriptors.astype(np.float32), ((0, -len(descriptors) % WIDTH), (0, 0)))
    waves = np.fft.rfft(padded.reshape(-1, WIDTH, SECTORS, ROW), axis=2)[:, :, :HARMONICS] * (
        2 / SECTORS
    )
    waves[:, :, 0] /= 2
    return (
        np.stack([waves.real, waves.imag], -1)
        .transpose(0, 2, 3, 4, 1)
        .astype(np.float32, order="C")
    )


@kernel
def correlate(description: Array, blocks: Array) -> Array:
    """Multiply a description with each view's weights at every turn: (SECTORS, views)."""
    waves = np.empty((HARMONICS, 2, ROW), np.float32)
    for harmonic in range(HARMONICS):
        for at in range(0, ROW, WIDTH):
            real = imaginary = splat(0)
            for sector in range(SECTORS):
                value = load(description, sector * ROW + at)
                phase = 2 * (harmonic * sector % SECTORS)
                real, imaginary = real + value * _COSINES[phase], imaginary - value * _SINES[phase]
            store(waves, 2 * harmonic * ROW + at, real)
            store(waves, (2 * harmonic + 1) * ROW + at, imaginary)
    out = np.empty((SECTORS, len(blocks) * WIDTH), np.float32)
    products = np.empty((HARMONICS, 2, WIDTH), np.float32)
    for block in range(len(blocks)):
        for harmonic in range(HARMONICS):
            real = imaginary = splat(0)
            for feature in range(ROW):
                at = ((block * HARMONICS + harmonic) * ROW + feature) * 2 * WIDTH
                own_real, own_imaginary = load(blocks, at), load(blocks, at + WIDTH)
                a, b = waves[harmonic, 0, feature], waves[harmonic, 1, feature]
                real += own_real * a + own_imaginary * b
                imaginary += own_real * b - own_imaginary * a
            store(products, 2 * harmonic * WIDTH, real)
            store(products, (2 * harmonic + 1) * WIDTH, imaginary)
        for turn in range(SECTORS):
            value = splat(0)
            for harmonic in range(HARMONICS):
                at, phase = 2 * harmonic * WIDTH, 2 * (harmonic * turn % SECTORS)
                value += (
                    load(products, at) * _COSINES[phase]
                    - load(products, at + WIDTH) * _SINES[phase]
                )
            store(out, (turn * len(blocks) + block) * WIDTH, value)
    return out


def sample_points() -> Array:
    """The middle of each (sector, ring), in radii from the centre."""
    turns = np.exp(2j * np.pi * (np.arange(SECTORS)[:, None] + 0.5) / SECTORS)
    points = turns * (np.arange(RINGS) + 0.5) * RING
    return np.stack([points.real, points.imag], axis=-1)
