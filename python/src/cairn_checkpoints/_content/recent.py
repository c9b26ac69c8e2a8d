from __future__ import annotations

import threading
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from .._base.limits import KIB
from .delta import Op
from .find_copies import MIN_COPY
from .held import HeldParts

_MAX_VALUES = 512
_LARGE_VALUES = 4
_LARGE_BYTES = 16 * KIB
"""Only the newest few values that are larger than this are held whole."""


class Source(NamedTuple):
    """A part or an attachment that a request copies from. Its fields are those of the API's `sources`."""

    checkpoint: str | None = None
    part: str | None = None
    namespace: str | None = None
    key: str | None = None
    attachment: str | None = None
    sha256: str | None = None


class HeldBytes(NamedTuple):
    """Bytes that the server has, at `offset` in `source`."""

    source: Source
    offset: int
    data: bytes


class WholeValue(NamedTuple):
    """A part or an attachment of a session, with all its bytes."""

    source: Source
    namespace: str
    data: bytes


@dataclass
class _Entry:
    source: Source
    namespace: str | None
    """None for a value that this writer has neither saved nor resumed from."""
    name: tuple[str | None, ...]
    """The same for all versions of a part, or of an attachment."""
    held: list[HeldBytes]
    pieces: list[Op] | None
    """The pieces that it was sent as, for as long as it is held whole."""

    def keep_only_new_bytes(self) -> None:
        if self.pieces is None:
            return
        whole, offset = self.held.pop().data, 0
        for piece in self.pieces:
            if isinstance(piece, int) and piece >= MIN_COPY:
                self.held.append(HeldBytes(self.source, offset, whole[offset : offset + piece]))
            offset += piece if isinstance(piece, int) else piece[2]
        self.pieces = None


class RecentValues:
    """The parts and attachments that one writer lately sent to a session, for its next requests to copy from.

    It only saves bytes: a request does without a source that the server no longer has. A workflow may repeat its whole
    state in every value. So of the older large values only the bytes that were new in them are held, since the rest is
    in the values that they copied from.
    """

    def __init__(self) -> None:
        self._entries: list[_Entry] = []
        self._lock = threading.Lock()

    @property
    def size(self) -> int:
        """Roughly the memory that it takes."""
        return KIB + sum([len(held.data) for held in self.held()])

    def held(self) -> list[HeldBytes]:
        """The oldest comes first."""
        with self._lock:
            return [held for entry in self._entries for held in entry.held]

    def whole(self) -> list[WholeValue]:
        """The values that were added with a namespace, and are still held whole."""
        with self._lock:
            return [
                WholeValue(entry.source, entry.namespace, entry.held[0].data)
                for entry in self._entries
                if entry.pieces is not None and entry.namespace is not None
            ]

    def add(self, source: Source, namespace: str, data: bytes, pieces: list[Op] | None = None) -> None:
        """Adds a value that the server has stored. `pieces` are those that it was sent as, if that is known."""
        if len(data) < MIN_COPY:
            return
        pieces = [len(data)] if pieces is None else pieces
        name = (namespace, source.part, source.key, source.attachment)
        with self._lock:
            # An attachment's earlier bytes are gone. Those of a part are still in an earlier checkpoint.
            entries = [entry for entry in self._entries if source.part or entry.name != name]
            for entry in entries:
                if entry.name == name:
                    entry.keep_only_new_bytes()
            self._keep([*entries, _Entry(source, namespace, name, [HeldBytes(source, 0, data)], pieces)])

    def add_earlier(self, source: Source, data: bytes) -> None:
        """Adds a value that was read only to be copied from. It is no version of any other."""
        with self._lock:
            self._keep([*self._entries, _Entry(source, None, (), [HeldBytes(source, 0, data)], [])])

    def add_read(self, namespace: str, parts: HeldParts) -> None:
        """Adds parts that were read. What was new in them is not known, so each is held whole or not at all."""
        for name, part in parts.items():
            self.add(Source(part.checkpoint, name), namespace, part.data, [])

    def forget(self, sources: Collection[Source]) -> None:
        """Forgets sources that the server has refused. Retention takes the oldest first, so all older ones go too."""
        with self._lock:
            last = max((index for index, entry in enumerate(self._entries) if entry.source in sources), default=-1)
            del self._entries[: last + 1]

    def _keep(self, entries: list[_Entry]) -> None:
        """Holds as much of `entries` as the limits allow."""
        large = [entry for entry in entries if entry.pieces is not None and len(entry.held[0].data) > _LARGE_BYTES]
        for entry in large[:-_LARGE_VALUES]:
            entry.keep_only_new_bytes()
        self._entries = [entry for entry in entries if entry.held][-_MAX_VALUES:]
