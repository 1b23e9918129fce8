"""Records, checked against the pictures that they describe."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from gabor_ica_detector.formats.annotations.masks import draw_mask
from gabor_ica_detector.formats.annotations.records import Record
from gabor_ica_detector.formats.images import image_size, read_image
from gabor_ica_detector.formats.text import warn
from gabor_ica_detector.model.errors import InputError
from gabor_ica_detector.model.picture import Annotation, Picture

_ROUNDING = 2.0  # pixels by which a box may pass the picture's edge without remark


@dataclass(frozen=True)
class LabelledFrame:
    """A labelled camera frame, not yet decoded."""

    name: str
    record: Record
    upright: bool
    """False if the labelling tool ignored the picture's EXIF rotation."""
    masks: bool

    def load(self, bit_depth: int = 0) -> Picture:
        """Decode the picture and draw its masks."""
        pixels = read_image(self.record.path, self.upright, self.record.content, bit_depth)
        height, width = pixels.shape[:2]
        annotations = tuple(
            Annotation(
                shape.label,
                shape.box,
                draw_mask(shape, height, width) if self.masks else None,
                shape.anchor,
                shape.crowd,
                traced=not shape.loose,
            )
            for shape in self.record.shapes
        )
        return Picture(self.name, pixels, annotations)


def check_records(records: list[Record], root: Path, masks: bool) -> list[LabelledFrame]:
    """Refuse records that do not fit their pictures, reading only the pictures' headers."""
    frames, overhanging = [], []
    seen: dict[str, Record] = {}
    for record in records:
        name = Path(os.path.relpath(record.path, root)).as_posix()
        if (first := seen.setdefault(name, record)) is not record:
            files = " and ".join(dict.fromkeys([str(first.file), str(record.file)]))
            raise InputError(f"{files}: the picture {name} is labelled twice")
        upright = _is_upright(record)
        if _check_boxes(record, *(record.size or record.upright_size)):
            overhanging.append(f"{name} in {record.file}")
        frames.append(LabelledFrame(name, record, upright, masks))
    warn("boxes lie partly outside their pictures, and are taken as cut by the edge", overhanging)
    return frames


def _is_upright(record: Record) -> bool:
    """Tell by the size that the labelling tool saw whether it applied the EXIF rotation."""
    if record.size is None or record.size == record.upright_size:
        return True
    if record.size == image_size(record.path, upright=False, content=record.content):
        return False
    (width, height), (stated_width, stated_height) = record.upright_size, record.size
    raise InputError(
        f"{record.file} was made for a picture of {stated_width}x{stated_height}, but "
        f"{record.path} is {width}x{height}"
    )


def _check_boxes(record: Record, width: int, height: int) -> bool:
    """Refuse a box that shows nothing, and tell whether any passes the picture's edge."""
    overhang = 0.0
    for shape in record.shapes:
        x0, y0, x1, y1 = shape.box
        empty = x1 <= x0 or y1 <= y0
        if empty or x0 >= width or y0 >= height or x1 <= 0 or y1 <= 0:
            problem = "has no area in" if empty else "is outside"
            raise InputError(
                f"{record.file}: the box of {shape.label!r} from {x0:g}, {y0:g} to {x1:g}, {y1:g} "
                f"{problem} {record.path.name} ({width}x{height})"
            )
        if not shape.crowd:
            overhang = max(overhang, -x0, -y0, x1 - width, y1 - height)
    return overhang > _ROUNDING
