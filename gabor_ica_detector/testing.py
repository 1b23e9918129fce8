"""Tests that every method should pass. Subclass them in your own pytest suite:

class TestMine(MethodConformance):
    plugin = Mine()
"""

from __future__ import annotations

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from gabor_ica_detector.demo.parts import draw_parts, write_parts
from gabor_ica_detector.demo.scene import Placement, compose, draw_table
from gabor_ica_detector.detector import Detector
from gabor_ica_detector.formats.library import Library
from gabor_ica_detector.geometry.boxes import iou
from gabor_ica_detector.model.detection import Detection
from gabor_ica_detector.model.options import describe
from gabor_ica_detector.model.picture import Picture
from gabor_ica_detector.plugins.conformance import PluginConformance
from gabor_ica_detector.teacher import teach

__all__ = ["MethodConformance"]

_PLACEMENTS = (
    Placement("board", 130, 120),
    Placement("bracket", 480, 140),
    Placement("gear", 300, 350),
)


class MethodConformance(PluginConformance):
    """Set `plugin` to an instance of an installed method. It is taught three drawn parts."""

    settings: ClassVar[dict[str, Any]] = {"effort": 0.02, "max_angle": 0}
    """Keywords for `teach`."""
    _kind = "method"
    _taught: ClassVar[Library]

    def test_finds_upright_objects(self) -> None:
        scene = _scene()
        found = self._detect()
        for truth in scene.annotations:
            boxes = [entry.box for entry in found if entry.label == truth.label]
            assert boxes, f"it reports no {truth.label}"
            overlap = iou(np.array(boxes[:1]), np.array([truth.box]))
            assert overlap >= 0.5, f"its best {truth.label} is at {boxes[0]}, not {truth.box}"

    def test_takes_any_frame_and_reports_only_what_is_in_it(self) -> None:
        detector, frame = Detector(self._library(), min_score=0), _scene().pixels
        frame.flags.writeable = False
        for odd in frame, frame[:1, :1], frame[:13], frame[::-2, ::2], frame[..., 0], 0 * frame:
            for entry in detector.detect(odd):
                x0, y0, x1, y1 = entry.box
                assert 0 <= entry.score <= 1, f"a score of {entry.score}"
                assert max(x0, 0) < min(x1, odd.shape[1]), f"a box of {entry.box}"
                assert max(y0, 0) < min(y1, odd.shape[0]), f"a box of {entry.box}"

    def test_a_seed_fixes_the_result_with_any_number_of_threads(self) -> None:
        first, second = self._library().arrays, self._teach(threads=2).arrays
        assert first.keys() == second.keys(), "two fits with one seed differ"
        for name, array in first.items():
            np.testing.assert_array_equal(array, second[name], f"two fits differ in {name}")
        assert self._detect(threads=2) == self._detect(), "threads change its detections"

    def test_the_saved_library_is_all_that_it_needs(self) -> None:
        before = self._detect()
        teach(None, base=self._library(), remove=["board"], threads=1)
        with tempfile.TemporaryDirectory() as folder:
            self._library().save(Path(folder, "parts.gica"))
            detector = Detector(Library.load(Path(folder, "parts.gica")), min_score=0)
            assert detector.detect(_scene().pixels) == before, "it keeps state of its own"

    def test_a_threshold_only_drops_detections(self) -> None:
        found = self._detect()
        least = found[len(found) // 2].score
        kept = [entry for entry in found if entry.score >= least]
        assert self._detect(min_score=least) == kept, "min_score changes what scores above it"

    def test_threads_can_share_it(self) -> None:
        detector = Detector(self._library(), min_score=0)
        frames = [_scene().pixels[:, 20 * shift :] for shift in range(4)]
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(detector.detect, frames))
        assert together == list(map(detector.detect, frames)), "a result depends on earlier calls"

    def _detect(self, **settings: Any) -> list[Detection]:
        return Detector(self._library(), **{"min_score": 0} | settings).detect(_scene().pixels)

    def _library(self) -> Library:
        """Taught once for all the tests of a subclass."""
        owner = type(self)
        if "_taught" not in vars(owner):
            owner._taught = self._teach(threads=1)
        return owner._taught

    def _teach(self, threads: int) -> Library:
        name = self._installed_name()
        factory: Any = type(self.plugin)
        options = {
            f"{name}.{option.name}": getattr(self.plugin, option.name)
            for option in describe(factory)
        }
        with tempfile.TemporaryDirectory() as folder:
            parts = write_parts(Path(folder))
            return teach(parts, method=name, options=options, threads=threads, **self.settings)


def _scene() -> Picture:
    return compose("scene", draw_table(), draw_parts(), _PLACEMENTS)
