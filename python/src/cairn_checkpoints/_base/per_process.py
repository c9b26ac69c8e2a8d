from __future__ import annotations

import os
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class PerProcess(Generic[T]):
    """A value that each process makes for itself, when it first needs it.

    After `fork()`, a child must not write to its parent's connections, and a lock that another thread held would never
    be released. So whatever has a connection or a lock is kept in one of these.
    """

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._values: dict[int, T] = {}

    def get(self) -> T:
        process = os.getpid()
        value = self._values.get(process)
        return self._values.setdefault(process, self._make()) if value is None else value

    def take(self) -> T | None:
        """Removes this process's value, if it has made one."""
        return self._values.pop(os.getpid(), None)
