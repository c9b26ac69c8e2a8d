from __future__ import annotations

import functools
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Concatenate, Generic, ParamSpec, TypeVar

from .blocking import Blocking, iterate, run

Core = TypeVar("Core")
P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    next_cursor: str | None
    """None only at the end of the list. A page may be short, or empty, before that."""


class AsyncPages(Generic[T]):
    """A list on the server. `async for` fetches its pages as they are needed."""

    def __init__(self, fetch: Callable[[str | None], Awaitable[Page[T]]]) -> None:
        self._fetch = fetch

    async def page(self, cursor: str | None = None) -> Page[T]:
        """One page: the first, or the one at `cursor`."""
        return await self._fetch(cursor)

    async def first(self) -> T | None:
        page = await self.page()
        while not page.items and page.next_cursor is not None:
            page = await self.page(page.next_cursor)
        return page.items[0] if page.items else None

    async def __aiter__(self) -> AsyncGenerator[T, None]:
        cursor = None
        while True:
            page = await self.page(cursor)
            for item in page.items:
                yield item
            cursor = page.next_cursor
            if cursor is None:
                return


class Pages(Blocking[AsyncPages[T]]):
    """A list on the server. `for` fetches its pages as they are needed."""

    def page(self, cursor: str | None = None) -> Page[T]:
        """One page: the first, or the one at `cursor`."""
        return run(self._core.page(cursor))

    def first(self) -> T | None:
        return run(self._core.first())

    def __iter__(self) -> Iterator[T]:
        return iterate(self._core.__aiter__())


def blocking_pages(
    method: Callable[Concatenate[Core, P], AsyncPages[T]],
) -> Callable[Concatenate[Blocking[Core], P], Pages[T]]:
    """The sync form of a method that returns a list."""

    @functools.wraps(method)
    def call(self: Blocking[Core], /, *args: P.args, **kwargs: P.kwargs) -> Pages[T]:
        return Pages(method(self._core, *args, **kwargs))

    return call
