"""A library saved by any release opens whole, and still finds its objects."""

from pathlib import Path

import pytest

import gabor_ica_detector as gid
from gabor_ica_detector.demo.parts import draw_parts
from gabor_ica_detector.formats.library import VERSION

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize("name", [f"format-{number}.gica" for number in range(1, VERSION + 1)])
def test_a_released_library_opens_and_detects(name, frames, caplog):
    library, parts = gid.Library.load(RELEASED / name), draw_parts()
    assert [view.label for view in library.views] == ["board", "bracket", "gear"]
    assert ("gabor-ica upgrade" in caplog.text) == (name != f"format-{VERSION}.gica")
    for view in library.views:
        assert (view.mask > 0).sum() == pytest.approx(
            (parts[view.label][..., 3] > 127).sum(), rel=0.01
        )
        assert view.image.shape == (*view.mask.shape, 3)
    found = {entry.label: entry.box for entry in gid.Detector(library).detect(frames[0].pixels)}
    assert found == {note.label: pytest.approx(note.box, abs=2) for note in frames[0].annotations}
