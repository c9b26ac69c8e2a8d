from __future__ import annotations

from collections.abc import Awaitable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.serde.base import SerializerProtocol

from .._adapter import unless_missing
from .._base.lru import Lru
from .._client import Core
from .._content.held import Place
from .._transport.http import Json
from .._transport.turns import Turns
from ..errors import BadRequestError, ForbiddenError, NotFoundError
from ._cache import CheckpointCache
from ._names import configurable_of, namespace_of, thread_name
from ._outbox import Outbox
from ._runs import Runs
from ._thread_bytes import ThreadBytes

T = TypeVar("T")

_THREADS_REMEMBERED = 10_000


@dataclass(frozen=True)
class Settings:
    fails_on_conflict: bool
    parent_session: str | None
    retention: Json | None
    labels: Sequence[str]
    waits_before: Sequence[str]


class Memory:
    """What a saver keeps in one process, for its sync and its async calls alike."""

    def __init__(self, cache_bytes: int) -> None:
        self.cache = CheckpointCache(cache_bytes)
        # Most of the recent values are bytes that the checkpoints have too.
        self.thread_bytes = ThreadBytes(self.cache, cache_bytes // 2)
        self.runs = Runs(cache_bytes // 4)
        self.outbox = Outbox()
        self.answers = Turns()
        self.leases: Lru[str, Future[None]] = Lru(_THREADS_REMEMBERED)
        """By session, `Lease.decided` of the newest lease."""
        self.sessions: Lru[str, str] = Lru(_THREADS_REMEMBERED)
        """Under `parent_session`, the session that each thread was found in."""


@dataclass(frozen=True)
class Context:
    """All that one call of the saver works with. Its client decides whether that call blocks."""

    client: Core
    serde: SerializerProtocol
    settings: Settings
    memory: Memory

    async def unless_missing(self, session: str, request: Awaitable[T]) -> T | None:
        return await unless_missing(request, self.client, session, limited=self.settings.parent_session is not None)

    async def place_of(self, config: RunnableConfig) -> Place:
        return await self.session_of(configurable_of(config).get("thread_id")), namespace_of(config)

    async def session_of(self, thread_id: object) -> str:
        """The session of the same name, with one exception under `parent_session`.

        A token that may make names only under its own session keeps a new thread in `PARENT/THREAD`. Every token finds
        a thread under whichever of the two names it has.
        """
        name, parent = thread_name(thread_id), self.settings.parent_session
        if parent is None or f"{name}/".startswith(f"{parent}/"):
            return name
        session = self.memory.sessions.get(name) or await self._look_up(name, f"{parent}/{name}")
        self.memory.sessions.set(name, session)
        return session

    async def _look_up(self, name: str, prefixed: str) -> str:
        prefix = (await self.client.me()).token.name_prefix
        for_new, other = (name, prefixed) if name.startswith(prefix or "") else (prefixed, name)
        try:
            return (await self.client.sessions.get(other)).id
        except (NotFoundError, ForbiddenError, BadRequestError):
            # The last is for a name that the prefix has made too long.
            return for_new
