from __future__ import annotations

import threading
from collections.abc import AsyncIterator, Hashable
from concurrent.futures import Future
from contextlib import asynccontextmanager

from .io import Io


class Turns:
    """Lets the calls that have the same key run one at a time, in order, from any threads and event loops."""

    def __init__(self) -> None:
        self._last: dict[Hashable, Future[None]] = {}
        self._lock = threading.Lock()

    @asynccontextmanager
    async def take(self, io: Io, key: Hashable = None) -> AsyncIterator[None]:
        mine: Future[None] = Future()
        with self._lock:
            before = self._last.get(key)
            self._last[key] = mine

        def end(_: object = None) -> None:
            with self._lock:
                if self._last[key] is mine:
                    del self._last[key]
            mine.set_result(None)

        try:
            if before:
                await io.wait(before)
            yield
        finally:
            # If this call was cancelled while it waited, the next one must still wait for the one before.
            if before:
                before.add_done_callback(end)
            else:
                end()
