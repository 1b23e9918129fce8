"""What teaching produces."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from gabor_ica_detector.model.mesh import Mesh
from gabor_ica_detector.model.settings import TeachSettings
from gabor_ica_detector.model.types import Arrays
from gabor_ica_detector.model.view import Backdrop, View


@dataclass(frozen=True, eq=False, repr=False)
class LibraryContents:
    """The taught views and all that was fitted to them."""

    settings: TeachSettings
    views: tuple[View, ...]
    backdrops: tuple[Backdrop, ...] = ()
    arrays: Arrays = field(default_factory=dict)
    """The fitted state of the method and its plugins, by names such as `propose/weights0`."""
    packages: dict[str, str] = field(default_factory=dict)
    """For each plugin in use, the package that provides it."""
    notes: tuple[str, ...] = ()
    """What teaching has to tell the user: views to fix, confused labels, changed results."""
    revision: int = 1
    """Rises by one whenever views are added or removed."""
    meshes: dict[str, Mesh] = field(default_factory=dict)
    """For each label that was taught from one, its mesh. `views` has renderings of it."""

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The labels, in the order that they were first taught."""
        return tuple(dict.fromkeys(view.label for view in self.views))

    def __repr__(self) -> str:
        return f"<{self.settings.method} library: {len(self.views)} views of {self.labels}>"


def nest(name: str, arrays: Arrays) -> Arrays:
    """Put arrays under `name/`."""
    return {f"{name}/{key}": array for key, array in arrays.items()}


def section(arrays: Arrays, name: str) -> Arrays:
    """Take out the arrays that `nest` put under a name."""
    return {key[len(name) + 1 :]: arrays[key] for key in arrays if key.startswith(f"{name}/")}
