"""Messages, tables and progress. Results go to standard output, and all else to standard error."""

from __future__ import annotations

import logging
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from gabor_ica_detector.formats.text import printable

ERROR = 2
"""The exit status for bad input, or too little memory or disk. 1 is left for a failed check."""
CRASH = 3
"""The exit status for a fault in the program itself."""

_QUIET_SECONDS = 3.0  # a shorter run writes no progress to a log


def tell(message: str) -> None:
    """Print one line on standard error, above any progress bar."""
    from tqdm import tqdm

    tqdm.write(printable(message), file=sys.stderr)


def tell_report(notes: Sequence[str], problems: Sequence[str]) -> None:
    """Print the warnings and the errors of one input."""
    for line in [*(f"warning: {note}" for note in notes), *(f"gabor-ica: {p}" for p in problems)]:
        tell(line)


def show(text: str) -> None:
    """Print a result on standard output, above any progress bar."""
    from tqdm import tqdm

    tqdm.write(text, file=sys.stdout)
    sys.stdout.flush()


def print_table(rows: Sequence[Sequence[str]], text_columns: int = 1) -> None:
    """Print rows in columns. Those after the first `text_columns` hold numbers."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = [
            cell.ljust(width) if column < text_columns else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        print("  ".join(padded).rstrip())


@contextmanager
def progress_bar(hidden: bool = False) -> Iterator[Callable[[str, float], None]]:
    """Yield a `Progress` function. A terminal gets a bar; a log gets a line for each tenth."""
    from tqdm import tqdm

    layout = "{percentage:3.0f}% |{bar:30}| {elapsed} {desc}"
    with tqdm(total=1, bar_format=layout, disable=hidden or None, leave=False, miniters=0) as bar:
        tenths = 0

        def report(step: str, share: float) -> None:
            nonlocal tenths
            if not bar.disable:
                bar.set_description_str(printable(step), refresh=False)
                bar.update(min(share, 1) - bar.n)
            elif not hidden and int(10 * share) > tenths and time.monotonic() > quiet_until:
                tenths = int(10 * share)
                tell(f"{share:4.0%} {step}")

        quiet_until = time.monotonic() + _QUIET_SECONDS
        yield report


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(f"warning: {record.getMessage()}")


@contextmanager
def showing_warnings() -> Iterator[None]:
    """Print what the package logs as a warning."""
    logger, handler = logging.getLogger("gabor_ica_detector"), _Warnings(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
