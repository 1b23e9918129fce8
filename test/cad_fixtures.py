"""One library of a mesh, and a frame of it, for the tests of 6D poses."""

import shutil

import pytest

import gabor_ica_detector as gid
from gabor_ica_detector.demo.piles import Stage, draw_pile
from gabor_ica_detector.demo.solids import solids
from gabor_ica_detector.pose.cad.part import parts_of

LABEL = "obj_000001"  # as BOP names it
TABLE = Stage(side=0.2, wall=0, tilt=25)


@pytest.fixture(scope="session")
def cad_path(tmp_path_factory, objects_folder):
    """A library of a bracket whose origin lies outside it, and of a gear from a picture."""
    folder = tmp_path_factory.mktemp("models")
    solids()["bracket"].apply_translation((100, -50, 20)).export(folder / f"{LABEL}.stl")
    shutil.copytree(objects_folder / "gear", folder / "gear")
    gid.teach(folder, mesh_unit="mm", effort=0.05, threads=1).save(folder / "cad.gica")
    return folder / "cad.gica"


@pytest.fixture(scope="session")
def cad(cad_path):
    return gid.Detector(gid.Library.load(cad_path), labels=[LABEL])


@pytest.fixture(scope="session")
def part(cad):
    return parts_of(cad.library)[LABEL]


@pytest.fixture(scope="session")
def pile(part):
    return draw_pile([part.mesh] * 4, TABLE, seed=2)
