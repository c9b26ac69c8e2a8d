"""Records hold pending writes, the histories of delta channels, and the entries of transcripts.

Each is a line of JSON that describes it, then the serialiser's bytes untouched, and a newline. So a value shares its
bytes with the same value in a channel.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from langgraph.checkpoint.base import writes_sort_key

from ..errors import DataCorruptError

Serialised = tuple[str, bytes]
"""A value as the graph's serialiser wrote it: its type and its bytes."""
Record = tuple[dict[str, Any], Serialised]


class Write(NamedTuple):
    task: str
    path: str
    position: int
    """Its place among its task's writes. Negative for an error, a schedule, an interrupt or a resume."""
    channel: str
    value: Serialised

    @property
    def slot(self) -> tuple[str, int]:
        """A checkpoint has one write in each slot."""
        return self.task, self.position


def encode_records(records: Iterable[Record]) -> bytes:
    chunks: list[bytes] = []
    for fields, (kind, data) in records:
        line = json.dumps({**fields, "type": kind, "size": len(data)}, separators=(",", ":"))
        chunks += (line.encode(), b"\n", data, b"\n")
    return b"".join(chunks)


def decode_records(content: bytes) -> list[Record]:
    records = []
    at = 0
    while at < len(content):
        try:
            start = content.index(b"\n", at) + 1
            fields = json.loads(content[at:start])
            end = start + fields.pop("size")
            if end < start or content[end] != ord("\n"):
                raise ValueError("The record does not end at its size")
            records.append((fields, (fields.pop("type"), content[start:end])))
        except (ValueError, LookupError, TypeError, AttributeError) as cause:
            raise DataCorruptError(f"The records of a LangGraph checkpoint are malformed at byte {at}") from cause
        at = end + 1
    return records


def encode_writes(writes: Iterable[Write]) -> bytes:
    return encode_records(
        ({"task": write.task, "path": write.path, "index": write.position, "channel": write.channel}, write.value)
        for write in writes
    )


def writes_among(records: Iterable[Record]) -> list[Write]:
    return [
        Write(fields["task"], fields["path"], fields["index"], fields["channel"], value)
        for fields, value in records
        if "task" in fields
    ]


def sort_writes(writes: Iterable[Write]) -> list[Write]:
    """In the order in which a running graph applies them."""
    return sorted(writes, key=lambda write: writes_sort_key(write.path, write.task, write.position))
