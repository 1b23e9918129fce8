"""The learned parts of the proposal stage and the classifier, as a library holds them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gabor_ica_detector.learning.perceptron import Perceptron
from gabor_ica_detector.methods.cascade.candidates import CandidateFilter
from gabor_ica_detector.methods.cascade.classifier import Classifier
from gabor_ica_detector.methods.cascade.crops import GEOMETRY, AugmentationLimits
from gabor_ica_detector.methods.cascade.features import Cells
from gabor_ica_detector.methods.cascade.proposal import FIRST_LABEL, Proposer
from gabor_ica_detector.model.library import nest, section
from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.plugins.fitted import ReadyCompressor

_PERCEPTRONS = "gate", "proposal_head", "local", "head"


@dataclass(frozen=True, eq=False)
class Networks:
    """The proposer's sample points, gate and head; the classifier's compressor, map and head."""

    points: Array
    gate: Perceptron
    proposal_head: Perceptron
    compressor: ReadyCompressor
    local: Perceptron | ReadyCompressor
    head: Perceptron

    @classmethod
    def from_arrays(cls, arrays: Arrays, compressor: ReadyCompressor) -> Networks:
        """Read them from a library."""
        compressor = replace(compressor, state=section(arrays, "compressor"))
        gate, proposal_head, adjusted, head = (
            Perceptron.from_arrays(arrays, n) for n in _PERCEPTRONS
        )
        local = adjusted if adjusted.parameters else compressor
        return cls(arrays["points"], gate, proposal_head, compressor, local, head)

    def to_arrays(self) -> Arrays:
        """Name them for a library."""
        arrays = {"points": self.points} | nest("compressor", self.compressor.state)
        for name in _PERCEPTRONS:
            if isinstance(network := getattr(self, name), Perceptron):
                arrays |= network.to_arrays(name)
        return arrays

    def candidate_filter(self, cells: Cells, limits: AugmentationLimits) -> CandidateFilter:
        """Pack them for detection."""
        taught = len(self.proposal_head.parameters[0]) // len(self.points)
        if taught != cells.channels:
            raise ValueError(f"it was taught on {taught} channels, and now gets {cells.channels}")
        proposer = Proposer(cells, self.points, self.gate, self.proposal_head)
        return CandidateFilter(proposer, Classifier(cells, self.local, self.head), limits)

    def relabelled(self, old: tuple[str, ...], new: tuple[str, ...]) -> Networks:
        """Keep the outputs of the labels that stay; a new label's start as the mean of the old."""

        def change(network: Perceptron, first: int) -> Perceptron:
            parameters = network.parameters[:-2]
            for array in network.parameters[-2:]:
                before, logits, after = np.split(array, [first, first + len(old)], axis=-1)
                own = dict(zip(old, logits.T, strict=True))
                columns = [own.get(label, logits.mean(axis=-1)) for label in new]
                parameters.append(np.concatenate([before, np.stack(columns, -1), after], -1))
            return Perceptron(parameters)

        proposal_head, head = change(self.proposal_head, FIRST_LABEL), change(self.head, GEOMETRY)
        return replace(self, proposal_head=proposal_head, head=head)

    def averaged(self, other: Networks, share: float, spared: list[int]) -> Networks:
        """Move each parameter a `share` of the way to `other`'s, but not the `spared` labels'."""
        firsts, moved = {"proposal_head": FIRST_LABEL, "head": GEOMETRY}, {}
        for name in _PERCEPTRONS:
            if isinstance(own := getattr(self, name), Perceptron):
                pairs = zip(own.parameters, getattr(other, name).parameters, strict=True)
                changes = [share * (theirs - ours) for ours, theirs in pairs]
                for change in changes[-2:] if name in firsts else ():
                    change[..., [firsts[name] + label for label in spared]] = 0
                moved[name] = Perceptron(list(map(np.add, own.parameters, changes)))
        return replace(self, **moved)  # type: ignore[arg-type]
