from __future__ import annotations

import threading
from collections import OrderedDict
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Lru(Generic[K, V]):
    """A map that is safe in threads. It evicts its least recently used entries once their sizes pass `max_size`."""

    def __init__(self, max_size: int) -> None:
        self.max_size = max_size
        self.size = 0
        self._entries: OrderedDict[K, tuple[V, int]] = OrderedDict()
        self._lock = threading.RLock()

    def get(self, key: K) -> V | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def set(self, key: K, value: V, size: int = 1) -> None:
        with self._lock:
            self.delete(key)
            self._entries[key] = (value, size)
            self.size += size
            if size > self.max_size:
                self._entries.move_to_end(key, last=False)
            while self.size > self.max_size:
                self.delete(next(iter(self._entries)))

    def delete(self, key: K) -> None:
        with self._lock:
            if key in self._entries:
                self.size -= self._entries.pop(key)[1]

    def items(self) -> list[tuple[K, V]]:
        """The most recently used comes last."""
        with self._lock:
            return [(key, value) for key, (value, _) in self._entries.items()]
