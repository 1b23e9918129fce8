"""Follow a marked object through consecutive frames, by tracking its segmentation.

Optical flow carries the mask to the next frame. Colour and motion then move its rim, so that it
takes in the sides that turn into view. Where neither tells the object from what is beside it, the
rim stays where the flow put it.
"""

from __future__ import annotations

import math

import cv2
import numpy as np

from gabor_ica_detector.geometry.transforms import project, similarity
from gabor_ica_detector.kernels.threads import SERIAL
from gabor_ica_detector.model.picture import Annotation, Picture
from gabor_ica_detector.model.types import Array, Box
from gabor_ica_detector.teaching.rim_cues import ColourModel, flow_samples, motion_odds
from gabor_ica_detector.teaching.views import collect_views

SIDE, LENGTH = 176, 104  # pixels of the window that is searched, and of the object in it
DOUBT, GAIN = 1.0, 2.0  # the log-odds that leave the rim alone, and the pixels for each one more
# Little turns into view while little moves. So the rim moves out by at most this many times the
# spread of the flow, less its noise in pixels, and hardly creeps over a neighbour in a still scene.
OUTWARDS, FLOW_NOISE = 2.0, 0.15
LEAST_SPREAD = 0.1  # pixels: makes up for what resampling wears off thin parts
CHANGED, MOST_CHANGED = 30, 0.4  # grey levels; an object with such a share so changed is lost
# It is also lost when its area has changed by this factor beyond what its motion explains, as when
# it is covered or merges with something. So much of that change is remembered a frame later.
MOST_GROWTH, MEMORY = 1.7, 0.98
SAFE_GROWTH = 1.25  # beyond it the object is followed, but makes no good view
THUMBNAIL = 24  # pixels
# Views differ by this mean change, as a share of their contrast, or by this ratio of a side.
OTHER_LOOK, OTHER_SIZE = 0.3, 1.2


