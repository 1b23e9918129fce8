"""Pascal VOC: one XML file for each picture."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from gabor_ica_detector.formats.annotations.locating import PictureLocator
from gabor_ica_detector.formats.annotations.records import Record, Shape, polygon, stated_size
from gabor_ica_detector.formats.reading import read_bytes, reading
from gabor_ica_detector.formats.text import warn
from gabor_ica_detector.formats.values import label_text, numbers


def parse_xml(file: Path) -> ElementTree.Element:
    """Return the root element of an XML file."""
    with reading(file, "XML"):
        return ElementTree.fromstring(read_bytes(file))


def read_voc(files: Sequence[Path]) -> list[Record]:
    """Read VOC files. An object that is marked as difficult becomes an ignored region."""
    locator = PictureLocator()
    records = [_record(file, locator) for file in files]
    difficult = [record.file for record in records if any(shape.crowd for shape in record.shapes)]
    warn("objects marked as difficult are neither taught nor scored", difficult)
    return records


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


def _shape(element: ElementTree.Element) -> Shape:
    corners = [_text(element, f"bndbox/{name}") for name in ("xmin", "ymin", "xmax", "ymax")]
    x0, y0, x1, y1 = numbers(corners)
    outline = [coordinate.text for coordinate in element.findall("polygon/*")]
    return Shape(
        label_text(_text(element, "name")),
        (min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)),
        (polygon(outline),) if outline else (),
        crowd=element.findtext("difficult", "").strip().lower() in ("1", "true"),
    )


def _text(element: ElementTree.Element, path: str) -> str:
    if not (text := element.findtext(path)):
        raise KeyError(path)
    return text
