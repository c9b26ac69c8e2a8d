"""The checkpoints that the saver lately saved or read. They only save requests and bytes: all are on the server too."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from langgraph.checkpoint.base import ChannelVersions
from langgraph.checkpoint.serde.types import _TranscriptRef

from .._base.lru import Lru
from .._content.held import HeldParts, Place
from ._names import Address

_OVERHEAD_BYTES = 512
"""Roughly what a checkpoint or a part takes besides its bytes."""
_PLACES = 10_000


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


class CheckpointCache:
    def __init__(self, max_bytes: int) -> None:
        self._checkpoints: Lru[Address, RawCheckpoint] = Lru(max_bytes)
        self._last: Lru[Place, Address] = Lru(_PLACES)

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
        for address, _ in self._checkpoints.items():
            if address.session == session:
                self.drop(address)