class Follower:
    """Follows one object from its mark in a frame. Frames are BGR uint8."""

    def __init__(self, frame: Array, mark: Annotation) -> None:
        (view,), _ = collect_views([Picture("the first frame", frame, (mark,))], set(), SERIAL)
        self.box: Box = mark.box
        self._frame, self._velocity, self._growth = frame, np.zeros(2), 0.0
        self._window = _window_round(self.box)
        to_view = similarity(view.scale) @ similarity(1, 0, *np.negative(view.origin))
        mask = _warped(view.mask, to_view @ self._window, cv2.BORDER_CONSTANT)
        self._depth = _signed_distance(mask - np.float32(127.5))
        self._flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        self._colours = ColourModel()
        self._kept: list[tuple[Array, Array]] = []

    def follow(self, frame: Array) -> bool:
        """Move `box` to the next frame, or return False if the object is lost there."""
        if frame.shape != self._frame.shape:
            return False
        old = _window_round(self.box)
        window = similarity(1, 0, *self._velocity) @ old
        before, after = _cut(self._frame, old), _cut(frame, window)
        depth = _warped(self._depth, np.linalg.solve(self._window, old))
        greys = (cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in (after, before))
        flow = self._flow.calc(*greys, None)
        sources = flow + np.indices((SIDE, SIDE), np.float32).T
        expected, moved = (
            cv2.remap(layer, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            for layer in (depth, before)
        )
        samples = flow_samples(sources, expected > 0)
        back = cv2.estimateAffine2D(*samples, method=cv2.LMEDS)[0] if samples else None
        if back is None or _changed(moved, after, expected > 0) > MOST_CHANGED:
            return False

        spread = np.quantile(np.hypot(*(flow - flow.mean(axis=(0, 1))).T), 0.9)
        furthest = expected + OUTWARDS * max(LEAST_SPREAD, float(spread) - FLOW_NOISE)
        expected = _signed_distance(cv2.GaussianBlur(expected, (0, 0), 1))
        in_frame = _warped(np.ones(frame.shape[:2], np.uint8), window, cv2.BORDER_CONSTANT) > 0
        odds = self._colours.odds(before, depth, after, expected)
        odds += motion_odds(before, after, sources, np.where(in_frame, expected, np.nan))
        level = np.minimum(expected + GAIN * (odds - odds.clip(-DOUBT, DOUBT)), furthest)
        mask = _main_part((level > 0) & in_frame, expected > 0)
        growth = math.log((mask.sum() + 1) / ((depth > 0).sum() + 1))
        # The flow may show a change of size that a plain or thin object has not had.
        explained = np.median([0, growth, -np.linalg.slogdet(back[:, :2])[1]])
        self._growth = MEMORY * self._growth + growth - float(explained)
        if not mask.any() or abs(self._growth) > math.log(MOST_GROWTH):
            return False

        x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
        box = project(np.array([(x, y), (x + width, y + height)], float), window).ravel()
        box = box.round(1).clip(0, frame.shape[1::-1] * 2)
        self._velocity = (box[:2] + box[2:] - self.box[:2] - self.box[2:]) / 2
        self._frame, self._window, self.box = frame, window, tuple(box.tolist())
        self._depth = _signed_distance(np.where(mask, level, -abs(level)))
        return bool((box[2:] > box[:2]).all())

    def is_whole(self) -> bool:
        """Whether the box is clear of the frame's edges, and nothing seems to cover the object."""
        x0, y0, x1, y1 = self.box
        height, width = self._frame.shape[:2]
        clear = min(x0, y0, width - x1, height - y1) > self._window[0, 0]
        return bool(clear and abs(self._growth) < math.log(SAFE_GROWTH))

    def is_new(self) -> bool:
        """Whether the object now looks unlike every view that was kept."""
        sides, picture = self._look()
        contrast = picture.std(axis=(0, 1)).mean() + 4
        return not any(
            abs(sides - kept_sides).max() < math.log(OTHER_SIZE)
            and abs(picture - kept).mean() < OTHER_LOOK * contrast
            for kept_sides, kept in self._kept
        )

    def keep(self) -> None:
        """Remember the present view."""
        self._kept.append(self._look())

    def _look(self) -> tuple[Array, Array]:
        """The log of the box's sides, and a thumbnail of it in which even black shows on black."""
        corners = project(np.reshape(self.box, (2, 2)).astype(float), np.linalg.inv(self._window))
        x0, y0, x1, y1 = corners.ravel().clip(0, SIDE - 1).astype(int)
        picture = (_cut(self._frame, self._window) + np.float32(64)) * (self._depth > 0)[..., None]
        size = THUMBNAIL, THUMBNAIL
        small = cv2.resize(picture[y0 : y1 + 1, x0 : x1 + 1], size, interpolation=cv2.INTER_AREA)
        return np.log1p(np.subtract(self.box[2:], self.box[:2])), small


def _window_round(box: Box) -> Array:
    """The 3x3 map to the frame from a window that has the box in its middle."""
    x0, y0, x1, y1 = box
    scale = max(x1 - x0, y1 - y0) / LENGTH
    return similarity(scale, 0, (x0 + x1 - scale * SIDE) / 2, (y0 + y1 - scale * SIDE) / 2)


def _warped(image: Array, source: Array, border: int = cv2.BORDER_REPLICATE) -> Array:
    """A window whose points are read from where a 3x3 affine map puts them in `image`."""
    warp = similarity(1, 0, -0.5, -0.5) @ source @ similarity(1, 0, 0.5, 0.5)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(image, warp[:2], (SIDE, SIDE), flags=flags, borderMode=border))


def _cut(frame: Array, window: Array) -> Array:
    """A window of a frame, without aliasing."""
    while window[0, 0] > 2:
        frame, window = cv2.pyrDown(frame), similarity(0.5, 0, 0.25, 0.25) @ window
    return _warped(frame, window)


def _signed_distance(level: Array) -> Array:
    """How many pixels each lies inside the region where `level` is positive; negative outside.

    The rim keeps its place between pixels, or slow motion would be rounded away.
    """
    inner, outer = (
        cv2.distanceTransform(part.astype(np.uint8), cv2.DIST_L2, 5)
        for part in (level > 0, level <= 0)
    )
    whole = np.where(level > 0, inner - 0.5, 0.5 - outer).clip(-SIDE, SIDE)
    return np.where(abs(whole) < 1, level.clip(whole - 0.5, whole + 0.5), whole)


def _changed(expected: Array, seen: Array, mask: Array) -> float:
    """The share of a mask whose colours have changed by more than the camera's exposure might."""
    old, new = (cv2.blur(image, (3, 3))[mask] + 10.0 for image in (expected, seen))
    gain = np.median(new / old).clip(2 / 3, 3 / 2)
    return float((abs(new - gain * old).max(axis=1) > CHANGED).mean())


def _main_part(mask: Array, core: Array) -> Array:
    """The connected part of a mask that overlaps `core` most. Another would drift away."""
    count, parts = cv2.connectedComponents(mask.astype(np.uint8))
    areas = np.bincount(parts[mask & core], minlength=count)
    return np.asarray(mask & (parts == areas.argmax()))
