"""Trouble with numba's cache costs a compilation, and never the run or the right result."""

import os
import subprocess
import sys

MODULE = "from gabor_ica_detector.kernels.compilation import kernel\nf = kernel(lambda x: {} * x)\n"
# Room for the cache's index, but not for the code.
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"


def run(folder, first=""):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    code = f"{first}\nimport scaling as s; print(s.f(21), len(s.f.stats.cache_hits))"
    ended = subprocess.run(
        [sys.executable, "-Bc", code], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr
    result, cached = map(int, ended.stdout.split())
    return result, bool(cached), ended.stderr


def test_a_full_disk_and_a_damaged_cache(tmp_path):
    (tmp_path / "scaling.py").write_text(MODULE.format(2))
    assert run(tmp_path) == (42, False, "")

    (tmp_path / "scaling.py").write_text(MODULE.format(10))
    result, _, said = run(tmp_path, FULL_DISK)
    assert result == 210 and f"cannot be cached in {tmp_path}/cache" in said
    assert run(tmp_path) == (210, False, "")  # and not the 42 of the code that is still there

    next(tmp_path.rglob("*.nbi")).write_bytes(b"")
    assert run(tmp_path) == (210, False, "")
    assert run(tmp_path) == (210, True, "")


def test_a_change_to_an_imported_module_is_compiled_in(tmp_path):
    (package := tmp_path / "scaling").mkdir()
    (package / "__init__.py").write_text("from scaling.kernels import f\n")
    (package / "kernels.py").write_text("from scaling.gain import GAIN\n" + MODULE.format("GAIN"))
    for gain, cached in (2, False), (2, True), (3, False):
        (package / "gain.py").write_text(f"GAIN = {gain}\n")
        assert run(tmp_path) == (21 * gain, cached, "")
