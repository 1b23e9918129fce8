"""The detection methods, and how a library's settings choose one with its plugins."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any

from gabor_ica_detector.methods.protocol import Finder, Method, Plugins
from gabor_ica_detector.model.errors import DetectorError, LibraryError, PluginError, SettingError
from gabor_ica_detector.model.library import LibraryContents, section
from gabor_ica_detector.model.options import build, describe, unknown
from gabor_ica_detector.model.settings import TeachSettings
from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.plugins.contract import summary
from gabor_ica_detector.plugins.fitted import ReadyCompressor, ReadyTransform
from gabor_ica_detector.plugins.registry import discover

METHODS = {
    "cascade": "gabor_ica_detector.methods.cascade.method:Cascade",
    "adaptive-sampling": "gabor_ica_detector.methods.adaptive_sampling.method:AdaptiveSampling",
    "two-step": "gabor_ica_detector.methods.two_step.method:TwoStep",
}


@dataclass(frozen=True, eq=False)
class Recipe:
    """A method with its plugins."""

    method: Method
    plugins: Plugins
    settings: TeachSettings
    """With every default written out, so that a later change of default alters no library."""
    packages: dict[str, str]


def recipe_for(
    settings: TeachSettings, arrays: Arrays | None = None, packages: dict[str, str] | None = None
) -> Recipe:
    """Look up and check all that the settings name. `arrays` and `packages` are a library's."""
    if settings.method not in METHODS:
        raise SettingError(unknown("method", settings.method, METHODS))
    factories = {settings.method: resolve_name(METHODS[settings.method])}
    defaults = factories[settings.method]
    transform = settings.transform or defaults.default_transform
    compressor = settings.compressor or defaults.default_compressor
    registry, origins = discover(), {}
    for kind, name in (("transform", transform), ("compressor", compressor)):
        if name:
            plugin = registry.get(kind, name, (packages or {}).get(name, ""))
            factories[name], origins[name] = plugin.factory, plugin.package

    known = [f"{name}.{entry.name}" for name in factories for entry in describe(factories[name])]
    for key in settings.options:
        if key not in known:
            raise SettingError(unknown("option", key, known))
    asked = defaults.plugin_options | settings.options
    made: dict[str, Any] = {}
    options: dict[str, Any] = {}
    for name, factory in factories.items():
        keys = {entry.name: f"{name}.{entry.name}" for entry in describe(factory)}
        values = {own: asked[key] for own, key in keys.items() if key in asked}
        made[name] = _made(name, factory, values)
        options |= {key: getattr(made[name], own) for own, key in keys.items()}

    state = section(arrays or {}, "transform")
    plugins = Plugins(
        ReadyTransform(transform, made[transform], state) if transform else None,
        ReadyCompressor(compressor, made[compressor], {}) if compressor else None,
    )
    settings = replace(settings, transform=transform, compressor=compressor, options=options)
    return Recipe(made[settings.method], plugins, settings, origins)


def _made(name: str, factory: type, values: dict[str, Any]) -> Any:
    try:
        return build(factory, values)
    except DetectorError:
        raise
    except Exception as error:
        raise PluginError(f"{name!r} refused its options: {summary(error)}") from error


def load_finder(library: LibraryContents) -> Finder:
    """Make a library ready to search with."""
    recipe = recipe_for(library.settings, library.arrays, library.packages)
    try:
        return recipe.method.load(library, recipe.plugins)
    except (KeyError, IndexError, ValueError) as error:
        raise LibraryError(f"the library's arrays do not fit its method: {error}") from error


def describe_library(library: LibraryContents) -> dict[str, Array]:
    """Draw what the library's method learned, as named BGR pictures."""
    recipe = recipe_for(library.settings, library.arrays, library.packages)
    return recipe.method.describe(library, recipe.plugins)
