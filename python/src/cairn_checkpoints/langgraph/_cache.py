"""The bytes that the saver knows each thread to hold. It only saves requests and bytes: all are on the server too."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from langgraph.checkpoint.base import ChannelVersions
from langgraph.checkpoint.serde.types import _TranscriptRef

from .._base.lru import Lru
from .._content.held import HeldParts, Place
from .._content.recent import RecentValues
from .._content.sharing import Bases
from ._names import Address

_OVERHEAD_BYTES = 512
"""Roughly what a checkpoint or a part takes besides its bytes."""
_PLACES = 10_000
_NAMESPACE_SEPARATOR = "|"


@dataclass(frozen=True)
class RawCheckpoint:
    """A checkpoint that is stored on the server, with its parts as bytes that have not been deserialised."""

    address: Address
    id: str
    sequence: int
    parent_key: str | None
    versions: ChannelVersions
    transcripts: Mapping[str, _TranscriptRef]
    """What the part of each transcript channel holds."""
    parts: HeldParts


class ThreadCache:
    def __init__(self, max_bytes: int) -> None:
        self._checkpoints: Lru[Address, RawCheckpoint] = Lru(max_bytes)
        self._last: Lru[Place, Address] = Lru(_PLACES)
        # Most of the recent values are bytes that the checkpoints have too.
        self._recent: Lru[str, RecentValues] = Lru(max_bytes // 2)

    def get(self, address: Address) -> RawCheckpoint | None:
        return self._checkpoints.get(address)

    def last(self, place: Place) -> RawCheckpoint | None:
        """The checkpoint last saved or read in a place, which is the best base for the next delta."""
        address = self._last.get(place)
        return self.get(address) if address else None

    def of_place(self, place: Place) -> list[RawCheckpoint]:
        """The most recently used comes first."""
        return [raw for address, raw in reversed(self._checkpoints.items()) if address.place == place]

    def add(self, raw: RawCheckpoint) -> None:
        size = _OVERHEAD_BYTES + sum(_OVERHEAD_BYTES + len(part.data) for part in raw.parts.values())
        self._checkpoints.set(raw.address, raw, size)
        self._last.set(raw.address.place, raw.address)

    def drop(self, address: Address) -> None:
        self._checkpoints.delete(address)

    def drop_session(self, session: str) -> None:
        self._recent.delete(session)
        for address, _ in self._checkpoints.items():
            if address.session == session:
                self.drop(address)

    @contextmanager
    def recent(self, session: str) -> Iterator[RecentValues]:
        """A thread's recent values, for work that may add to them."""
        recent = self._recent.get(session)
        if recent is None:
            recent = RecentValues()
            self._recent.set(session, recent, recent.size)
        try:
            yield recent
        finally:
            if self._recent.get(session) is recent:
                self._recent.set(session, recent, recent.size)

    @contextmanager
    def bases(self, place: Place, held: HeldParts | None = None) -> Iterator[Bases]:
        """What a request may copy from: the thread's recent values, and the last checkpoint of each graph above it.

        LangGraph hands over the same text many times: as the input, as a node's write, in a channel, in a `Send`, and
        again in every subgraph. With these it is sent and stored once.
        """
        session, namespace = place
        levels = namespace.split(_NAMESPACE_SEPARATOR) if namespace else []
        graphs = [self.last((session, _NAMESPACE_SEPARATOR.join(levels[:depth]))) for depth in range(len(levels) + 1)]
        with self.recent(session) as recent:
            yield Bases(held or {}, [raw.parts for raw in graphs if raw], recent)
