"""What the process may use of the machine."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")


def usable_cores() -> int:
    """Fewer than the machine has, where a container or `taskset` says so."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Sideline:
    """Runs jobs one after the other beside the caller, or at once if they are too small to be worth a thread.

    numpy, Arrow and the kernels all let go of the interpreter's lock, so long columns do keep two cores busy.
    """

    def __init__(self, *, worthwhile: bool) -> None:
        self._thread = ThreadPoolExecutor(1) if worthwhile and usable_cores() > 1 else None

    @property
    def has_thread(self) -> bool:
        return self._thread is not None

    def start(self, job: Callable[..., Result], *arguments: Any) -> Future[Result]:
        if self._thread:
            return self._thread.submit(job, *arguments)
        done: Future[Result] = Future()
        done.set_result(job(*arguments))
        return done

    def close(self) -> None:
        """The jobs that were started still finish. Later ones run at once."""
        if self._thread:
            self._thread.shutdown(wait=False)
        self._thread = None
