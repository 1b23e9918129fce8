"""The settings of teaching and of detection."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from gabor_ica_detector.model.errors import SettingError
from gabor_ica_detector.model.options import Option, option

TEACHING_THREADS = Option("threads", int, 2, low=1, high=64)
SMALLEST_SIZE = 24
LARGEST_SIZE = 16384


def bit_depth_option(**details: Any) -> Any:
    """Declare `bit_depth`, which teaching and streams both have."""
    return option(0, "bits that 16-bit images use, as 12; 0: estimated", low=0, high=16, **details)


@dataclass(frozen=True)
class SourceSettings:
    """How labelled pictures are read. They describe one source, so a library does not keep them."""

    bit_depth: int = bit_depth_option()
    crowds: str = option(
        "auto",
        "what COCO's iscrowd marks; auto: objects only in CVAT's and supervision's masks",
        choices=("auto", "ignore", "objects"),
    )


@dataclass(frozen=True)
class SizeSettings:
    """The sizes to find. An object's size is the longer side of its box, in pixels."""

    min_size: float = option(
        0.0, "smallest size to find, in pixels; 0: as taught", low=0, high=LARGEST_SIZE, live=True
    )
    max_size: float = option(
        0.0, "largest size to find, in pixels; 0: as taught", low=0, high=LARGEST_SIZE, live=True
    )
    label_sizes: dict[str, tuple[float, ...]] = option(
        {}, "size range of one label, as label=min,max", low=0, high=LARGEST_SIZE, live=True
    )

    def __post_init__(self) -> None:
        ranges = {f"label_sizes of {label!r}": sizes for label, sizes in self.label_sizes.items()}
        for name, sizes in {"min_size, max_size": (self.min_size, self.max_size), **ranges}.items():
            if len(sizes) != 2 or 0 < sizes[1] < sizes[0]:
                raise SettingError(f"{name} must be a smallest and a largest size, not {sizes}")
            if any(0 < size < SMALLEST_SIZE for size in sizes):
                raise SettingError(f"{name} must be {SMALLEST_SIZE} pixels or more, not {sizes}")


@dataclass(frozen=True)
class TeachSettings(SizeSettings):
    """How a library is fitted. They are saved with it."""

    method: str = option("cascade", "detection method")
    transform: str = option("", "transform plugin; empty: the method's own")
    compressor: str = option("", "compressor plugin; empty: the method's own")
    options: dict[str, Any] = option({}, "option of the method or a plugin, as gabor.sigma=1.5")
    max_angle: float = option(
        180.0, "largest turn from a taught view, in degrees either way", low=0, high=180
    )
    effort: float = option(1.0, "teaching work, as a multiple of the usual", low=0.02, high=20)
    seed: int = option(0, "seed of all random choices", low=0, high=2**31 - 1)


@dataclass(frozen=True)
class DetectSettings(SizeSettings):
    """How a library is searched for."""

    min_score: float = option(0.5, "lowest score to report", low=0, high=1, live=True)
    label_min_scores: dict[str, float] = option(
        {}, "lowest score of one label, as label=score", low=0, high=1, live=True
    )
    min_match: float = option(
        0.0, "lowest share of the visible taught edges that must be found", low=0, high=1, live=True
    )
    min_visible: float = option(
        0.0, "lowest share of an object that must be visible", low=0, high=1, live=True
    )
    max_detections: int = option(
        0, "most detections in a frame, the best first; 0: all", low=0, high=2**31 - 1, live=True
    )
    labels: tuple[str, ...] = option((), "labels to report; empty: all", live=True)
    roi: tuple[float, ...] = option(
        (), "region to search, as x0,y0,x1,y1; empty: the whole frame", low=0, live=True
    )
    threads: int = option(1, "most threads that a frame may use", low=1, high=64)

    def __post_init__(self) -> None:
        super().__post_init__()
        roi = self.roi
        if roi and (len(roi) != 4 or roi[2] <= roi[0] or roi[3] <= roi[1]):
            raise SettingError(f"roi must be x0,y0,x1,y1 with x0 < x1 and y0 < y1, not {roi}")

    def min_score_of(self, label: str) -> float:
        """Return the lowest score that is reported for a label."""
        return self.label_min_scores.get(label, self.min_score)
