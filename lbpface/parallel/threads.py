"""Sharing array work between cores.

BLAS and OpenCV are held to one thread each, and the work is cut into pieces that do not depend
on the number of cores. That is why results do not depend on `--jobs`.
"""

import contextlib
import os
import threading
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeVar

import cv2

from lbpface.errors import UsageError

T = TypeVar("T")
R = TypeVar("R")


def core_count(jobs: int | None) -> int:
    if jobs is not None and jobs < 1:
        raise UsageError(f"--jobs must be at least 1, not {jobs}")
    if jobs is None and hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return jobs or os.cpu_count() or 1


class _Limit:
    """Holds the libraries to one thread for as long as anyone, in any thread, is inside."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._undo = contextlib.ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._inside += 1
            if self._inside > 1:
                return
            self._undo.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
            # The command line sets this before numpy loads, and is spared the search for BLAS.
            if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
                self._undo.enter_context(_controller().limit(limits=1))

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._undo.close()


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


single_threaded = _Limit()


def thread_map(function: Callable[[T], R], pieces: Iterable[T], jobs: int) -> list[R]:
    pieces = list(pieces)
    with single_threaded:
        if jobs == 1 or len(pieces) < 2:
            return [function(piece) for piece in pieces]
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(jobs)
        try:
            return list(pool.map(function, pieces))
        finally:
            pool.shutdown(cancel_futures=True)
