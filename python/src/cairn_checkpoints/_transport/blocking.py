"""Makes the sync classes from the async ones. `io.py` says why that needs no event loop."""

from __future__ import annotations

import functools
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

Core = TypeVar("Core")
P = ParamSpec("P")
T = TypeVar("T")


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine whose `Io` blocks."""
    try:
        coroutine.send(None)
        while True:
            coroutine.throw(TypeError("The sync client cannot wait for an async stream or callback. Use AsyncCairn."))
    except StopIteration as end:
        result: T = end.value
        return result


def iterate(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    """Iterates an async generator whose `Io` blocks."""
    try:
        while True:
            try:
                item = run(items.__anext__())
            except StopAsyncIteration:
                return
            yield item
    finally:
        run(items.aclose())


class Blocking(Generic[Core]):
    """The sync form of the async class `Core`."""

    def __init__(self, core: Core) -> None:
        self._core = core


def blocking(
    method: Callable[Concatenate[Core, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Blocking[Core], P], T]:
    """The sync form of a coroutine method, with its signature and its docstring."""

    @functools.wraps(method)
    def call(self: Blocking[Core], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return run(method(self._core, *args, **kwargs))

    return call


def blocking_iterator(
    method: Callable[Concatenate[Core, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate[Blocking[Core], P], Generator[T, None, None]]:
    """The sync form of a method that returns an async generator."""

    @functools.wraps(method)
    def call(self: Blocking[Core], /, *args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        return iterate(method(self._core, *args, **kwargs))

    return call
