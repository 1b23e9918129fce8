"""A view padded as if it were a frame, so that the kernels which read frames can read it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from gabor_ica_detector.geometry.ellipses import ellipse_of
from gabor_ica_detector.geometry.transforms import similarity
from gabor_ica_detector.kernels.pyramid import Pyramid, build_pyramid, cut
from gabor_ica_detector.kernels.simd import WIDTH
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import View
from gabor_ica_detector.teaching.sprites import hull_of

PAD = 12


@dataclass(frozen=True, eq=False)
class PaddedView:
    """A view padded by PAD. Its unit coordinates have the centre at 0 and a radius of 1."""

    image: Array
    pyramid: Pyramid
    mask: Array
    depth: Array
    """How far each pixel lies inside the mask."""
    hull: Array
    ellipse: Array

    @classmethod
    def of(cls, view: View) -> PaddedView:
        """A view with no surroundings gets a plain backdrop that shows its outline."""
        image = cv2.copyMakeBorder(view.image, PAD, PAD, PAD, PAD, cv2.BORDER_REPLICATE)
        mask, hull = np.pad(view.mask, PAD), hull_of(view) + PAD
        if view.backdrop is None:
            rim = cv2.subtract(mask, cv2.erode(mask, np.ones((5, 5))))
            image[mask == 0] = 235 if np.mean(cv2.mean(image, rim)[:3]) < 128 else 20
        depth = cv2.distanceTransform(mask, cv2.DIST_L2, 3)
        return cls(image, build_pyramid(image), mask, depth, hull, ellipse_of(hull))

    @property
    def radius(self) -> float:
        """In pixels."""
        return math.exp(self.ellipse[2])

    @property
    def pose(self) -> Array:
        """The 3x3 map from unit coordinates to pixels."""
        return similarity(self.radius, 0, *self.ellipse[:2])

    def to_unit(self, points: Array) -> Array:
        """Convert points from pixels."""
        return np.asarray((points - self.ellipse[:2]) / self.radius)

    def read(self, image: Array, points: Array, step: float = 1.0) -> Array:
        """Interpolate at (rows, columns, 2) unit points a picture with pixels `step` wide."""
        places = (points * self.radius + self.ellipse[:2]) / step - 0.5
        return np.asarray(cv2.remap(image, places.astype(np.float32), None, cv2.INTER_LINEAR))

    def reduced(self, step: float, blur: float) -> Array:
        """The picture as float32, with pixels `step` wide, blurred by so many of those."""
        rows, columns = (math.ceil(side / step / WIDTH) * WIDTH for side in self.mask.shape)
        planes = np.empty((3, rows, columns), np.float32)
        cut(*self.pyramid, similarity(step)[:2], 0, 0, planes)
        return np.asarray(cv2.GaussianBlur(cv2.merge(list(planes)), (0, 0), blur))
