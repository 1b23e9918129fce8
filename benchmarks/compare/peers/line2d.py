"""LINE-2D (cv2.linemod) over rotated and scaled templates, rescored by a colour check."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from tasks import Detection

from peers.models import Model, load_models, resize, size_spread
from peers.verify import colour_agreement, colour_samples, suppress

MARGIN = 6


@dataclass(frozen=True)
class Settings:
    """The defaults are the accurate preset."""

    size: float = 60  # frames are halved for an object as long as it stays this large
    zoom: float = 1.0  # the largest size of the frame that is searched
    views: int = 20  # per label
    angles: tuple[float, ...] = tuple(range(-180, 180, 15))
    scale_step: float = 1.2
    scale_reach: float = 1.5  # in standard deviations of the taught sizes
    least_scales: int = 1  # steps to each side, whatever the taught sizes
    spread: tuple[int, ...] = (4, 4)  # T at each of linemod's pyramid levels
    features: int = 63
    weak: float = 20
    strong: float = 45
    threshold: float = 58
    candidates: int = 15000  # best matches per frame size that get the colour check
    colour: float = 0.55  # weight of the colour check
    upright: float = 0.08  # what a match loses for a quarter turn or more


ACCURATE = Settings()
FAST = Settings(
    size=40,
    zoom=0.7,
    views=12,
    angles=tuple(range(-180, 180, 30)),
    scale_reach=0.5,
    least_scales=0,
    threshold=70,
    candidates=1000,
)


class Line2d:
    """Gradient-orientation templates (Hinterstoisser et al., PAMI 2012)."""

    def __init__(self, source: Path, settings: Settings = ACCURATE) -> None:
        self.settings = settings
        models = load_models(source, settings.views)
        reach = settings.scale_reach * size_spread(models) / np.log(settings.scale_step)
        steps = max(settings.least_scales, round(reach))
        octaves = defaultdict(list)
        for model in models:
            for step in range(-steps, steps + 1):
                size = model.expected * settings.scale_step**step * settings.zoom
                octave = max(0, int(np.log2(size / settings.size)))
                octaves[octave].append(model.posed(0, size / 2**octave / model.size, 2 * MARGIN))
        self._banks = {settings.zoom / 2**o: Bank(sized, settings) for o, sized in octaves.items()}

    def detect(self, bgr: np.ndarray) -> list[Detection]:
        """Find the taught objects in a frame."""
        labels, scores, boxes = [], [], []
        for scale, bank in self._banks.items():
            if found := bank.match(resize(bgr, scale), self.settings):
                labels.append(found[0])
                scores.append(found[1])
                boxes.append(found[2] / scale)
        return suppress(*map(np.concatenate, (labels, scores, boxes))) if labels else []


class Bank:
    """The templates for one size of the frame, with the box and colours of each."""

    def __init__(self, models: list[Model], settings: Settings) -> None:
        gradient = cv2.linemod.ColorGradient.create(
            settings.weak, settings.features, settings.strong
        )
        self._detector = cv2.linemod.Detector([gradient], list(settings.spread))
        rows = []
        for model in models:
            for angle in settings.angles:
                posed = model.posed(angle, 1, MARGIN)
                # One linemod class for all labels, so that a template's id is its row here.
                mask = _feature_mask(posed)
                index, (x, y, _, _) = self._detector.addTemplate([posed.image], "any", mask)
                if index >= 0:
                    points, colours = colour_samples(posed)
                    turn = min(abs(angle) / 90, 1)
                    rows.append(
                        (model.label, posed.box - (x, y, x, y), points - (x, y), colours, turn)
                    )
        self._labels, self._boxes, self._points, self._colours, self._turns = (
            np.array([row[i] for row in rows]) for i in range(5)
        )
        # linemod needs whole strides, 16-byte rows and a frame larger than any template.
        self._stride = int(np.lcm.reduce([32, *(t << i for i, t in enumerate(settings.spread))]))
        self._least = int(self._boxes.max(initial=0)) + 16 * settings.spread[0] + MARGIN

    def match(self, frame: np.ndarray, settings: Settings) -> tuple[np.ndarray, ...]:
        """Return the candidates' labels, scores and boxes, or nothing."""
        sides = np.maximum(frame.shape[:2], self._least)
        below, right = sides + -sides % self._stride - frame.shape[:2]
        padded = cv2.copyMakeBorder(frame, 0, below, 0, right, cv2.BORDER_REPLICATE)
        matches = self._detector.match([padded], settings.threshold)[0][: settings.candidates]
        if not matches:
            return ()
        table = np.array([(m.template_id, m.x, m.y, m.similarity) for m in matches])
        rows, corners = table[:, 0].astype(int), table[:, 1:3].astype(np.int32)
        colour = colour_agreement(frame, self._points[rows] + corners[:, None], self._colours[rows])
        scores = table[:, 3] / 100 - settings.upright * self._turns[rows] + settings.colour * colour
        boxes = (self._boxes[rows] + np.tile(corners, 2)).clip(0, frame.shape[1::-1] * 2)
        return self._labels[rows], scores / (1 + settings.colour), boxes


def _feature_mask(model: Model) -> np.ndarray:
    """linemod takes features only on a mask's rim; pin holes make all of the mask a rim."""
    mask = cv2.dilate(model.mask, None)
    mask[::3, ::3] = 0
    return mask
