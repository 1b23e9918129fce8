"""Users' text in a line of output."""

import logging
from collections.abc import Sequence

logger = logging.getLogger(__name__)


def printable(text: str) -> str:
    """Escape what a terminal would obey, such as a newline in a label or a file's name."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def warn(problem: str, names: Sequence[object]) -> None:
    """Tell the user once about all the files or labels that share a problem, if there are any."""
    if names:
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        logger.warning("%s: %s%s", problem, ", ".join(map(str, names[:3])), more)
