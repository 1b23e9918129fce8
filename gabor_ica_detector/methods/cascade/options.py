"""The options of the cascade."""

from __future__ import annotations

from dataclasses import dataclass

from gabor_ica_detector.model.options import option


@dataclass(frozen=True)
class CascadeOptions:
    """Set as `cascade.points=33` and so on."""

    points: int = option(25, "sample points of the proposal stage", low=1, high=81)
    sampling: str = option("adaptive", "how they are placed", choices=("adaptive", "grid"))
    components: int = option(32, "numbers that a neighbourhood is compressed to", low=2, high=128)
    adjust: bool = option(True, "let training adjust the map of a linear compressor")
