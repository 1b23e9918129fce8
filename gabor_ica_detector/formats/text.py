"""Users' text in a line of output."""

import logging
from collections.abc import Sequence

logger = logging.getLogger(__name__)

_MOST_NAMED = 3


def printable(text: str) -> str:
    """Escape what a terminal would obey, such as a newline in a label or a file's name."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def listing(names: Sequence[object]) -> str:
    """Name the first few, and count the rest."""
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(map(str, names[:_MOST_NAMED])) + more


def warn(problem: str, names: Sequence[object]) -> None:
    """Tell the user once about all the files or labels that share a problem, if there are any."""
    if names:
        logger.warning("%s: %s", problem, listing(names))
