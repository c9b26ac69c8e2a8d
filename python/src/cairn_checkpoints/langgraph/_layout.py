"""How a LangGraph checkpoint lies in parts.

Each channel is a part, which holds the channel's value, the history of a delta channel between snapshots, or the
entries of a transcript. Everything else goes into the header. That is a part, and not Cairn's `metadata`, because only
parts are encrypted.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, TypedDict
from urllib.parse import quote, unquote

from langgraph.checkpoint.base import Checkpoint, CheckpointMetadata
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.types import _DeltaSnapshot

from .._base import limits
from .._content.held import HeldPart, HeldParts
from .._values.parts import PartContent
from .._values.writer import unsavable
from ..errors import ConflictError
from ._names import from_name, to_name
from ._records import Serialised

HEADER = "__checkpoint__"
RECORDS_TYPE = "application/x-langgraph-records"
"""The content type of pending writes, and of a delta channel's history."""
TRANSCRIPT_TYPE = "application/x-langgraph-transcript"
SAVER_METADATA = {"saver": "langgraph"}
"""Put into the `metadata` of every checkpoint that the saver makes, so that a list can filter for them."""
SOURCES = ("input", "loop", "update", "fork")
"""If LangGraph's `source` is one of these, it is copied to the `metadata` too, so that the server can filter by it."""

_INTERNAL_CHANNEL = re.compile(r"branch:|join:|start:|__(start__|pregel_tasks|checkpoint__)\Z")
"""LangGraph's own channels are short-lived. They stay in the header, since a part would cost more than it holds."""
_CONTENT_TYPES = {"msgpack": "application/msgpack", "json": "application/json", "bytes": "application/octet-stream"}
_SERIALISER_TYPES = {content_type: kind for kind, content_type in _CONTENT_TYPES.items()}
_OTHER_TYPE = "application/x-langgraph; type="


class Header(TypedDict):
    checkpoint: dict[str, Any]
    """Its `channel_values` has only the channels that have no part. It has no id, since that is the key."""
    metadata: CheckpointMetadata
    parent: str | None
    """The parent's key. It is stored here so that it is still known after the parent is deleted."""


def serialise(serde: SerializerProtocol, value: object, name: str) -> Serialised:
    """An error that refuses the value calls it `name`."""
    try:
        kind, data = serde.dumps_typed(value)
    except (TypeError, ValueError) as cause:
        raise unsavable((name,), f"refused by the graph's serialiser ({cause})") from cause
    # A bytearray is returned as it is, and the graph may go on changing it.
    return kind, bytes(data)


def content_of(value: Serialised) -> PartContent:
    kind, data = value
    return PartContent(data, _CONTENT_TYPES.get(kind) or _OTHER_TYPE + quote(kind, safe=""))


def serialised_of(part: HeldPart) -> Serialised | None:
    """None for a part that is no channel's value: a history, a transcript, or something that another tool added."""
    if part.content_type.startswith(_OTHER_TYPE):
        return unquote(part.content_type.removeprefix(_OTHER_TYPE)), part.data
    kind = _SERIALISER_TYPES.get(part.content_type)
    return None if kind is None else (kind, part.data)


def replayed_channels(checkpoint: Checkpoint, metadata: CheckpointMetadata) -> list[str]:
    """The delta channels that have no value in this checkpoint, so that LangGraph rebuilds them by replaying writes."""
    counters = metadata.get("counters_since_delta_snapshot") or {}
    return [channel for channel in counters if channel not in checkpoint["channel_values"]]


def delta_channels(checkpoint: Checkpoint, metadata: CheckpointMetadata) -> set[str]:
    snapshots = {
        channel for channel, value in checkpoint["channel_values"].items() if isinstance(value, _DeltaSnapshot)
    }
    return snapshots.union(replayed_channels(checkpoint, metadata))


def channels_with_parts(values: Mapping[str, object], taken: int) -> list[str]:
    """The channels that get a part of their own, given that `taken` parts are in use. The rest stay in the header."""
    channels = [
        channel
        for channel in values
        if not _INTERNAL_CHANNEL.match(channel) and len(to_name(channel)) <= limits.NAME_CHARACTERS
    ]
    channels.sort(key=lambda channel: not isinstance(values[channel], _DeltaSnapshot))
    return channels[: max(0, limits.PARTS - taken)]


def read_header(serde: SerializerProtocol, parts: HeldParts, session: str) -> Header:
    value = serialised_of(parts[HEADER])
    try:
        header: Header = serde.loads_typed(value or ("unknown", b""))
    except NotImplementedError as cause:
        raise ConflictError(
            f"The thread {session!r} was saved with another serialiser ({cause})",
            hint="Give the saver the serde that the thread was saved with.",
        ) from cause
    return header


def read_channels(serde: SerializerProtocol, parts: HeldParts) -> dict[str, Any]:
    """The values of the channels that have parts."""
    values = {name: serialised_of(part) for name, part in parts.items() if name != HEADER}
    return {from_name(name): serde.loads_typed(value) for name, value in values.items() if value}
