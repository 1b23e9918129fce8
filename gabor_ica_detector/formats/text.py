"""Users' text in a line of output."""


def printable(text: str) -> str:
    """Escape what a terminal would obey, such as a newline in a label or a file's name."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
