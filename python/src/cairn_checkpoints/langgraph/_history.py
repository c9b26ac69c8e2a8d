"""The history of a delta channel is its last snapshot, the seed, and the writes since then, as records.

LangGraph normally rebuilds a delta channel from the writes of a checkpoint's ancestors. In Cairn an ancestor may be
deleted, expire, or be left behind by a fork. So each checkpoint stores the whole history as a part. That part is its
parent's plus the new writes, so only the new writes are sent and stored.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import aclosing

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import DeltaChannelHistory
from langgraph.checkpoint.serde.base import SerializerProtocol

from .._base import limits
from ._cache import RawCheckpoint
from ._context import Context
from ._layout import RECORDS_TYPE, TRANSCRIPT_TYPE, read_header, serialise, serialised_of
from ._names import key_of, to_name
from ._read import CONTENT, raw_at, resolve_each, to_pending_writes
from ._records import Write, decode_records, encode_records, encode_writes, sort_writes, writes_among

Histories = dict[str, bytes]


async def histories_at(context: Context, raw: RawCheckpoint, channels: Sequence[str]) -> Histories:
    """The histories from which a checkpoint's delta channels are rebuilt."""
    parts = {channel: raw.parts.get(to_name(channel)) for channel in channels}
    stored = {channel: part.data for channel, part in parts.items() if part and part.content_type == RECORDS_TYPE}
    return stored | await _from_ancestors(context, raw, [channel for channel in channels if channel not in stored])


async def histories_after(
    context: Context, parent: RawCheckpoint, writes: Sequence[Write], channels: Sequence[str]
) -> Histories:
    """The histories for a child of `parent`, whose step made `writes`."""
    found = {channel: _start_at(context.serde, parent, channel) for channel in channels}
    starts = {channel: start for channel, start in found.items() if start is not None}
    starts |= await _from_ancestors(context, parent, [channel for channel in channels if channel not in starts])
    in_order = sort_writes(writes)
    return {channel: start + _records_of(in_order, channel) for channel, start in starts.items()}


async def read_histories(
    context: Context, config: RunnableConfig, channels: Sequence[str]
) -> dict[str, DeltaChannelHistory]:
    raw = await raw_at(context, await context.place_of(config), key_of(config)) if channels else None
    histories = await histories_at(context, raw, channels) if raw else {}
    return {channel: _to_history(context.serde, histories.get(channel, b"")) for channel in channels}


def _to_history(serde: SerializerProtocol, history: bytes) -> DeltaChannelHistory:
    records = decode_records(history)
    result: DeltaChannelHistory = {"writes": to_pending_writes(serde, writes_among(records))}
    if len(records) > len(result["writes"]):
        result["seed"] = serde.loads_typed(records[0][1])
    return result


async def _from_ancestors(context: Context, raw: RawCheckpoint, channels: Sequence[str]) -> Histories:
    """Builds the histories of channels for which the checkpoint stores none.

    It collects the writes of the surviving ancestors, back to the nearest that has a history or a value for each.
    """
    newest_first: dict[str, list[bytes]] = {channel: [] for channel in channels}
    unfinished = set(channels)
    if unfinished and raw.parent_key is not None:
        listed = context.client.checkpoints.ancestors(raw.id, limit=limits.PAGE_ITEMS, **CONTENT)
        async with aclosing(resolve_each(context, listed)) as ancestors:
            while unfinished and (ancestor := await anext(ancestors, None)):
                for channel in list(unfinished):
                    newest_first[channel].append(_records_of(ancestor.writes, channel))
                    if (start := _start_at(context.serde, ancestor.raw, channel)) is not None:
                        newest_first[channel].append(start)
                        unfinished.remove(channel)
    return {channel: b"".join(reversed(pieces)) for channel, pieces in newest_first.items()}


def _start_at(serde: SerializerProtocol, raw: RawCheckpoint, channel: str) -> bytes | None:
    """What a checkpoint stores for a channel, as a history: its history part, or else its value as the seed."""
    part = raw.parts.get(to_name(channel))
    if part is None:
        inline = read_header(serde, raw.parts, raw.address.session)["checkpoint"]["channel_values"]
        seed = serialise(serde, inline[channel], channel) if channel in inline else None
    elif part.content_type == RECORDS_TYPE:
        return part.data
    elif part.content_type == TRANSCRIPT_TYPE:
        seed = serialise(serde, [serde.loads_typed(value) for _, value in decode_records(part.data)], channel)
    else:
        seed = serialised_of(part)
    return encode_records([({}, seed)]) if seed else None


def _records_of(writes: Sequence[Write], channel: str) -> bytes:
    return encode_writes(write for write in writes if write.channel == channel)
