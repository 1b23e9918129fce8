"""Make a library from labelled pictures, or edit one."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from gabor_ica_detector.formats.images import is_image, read_image
from gabor_ica_detector.formats.library import Library
from gabor_ica_detector.formats.reading import descendants
from gabor_ica_detector.formats.sources import read_pictures
from gabor_ica_detector.kernels.thread_limits import single_threaded
from gabor_ica_detector.kernels.threads import Workers
from gabor_ica_detector.methods import Recipe, load_finder, recipe_for
from gabor_ica_detector.methods.pilot import fit_pilot
from gabor_ica_detector.methods.protocol import FitContext
from gabor_ica_detector.model.errors import InputError, SettingError
from gabor_ica_detector.model.library import LibraryContents, nest
from gabor_ica_detector.model.mesh_settings import MeshSettings
from gabor_ica_detector.model.options import build, overridden, unknown
from gabor_ica_detector.model.picture import Picture
from gabor_ica_detector.model.settings import TEACHING_THREADS, SourceSettings, TeachSettings
from gabor_ica_detector.model.types import Progress, no_progress
from gabor_ica_detector.model.view import Backdrop, View
from gabor_ica_detector.pose.cad.part import learn_parts
from gabor_ica_detector.teaching.mesh_views import MeshSource
from gabor_ica_detector.teaching.review import Review, face_notes, view_notes
from gabor_ica_detector.teaching.scenes import Composer
from gabor_ica_detector.teaching.unmarked import without_copies
from gabor_ica_detector.teaching.views import (
    MOST_LABELS,
    Backdrops,
    collect_views,
    unique_name,
    without_repeats,
)

EDIT_VARIETY = 0.5  # of the usual clutter is generated when a library is only edited


def teach(
    source: str | os.PathLike[str] | Iterable[Picture] | None,
    *,
    background: str | os.PathLike[str] | None = None,
    base: Library | None = None,
    remove: Iterable[str] = (),
    progress: Progress | None = None,
    threads: int = TEACHING_THREADS.default,
    **settings: Any,
) -> Library:
    """Learn the objects in `source`: a `<label>/<images>` folder, annotations, meshes or pictures.

    `background` is a folder of pictures of the workplace without the objects. `base` is a library
    to add them to, less the labels in `remove`; it is not changed, and its settings hold unless
    they are given again. The other keywords are the fields of `TeachSettings`, `SourceSettings` and
    `MeshSettings`. The same input gives the same library, with any number of threads. Its `notes`
    say what is worth fixing.
    """
    report = progress or no_progress
    removed = {remove} if isinstance(remove, str) else set(remove)
    for label in removed.difference(base.labels if base else ()):
        raise SettingError(unknown("label", label, base.labels if base else ()))
    own = settings.keys() & SourceSettings.__dataclass_fields__
    reading = build(SourceSettings, {name: settings.pop(name) for name in own})
    own = settings.keys() & MeshSettings.__dataclass_fields__
    meshing = build(MeshSettings, {name: settings.pop(name) for name in own})
    recipe = recipe_for(_settings(base, removed, settings))
    workers = Workers(TEACHING_THREADS.convert(threads))
    with single_threaded():
        report("cutting out", 0.0)
        cad = MeshSource.read(source, base.meshes if base else {}, removed, meshing)
        views, backdrops = _material(source, background, base, removed, reading, cad, workers)
        revision = base.revision + 1 if base else 1
        library = Library(recipe.settings, views, backdrops, {}, recipe.packages, (), revision)
        for label in set(library.settings.label_sizes).difference(library.labels):
            raise SettingError(unknown("label", label, library.labels))
        notes, pilot = view_notes(views), None
        if backdrops:
            report("looking for unmarked copies", 0.02)
            pilot = fit_pilot(library, workers)
            cleaned, found = without_copies(library, load_finder(pilot).find, workers)
            library, notes = replace(library, backdrops=cleaned), notes + found
        report("composing scenes", 0.06)
        base = base if base and base.fitted else None  # An unfitted one only gives its views.
        previous = base if base and _is_fair_start(base, library) else None
        composer = Composer(library, workers, EDIT_VARIETY if previous else 1.0)
        library = _fit(library, recipe, composer, previous, pilot, report, workers)

        report("learning poses", 0.96)
        arrays = library.arrays | learn_parts(cad.meshes, base, workers)
        library = replace(library, meshes=cad.meshes, arrays=arrays)

        report("reviewing", 0.97)
        review = Review(library, composer, workers)
        results = review.run(library.labels, load_finder(library).find)
        notes += face_notes(library) + review.advice(results)
        if base is not None:
            notes += review.changes(review.run(base.labels, load_finder(base).find), results)
    report("done", 1.0)
    return replace(library, backdrops=backdrops, notes=tuple(notes))


def _settings(base: Library | None, removed: set[str], given: dict[str, Any]) -> TeachSettings:
    """The base's settings, less those that belong to what is replaced or removed, then the new."""
    new = build(TeachSettings, given)
    if base is None:
        return new
    old = base.settings
    if "method" in given and new.method != old.method:
        old = replace(old, transform="", compressor="", options={})
    changes = {name: getattr(new, name) for name in given}
    owners = [
        changes.get(kind, getattr(old, kind)) for kind in ("method", "transform", "compressor")
    ]
    options = {key: old.options[key] for key in old.options if key.rpartition(".")[0] in owners}
    sizes = {label: old.label_sizes[label] for label in old.label_sizes if label not in removed}
    kept = asdict(old) | {"options": options, "label_sizes": sizes}
    return build(TeachSettings, overridden(kept, changes))


