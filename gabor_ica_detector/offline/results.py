"""What was found in one frame, and its line of JSON."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from gabor_ica_detector.formats.values import label_text, numbers
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.types import Array

Position = tuple[float, ...]
"""x, y, z of the anchor in the optical frame, in metres."""


@dataclass(eq=False)
class Result:
    """One searched frame."""

    source: str
    detections: list[Detection]
    ids: list[str]
    """Of each detection; empty strings without tracking."""
    frame: int | None = None
    """Its place among a recording's images, from 0."""
    stamp: int | None = None
    """In nanoseconds. A picture has none."""
    image_id: int | str | None = None
    positions: dict[int, Position] = field(default_factory=dict)
    """By the index of the detection, for those that were placed in 3D."""
    pixels: Array | None = None

    def without_pixels(self) -> Result:
        """Return a copy that is small enough to keep."""
        return dataclasses.replace(self, pixels=None)

    def to_json(self) -> str:
        """Return one line. Fields that have no value are left out, and numbers are not rounded."""
        detections = []
        for index, (found, track) in enumerate(zip(self.detections, self.ids, strict=True)):
            extras = {"id": track or None, "position": self.positions.get(index)}
            fields = vars(found) | extras
            detections.append(_present(fields))
        line = {"source": self.source, "frame": self.frame, "stamp": self.stamp}
        return json.dumps(_present(line) | {"detections": detections}, default=float)

    @classmethod
    def from_json(cls, line: str) -> Result:
        """Read back what a comparison needs. A bad line raises what its parser raises."""
        document = json.loads(line, parse_float=Decimal)  # A float cannot hold a stamp.
        entries = document["detections"]
        frame, stamp = (
            None if document.get(n) is None else int(document[n]) for n in ("frame", "stamp")
        )
        return cls(
            str(document.get("source", "")),
            [_detection(entry) for entry in entries],
            [str(entry.get("id", "")) for entry in entries],
            frame,
            stamp,
            positions={
                index: tuple(numbers(entry["position"], 3))
                for index, entry in enumerate(entries)
                if "position" in entry
            },
        )


def _present(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _detection(entry: dict[str, Any]) -> Detection:
    x0, y0, x1, y1, score = numbers([*entry["box"], entry["score"]], 5)
    angle = numbers([entry["angle"]])[0] if "angle" in entry else None
    anchor = None
    if "anchor" in entry:
        x, y = numbers(entry["anchor"], 2)
        anchor = x, y
    return Detection(label_text(entry["label"]), score, (x0, y0, x1, y1), angle, anchor=anchor)
