"""Find the installed plugins."""

from __future__ import annotations

import re
from dataclasses import Field, dataclass, field
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import pluggy

from gabor_ica_detector.model.errors import PluginError, SettingError
from gabor_ica_detector.model.options import describe, unknown
from gabor_ica_detector.plugins import hooks
from gabor_ica_detector.plugins.contract import summary
from gabor_ica_detector.plugins.protocols import (
    INTERFACE_VERSION,
    Compressor,
    LinearTransform,
    Transform,
)

OWN_PACKAGE = "gabor-ica-detector"
METHOD_NAMES = ("cascade", "adaptive-sampling", "two-step")
"""An option is set as `<name>.<option>`, so methods and plugins of both kinds share one set."""

_NEEDS: dict[str, tuple[Any, str]] = {
    "transform": (Transform, "`bank` or `apply`, or `extractor`"),
    "compressor": (Compressor, "`fit`, and `affine` or `apply`"),
}


@dataclass(frozen=True)
class Plugin:
    """A transform or compressor class, and where it came from."""

    kind: str
    name: str
    package: str
    factory: type


@dataclass
class Registry:
    """The plugins that loaded, and a line on each that did not."""

    plugins: list[Plugin] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    _failures: dict[tuple[str, str], str] = field(default_factory=dict)
    """The problems again, by package and by the name of the plugin or its entry point."""

    def get(self, kind: str, name: str, package: str = "") -> Plugin:
        """Look a plugin up. `package` is where a library says that it came from."""
        package = _normalised(package)
        of_kind = [plugin for plugin in self.plugins if plugin.kind == kind]
        found = [one for one in of_kind if one.name == name and package in ("", one.package)]
        if len(found) == 1:
            return found[0]
        if found:
            raise PluginError(_clash(found))
        for (home, failed), problem in self._failures.items():
            if (home == package) if package else (failed == name):
                raise PluginError(f"the {kind} {name!r} cannot be used: {problem}")
        if package:
            raise PluginError(f"the library needs the {kind} {name!r}: install {package}")
        hint = " (`gabor-ica plugins` lists some that did not load)" if self._failures else ""
        raise PluginError(unknown(kind, name, {plugin.name for plugin in of_kind}) + hint)

    def add(self, plugin: Plugin) -> None:
        """Take a plugin in, unless it is unfit or has a name that the product itself uses."""
        rivals = [other for other in self.plugins if other.name == plugin.name]
        if plugin in rivals:
            return
        flaw = flaw_of(plugin)
        if plugin.name in METHOD_NAMES or any(one.package == OWN_PACKAGE for one in rivals):
            flaw = "has a name that is built in"
        elif rivals and rivals[0].kind != plugin.kind:
            flaw = f"has the name of a {rivals[0].kind} of {rivals[0].package}"
        if flaw:
            self.fail(plugin.package, plugin.name, f"the {plugin.kind} {plugin.name!r} {flaw}")
            return
        self.plugins.append(plugin)
        if rivals:
            self.problems.append(_clash([*rivals, plugin]))

    def fail(self, package: str, name: str, problem: str) -> None:
        """Record why a plugin or an entry point is left out."""
        self.problems.append(f"{package}: {problem}")
        self._failures[package, name] = self.problems[-1]


def discover() -> Registry:
    """Load each entry point on its own, so that a broken one harms no other."""
    registry = Registry()
    entries = [(_package_of(entry), entry) for entry in entry_points(group=hooks.GROUP)]
    entries.sort(key=lambda pair: (pair[0] != OWN_PACKAGE, pair[0], pair[1].name))
    for package, entry in entries:
        try:
            for plugin in offered_by(entry.load(), package):
                registry.add(plugin)
        except PluginError as error:
            registry.fail(package, entry.name, f"{entry.value} {error}")
        except (Exception, SystemExit) as error:
            registry.fail(package, entry.name, f"{entry.value} failed to load: {summary(error)}")
    return registry


def offered_by(module: Any, package: str) -> list[Plugin]:
    """Call a module's hooks, or raise PluginError."""
    version = getattr(module, "INTERFACE_VERSION", 1)
    if version != INTERFACE_VERSION:
        raise PluginError(
            f"is written for plugin interface {version!r}, and this version of the detector has "
            f"interface {INTERFACE_VERSION}"
        )
    manager = pluggy.PluginManager(hooks.GROUP)
    manager.add_hookspecs(hooks)
    manager.register(module)
    manager.check_pending()
    offers = {"transform": manager.hook.transforms(), "compressor": manager.hook.compressors()}
    plugins = [
        Plugin(kind, name, package, factory)
        for kind, answers in offers.items()
        for answer in answers
        for name, factory in answer.items()
    ]
    if not plugins:
        raise PluginError("offers nothing: mark `transforms` or `compressors` with @hookimpl")
    return plugins


def flaw_of(plugin: Plugin) -> str:
    """Say what keeps a class from being a plugin of its kind, or nothing if it is fit."""
    if not (isinstance(plugin.name, str) and re.fullmatch(r"\w[\w-]*", plugin.name)):
        return "needs a name of letters, digits, - and _"
    protocol, methods = _NEEDS[plugin.kind]
    if not (isinstance(plugin.factory, type) and issubclass(plugin.factory, protocol)):
        return f"must be a class with {methods}"
    if issubclass(plugin.factory, LinearTransform) and hasattr(plugin.factory, "wants_colour"):
        return "has a `bank`, which filters grey, and so cannot set `wants_colour`"
    if any(isinstance(value, Field) for value in vars(plugin.factory).values()):
        return "has options, and so needs @dataclass(frozen=True)"
    try:
        plugin.factory()
        for option in describe(plugin.factory):
            option.convert(option.default)
    except SettingError as error:
        return f"has a default that it refuses: {error}"
    except Exception as error:
        return f"needs options of plain types, each with a default: {summary(error)}"
    return ""


def _clash(plugins: list[Plugin]) -> str:
    homes = " and ".join(plugin.package for plugin in plugins)
    return f"the name {plugins[0].name!r} is used by both {homes}: uninstall one to teach with it"


def _package_of(entry: EntryPoint) -> str:
    return _normalised(entry.dist.name if entry.dist else entry.module)


def _normalised(package: str) -> str:
    """A package's name as pip compares it. Build tools differ in how they spell one."""
    return re.sub(r"[-_.]+", "-", package).lower()
