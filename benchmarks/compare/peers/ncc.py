"""Colour cv2.matchTemplate over rotations and scales: a coarse search, then a masked fine one."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from tasks import Detection

from peers.models import Model, load_models, resize, size_spread
from peers.verify import colour_agreement, colour_samples, suppress

LEVEL_STEP = 1.25  # between the frame's sizes
FINE = 2  # the fine search's resolution over the coarse one's
SLACK = 2  # how far the fine search may move a match, in its pixels


@dataclass(frozen=True)
class Settings:
    """How the time is spent."""

    size: float = 8  # of an object in the coarse search, in pixels
    budget: int = 3000  # coarse searches per frame; views are dropped to fit
    angles: tuple[float, ...] = tuple(range(-180, 180, 30))
    scale_reach: float = 1.2  # in standard deviations of the taught sizes
    peaks: int = 3  # per coarse search
    candidates: int = 1000  # for the fine search
    colour: float = 1.0  # exponent of the colour check
    upright: float = 0.1  # what a match loses for a quarter turn or more
    masked: float = 0.5  # weight of the masked correlation against the whole rectangle's


DEFAULT = Settings()


@dataclass(frozen=True)
class Template:
    """One rotation of one view, searched for at a few sizes of the frame."""

    level: int
    coarse: np.ndarray
    fine: Model
    points: np.ndarray
    colours: np.ndarray
    prior: float


class Ncc:
    """Normalised cross-correlation."""

    def __init__(self, source: Path, settings: Settings = DEFAULT) -> None:
        self.settings = settings
        models = load_models(source, 5)
        reach = round(settings.scale_reach * size_spread(models) / np.log(LEVEL_STEP))
        self._steps = range(-reach, reach + 1)
        per_view = len({model.label for model in models}) * len(settings.angles) * len(self._steps)
        views = max(1, round(settings.budget / per_view))
        self._templates = []
        for model, angle in product(load_models(source, views), settings.angles):
            level = round(np.log(model.expected / settings.size) / np.log(LEVEL_STEP))
            fine = model.posed(angle, FINE * model.expected / model.size / LEVEL_STEP**level, FINE)
            prior = 1 - settings.upright * min(abs(angle) / 90, 1)
            coarse = resize(fine.image, 1 / FINE)
            self._templates.append(Template(level, coarse, fine, *colour_samples(fine), prior))

    def detect(self, bgr: np.ndarray) -> list[Detection]:
        """Find the taught objects in a frame."""
        settings = self.settings
        labels, scores, boxes = [], [], []
        levels = {t.level + step for t in self._templates for step in self._steps}
        frames = {level: resize(bgr, FINE / LEVEL_STEP**level) for level in levels}
        peaks = [p for level in sorted(levels) for p in self._search(frames[level], level)]
        peaks.sort(key=lambda peak: -peak[0])
        for _, colour, template, level, corner in peaks[: settings.candidates]:
            fine = template.fine
            x, y = np.maximum(corner - SLACK, 0)
            height, width = fine.mask.shape
            window = frames[level][y : y + height + 2 * SLACK, x : x + width + 2 * SLACK]
            if window.shape[0] < height or window.shape[1] < width:
                continue
            response = cv2.matchTemplate(window, fine.image, cv2.TM_CCOEFF_NORMED)
            _, whole, _, (dx, dy) = cv2.minMaxLoc(response)
            inside = cv2.dilate(fine.mask, None) > 0
            masked = _correlation(
                window[dy : dy + height, dx : dx + width][inside], fine.image[inside]
            )
            score = max(0, settings.masked * masked + (1 - settings.masked) * whole)
            labels.append(fine.label)
            scores.append(score * template.prior * colour**settings.colour)
            boxes.append((fine.box + (x + dx, y + dy) * 2) * LEVEL_STEP**level / FINE)
        return suppress(labels, np.array(scores), np.array(boxes)) if labels else []

    def _search(
        self, frame: np.ndarray, level: int
    ) -> list[tuple[float, float, Template, int, np.ndarray]]:
        """Return the coarse peaks at one level: rank, colour check, template, level, corner."""
        small = resize(frame, 1 / FINE)
        found = []
        for template in self._templates:
            height, width = template.coarse.shape[:2]
            fits = height <= small.shape[0] and width <= small.shape[1]
            if not fits or level - template.level not in self._steps:
                continue
            response = cv2.matchTemplate(small, template.coarse, cv2.TM_CCOEFF_NORMED)
            for _ in range(self.settings.peaks):
                _, value, _, (x, y) = cv2.minMaxLoc(response)
                found.append((value, template, np.array([x, y]) * FINE))
                cv2.circle(response, (x, y), min(height, width) // 2, -1, cv2.FILLED)
        if not found:
            return []
        points = np.array([template.points + corner for _, template, corner in found])
        colours = colour_agreement(frame, points, np.array([t.colours for _, t, _ in found]))
        return [
            (value * colour**self.settings.colour, colour, template, level, corner)
            for (value, template, corner), colour in zip(found, colours, strict=True)
        ]


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-6))
