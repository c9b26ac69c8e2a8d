"""Finds a delta in one pass over a stream, against a base of which only the list of chunks is known.

The rule by which bytes are cut into chunks is part of the API, and docs/api.md explains it.
"""

from __future__ import annotations

import hashlib
import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from .._base import limits
from .._base.limits import KIB
from ..models import Chunk
from .delta import Op

MAX_CHUNK_BYTES = 64 * KIB
_MIN_CHUNK_BYTES = 8 * KIB
_WINDOW = 68
_SCRAMBLED = bytes(pow(3, byte, 257) - 1 for byte in range(256))
_END = re.compile(rb"\xff[\xfc-\xff]")


def first_chunk_length(data: bytes) -> int:
    """`data` has `MAX_CHUNK_BYTES`, or all that is left. The hashes at all its places are computed as one integer."""
    skipped = _MIN_CHUNK_BYTES - _WINDOW
    tail = data[skipped:].translate(_SCRAMBLED)
    hashes = int.from_bytes(tail, "big")
    for shift in (17, 34, 68, 136, 272):
        hashes ^= hashes >> shift
    found = _END.search(hashes.to_bytes(len(tail), "big"), _WINDOW - 2)
    return skipped + found.end() if found else len(data)


class ChunkDelta:
    def __init__(self, base: Sequence[Chunk]) -> None:
        self.ops: list[Op] = []
        self._chunks = base
        self._offsets = [0, *accumulate(chunk.size for chunk in base)]
        self._by_hash: dict[str, list[int]] = {}
        for index, chunk in enumerate(base):
            self._by_hash.setdefault(chunk.sha256, []).append(index)
        self._next = 0
        """The index of the chunk after the last one that was copied."""

    def add(self, ahead: bytes) -> tuple[int, bool]:
        """Adds the chunk with which the bytes `ahead` begin. Returns its size, and whether the base lacks it."""
        size, index = self._match(ahead)
        last = self.ops[-1] if self.ops else None
        if index is None and isinstance(last, int):
            self.ops[-1] = last + size
        elif index is None:
            self.ops.append(size)
        elif isinstance(last, list) and sum(last) == self._offsets[index]:
            last[1] += size
        else:
            self.ops.append([self._offsets[index], size])
        if index is not None:
            self._next = index + 1
        return size, index is None

    def _match(self, ahead: bytes) -> tuple[int, int | None]:
        # Trying the base's next chunk first saves cutting what has not changed. It also finds the base's last chunk in
        # a part that has grown, where cutting would run on past the old end.
        if self._next < len(self._chunks) and not (self.ops and isinstance(self.ops[-1], int)):
            expected = self._chunks[self._next]
            if hashlib.sha256(ahead[: expected.size]).hexdigest() == expected.sha256:
                return expected.size, self._next
        # The last op is kept for all the bytes that are left.
        if not self._chunks or len(self.ops) >= limits.DELTA_OPS - 1:
            return len(ahead), None
        size = first_chunk_length(ahead)
        same = self._by_hash.get(hashlib.sha256(ahead[:size]).hexdigest())
        # Of chunks that are alike, as in a run of zeros, the nearest one ahead is the most likely to go on matching.
        return size, same[bisect_left(same, self._next) % len(same)] if same else None
