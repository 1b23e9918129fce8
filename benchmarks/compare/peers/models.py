"""Turn teaching views into masked models that can be rotated and scaled."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from tasks import View, load_views

GRABCUT_SIZE = 80  # objects are segmented at no more than this size, in pixels
STUDIO_SIZE = 160  # a larger picture without a scene says nothing of the size in a frame
STUDIO_SPREAD = 0.45  # so a wide range of sizes is searched


@dataclass(frozen=True)
class Model:
    """A view with a mask, and an outline whose bounds are the box to report."""

    label: str
    image: np.ndarray
    mask: np.ndarray
    outline: np.ndarray  # (n, 2)
    size: float  # of the object in `image`
    expected: float  # its likely size in a frame
    in_scene: bool

    @property
    def box(self) -> np.ndarray:
        """The bounds of the outline: x0, y0, x1, y1."""
        return np.concatenate([self.outline.min(axis=0), self.outline.max(axis=0)])

    def posed(self, angle: float, scale: float, margin: int) -> Model:
        """Rotate (degrees) and scale, cropping to the object plus `margin` pixels."""
        image, mask, outline = self.image, self.mask, self.outline
        rest = scale
        if scale < 0.7:  # warpAffine alone would alias
            image, mask, outline, rest = (
                resize(image, scale),
                resize(mask, scale),
                outline * scale,
                1,
            )
        warp = cv2.getRotationMatrix2D((0, 0), angle, rest)
        outline = outline @ warp[:, :2].T
        shift = margin - outline.min(axis=0)
        outline = outline + shift
        warp[:, 2] = shift + warp[:, :2].sum(axis=1) / 2 - 0.5  # pixel centres, not corners
        shape = tuple(int(side) for side in np.ceil(outline.max(axis=0)) + margin)
        image = cv2.warpAffine(image, warp, shape, borderMode=cv2.BORDER_REPLICATE)
        mask = cv2.threshold(cv2.warpAffine(mask, warp, shape), 127, 255, cv2.THRESH_BINARY)[1]
        return Model(
            self.label, image, mask, outline, self.size * scale, self.expected, self.in_scene
        )


def load_models(source: Path, per_label: int | None = None) -> list[Model]:
    """Load a teaching source, keeping at most `per_label` evenly spread views of each object."""
    groups = defaultdict(list)
    for view in load_views(source):
        groups[view.label].append(view)
    models = []
    for views in groups.values():
        count = min(per_label or len(views), len(views))
        models += [_model(views[int((i + 0.5) * len(views) / count)]) for i in range(count)]
    return models


def frame_scale(models: list[Model], size: float) -> float:
    """The factor for frames that brings the median object down to `size` pixels."""
    return min(1.0, size / float(np.median([model.expected for model in models])))


def size_spread(models: list[Model]) -> float:
    """How much one object's size in a frame varies, as a standard deviation of its logarithm."""
    groups = defaultdict(list)
    for model in models:
        groups[model.label].append(np.log(cv2.countNonZero(model.mask)) / 2)
    spreads = [np.std(sizes, ddof=1) for sizes in groups.values() if len(sizes) > 1]
    if not spreads:
        return 0.0 if models[0].in_scene else STUDIO_SPREAD
    if any(model.expected < model.size for model in models):
        return STUDIO_SPREAD
    return min(float(np.median(spreads)), STUDIO_SPREAD)


def resize(image: np.ndarray, scale: float) -> np.ndarray:
    """Resize by a factor without aliasing."""
    if scale == 1:
        return image
    method = cv2.INTER_AREA if scale <= 0.5 else cv2.INTER_LINEAR
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=method)


def _model(view: View) -> Model:
    image, (x0, y0, x1, y1) = view.image, view.box
    mask = view.mask if view.mask is not None and view.mask.any() else _guess_mask(view)
    hull = cv2.convexHull(cv2.findNonZero(mask)).reshape(-1, 2).astype(float)
    unit = (hull - hull.min(axis=0)) / np.maximum(np.ptp(hull, axis=0), 1)
    outline = unit * (x1 - x0, y1 - y0) + (x0, y0)
    if not view.in_scene:  # give the silhouette an edge all round, even at the picture's rim
        pad = 4
        dark = np.mean(cv2.mean(image, mask)[:3]) < 128
        image = cv2.copyMakeBorder(image, pad, pad, pad, pad, cv2.BORDER_REPLICATE)
        mask, outline = np.pad(mask, pad), outline + pad
        if view.mask is not None:
            image[mask == 0] = 200 if dark else 40
    expected = view.size if view.in_scene else min(view.size, STUDIO_SIZE)
    return Model(view.label, image, mask, outline, view.size, expected, view.in_scene)


def _guess_mask(view: View) -> np.ndarray:
    """Segment a box with GrabCut; if that fails, take the ellipse inside the box."""
    if not view.in_scene:
        return np.full(view.image.shape[:2], 255, np.uint8)
    scale = min(1.0, GRABCUT_SIZE / view.size)
    image = resize(view.image, scale)
    x0, y0, x1, y1 = (max(0, round(value * scale)) for value in view.box)
    state = np.full(image.shape[:2], cv2.GC_BGD, np.uint8)
    state[y0:y1, x0:x1] = cv2.GC_PR_FGD
    oval = ((x0 + x1) / 2, (y0 + y1) / 2), (x1 - x0, y1 - y0), 0
    mask = cv2.ellipse(np.zeros_like(state), oval, 255, cv2.FILLED)
    if (state == cv2.GC_BGD).sum() > 50:
        cv2.setRNGSeed(0)
        cv2.grabCut(image, state, None, None, None, 3, cv2.GC_INIT_WITH_MASK)
        contours, _ = cv2.findContours(state & 1, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        best = max(contours, key=cv2.contourArea, default=None)
        if best is not None and np.prod(cv2.boundingRect(best)[2:]) > 0.4 * (x1 - x0) * (y1 - y0):
            mask = cv2.drawContours(np.zeros_like(state), [best], -1, 255, cv2.FILLED)
    return (cv2.resize(mask, view.image.shape[1::-1]) > 127).astype(np.uint8) * 255
