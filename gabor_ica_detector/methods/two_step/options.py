"""The options of the two-step method."""

from __future__ import annotations

from dataclasses import dataclass

from gabor_ica_detector.model.options import option


@dataclass(frozen=True)
class TwoStepOptions:
    """Set as `two-step.classifier=perceptron` and so on."""

    window: float = option(0.5, "side of a colour window, over the object's", low=0.2, high=1)
    colours: int = option(
        0, "components of a colour histogram; 0: one an object, and at least 8", low=0, high=256
    )
    smoothing: float = option(8.0, "blur of a colour histogram, in bins", low=0, high=64)
    selection: str = option(
        "nearest", "which windows are areas of interest", choices=("nearest", "minima")
    )
    areas: int = option(50, "k: most such windows of one size, for each object", low=1, high=1000)
    side: int = option(16, "row sums, and column sums, in a lateral histogram", low=8, high=64)
    components: int = option(16, "components of a lateral histogram", low=1, high=256)
    subspaces: str = option("per-object", "of lateral histograms", choices=("per-object", "shared"))
    classifier: str = option(
        "neighbours", "of lateral histograms", choices=("neighbours", "perceptron")
    )
    neighbours: int = option(5, "k of the k-nearest-neighbour classifier", low=1, high=64)
    backdrop: str = option(
        "subtracted",
        "from lateral histograms, by colour; kept: as published",
        choices=("subtracted", "kept"),
    )
    silhouettes: bool = option(
        True, "check matches against the views' silhouettes, if the backdrop is subtracted"
    )