def _material(
    source: str | os.PathLike[str] | Iterable[Picture] | None,
    background: str | os.PathLike[str] | None,
    base: Library | None,
    removed: set[str],
    reading: SourceSettings,
    cad: MeshSource,
    workers: Workers,
) -> tuple[tuple[View, ...], tuple[Backdrop, ...]]:
    views = [view for view in base.views if view.label not in removed] if base else []
    views = [view for view in views if not cad.replaces(view)]
    backdrops = [_without(frame, removed) for frame in base.backdrops] if base else []
    taken = {view.name for view in views} | {view.backdrop or "" for view in views}
    taken |= {backdrop.name for backdrop in backdrops}
    new_views: list[View] = []
    new_backdrops = [] if background is None else _workplace(Path(background), taken, reading)
    if source is not None and cad.has_pictures:
        name = "the pictures"
        if isinstance(source, str | os.PathLike):
            name, source = (
                os.fspath(source),
                read_pictures(Path(source), skip=cad.files, **asdict(reading)),
            )
        new_views, frames = collect_views(source, taken, workers)
        if not new_views:
            raise InputError(f"{name}: no objects to teach")
        new_backdrops += frames
    new_views += collect_views(cad.pictures(), taken, workers)[0]
    new_views, new_backdrops = without_repeats(new_views, new_backdrops, views, backdrops)
    views, backdrops = views + new_views, backdrops + new_backdrops
    if not views:
        raise InputError("a library needs at least one label")
    if len({view.label for view in views}) > MOST_LABELS:
        raise InputError(f"a library holds at most {MOST_LABELS} labels")
    return tuple(views), tuple(backdrops)


def _workplace(place: Path, taken: set[str], reading: SourceSettings) -> list[Backdrop]:
    """The backdrops of one picture, or of all those under a folder."""
    workplace = Backdrops()
    for path in filter(is_image, [place] if place.is_file() else descendants(place)):
        pixels = read_image(path, bit_depth=reading.bit_depth)
        workplace.offer(Picture(path.name, pixels), unique_name(path.name, taken))
    if not workplace.kept:
        raise InputError(f"{place}: no pictures in the background folder")
    return workplace.kept


def _without(frame: Backdrop, removed: set[str]) -> Backdrop:
    """A removed label is no longer marked, so it is not learned as background if it comes back."""
    if frame.labels is None or removed.isdisjoint(frame.labels):
        return frame
    marked = tuple(label for label in frame.labels if label not in removed)
    return Backdrop(frame.name, frame.image, frame.scale, frame.ignored, marked)


def _is_fair_start(base: Library, library: Library) -> bool:
    """Whether a short training from what `base` has fitted will do for `library`."""
    old, new = base.settings, library.settings
    if 2 * len(set(library.labels).difference(base.labels)) > len(library.labels):
        return False
    shaping = "method", "transform", "compressor", "options", "max_angle", "seed"
    return new.effort <= old.effort and all(getattr(old, n) == getattr(new, n) for n in shaping)


def _fit(
    library: Library,
    recipe: Recipe,
    composer: Composer,
    base: Library | None,
    pilot: LibraryContents | None,
    report: Progress,
    workers: Workers,
) -> Library:
    settings, plugins = library.settings, recipe.plugins
    if base:
        plugins = recipe_for(settings, base.arrays).plugins
    elif plugins.transform:
        some = library.views[:: 1 + len(library.views) // 500]
        pictures = (view.image / np.float32(255) for view in some)
        plugins = replace(plugins, transform=plugins.transform.fit(pictures, settings.seed))

    def progress(step: str, share: float) -> None:
        report(step, 0.08 + 0.89 * share)

    arrays = recipe.method.fit(
        FitContext(library, plugins, composer, base, progress, workers, pilot)
    )
    state = plugins.transform.state if plugins.transform else {}
    return replace(library, arrays=arrays | nest("transform", state))
