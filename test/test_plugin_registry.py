"""Discovery through real entry points, in packages that each test lays out."""

import sys
from dataclasses import replace

import pytest

import gabor_ica_detector as gid
from gabor_ica_detector.cli.main import main
from gabor_ica_detector.model.errors import PluginError, SettingError
from gabor_ica_detector.plugins.registry import discover
from gabor_ica_detector.testing import MethodConformance

SOURCE = """
from dataclasses import dataclass
import numpy as np
from gabor_ica_detector.plugins import FilterBank, hookimpl, option

@dataclass(frozen=True)
class Mine:
    gain: float = option(1.0, "of the filter", low=0)

    def bank(self, state):
        return FilterBank(self.gain * np.eye(3)[None])

@hookimpl
def transforms():
    return {"mine": Mine}
"""

METHOD = """
from dataclasses import dataclass
import numpy as np
from gabor_ica_detector.methods.toolkit import Detection, Method
from gabor_ica_detector.plugins import hookimpl

class Finder:
    def find(self, frame, search, workers):
        return [Detection("gear", 0.5, (0, 0, 30, 30))]

@dataclass(frozen=True)
class Mine(Method):
    def fit(self, context):
        return {"mean": np.zeros(3)}

    def load(self, library, plugins):
        return Finder()

@hookimpl
def methods():
    return {"mine": Mine}
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    modules = []

    def install(package, source=SOURCE):
        modules.append(module := package.replace("-", "_"))
        record = tmp_path / package / f"{module}-1.dist-info"
        record.mkdir(parents=True)
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1\n")
        (record / "entry_points.txt").write_text(f"[gabor_ica_detector]\nmine = {module}\n")
        (record.parent / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(record.parent)

    yield install
    for module in modules:
        sys.modules.pop(module, None)


def test_the_built_in_plugins_come_through_entry_points():
    names = {one.name for one in discover().plugins if one.package == "gabor-ica-detector"}
    assert names >= {"gabor", "gaussian-derivative", "fourier", "ica", "pca"}
    assert names >= {"cascade", "adaptive-sampling", "two-step"}


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import absent_module", "No module named 'absent_module' (bad_one.py, line 1)"),
        ("def (", "SyntaxError: invalid syntax (bad_one.py, line 1)"),
        ("import numpy\nnumpy.stack([])", "array to stack (bad_one.py, line 2)"),
        (SOURCE.replace("@dataclass(frozen=True)", ""), "needs @dataclass"),
        ("raise SystemExit(3)", "SystemExit"),
        (SOURCE + "INTERFACE_VERSION = 2", "plugin interface 2"),
        (SOURCE.replace("@hookimpl", ""), "offers nothing"),
        (SOURCE.replace("def transforms", "def transform"), "unknown hook 'transform'"),
        (SOURCE.replace("def bank", "def filters"), "`bank` or `apply`"),
        (SOURCE.replace(": Mine}", ": Mine()}"), "must be a class"),
        (SOURCE.replace("def transforms", "def compressors"), "`fit`"),
        (SOURCE.replace(' = option(1.0, "of the filter", low=0)', ""), "each with a default"),
        (SOURCE.replace("gain: float", "gain: np.ndarray"), "plain types"),
        (SOURCE.replace("low=0", "low=2"), "a default that it refuses"),
        (SOURCE.replace('"mine"', '"my.own"'), "needs a name"),
        (SOURCE.replace('"mine"', '"gabor"'), "built in"),
        (SOURCE.replace('"mine"', '"ica"'), "built in"),
        (SOURCE.replace('"mine"', '"cascade"'), "built in"),
        (SOURCE.replace("def transforms", "def methods"), "derives from `Method`"),
        (METHOD.replace("def load", "def open"), "abstract"),
        (SOURCE.replace("    def bank", "    wants_colour = True\n    def bank"), "filters grey"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_a_broken_plugin_is_reported_and_harms_no_other(install, capsys, source, words):
    install("good-one", SOURCE.replace('"mine"', '"good"'))
    sound = discover().plugins
    install("bad-one", source)
    assert discover().plugins == sound
    main(["plugins"])
    listed, problems = capsys.readouterr()
    assert "good.gain=1.0" in listed
    assert problems.count("\n") == 1
    assert "bad-one" in problems
    assert words in problems


def test_an_option_is_listed_as_it_is_typed(install, capsys):
    listed = SOURCE.replace("float = option(1.0", "tuple[int, ...] = option((1, 2)")
    install("good-one", listed)
    main(["plugins"])
    assert "mine.gain=1,2  of the filter" in capsys.readouterr().out


def test_asking_for_a_broken_plugin_gives_the_reason(install):
    install("bad-one", "import absent_module")
    for package in "", "bad_one":
        with pytest.raises(PluginError, match="absent_module"):
            discover().get("transform", "mine", package)


def test_two_packages_with_one_name_are_never_mixed_up(install):
    install("first-one")
    install("second-one")
    registry = discover()
    assert "first-one and second-one" in registry.problems[0]
    with pytest.raises(PluginError, match="first-one and second-one"):
        registry.get("transform", "mine")
    assert registry.get("transform", "mine", "Second_One").factory.__module__ == "second_one"
    with pytest.raises(PluginError, match="install third-one"):
        registry.get("transform", "mine", "third-one")


def test_a_library_names_the_package_that_it_lacks(library):
    settings = replace(library.settings, transform="mine")
    with pytest.raises(PluginError, match="needs the transform 'mine': install far-away"):
        gid.Detector(replace(library, settings=settings, packages={"mine": "far-away"}))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"mine.gian": 2}, "'mine.gian': did you mean 'mine.gain'"),
        ({"mine.gain": -1}, "gain must be from 0"),
        ({"gabor.sigma": 2}, "unknown option 'gabor.sigma'"),
    ],
)
def test_a_wrong_option_is_refused_by_name(install, objects_folder, options, words):
    install("good-one")
    with pytest.raises(SettingError, match=words):
        gid.teach(objects_folder, transform="mine", options=options)


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("np.zeros(3)", "object()", "fit returned 'mean' of type object"),
        ("np.zeros(3)", "1 / 0", r"fit raised ZeroDivisionError.*bad_one.py, line"),
        ("return Finder()", "library.arrays['lost']", "load raised KeyError"),
        ('"gear"', '"cog"', "find returned the label 'cog'"),
        ("0.5", "np.nan", "find returned a score of nan"),
        ("(0, 0, 30, 30)", "(40, 0, 30, 30)", "find returned the box"),
    ],
)
def test_a_method_that_breaks_its_contract_is_named(install, objects_folder, right, wrong, words):
    install("bad-one", METHOD.replace(right, wrong))
    with pytest.raises(PluginError, match=f"the method 'mine': {words}"):
        gid.teach(objects_folder, method="mine", effort=0.02)


def test_the_conformance_suite_finds_a_method_that_ignores_the_frame(install):
    install("bad-one", METHOD)
    plugin = discover().get("method", "mine").factory()
    suite = type("Suite", (MethodConformance,), {"plugin": plugin})()
    with pytest.raises(AssertionError, match="reports no board"):
        suite.test_finds_upright_objects()


def test_a_library_names_the_package_of_a_missing_method(library):
    settings = replace(library.settings, method="mine")
    with pytest.raises(PluginError, match="needs the method 'mine': install far-away"):
        gid.Detector(replace(library, settings=settings, packages={"mine": "far-away"}))


def test_teaching_names_a_plugin_that_gives_nan(install, objects_folder):
    install("bad-one", SOURCE.replace("self.gain", "np.nan"))
    with pytest.raises(PluginError, match="'mine': bank returned filters with NaN"):
        gid.teach(objects_folder, transform="mine", effort=0.02)
