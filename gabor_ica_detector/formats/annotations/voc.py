"""Pascal VOC: one XML file for each picture."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from gabor_ica_detector.formats.annotations.locating import PictureLocator
from gabor_ica_detector.formats.annotations.records import (
    LabelledShape,
    Record,
    polygon,
    rotated,
    stated_size,
    warn_ignored,
)
from gabor_ica_detector.formats.reading import read_bytes, reading
from gabor_ica_detector.formats.values import label_text, numbers


def parse_xml(file: Path) -> ElementTree.Element:
    """Return the root element of an XML file."""
    with reading(file, "XML"):
        return ElementTree.fromstring(read_bytes(file))


def read_voc(files: Sequence[Path]) -> list[Record]:
    """Read VOC files. An object that is marked as difficult becomes an ignored region."""
    locator = PictureLocator()
    records = [_record(file, locator) for file in files]
    # VOC numbers pixels from 1, and a box includes its last one. Some tools write plain
    # coordinates instead, which a 0 or a fraction gives away.
    edges = [
        edge for one in records for shape in one.shapes if not shape.loose for edge in shape.box
    ]
    if all(edge >= 1 and edge.is_integer() for edge in edges):
        for record in records:
            record.shapes = list(map(_counted_from_one, record.shapes))
    warn_ignored("marked as difficult", records)
    return records


def _counted_from_one(shape: LabelledShape) -> LabelledShape:
    x0, y0, x1, y1 = shape.box
    return shape if shape.loose else dataclasses.replace(shape, box=(x0 - 1, y0 - 1, x1, y1))


def _record(file: Path, locator: PictureLocator) -> Record:
    root = parse_xml(file)
    with reading(file, "a Pascal VOC file"):
        if root.tag != "annotation":
            raise ValueError(f"it starts with <{root.tag}>, not <annotation>")
        return Record(
            locator.for_sidecar(file, root.findtext("filename") or root.findtext("path")),
            file,
            [_shape(element) for element in root.findall("object")],
            stated_size(root.findtext("size/width"), root.findtext("size/height")),
        )


def _shape(element: ElementTree.Element) -> LabelledShape:
    label = label_text(_text(element, "name"))
    difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
    if element.find("robndbox") is not None:  # roLabelImg's, with its angle in radians
        x, y, width, height, angle = _numbers(element, "robndbox", "cx", "cy", "w", "h", "angle")
        box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        return rotated(LabelledShape(label, box, crowd=difficult), math.degrees(angle))
    x0, y0, x1, y1 = _numbers(element, "bndbox", "xmin", "ymin", "xmax", "ymax")
    box = min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)
    if outline := [coordinate.text for coordinate in element.findall("polygon/*")]:
        return LabelledShape(label, box, (polygon(outline),), crowd=difficult)
    # CVAT's attribute
    [degrees] = numbers([element.findtext("attributes/attribute[name='rotation']/value") or 0])
    shape = LabelledShape(label, box, crowd=difficult)
    return rotated(shape, degrees) if degrees else shape


def _numbers(element: ElementTree.Element, parent: str, *names: str) -> list[float]:
    return numbers(_text(element, f"{parent}/{name}") for name in names)


def _text(element: ElementTree.Element, path: str) -> str:
    if not (text := element.findtext(path)):
        raise KeyError(path)
    return text
