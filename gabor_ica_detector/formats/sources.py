"""Labelled pictures from whatever a path holds."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gabor_ica_detector.formats.annotations.coco import read_coco
from gabor_ica_detector.formats.annotations.folders import BarePicture, read_folders
from gabor_ica_detector.formats.annotations.scenes import Scene, check_records
from gabor_ica_detector.formats.reading import read_bytes, reading
from gabor_ica_detector.model.picture import Picture


@dataclass(frozen=True)
class Pictures:
    """Labelled pictures, decoded one at a time whenever they are asked for."""

    entries: Sequence[Scene | BarePicture]

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> Picture:
        return self.entries[index].load()

    def __iter__(self) -> Iterator[Picture]:
        return (entry.load() for entry in self.entries)


def read_pictures(source: str | Path, masks: bool = True) -> Pictures:
    """Check an annotation file or a folder, and return its pictures."""
    source = Path(source)
    if source.is_dir():
        return Pictures(read_folders(source))
    with reading(source, "JSON"):
        document = json.loads(read_bytes(source))
    return Pictures(check_records(read_coco(source, document), source.parent, masks))
