"""Labelled boxes on a recent frame, made into a picture to teach from."""

from __future__ import annotations

import math
from collections import deque
from typing import Any

from gabor_ica_detector.formats.images import in_colour
from gabor_ica_detector.formats.reading import reading
from gabor_ica_detector.formats.values import label_text
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.picture import Annotation, Picture
from gabor_ica_detector.stream.messages import read_detections
from gabor_ica_detector.stream.pixels import decode_image
from gabor_ica_detector.stream.timing import stamp_of, stamp_text
from gabor_ica_detector.teaching.views import TINY

_MESSAGE_BYTES = 2048
"""About what a message takes besides its pixels."""


class RecentFrames:
    """The newest image messages, undecoded, up to a total size."""

    def __init__(self, megabytes: float) -> None:
        self._room = megabytes * 2**20
        self._messages: deque[Any] = deque()

    def add(self, message: Any) -> None:
        """Keep a message, and forget the oldest that no longer fit."""
        self._messages.append(message)
        self._room -= len(message.data) + _MESSAGE_BYTES
        while self._room < 0 and len(self._messages) > 1:
            self._room += len(self._messages.popleft().data) + _MESSAGE_BYTES

    def picture(self, boxes: Any, decoder: str, bit_depth: int = 0) -> Picture:
        """Join a `Detection2DArray` to the frame of its stamp, or to the newest if that is 0."""
        stamp = stamp_of(boxes)
        message = next((m for m in reversed(self._messages) if stamp in (0, stamp_of(m))), None)
        if message is None:
            kept = "none has come"
            if self._messages:
                kept = f"those kept are {_time(self._messages[0])} to {_time(self._messages[-1])}"
            raise InputError(f"no recent frame has the stamp {_time(boxes)}: {kept}")
        if not boxes.detections:
            raise InputError("the message has no boxes")
        pixels = in_colour(decode_image(message, decoder, bit_depth))
        height, width = pixels.shape[:2]
        marked = tuple(_annotation(found, width, height) for found in read_detections(boxes)[0])
        return Picture(f"frame {_time(message)}", pixels, marked)


def _annotation(found: Detection, width: int, height: int) -> Annotation:
    if not found.label.strip():
        raise InputError("a box has no label: give it a result with a class_id")
    with reading("a box", "labelled", damaged="has a bad class_id"):
        label = label_text(found.label)
    x0, y0, x1, y1 = found.box
    box = max(x0, 0.0), max(y0, 0.0), min(x1, float(width)), min(y1, float(height))
    # A box that teaching refuses would take the others that are waiting with it.
    shorter, longer = sorted((box[2] - box[0], box[3] - box[1]))
    if not all(map(math.isfinite, found.box)) or shorter < 1 or longer < TINY:
        raise InputError(
            f"the box of {label!r} is under {TINY} pixels long,"
            f" or outside the {width}x{height} frame"
        )
    return Annotation(label, box)


def _time(message: Any) -> str:
    return stamp_text(stamp_of(message))
