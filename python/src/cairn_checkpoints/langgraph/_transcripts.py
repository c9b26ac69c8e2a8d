"""A `TranscriptChannel` hands over only the messages that a checkpoint adds, and keeps a pointer as its value.

Here the channel's part holds all its entries, as records. It is the parent's part and the new entries, so only those
are sent and stored. So a checkpoint reads without its ancestors, and two branches never contend for a transcript.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import aclosing

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.serde.types import _Transcript, _TranscriptEntry, _TranscriptRef, _TranscriptWrite

from .._base import limits
from .._content.held import Place
from ._cache import RawCheckpoint
from ._context import Context
from ._layout import serialise
from ._names import key_of, to_name
from ._read import CONTENT, raw_at, resolve_each
from ._records import decode_records, encode_records


def transcript_writes(values: Mapping[str, object]) -> dict[str, _TranscriptWrite]:
    """What a checkpoint adds to each of its transcripts. A bare pointer adds nothing."""
    return {
        channel: value if isinstance(value, _TranscriptWrite) else _TranscriptWrite(value[0], value.head, value.head)
        for channel, value in values.items()
        if isinstance(value, (_TranscriptWrite, _TranscriptRef))
    }


async def entries_after(
    context: Context, place: Place, parent: RawCheckpoint | None, channel: str, write: _TranscriptWrite
) -> bytes:
    """The channel's part in a child of `parent`."""
    if [entry.seq for entry in write.entries] != list(range(write.base + 1, write.head + 1)):
        raise ValueError(f"The entries of the transcript {write.transcript_id} must be {write.base + 1}..{write.head}")
    added = encode_records(
        ({"messageId": entry.message_id}, serialise(context.serde, entry.value, channel)) for entry in write.entries
    )
    if write.base == 0:
        return added
    # The write that starts a fork goes on from entries of the transcript that it leaves.
    is_known = parent is not None and _channel_with(parent, _TranscriptRef(write.transcript_id, write.base))
    start = write.transcript_id if is_known else write.parent_transcript_id or write.transcript_id
    earlier = await _entries(context, place, parent, _TranscriptRef(start, write.base))
    return earlier + added if added else earlier


async def read_transcript(context: Context, config: RunnableConfig, ref: _TranscriptRef) -> _Transcript:
    place, key = await context.place_of(config), key_of(config)
    records = decode_records(await _entries(context, place, await raw_at(context, place, key), ref))
    entries = [
        _TranscriptEntry(seq, fields["messageId"], context.serde.loads_typed(value))
        for seq, (fields, value) in enumerate(records, 1)
    ]
    return _Transcript(ref.transcript_id, entries, has_later_entries=False)


async def _entries(context: Context, place: Place, likeliest: RawCheckpoint | None, ref: _TranscriptRef) -> bytes:
    """The records up to `ref.head`, from `likeliest` or else from the newest checkpoint that has them."""
    if likeliest and (channel := _channel_with(likeliest, ref)):
        return _first_entries(likeliest, channel, ref.head)
    listed = context.client.checkpoints.list(session=place[0], namespace=place[1], limit=limits.PAGE_ITEMS, **CONTENT)
    async with aclosing(resolve_each(context, listed)) as checkpoints:
        async for fetched in checkpoints:
            if channel := _channel_with(fetched.raw, ref):
                return _first_entries(fetched.raw, channel, ref.head)
    raise ValueError(f"The thread {place[0]!r} has no transcript {ref.transcript_id} with {ref.head} entries")


def _channel_with(raw: RawCheckpoint, ref: _TranscriptRef) -> str | None:
    for channel, held in raw.transcripts.items():
        if held.transcript_id == ref.transcript_id and held.head >= ref.head:
            return channel
    return None


def _first_entries(raw: RawCheckpoint, channel: str, count: int) -> bytes:
    data = raw.parts[to_name(channel)].data
    return data if raw.transcripts[channel].head == count else encode_records(decode_records(data)[:count])
