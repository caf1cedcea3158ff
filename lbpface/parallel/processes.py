"""Worker processes that may be killed at any moment, and that die with their parent.

Each worker has a pipe of its own. With the shared pipe of `ProcessPoolExecutor`, a worker killed
halfway through a result leaves the parent waiting for the rest for ever.
"""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from lbpface.errors import WorkerDiedError
from lbpface.parallel.threads import single_threaded

_CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
_QUEUED = 2
"""Tasks sent ahead to each worker, so that it need not wait for the next."""


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _serve(function: Callable[[Any], Any], pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with single_threaded, contextlib.suppress(EOFError, ConnectionError):
        while True:
            task = pipe.recv()
            outcome: tuple[Any, Exception | None]
            try:
                outcome = function(task), None
            except Exception as error:
                outcome = None, error
            pipe.send(outcome)


@dataclass
class _Call:
    task: Any
    deaths: int = 0
    outcome: tuple[Any, Exception | None] | None = None


@dataclass
class _Worker:
    process: BaseProcess
    calls: deque[_Call] = field(default_factory=deque)


class ProcessPool:
    def __init__(self, function: Callable[[Any], Any], jobs: int) -> None:
        self.size = jobs
        self._function = function
        self._workers: dict[Connection, _Worker] = {}
        self._waiting: deque[_Call] = deque()

    def submit(self, task: Any) -> Callable[[], Any]:
        """Start a task. What comes back waits for its result when called."""
        call = _Call(task)
        self._waiting.append(call)
        self._dispatch()
        return lambda: self._result(call)

    def close(self) -> None:
        for pipe in list(self._workers):
            self._bury(pipe)

    def _dispatch(self) -> None:
        while self._waiting:
            if len(self._workers) < self.size and all(w.calls for w in self._workers.values()):
                ours, theirs = _CONTEXT.Pipe()
                process = _CONTEXT.Process(
                    target=_serve, args=(self._function, theirs), daemon=True
                )
                process.start()
                theirs.close()
                self._workers[ours] = _Worker(process)
            pipe, worker = min(self._workers.items(), key=lambda pair: len(pair[1].calls))
            if len(worker.calls) == _QUEUED:
                return
            worker.calls.append(self._waiting.popleft())
            # A dead worker is noticed when its answer is awaited.
            with contextlib.suppress(ConnectionError):
                pipe.send(worker.calls[-1].task)

    def _bury(self, pipe: Connection) -> deque[_Call]:
        worker = self._workers.pop(pipe)
        worker.process.kill()
        worker.process.join()
        pipe.close()
        return worker.calls

    def _receive(self, pipe: Connection) -> None:
        try:
            outcome = pipe.recv()
        except (EOFError, OSError):
            calls = self._bury(pipe)
            if calls:
                calls[0].deaths += 1
                if calls[0].deaths == 2:
                    calls.popleft().outcome = None, WorkerDiedError()
            self._waiting.extendleft(reversed(calls))
        else:
            self._workers[pipe].calls.popleft().outcome = outcome

    def _result(self, call: _Call) -> Any:
        while call.outcome is None:
            for pipe in wait(list(self._workers)):
                assert isinstance(pipe, Connection)
                self._receive(pipe)
            self._dispatch()
        value, error = call.outcome
        if error:
            raise error
        return value
