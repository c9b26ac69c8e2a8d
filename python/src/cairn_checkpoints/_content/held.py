"""The parts whose bytes the client has in memory. The next save sends a delta against them, and a read asks for one."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from .._base.limits import KIB
from .._base.lru import Lru
from .._values.incremental import WrittenJson
from ..models import Checkpoint
from .compare import common_start

_HASH_STEP = 128 * KIB
_ENTRY_BYTES = 512
"""Roughly the memory that an entry takes besides its bytes. Counting it limits the number of empty parts too."""


class Hashed:
    """Bytes with their SHA-256. It keeps the hash's state at intervals, so a version that grew hashes only its end."""

    def __init__(self, data: bytes, previous: Hashed | None = None) -> None:
        self.data = data
        self._states: list[hashlib._Hash] = [hashlib.sha256()]
        if previous:
            self._states = previous._states[: 1 + common_start(previous.data, data) // _HASH_STEP]
        digest, view = self._states[-1].copy(), memoryview(data)
        for start in range((len(self._states) - 1) * _HASH_STEP, len(data), _HASH_STEP):
            digest.update(view[start : start + _HASH_STEP])
            if start + _HASH_STEP <= len(data):
                self._states.append(digest.copy())
        self.sha256 = digest.hexdigest()


@dataclass(frozen=True)
class HeldPart:
    checkpoint: str
    """The id of a checkpoint that has these bytes."""
    content: Hashed
    content_type: str
    json: WrittenJson | None = None

    @property
    def data(self) -> bytes:
        return self.content.data


HeldParts = Mapping[str, HeldPart]
Place = tuple[str, str]
"""A session and a namespace."""


class PartCache:
    """The parts that were last saved or loaded in each place. When it is full, the least recently used place goes."""

    def __init__(self, max_bytes: int) -> None:
        self._places: Lru[Place, HeldParts] = Lru(max_bytes)

    def get(self, place: Place) -> HeldParts:
        return self._places.get(place) or {}

    def advance(self, place: Place, checkpoint: Checkpoint, parts: HeldParts) -> None:
        """Records that `parts` were just saved in `checkpoint`, or loaded from it, and keeps as many as fit.

        A part that was held before stays if the checkpoint has one of that name. If its bytes are the same there, it
        now names this checkpoint, because older ones expire first and a delta needs a live base.
        """
        wanted = dict(parts)
        for name, held in self.get(place).items():
            if name not in wanted and (part := checkpoint.parts.get(name)):
                is_same = part.sha256 == held.content.sha256
                wanted[name] = (
                    replace(held, checkpoint=checkpoint.id, content_type=part.content_type) if is_same else held
                )
        kept, size = {}, _ENTRY_BYTES
        for name, held in wanted.items():
            # The items of a JSON part keep their strings alive, which are about as large as the part.
            cost = _ENTRY_BYTES + len(held.data) * (2 if held.json and held.json.items else 1)
            if size + cost <= self._places.max_size:
                kept[name] = held
                size += cost
        self._places.set(place, kept, size)

    def delete(self, place: Place) -> None:
        self._places.delete(place)


def best_base(parts: HeldParts) -> str | None:
    """The checkpoint to send as `have`. A read can name only one, so this is that of which most bytes are held."""
    sizes: Counter[str] = Counter()
    for part in parts.values():
        sizes[part.checkpoint] += len(part.data)
    return max(sizes, key=sizes.__getitem__, default=None)
