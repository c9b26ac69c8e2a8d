"""What the adapters share."""

from __future__ import annotations

import asyncio
import random
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TypeVar

from ._client import ClientOptions, Core
from ._routes.sessions import is_missing_sub_session
from .errors import CairnError, HeadMovedError, NotFoundError

T = TypeVar("T")
Item = TypeVar("Item")

RETRIES = 9
"""The frameworks give up after one failed write, so adapters retry for longer than the SDK does: up to about 45 s."""
JSON_LINES = "application/x-ndjson"
_MAX_RACES = 100
_LONGEST_PAUSE_SECONDS = 0.4
_AT_ONCE = 8


def with_adapter_defaults(options: ClientOptions) -> ClientOptions:
    return {"retries": RETRIES, **options}


async def unless_missing(request: Awaitable[T], client: Core, session: str, *, limited: bool) -> T | None:
    """The result of a request about one session, or None if the session or the checkpoint does not exist.

    Set `limited` if the token may be limited to a parent session, because a missing sub-session is then forbidden.
    """
    try:
        return await request
    except CairnError as error:
        if isinstance(error, NotFoundError) or (
            limited and await is_missing_sub_session(error, client.sessions, session)
        ):
            return None
        raise


async def retry_on_head_moved(client: Core, attempt: Callable[[bool], Awaitable[T]]) -> T:
    """Repeats a save that failed because another writer moved the head first, after a random pause.

    `attempt` is told whether it has lost such a race. If so, it must read the head again.
    """
    for races in range(_MAX_RACES):
        try:
            return await attempt(races > 0)
        except HeadMovedError:
            await client.http.io.sleep(random.random() * min(_LONGEST_PAUSE_SECONDS, 0.02 * (2**races - 1)))
    return await attempt(True)


async def map_concurrently(function: Callable[[Item], Awaitable[T]], items: Sequence[Item]) -> list[T]:
    """The results for the items, in order. It needs an event loop."""
    results: list[T] = []
    for start in range(0, len(items), _AT_ONCE):
        results += await asyncio.gather(*map(function, items[start : start + _AT_ONCE]))
    return results


def split_lines(data: bytes) -> list[bytes]:
    """The lines that are not blank, without their newlines."""
    return [line for line in data.split(b"\n") if line.strip()]


def join_lines(lines: Iterable[bytes]) -> bytes:
    return b"".join(line + b"\n" for line in lines)
