"""Find an object's mask where the user gave only its box."""

from __future__ import annotations

import math
from collections import defaultdict

import cv2
import numpy as np

from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.model.types import Array
from gabor_ica_detector.model.view import View
from gabor_ica_detector.teaching.morphology import enlarged, eroded, main_parts
from gabor_ica_detector.teaching.plain_backdrop import cut_from_plain_box

WORKING_SIZE = 72  # GrabCut's time grows with the pixels
BINS = (8, 20, 20)  # of lightness and the two colour axes


def cut_from_boxes(views: list[View], workers: Workers) -> list[Array]:
    """Mask each view inside the mask that it has, which is its upright or rotated box.

    A colour belongs to a label if it is commoner inside the label's boxes than round them. That
    tells the object from what hides it, which one view cannot; GrabCut then tidies each view.
    It loses a thin part that lies aslant, which is then cut from a plain backdrop if it has one.
    """
    smalls = [_Small(view) for view in views]
    inside: dict[str, list[Array]] = defaultdict(list)
    outside: dict[str, list[Array]] = defaultdict(list)
    for view, small in zip(views, smalls, strict=True):
        inside[view.label].append(small.histogram(small.centrality))
        outside[view.label].append(small.histogram(~small.boxed))
    shared = {label: (np.mean(inside[label], 0), np.mean(outside[label], 0)) for label in inside}

    def cut(index: int) -> Array:
        view, small, (own, around) = views[index], smalls[index], shared[views[index].label]
        own = 0.6 * own + 0.4 * small.histogram(small.centrality)
        around = 0.4 * around + 0.6 * small.histogram(~small.boxed)
        mask = small.grab((own / (own + around + 1e-9))[small.bins])
        if mask is None and (plain := cut_from_plain_box(view)) is not None:
            return plain
        return enlarged(small.oval() if mask is None else mask, view.image) & view.mask

    return workers.map(cut, range(len(views)))


def colour_bins(image: Array, counts: tuple[int, int, int]) -> tuple[Array, ...]:
    """Each BGR pixel's bin of lightness and of the two Lab colours, which are finest near grey."""
    lab = cv2.cvtColor(image, cv2.COLOR_BGR2LAB) - np.array([0, 128, 128])
    colour = lab[..., 1:] / (abs(lab[..., 1:]) + 25) / 2 + 0.5
    unit = np.dstack([lab[..., 0] / 256, colour])
    return tuple((unit * counts).astype(int).transpose(2, 0, 1))


class _Small:
    """A view at the working size."""

    def __init__(self, view: View) -> None:
        x0, y0, x1, y1 = view.box
        scale = min(1.0, WORKING_SIZE / math.sqrt((x1 - x0) * (y1 - y0)))
        height, width = view.image.shape[:2]
        size = max(1, round(width * scale)), max(1, round(height * scale))
        self.image = cv2.resize(view.image, size, interpolation=cv2.INTER_AREA)
        x = ((np.arange(size[0]) + 0.5) * width / size[0] - (x0 + x1) / 2) / (x1 - x0) * 2
        y = ((np.arange(size[1]) + 0.5) * height / size[1] - (y0 + y1) / 2) / (y1 - y0) * 2
        self.boxed = np.maximum(abs(x), abs(y[:, None])) <= 1
        self.boxed &= cv2.resize(view.mask, size, interpolation=cv2.INTER_AREA) > 0
        self.centrality = self.boxed * np.exp(-1.2 * (x**2 + y[:, None] ** 2))
        self.bins = colour_bins(self.image, BINS)

    def histogram(self, weights: Array) -> Array:
        """The weighted share of each colour, smoothed."""
        counts = np.zeros(BINS)
        np.add.at(counts, self.bins, weights / max(weights.sum(), 1e-9))
        for axis in range(3):
            padded = np.pad(counts.swapaxes(0, axis), ((1, 1), (0, 0), (0, 0)), mode="edge")
            counts = (0.6 * padded[1:-1] + 0.2 * (padded[2:] + padded[:-2])).swapaxes(0, axis)
        return counts

    def oval(self) -> Array:
        """The mask to fall back on: the ellipse inside the box."""
        oval = (self.centrality > math.exp(-1.2)).astype(np.uint8) * 255
        return oval if oval.any() else np.full_like(oval, 255)

    def grab(self, belief: Array) -> Array | None:
        """Run GrabCut from each pixel's belief that it is the object. None if little is left."""
        telling = belief > 0.55
        belief = cv2.GaussianBlur(belief + 0.25 * (self.centrality - 0.35), (0, 0), 1.2)
        likely = self.boxed & (belief > 0.52)
        if min(likely.sum(), (~self.boxed).sum()) < 30:
            return None
        state = np.where(self.boxed, cv2.GC_PR_BGD, cv2.GC_BGD).astype(np.uint8)
        state[likely] = cv2.GC_PR_FGD
        surest = likely & telling & (belief > np.quantile(belief[likely], 0.45))
        state[eroded(surest, 1) > 0] = cv2.GC_FGD
        cv2.setRNGSeed(0)
        models = np.zeros((2, 1, 65))
        cv2.grabCut(self.image, state, (0, 0, 0, 0), *models, 1, cv2.GC_INIT_WITH_MASK)
        mask = cv2.morphologyEx((state & 1) * np.uint8(255), cv2.MORPH_CLOSE, np.ones((3, 3)))
        contours, _ = cv2.findContours(
            main_parts(mask, 0.15), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        mask = cv2.drawContours(np.zeros_like(mask), contours, -1, 255, cv2.FILLED)
        return mask if (mask > 0).sum() > 0.08 * self.boxed.sum() else None
