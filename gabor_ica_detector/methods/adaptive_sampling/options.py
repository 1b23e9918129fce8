"""The options of adaptive sampling."""

from __future__ import annotations

from dataclasses import dataclass

from gabor_ica_detector.model.errors import SettingError
from gabor_ica_detector.model.options import option


@dataclass(frozen=True)
class SamplingOptions:
    """Set as `adaptive-sampling.rings=4` and so on."""

    rings: int = option(2, "F: rings of eight points in the star", low=1, high=8)
    max_spacing: int = option(20, "Dmax: the widest spacing of the rings", low=1, high=64)
    min_spacing: int = option(1, "the narrowest; equal to Dmax, it fixes D", low=1, high=64)
    nearest: float = option(10.0, "p: percentage of the others in the merit", low=0, high=100)
    others: str = option(
        "same",
        "the spacing of the others while an entry is scored: the same, or their own",
        choices=("same", "own"),
    )
    distance: str = option(
        "correlation",
        "between stars: Euclidean after removing contrast, or as published plain Euclidean",
        choices=("correlation", "euclidean"),
    )
    backdrop: str = option(
        "varied",
        "that a cut-out is stored on: a mean over several, or as published its own",
        choices=("varied", "own"),
    )
    verify: bool = option(True, "rank matches by the whole object; false: by the star's distance")
    size: int = option(28, "pixels that the smallest scale is stored at", low=16, high=128)
    scales: int = option(5, "stored scales, which span an octave", low=1, high=12)
    angles: tuple[float, ...] = option(
        (-18.0, 0.0, 18.0), "stored turns, in degrees", low=-180, high=180
    )
    components: int = option(32, "numbers that a compressor leaves", low=1, high=256)
    stride: int = option(4, "pixels between the places tried first; 1: all", low=1, high=8)
    prototypes: int = option(
        256, "cluster centres that stand in for the entries at first; 0: none", low=0, high=65536
    )

    def __post_init__(self) -> None:
        if not self.angles:
            raise SettingError("angles needs at least one angle")
        if self.min_spacing > self.max_spacing:
            raise SettingError(f"min_spacing must be at most max_spacing, {self.max_spacing}")
        if 2 * self.rings * self.min_spacing > self.size:
            raise SettingError(
                f"a star of {self.rings} rings {self.min_spacing} apart is wider than size, "
                f"{self.size}"
            )
