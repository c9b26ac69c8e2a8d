"""Copies many threads, a few at a time. A thread that cannot be copied does not hold up the others."""

from __future__ import annotations

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from langgraph.checkpoint.base import BaseCheckpointSaver

from ..._transport.blocking import run
from ...errors import BadRequestError, ConflictError, TooLargeError
from .classes import refusing_lost_classes
from .savers import AnySaver
from .thread import ThreadCopy, ThreadNotCopiedError

_AT_ONCE = 8
_FAILURES_SHOWN = 5


@dataclass(frozen=True)
class CopyReport:
    """How far a copy has come."""

    total_threads: int
    threads: int = 0
    """The threads that have been dealt with."""
    checkpoints: int = 0
    """The checkpoints that this call has stored and checked."""
    ahead: tuple[str, ...] = ()
    """The threads that were left alone, because they have gone on in the target since an earlier copy."""


OnProgress = Callable[[CopyReport], object]
ThreadIds = Iterable[str | int | UUID]


def copy_threads(
    source: BaseCheckpointSaver[Any],
    target: BaseCheckpointSaver[Any],
    *,
    thread_ids: ThreadIds | None = None,
    on_progress: OnProgress | None = None,
) -> CopyReport:
    """Copies threads with their histories, subgraphs and pending writes, and checks them. By default it copies all.

    ```python
    with PostgresSaver.from_conn_string(url) as postgres:
        copy_threads(postgres, CairnSaver(), on_progress=print)
    ```

    Calling it again copies what is new. If some threads cannot be copied, it copies the rest, and then raises a
    `ConflictError` whose `details["threads"]` has the reason for each.
    """
    job = _Job(source, target, on_progress, is_async=False)
    run(job.plan(thread_ids))
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        try:
            for worker in [pool.submit(run, job.work()) for _ in range(_AT_ONCE)]:
                worker.result()
        finally:
            job.stop()
    return job.result()


async def acopy_threads(
    source: BaseCheckpointSaver[Any],
    target: BaseCheckpointSaver[Any],
    *,
    thread_ids: ThreadIds | None = None,
    on_progress: OnProgress | None = None,
) -> CopyReport:
    """`copy_threads` for async savers, such as `AsyncPostgresSaver`."""
    job = _Job(source, target, on_progress, is_async=True)
    await job.plan(thread_ids)
    for error in await asyncio.gather(*(job.work() for _ in range(_AT_ONCE)), return_exceptions=True):
        if error:
            raise error
    return job.result()


class _StoppedError(Exception):
    """Ends a worker after another has failed, or after the caller was interrupted."""


class _Job:
    def __init__(
        self,
        source: BaseCheckpointSaver[Any],
        target: BaseCheckpointSaver[Any],
        on_progress: OnProgress | None,
        *,
        is_async: bool,
    ) -> None:
        for name, saver in {"source": source, "target": target}.items():
            if not isinstance(saver, BaseCheckpointSaver):
                raise TypeError(f"The {name} must be a saver, not a {type(saver).__name__}. Open one with `with`.")
            if is_async and type(saver).aget_tuple is BaseCheckpointSaver.aget_tuple:
                raise TypeError(f"The {name}, a {type(saver).__name__}, has no async methods. Use copy_threads.")
        self._lister = AnySaver(source, is_async)
        self._source = AnySaver(refusing_lost_classes(source), is_async)
        self._target = AnySaver(target, is_async)
        self._on_progress = on_progress
        self._waiting: deque[str] = deque()
        self._failures: dict[str, str] = {}
        self._report = CopyReport(0)
        self._is_stopped = False
        self._lock = threading.Lock()

    async def plan(self, thread_ids: ThreadIds | None) -> None:
        if isinstance(thread_ids, str):
            raise TypeError(f"thread_ids must be a list of ids, such as [{thread_ids!r}]")
        if thread_ids is None:
            thread_ids = {link.thread: None async for link in self._lister.links(None)}
        self._waiting += dict.fromkeys(map(str, thread_ids))
        self._report = CopyReport(len(self._waiting))

    async def work(self) -> None:
        try:
            while (thread := self._next_thread()) is not None:
                await self._copy(thread)
        except _StoppedError:
            pass
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        self._is_stopped = True

    def result(self) -> CopyReport:
        if not self._failures:
            return self._report
        shown = [f"{thread!r}: {reason}" for thread, reason in self._failures.items()][:_FAILURES_SHOWN]
        heading = f"{len(self._failures)} of {self._report.total_threads} threads were not copied whole:"
        raise ConflictError("\n".join([heading, *shown]), details={"threads": self._failures})

    def _next_thread(self) -> str | None:
        with self._lock:
            return self._waiting.popleft() if self._waiting and not self._is_stopped else None

    async def _copy(self, thread: str) -> None:
        is_ahead = False
        try:
            is_ahead = not await ThreadCopy(self._source, self._target, thread, lambda: self._add(checkpoints=1)).run()
        except (ThreadNotCopiedError, BadRequestError, TooLargeError) as error:
            self._failures[thread] = str(error)
        self._add(threads=1, ahead=(thread,) if is_ahead else ())

    def _add(self, *, threads: int = 0, checkpoints: int = 0, ahead: tuple[str, ...] = ()) -> None:
        with self._lock:
            if self._is_stopped:
                raise _StoppedError
            old = self._report
            self._report = replace(
                old, threads=old.threads + threads, checkpoints=old.checkpoints + checkpoints, ahead=old.ahead + ahead
            )
            if self._on_progress:
                self._on_progress(self._report)
