"""The detection methods, and how a library's settings choose one with its plugins."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from gabor_ica_detector.methods.checked import CheckedMethod
from gabor_ica_detector.methods.protocol import Finder, Method, Plugins
from gabor_ica_detector.model.errors import DetectorError, LibraryError, PluginError, SettingError
from gabor_ica_detector.model.library import LibraryContents, section
from gabor_ica_detector.model.options import build, describe, unknown
from gabor_ica_detector.model.settings import TeachSettings
from gabor_ica_detector.model.types import Array, Arrays
from gabor_ica_detector.plugins.contract import summary
from gabor_ica_detector.plugins.fitted import ReadyCompressor, ReadyTransform
from gabor_ica_detector.plugins.registry import OWN_PACKAGE, discover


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
    registry, packages = discover(), packages or {}
    method = registry.get("method", settings.method, packages.get(settings.method, ""))
    defaults: Any = method.factory
    transform = _chosen("transform", settings, defaults.default_transform)
    compressor = _chosen("compressor", settings, defaults.default_compressor)
    used = [method] + [
        registry.get(kind, name, packages.get(name, ""))
        for kind, name in (("transform", transform), ("compressor", compressor))
        if name
    ]
    factories = {plugin.name: plugin.factory for plugin in used}
    origins = {plugin.name: plugin.package for plugin in used}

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
    fitter = made[method.name]
    if method.package != OWN_PACKAGE:
        fitter = CheckedMethod(method.name, fitter)
    return Recipe(fitter, plugins, settings, origins)


def _chosen(kind: str, settings: TeachSettings, default: str | None) -> str:
    """The name of the transform or compressor to use, or "" for none."""
    asked: str = getattr(settings, kind)
    if asked and default is None:
        raise SettingError(f"the method {settings.method!r} takes no {kind}, so not {asked!r}")
    return asked or default or ""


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
