"""Find the installed plugins."""

from __future__ import annotations

from dataclasses import dataclass, field
from importlib.metadata import EntryPoint, entry_points

import pluggy

from gabor_ica_detector.model.errors import PluginError
from gabor_ica_detector.model.options import unknown
from gabor_ica_detector.plugins import hooks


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

    def get(self, kind: str, name: str, package: str = "") -> Plugin:
        """Look a plugin up. `package` is where a library says that it came from."""
        named = {plugin.name: plugin for plugin in self.plugins if plugin.kind == kind}
        if name in named:
            return named[name]
        if package:
            raise PluginError(f"the library needs the {kind} {name!r}: install {package}")
        raise PluginError(unknown(kind, name, named))


def discover() -> Registry:
    """Load each entry point on its own, so that a broken one harms no other."""
    registry = Registry()
    for entry in entry_points(group=hooks.GROUP):
        try:
            registry.plugins += _load(entry)
        except Exception as error:
            registry.problems.append(f"{entry.name} ({entry.value}) failed to load: {error!r}")
    return registry


def _load(entry: EntryPoint) -> list[Plugin]:
    manager = pluggy.PluginManager(hooks.GROUP)
    manager.add_hookspecs(hooks)
    manager.register(entry.load())
    package = entry.dist.name if entry.dist else entry.module
    offers = {"transform": manager.hook.transforms(), "compressor": manager.hook.compressors()}
    return [
        Plugin(kind, name, package, factory)
        for kind, answers in offers.items()
        for answer in answers
        for name, factory in answer.items()
    ]
