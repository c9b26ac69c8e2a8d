"""Writes the JSON of a part, and serialises only those items of its long lists that are new or have changed.

Serialising a long history costs more than all the rest of a save. An item is recognised by the identities of its keys
and leaves. Those are immutable, so the same ones in the same places give the same JSON, and no text is read.
"""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import Any, NamedTuple
from uuid import UUID

from .._base.limits import KIB
from .instances import contents_of
from .tags import KIND
from .writer import JsonWriter, Path, dump_plain, json_bytes

_MIN_ITEMS = 16
_MIN_BYTES = 64 * KIB
_MIN_ITEM_BYTES = 128
"""If a part or its average item is smaller than this, writing it whole is faster than tracking its items."""
_MAX_DEPTH = 3
_MAX_KEYS = 32
"""Lists are looked for down to this depth, and only inside dicts with at most this many keys."""
_MAX_ITEM_DEPTH = 32
_IMMUTABLE = {str, int, float, bool, type(None), bytes, datetime, date, Decimal, UUID}
_END = object()


class _Item(NamedTuple):
    leaves: list[object]
    """Kept so that their identities are not given to other objects."""
    tags: int
    start: int
    end: int


@dataclass(frozen=True)
class WrittenJson:
    data: bytes
    tagged: bool
    items: dict[tuple[int, ...], _Item]
    """Where the JSON of each item lies in `data`, by the identities of its leaves."""
    worth_tracking: bool


def write_json(name: str, value: object, previous: WrittenJson | None = None) -> WrittenJson:
    """`previous` is the part's last version, and only makes this faster."""
    writer = JsonWriter()
    items: dict[tuple[int, ...], _Item] = {}
    if previous and previous.worth_tracking:
        incremental = _IncrementalWriter(writer, previous)
        incremental.write(value, (name,))
        data, items = b"".join(incremental.chunks), incremental.items
        worth_tracking = len(data) >= len(items) * _MIN_ITEM_BYTES
    else:
        data = json_bytes(writer.write(value, (name,)))
        worth_tracking = previous is None or len(previous.data) < _MIN_BYTES
    if writer.escapes > 0 and writer.tags == 0:
        # The document needs no tags, so nothing in it can be taken for one.
        data, items = json_bytes(JsonWriter(escapes_lookalikes=False).write(value, (name,))), {}
    worth_tracking &= len(data) >= _MIN_BYTES
    return WrittenJson(data, writer.tags > 0, items if worth_tracking else {}, worth_tracking)


class _IncrementalWriter:
    def __init__(self, writer: JsonWriter, previous: WrittenJson) -> None:
        self.chunks: list[bytes | memoryview] = []
        self.items: dict[tuple[int, ...], _Item] = {}
        self._size = 0
        self._writer = writer
        self._known = previous.items
        self._previous = memoryview(previous.data)

    def write(self, value: Any, path: Path) -> None:
        if type(value) is list and len(value) >= _MIN_ITEMS:
            for index, item in enumerate(value):
                self._add(b"," if index else b"[")
                self._write_item(item, path, index)
            self._add(b"]")
        elif len(path) <= _MAX_DEPTH and _is_small_object(value):
            for index, (key, inner) in enumerate(value.items()):
                self._add(json_bytes(f"{',' if index else '{'}{dump_plain(key)}:"))
                self.write(inner, (*path, key))
            self._add(b"}")
        elif (contents := contents_of(value)) is not NotImplemented:
            with self._writer.inside(value, path):
                self.write(contents, path)
        else:
            self._add(json_bytes(self._writer.write(value, path)))

    def _write_item(self, item: object, path: Path, index: int) -> None:
        writer, start = self._writer, self._size
        leaves: list[object] = []
        identity = tuple(map(id, leaves)) if _collect_leaves(item, leaves, 0) else ()
        tags, escapes = writer.tags, writer.escapes
        if known := self._known.get(identity):
            writer.tags += known.tags
            self._add(self._previous[known.start : known.end])
        else:
            self._add(json_bytes(writer.write(item, (*path, index))))
        if identity and writer.escapes == escapes:
            self.items[identity] = _Item(leaves, writer.tags - tags, start, self._size)

    def _add(self, chunk: bytes | memoryview) -> None:
        self.chunks.append(chunk)
        self._size += len(chunk)


def _is_small_object(value: Any) -> bool:
    is_small = type(value) is dict and 0 < len(value) <= _MAX_KEYS
    return is_small and KIND not in value and all(type(key) is str for key in value)


def _collect_leaves(value: Any, leaves: list[object], depth: int) -> bool:
    """Lists a value's keys and leaves, with marks around each container. False if it holds anything else."""
    kind = type(value)
    if kind is dict:
        members = [*value, *value.values()]
    elif kind is list or kind is tuple:
        members = value
    elif kind in _IMMUTABLE or isinstance(value, Enum):
        leaves.append(value)
        return True
    elif (contents := contents_of(value)) is not NotImplemented:
        members = [contents]
    else:
        return False
    leaves.append(kind)
    for member in members:
        if type(member) in _IMMUTABLE:
            leaves.append(member)
        elif depth == _MAX_ITEM_DEPTH or not _collect_leaves(member, leaves, depth + 1):
            return False
    leaves.append(_END)
    return True
