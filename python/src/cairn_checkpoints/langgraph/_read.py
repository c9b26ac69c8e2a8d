from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterable, Callable
from dataclasses import dataclass
from typing import Final, cast

from langgraph.checkpoint import base
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.types import _TranscriptRef

from .._content.held import HeldParts, Place
from .._content.recent import Source
from .._content.resolve import resolve_parts
from .._routes.options import IncludeOptions
from ..errors import ConflictError, ForbiddenError
from ..models import Checkpoint
from ._cache import RawCheckpoint
from ._context import Context
from ._layout import HEADER, Header, read_channels, read_header
from ._names import Address, config_of, from_name
from ._pending_writes import BREAKPOINT, attached_writes
from ._records import Write

CONTENT: Final[IncludeOptions] = {"include": ["deltas", "attachments"]}


@dataclass(frozen=True)
class Fetched:
    """A checkpoint that was just read. Its channels' values are still bytes."""

    raw: RawCheckpoint
    header: Header
    writes: list[Write]
    is_replay: bool
    """True if a fork or a rewind made it, to do a step again."""
    has_breakpoint: bool
    lease_version: int


async def find(context: Context, place: Place, key: str | None, include: IncludeOptions) -> Checkpoint | None:
    """Cairn's checkpoint with this key, or the head if there is no key."""
    client, (session, namespace) = context.client, place

    async def request() -> Checkpoint | None:
        if key is None:
            return await client.sessions.latest(session, namespace=namespace, **include)
        return await client.checkpoints.list(session=session, namespace=namespace, key=key, limit=1, **include).first()

    try:
        return await context.unless_missing(session, request())
    except ForbiddenError:
        if context.settings.parent_session is None:
            raise
        # A subgraph reads while the root's first save makes the thread. A limited token may then be refused a session
        # that exists by the time the refusal is looked into, so it asks once more.
        return await context.unless_missing(session, request())


async def read(context: Context, place: Place, key: str | None) -> Fetched | None:
    """Like `find`, with the content. The server sends only the bytes that the cache lacks."""
    cache, thread_bytes, (session, namespace) = context.memory.cache, context.memory.thread_bytes, place
    held = (cache.get(Address(*place, key)) if key else None) or cache.last(place)
    checkpoint = await find(context, place, key, {**CONTENT, "have": held.id if held else None})
    if checkpoint is None:
        return None
    if not _is_saved_by_langgraph(checkpoint):
        # Returning nothing would make the graph start again, and silently hide the thread's history.
        raise ConflictError(
            f"The checkpoint {checkpoint.id} of the session {session!r} was not saved by LangGraph",
            hint="Restore one that was, or use another thread_id.",
        )

    def remember(source: Source, data: bytes) -> None:
        # A run that resumes from this checkpoint puts its pending writes into the next one.
        with thread_bytes.of(session) as thread:
            thread.recent.add(source, namespace, data)

    fetched = await _resolve(context, checkpoint, held.parts if held else {}, remember)
    cache.add(fetched.raw)
    if held is None or held.id != checkpoint.id:
        with thread_bytes.of(session) as thread:
            if namespace:
                # A subgraph hands its channels to its caller when it ends, also those that another process filled.
                thread.recent.add_read(namespace, fetched.raw.parts)
            else:
                thread.by_products.adopt(checkpoint.metadata.get("byProducts"))
    return fetched


async def raw_at(context: Context, place: Place, key: str | None) -> RawCheckpoint | None:
    """Like `read`, for a caller that needs no pending writes, so that the cache can answer."""
    if key and (cached := context.memory.cache.get(Address(*place, key))):
        return cached
    fetched = await read(context, place, key)
    return fetched.raw if fetched else None


async def resolve_each(context: Context, listed: AsyncIterable[Checkpoint]) -> AsyncGenerator[Fetched, None]:
    """Resolves the checkpoints of a list that was asked for with `CONTENT`, one at a time.

    Each comes as a delta against the one before it. So a page is small, but all of it in full might not fit in memory.
    """
    held: HeldParts = {}
    async for checkpoint in listed:
        if _is_saved_by_langgraph(checkpoint):
            fetched = await _resolve(context, checkpoint, held)
            held = fetched.raw.parts
            yield fetched


def to_tuple(serde: SerializerProtocol, fetched: Fetched, thread_id: object) -> base.CheckpointTuple:
    raw, header = fetched.raw, fetched.header
    values = header["checkpoint"]["channel_values"] | read_channels(serde, raw.parts)
    checkpoint = header["checkpoint"] | {"id": from_name(raw.address.key), "channel_values": values}
    return base.CheckpointTuple(
        config=config_of(raw.address, thread_id),
        checkpoint=cast(base.Checkpoint, checkpoint),
        metadata=header["metadata"],
        parent_config=config_of(raw.address._replace(key=raw.parent_key), thread_id) if raw.parent_key else None,
        pending_writes=to_pending_writes(serde, fetched.writes),
    )


def to_pending_writes(serde: SerializerProtocol, writes: list[Write]) -> list[base.PendingWrite]:
    return [(write.task, write.channel, serde.loads_typed(write.value)) for write in writes]


def _is_saved_by_langgraph(checkpoint: Checkpoint) -> bool:
    return checkpoint.key is not None and HEADER in checkpoint.parts


async def _resolve(
    context: Context,
    checkpoint: Checkpoint,
    held: HeldParts,
    on_attachment: Callable[[Source, bytes], None] | None = None,
) -> Fetched:
    parts = await resolve_parts(context.client.checkpoints, checkpoint, held)
    header = read_header(context.serde, parts, checkpoint.session)
    inline = header["checkpoint"]["channel_values"]
    raw = RawCheckpoint(
        address=Address(checkpoint.session, checkpoint.namespace, checkpoint.key or ""),
        id=checkpoint.id,
        sequence=checkpoint.sequence,
        parent_key=header.get("parent"),
        # The graph changes the versions that it is given.
        versions=dict(header["checkpoint"]["channel_versions"]),
        transcripts={channel: value for channel, value in inline.items() if isinstance(value, _TranscriptRef)},
        parts=parts,
    )
    writes = await attached_writes(context, checkpoint, on_attachment)
    return Fetched(
        raw,
        header,
        writes,
        is_replay=checkpoint.replay_of is not None,
        has_breakpoint=BREAKPOINT in checkpoint.attachments,
        lease_version=checkpoint.lease_version,
    )
