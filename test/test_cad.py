"""From a CAD file to 6D poses, through the public API."""

import numpy as np
import pytest

import gabor_ica_detector as gid
from gabor_ica_detector.demo.piles import Stage, draw_pile
from gabor_ica_detector.demo.solids import write_solids


@pytest.fixture(scope="module")
def cad_library(tmp_path_factory):
    folder = write_solids(tmp_path_factory.mktemp("models"), ["bracket"])
    gid.teach(folder, mesh_unit="mm", effort=0.05, threads=1).save(folder / "cad.gica")
    return gid.Library.load(folder / "cad.gica")


def test_an_stl_gives_poses(cad_library):
    pile = draw_pile([cad_library.meshes["bracket"]] * 3, Stage(wall=0), seed=1)
    found = gid.Detector(cad_library).detect(pile.image, camera=pile.matrix, depth=pile.depth)
    assert np.abs(pile.poses - found[0].pose).max(axis=(1, 2)).min() < 0.03
