"""The hooks that a plugin's module implements."""

import pluggy

GROUP = "gabor_ica_detector"

hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@hookspec
def methods() -> dict[str, type]:
    """Return detection method classes by the names that users choose them with."""
    raise NotImplementedError


@hookspec
def transforms() -> dict[str, type]:
    """Return transform classes by the names that users choose them with."""
    raise NotImplementedError


@hookspec
def compressors() -> dict[str, type]:
    """Return compressor classes by the names that users choose them with."""
    raise NotImplementedError
