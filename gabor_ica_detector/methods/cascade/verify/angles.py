"""A steady angle for a solid that is seen between its views.

No view fits it well there, and ICP settles now on one of its parts and now on another, at angles
up to 20 degrees apart. The retrieval descriptors of all the face's views see the whole object, so
their vote changes smoothly.
"""

from __future__ import annotations

import math

import numpy as np

from gabor_ica_detector.geometry.transforms import rotation_and_scale
from gabor_ica_detector.kernels.compilation import kernel
from gabor_ica_detector.kernels.pyramid import Pyramid, scale_of
from gabor_ica_detector.kernels.simd import WIDTH, load, splat, store, total
from gabor_ica_detector.methods.cascade.verify import evidence
from gabor_ica_detector.methods.cascade.verify.gallery import Gallery
from gabor_ica_detector.methods.cascade.verify.matcher import Matches
from gabor_ica_detector.methods.cascade.verify.retrieval import ROW, SECTORS, describe
from gabor_ica_detector.model.types import Array

LOOSE_FIT, TIGHT_FIT = 0.72, 0.88  # `evidence.HALF`; between these, ICP's angle takes over
FEWEST_VIEWS = 3  # of a face that is voted on
MOST_ASPECT = 0.7  # its log; a more slender outline leaves ICP no doubt
REACH = 3  # sectors on either side of ICP's angle
TEMPERATURE = 0.25  # the similarity for which a vote counts e times as much


class AngleVote:
    """Corrects the angles of loosely aligned views."""

    def __init__(self, gallery: Gallery) -> None:
        registration, shapes = gallery.registration, gallery.templates.shape
        self._faces = registration.reference
        self._descriptors = gallery.templates.descriptor.astype(np.float32)
        self._offsets = np.angle(rotation_and_scale(registration.from_reference))
        self._voted = (np.bincount(self._faces)[self._faces] >= FEWEST_VIEWS) & (
            np.hypot(shapes[:, 0], shapes[:, 1]) < MOST_ASPECT
        )
        self._voted &= registration.symmetry == 1

    def __call__(self, pyramid: Pyramid, matches: Matches, rows: Array, clockwise: Array) -> Array:
        """Return these rows' angles from their faces' references, given ICP's, in radians."""
        templates = matches.templates[rows]
        shares = np.interp(matches.measures[rows, evidence.HALF], (LOOSE_FIT, TIGHT_FIT), (1, 0))
        angles, gallery = clockwise.copy(), (self._descriptors, self._offsets, self._faces)
        for at in np.flatnonzero(shares * self._voted[templates]).tolist():
            seen = self._faces[templates[at]], matches.poses[rows[at]], clockwise[at]
            angles[at] += shares[at] * _vote(*pyramid, *gallery, *seen)
        return angles


@kernel
def _vote(
    pixels: Array,
    octaves: Array,
    descriptors: Array,
    offsets: Array,
    faces: Array,
    face: int,
    pose: Array,
    angle: float,
) -> float:
    """The mean of the angles near `angle`, less it, each weighted by a view's similarity there."""
    length, sector = SECTORS * ROW, 2 * math.pi / SECTORS
    twice = np.empty(2 * length, np.float32)
    describe(pixels, octaves, pose[0, 2], pose[1, 2], scale_of(pose), twice[:length])
    for at in range(0, length, WIDTH):
        store(twice, length + at, load(twice, at))
    turns = weights = 0.0
    for view in range(len(faces)):
        if faces[view] != face:
            continue
        nearest = round((angle - offsets[view]) / sector)
        for turn in range(nearest - REACH, nearest + REACH + 1):
            own, seen = view * length, turn % SECTORS * ROW
            a = b = c = d = splat(0)  # four sums, so that none waits for the one before
            for at in range(0, length, 4 * WIDTH):
                a += load(descriptors, own + at) * load(twice, seen + at)
                b += load(descriptors, own + at + WIDTH) * load(twice, seen + at + WIDTH)
                c += load(descriptors, own + at + 2 * WIDTH) * load(twice, seen + at + 2 * WIDTH)
                d += load(descriptors, own + at + 3 * WIDTH) * load(twice, seen + at + 3 * WIDTH)
            weight = math.exp(total(a + b + c + d) / TEMPERATURE)
            turns += weight * (turn * sector + offsets[view] - angle)
            weights += weight
    return turns / weights
