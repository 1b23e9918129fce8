"""The package as it is shipped: built, installed and run outside the checkout."""

import os
import shutil
import subprocess
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

import gabor_ica_detector as gid

ROOT = Path(__file__).parents[1]
PACKAGE = "gabor_ica_detector"


def run(*command, cwd, **variables):
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    ended = subprocess.run(
        [sys.executable, *command],
        cwd=cwd,
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder into which pip has installed a wheel made from the sdist."""
    folder = tmp_path_factory.mktemp("installed")
    made = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "install", "log")
    source = shutil.copytree(ROOT, folder / "source", ignore=made)
    run("-c", "from setuptools import build_meta; build_meta.build_sdist('..')", cwd=source)
    options = [
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
        "--no-compile",
        "--target",
        "site",
    ]
    run("-m", "pip", "install", *options, *folder.glob("*.tar.gz"), cwd=folder)
    return folder / "site"


def files(folder):
    paths = [path for path in folder.rglob("*") if path.is_file()]
    return {path.relative_to(folder) for path in paths if "__pycache__" not in path.parts}


def test_every_file_is_shipped(site):
    assert files(site / PACKAGE) == files(ROOT / PACKAGE)
    for name in ("launch", "config"):
        assert files(site / "share" / PACKAGE / name) == files(ROOT / name)
    assert (site / "share/ament_index/resource_index/packages" / PACKAGE).exists()


def test_the_versions_agree(site):
    assert ET.parse(site / "share" / PACKAGE / "package.xml").findtext("version") == gid.__version__
    assert (site / f"{PACKAGE}-{gid.__version__}.dist-info").is_dir()


def test_it_starts_where_nothing_can_be_written(site, tmp_path):
    # Permissions do not bind root, so a file stands where each cache folder would go.
    locked = shutil.copytree(site, tmp_path / "site")
    for folder in [path.parent for path in locked.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    (locked / PACKAGE / "doubling.py").write_text(
        f"from {PACKAGE}.kernels.compilation import kernel\ndouble = kernel(lambda x: 2 * x)\n"
    )
    code = f"import {PACKAGE}.methods.cascade, {PACKAGE}.doubling as d; print(d.double(21))"
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), os.devnull)
    assert run("-c", code, cwd=tmp_path, PYTHONPATH=locked, **nowhere) == "42\n"
