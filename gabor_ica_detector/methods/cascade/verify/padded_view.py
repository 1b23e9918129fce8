"""A view padded as if it were a frame, so that the kernels which read frames can read it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from gabor_ica_detector.geometry.ellipses import ellipse_of
from gabor_ica_detector.geometry.transforms import similarity
from gabor_ica_detector.kernels.pyramid import Pyramid, build_pyramid, cut
from gabor_ica_detector.kernels.simd import WIDTH
from gabor_ica_detector.methods.cascade.verify.icp import FINE_STEP
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import View
from gabor_ica_detector.teaching.sprites import hull_of

PAD = 12
LEAST_CONTRAST = 30  # a distance in BGR, between most of the rim and a backdrop that is kept
ALL_RIM = 0.9  # of a part so thin that blur weakens its edges, which its mask then shows better
STEPS_ACROSS = 4  # at least, of an object's mean width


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
        """A bare view whose own backdrop does not show its outline gets one that does."""
        image = cv2.copyMakeBorder(view.image, PAD, PAD, PAD, PAD, cv2.BORDER_REPLICATE)
        mask, hull = np.pad(view.mask, PAD), hull_of(view) + PAD
        mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((3, 3)))  # grooves are no outline
        if view.backdrop is None and not _shows_outline(image, mask):
            rim = cv2.subtract(mask, cv2.erode(mask, np.ones((5, 5))))
            image[mask == 0] = 235 if np.mean(cv2.mean(image, rim)[:3]) < 128 else 20
        depth = cv2.distanceTransform(mask, cv2.DIST_L2, 3)
        return cls(image, build_pyramid(image), mask, depth, hull, ellipse_of(hull))

    @property
    def radius(self) -> float:
        """In pixels."""
        return math.exp(self.ellipse[2])

    @cached_property
    def perimeter(self) -> float:
        """The length of the outline, holes included, in radii."""
        contours = cv2.findContours(self.mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        return max(sum(cv2.arcLength(contour, True) for contour in contours), 4) / self.radius

    @property
    def detail(self) -> float:
        """The step at which it is compared with a frame, in radii: finer if it is thin."""
        width = 2 * cv2.countNonZero(self.mask) / self.radius**2 / self.perimeter
        return float(np.clip(width / STEPS_ACROSS, FINE_STEP / 5, FINE_STEP))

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


def _shows_outline(image: Array, mask: Array) -> bool:
    """Whether it is a photograph on a plain backdrop, whose edges are truer than the mask's."""
    near, far = (cv2.dilate(mask, np.ones((side, side))) for side in (5, 9))
    around, rim = image[far > near], image[mask > cv2.erode(mask, np.ones((7, 7)))]
    if len(rim) > ALL_RIM * cv2.countNonZero(mask):
        return False
    backdrop = np.median(around, axis=0)
    noise, contrast = (np.linalg.norm(part - backdrop, axis=1) for part in (around, rim))
    return bool(0 < np.quantile(noise, 0.9) < LEAST_CONTRAST < np.quantile(contrast, 0.25))
