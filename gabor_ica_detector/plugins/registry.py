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
    MethodOutline,
    Transform,
)

OWN_PACKAGE = "gabor-ica-detector"

_NEEDS: dict[str, tuple[Any, str]] = {
    "method": (MethodOutline, "`fit` and `load`, that derives from `Method`"),
    "transform": (Transform, "`bank` or `apply`, or `extractor`"),
    "compressor": (Compressor, "`fit`, and `affine` or `apply`"),
}


def _new_manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager(hooks.GROUP)
    manager.add_hookspecs(hooks)
    return manager


@dataclass(frozen=True)
class Plugin:
    """A method, transform or compressor class, and where it came from."""

    kind: str
    name: str
    package: str
    factory: type


@dataclass
class Registry:
    """The plugins that loaded, and a line on each that did not."""

    plugins: list[Plugin] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    _manager: pluggy.PluginManager = field(default_factory=_new_manager)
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

    def register(self, module: Any, package: str) -> None:
        """Take in what a module's hooks offer. If this raises, the module leaves no trace."""
        version, manager = getattr(module, "INTERFACE_VERSION", 1), self._manager
        if version != INTERFACE_VERSION:
            raise PluginError(
                f"is written for plugin interface {version!r}, and this version of the detector "
                f"has interface {INTERFACE_VERSION}"
            )
        if manager.is_registered(module):  # Two entry points may name one module.
            return
        others = manager.get_plugins()
        try:
            manager.register(module, f"{package} {len(others)}")
            manager.check_pending()
            offered = [
                Plugin(kind, name, package, factory)
                for kind in _NEEDS
                for answer in manager.subset_hook_caller(f"{kind}s", others)()
                for name, factory in answer.items()
            ]
        except BaseException:
            manager.unregister(module)
            raise
        if not offered:
            raise PluginError(
                "offers nothing: mark `methods`, `transforms` or `compressors` with @hookimpl"
            )
        for plugin in offered:
            self.add(plugin)

    def add(self, plugin: Plugin) -> None:
        """Take a plugin in, unless it is unfit or has a name that the product itself uses.

        An option is set as `<name>.<option>`, so plugins of all kinds share one set of names.
        """
        rivals = [other for other in self.plugins if other.name == plugin.name]
        if plugin in rivals:
            return
        flaw = flaw_of(plugin)
        if any(one.package == OWN_PACKAGE for one in rivals):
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
            registry.register(entry.load(), package)
        except PluginError as error:
            registry.fail(package, entry.name, f"{entry.value} {error}")
        except (Exception, SystemExit) as error:
            registry.fail(package, entry.name, f"{entry.value} failed to load: {summary(error)}")
    return registry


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
