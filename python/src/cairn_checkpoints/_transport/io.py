"""All that the SDK waits for, in a blocking and in an asyncio form.

The rest of the SDK is written once, as coroutines that do no I/O but through an `Io`. With `AsyncIo` they are ordinary
coroutines. With `BlockingIo` they never suspend, so `blocking.run` takes them to their end without an event loop.
"""

from __future__ import annotations

import asyncio
import contextlib
import ssl
import threading
import time
from collections.abc import AsyncGenerator, Callable, Coroutine
from concurrent import futures
from functools import cache
from typing import Any, Protocol, TypeVar

import httpx

from .._base.per_process import PerProcess
from .blocking import run

T = TypeVar("T")


class Io(Protocol):
    async def send(self, method: str, url: str, **request: Any) -> httpx.Response:
        """Returns once the headers have come. It follows no redirect, which would turn a save into a GET."""

    def read(self, response: httpx.Response) -> AsyncGenerator[bytes, None]: ...

    async def release(self, response: httpx.Response) -> None: ...

    async def sleep(self, seconds: float) -> None: ...

    async def wait(self, future: futures.Future[Any], timeout: float | None = None) -> None:
        """Waits until `future` is done or the time is up. Any thread or event loop may finish it."""

    async def call(self, function: Callable[[], T]) -> T:
        """Calls a function that may block, such as the reading of a file."""

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Starts short work in the background. The process or the event loop does not end without it."""

    async def close(self) -> None:
        """Closes the connections that were opened here. A later request opens new ones."""


@cache
def _ssl_context() -> ssl.SSLContext:
    """Loading the certificates takes longer than a request does, so all clients share them."""
    return httpx.create_ssl_context()


class BlockingIo:
    def __init__(self, client: httpx.Client | None) -> None:
        self._given = client
        self._own = PerProcess(lambda: httpx.Client(verify=_ssl_context()))

    async def send(self, method: str, url: str, **request: Any) -> httpx.Response:
        client = self._given or self._own.get()
        return client.send(client.build_request(method, url, **request), stream=True, follow_redirects=False)

    async def read(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        for chunk in response.iter_bytes():
            yield chunk

    async def release(self, response: httpx.Response) -> None:
        response.close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def wait(self, future: futures.Future[Any], timeout: float | None = None) -> None:
        futures.wait([future], timeout)

    async def call(self, function: Callable[[], T]) -> T:
        return function()

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        threading.Thread(target=run, args=(work,), daemon=False).start()

    async def close(self) -> None:
        if client := self._own.take():
            client.close()


_LoopClient = tuple[httpx.AsyncClient, AsyncGenerator[httpx.AsyncClient, None]]


class AsyncIo:
    """A connection belongs to the event loop that opened it, so each loop gets an httpx client of its own."""

    def __init__(self, client: httpx.AsyncClient | None) -> None:
        self._given = client
        self._own: PerProcess[dict[asyncio.AbstractEventLoop, _LoopClient]] = PerProcess(dict)
        self._tasks: set[asyncio.Task[None]] = set()

    async def send(self, method: str, url: str, **request: Any) -> httpx.Response:
        client = self._given or await self._client_of_loop()
        return await client.send(client.build_request(method, url, **request), stream=True, follow_redirects=False)

    async def read(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        async for chunk in response.aiter_bytes():
            yield chunk

    async def release(self, response: httpx.Response) -> None:
        await response.aclose()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def wait(self, future: futures.Future[Any], timeout: float | None = None) -> None:
        if future.done():
            return
        loop, done = asyncio.get_running_loop(), asyncio.Event()

        def wake(_: object) -> None:
            # The loop may have ended since.
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(done.set)

        future.add_done_callback(wake)
        with contextlib.suppress(asyncio.TimeoutError):
            await asyncio.wait_for(done.wait(), timeout)

    async def call(self, function: Callable[[], T]) -> T:
        return await asyncio.to_thread(function)

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        # The loop itself refers to a task only weakly.
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        if own := self._own.get().pop(asyncio.get_running_loop(), None):
            await own[1].aclose()

    async def _client_of_loop(self) -> httpx.AsyncClient:
        clients, loop = self._own.get(), asyncio.get_running_loop()
        if loop not in clients:
            for ended in [other for other in list(clients) if other.is_closed()]:
                clients.pop(ended, None)
            lifetime = _client_until_loop_ends()
            clients[loop] = (await anext(lifetime), lifetime)
        return clients[loop][0]


async def _client_until_loop_ends() -> AsyncGenerator[httpx.AsyncClient, None]:
    """`asyncio.run` closes the generators that are still open when it ends, and so closes this client."""
    client = httpx.AsyncClient(verify=_ssl_context())
    try:
        yield client
    finally:
        await client.aclose()
