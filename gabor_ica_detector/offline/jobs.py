"""One task for each input, on this machine's cores or on a Dask cluster."""

from __future__ import annotations

import functools
import signal
import warnings
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from gabor_ica_detector.formats.atomic import discard_partial
from gabor_ica_detector.model.errors import DetectorError
from gabor_ica_detector.model.options import option

if TYPE_CHECKING:
    from gabor_ica_detector.model.types import Progress

T = TypeVar("T")


@dataclass(frozen=True)
class Jobs:
    """Where the inputs are searched."""

    jobs: int = option(1, "inputs to search at once; -1: one for each core", low=-1, high=4096)
    dask: str = option("", "address of a Dask scheduler whose workers see the same files")

    @property
    def here(self) -> bool:
        """Whether the tasks run in turn in this process."""
        return self.jobs in (0, 1) and not self.dask


def run_tasks(
    tasks: Sequence[Callable[[Progress], T]],
    jobs: Jobs,
    failed: Callable[[int, str], T],
    outputs: Sequence[Path],
    progress: Progress,
) -> Generator[T, None, None]:
    """Yield each task's result in order, or `failed(index, reason)` if its worker gave none.

    Close the iterator to end the workers, and to remove what they had begun of `outputs`.
    """

    def report(index: int, step: str, share: float) -> None:
        progress(step, (index + share) / len(tasks))

    if jobs.here:
        for index, task in enumerate(tasks):
            yield task(functools.partial(report, index))
        return
    with closing(_run_on_workers(tasks, jobs, failed, outputs)) as results:
        for index, result in enumerate(results):
            report(index, f"{index + 1} of {len(tasks)} inputs", 1)
            yield result


def _run_on_workers(
    tasks: Sequence[Callable[[Progress], T]],
    jobs: Jobs,
    failed: Callable[[int, str], T],
    outputs: Sequence[Path],
) -> Generator[T, None, None]:
    """A worker that is killed takes its pool with it.

    The first unfinished task is then tried alone, which tells whether it was the cause, and the
    others start again.
    """
    import joblib

    from gabor_ica_detector.model.types import no_progress  # `--help` waits for no NumPy

    with ExitStack() as stack:
        for path in outputs:
            stack.callback(discard_partial, path)
        if jobs.dask:
            stack.enter_context(_client(jobs.dask))
        stack.enter_context(joblib.parallel_config("dask" if jobs.dask else "loky"))
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", ".*adjusting the input task iterator")  # on Ctrl-C
        workers = -1 if jobs.dask else joblib.effective_n_jobs(jobs.jobs)
        done, alone = 0, False
        while done < len(tasks):
            batch = tasks[done : done + 1] if alone else tasks[done:]
            # With one worker joblib would use this process.
            count = workers if workers < 0 else max(2, min(workers, len(batch)))
            pool = joblib.Parallel(count, return_as="generator", batch_size=1)
            calls = [joblib.delayed(task)(no_progress) for task in batch]
            try:
                with pool, closing(_start(pool, calls)) as results:
                    for result in results:
                        done += 1
                        yield result
                alone = False
            except Exception as error:
                if alone:
                    killed = isinstance(error, BrokenExecutor)
                    yield failed(done, "its worker was killed" if killed else repr(error))
                    done += 1
                alone = not alone


def _start(pool: Any, calls: list[Any]) -> Any:
    """Hold Ctrl-C back while workers start, or each would print a traceback. The pool ends them."""
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # Its start would lift the hold.
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        return pool(calls)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise DetectorError('--dask needs Dask: pip install "dask[distributed]"') from error
    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise DetectorError(f"no Dask scheduler answers at {address}") from error
