"""Stores one checkpoint."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from langgraph.checkpoint.base import ChannelVersions, Checkpoint, CheckpointMetadata
from langgraph.checkpoint.serde.types import _TranscriptRef

from .. import models
from .._base.options import without_none
from .._content.attachments import Attachment, are_repeatable
from .._content.held import HeldPart, HeldParts
from .._content.save import save_parts
from .._content.sharing import Bases
from .._transport.http import Json
from .._values.parts import PartContent
from ..errors import ConflictError, HeadMovedError, NotFoundError
from ._cache import RawCheckpoint
from ._context import Context
from ._history import histories_after, histories_at
from ._late_values import LateValues
from ._layout import (
    HEADER,
    RECORDS_TYPE,
    SAVER_METADATA,
    SOURCES,
    TRANSCRIPT_TYPE,
    Header,
    channels_with_parts,
    content_of,
    replayed_channels,
    serialise,
    serialised_of,
)
from ._names import Address, to_name
from ._outbox import Request
from ._read import find, read, to_tuple
from ._records import Write
from ._roles import role_of
from ._transcripts import entries_after, transcript_writes

Draft = dict[str, PartContent | HeldPart]
"""The parts of the checkpoint being saved: new content, or a held part that is unchanged from the parent."""
_Saved = tuple[models.Checkpoint, dict[str, HeldPart]]
_MAX_STEP = 2**53


@dataclass(frozen=True)
class Put:
    """One call of `put`."""

    address: Address
    parent_key: str | None
    parent_writes: list[Write] | None
    """The parent's pending writes as the caller saw them, if that is known."""
    checkpoint: Checkpoint
    late_values: LateValues | None
    metadata: CheckpointMetadata
    new_versions: ChannelVersions
    session_fields: Json
    exclusive: bool
    """Fail if the thread has moved on from the parent."""
    needs_thread: bool
    """Fail if the root graph has no checkpoint.

    A subgraph's first checkpoint has no parent, so nothing else would stop it from bringing back the state of a thread
    that was deleted during the run.
    """
    after: Future[None] | None
    """The root graph's save, which a subgraph's must wait for, and fail with.

    LangGraph runs on while the root is saved. So a run that has already lost the thread would otherwise replace the
    other run's turn in a subgraph that keeps its state between runs.
    """


async def save_checkpoint(context: Context, put: Put) -> None:
    client, cache, address = context.client, context.memory.cache, put.address
    io, thread_bytes = client.http.io, context.memory.thread_bytes
    carry: Callable[[Request[_Saved]], Awaitable[_Saved]]
    with context.memory.outbox.saving(io, address.place) as carry:
        if put.late_values:
            # This may wait for the graph's thread. The save is announced first, so that no later write overtakes it.
            put = replace(put, checkpoint=put.late_values.as_it_was(put.checkpoint))
        parent = cache.get(address._replace(key=put.parent_key)) if put.parent_key else None
        # This comes before any request, because the running graph may go on to change a value that has no copy.
        draft = _draft_values(context, put, parent)
        if put.after:
            await io.wait(put.after)
            put.after.result()
        if put.needs_thread and not await find(context, (address.session, ""), None, {}):
            raise _parent_gone(address, put.metadata["parents"][""])
        original = _original_of(context, put)
        parent = await _draft_derived(context, put, draft, parent, original)
        if not address.namespace and put.metadata.get("source") == "input":
            with thread_bytes.of(address.session) as thread:
                thread.by_products.begin_turn()

        async def save(fields: Json, parts: Draft) -> None:
            contents = {name: part for name, part in parts.items() if isinstance(part, PartContent)}
            base = original or parent or cache.last(address.place)

            async def request(attachments: Sequence[Attachment]) -> _Saved:
                state = {name: _bytes_of(part) for name, part in parts.items()}
                by_products = without_none(byProducts=thread_bytes.by_products_at(address, state, attachments))
                noted = fields | {"metadata": fields["metadata"] | by_products}
                with thread_bytes.bases(client, address.place, base.parts if base else None) as bases:
                    # If the parent's bytes are not at hand, the parts go whole, and the server compares them.
                    known = bases if base or put.parent_key is None else Bases()
                    # The checkpoint's key already keeps it from being saved twice: see `_is_saved`.
                    send = partial(
                        client.checkpoints.save, idempotency_key=False if are_repeatable(attachments) else None
                    )
                    return await save_parts(client.http, noted, contents, known, attachments=attachments, send=send)

            saved, held = await carry(request)
            kept = {
                name: replace(part, checkpoint=saved.id) for name, part in parts.items() if isinstance(part, HeldPart)
            }
            if parent:
                cache.drop(parent.address)
            cache.add(_raw_of(put, saved, kept | held))

        fields = _fields_of(context, put, draft, parent)
        try:
            await save(fields, draft)
        except ConflictError as error:
            if error.code in ("CONFLICT", "HEAD_MOVED") and await _is_saved(context, put, draft):
                return
            if not isinstance(error, HeadMovedError):
                raise
            has_head = error.details.get("head")
            raise (_thread_moved(address, error) if has_head else _parent_gone(address, put.parent_key)) from error
        except NotFoundError as error:
            if error.details.get("reason") != "parent" or put.parent_key is None:
                raise
            if await _is_saved(context, put, draft):
                return
            if not original:
                raise _parent_gone(address, put.parent_key) from error
            # LangGraph gives a copy the same parent as its original, and that parent has gone. Save the copy as a child
            # of the original instead. If the whole thread was deleted, this save fails too, as it should.
            fields.pop("parentKey", None)
            whole: Draft = {name: _as_content(part) for name, part in draft.items()}
            await save(fields | {"parent": original.id, "parts": {}, "replace": True}, whole)


def _draft_values(context: Context, put: Put, parent: RawCheckpoint | None) -> Draft:
    """Serialises the header and the channels that changed."""
    checkpoint, versions = put.checkpoint, put.checkpoint["channel_versions"]
    pointers = _pointers_of(put)
    values = {channel: value for channel, value in checkpoint["channel_values"].items() if channel not in pointers}
    taken = 1 + len(pointers) + len(replayed_channels(checkpoint, put.metadata))
    with_parts = {channel: values.pop(channel) for channel in channels_with_parts(values, taken)}
    stored = {name: value for name, value in checkpoint.items() if name != "id"} | {"channel_values": values | pointers}
    header = Header(checkpoint=stored, metadata=put.metadata, parent=put.parent_key)

    draft: Draft = {HEADER: content_of(serialise(context.serde, header, "the input, a Send or the metadata"))}
    for channel, value in with_parts.items():
        name = to_name(channel)
        before = parent.parts.get(name) if parent else None
        version = None if channel in put.new_versions else versions.get(channel)
        if (
            parent
            and before
            and serialised_of(before)
            and version is not None
            and version == parent.versions.get(channel)
        ):
            draft[name] = before
        else:
            draft[name] = content_of(serialise(context.serde, value, channel))
    return draft


async def _draft_derived(
    context: Context, put: Put, draft: Draft, parent: RawCheckpoint | None, original: RawCheckpoint | None
) -> RawCheckpoint | None:
    """Adds the parts that are made from the parent's: histories and transcripts. Returns the parent, if known."""
    replayed = replayed_channels(put.checkpoint, put.metadata)
    transcripts = transcript_writes(put.checkpoint["channel_values"])
    writes = put.parent_writes
    needs_parent = put.exclusive or ((replayed or transcripts) and not original)
    if put.parent_key and needs_parent and (parent is None or (replayed and writes is None)):
        stored = await read(context, put.address.place, put.parent_key)
        if not stored:
            raise _parent_gone(put.address, put.parent_key)
        parent, writes = stored.raw, stored.writes if writes is None else writes

    histories = dict.fromkeys(replayed, b"")
    if original:
        histories = await histories_at(context, original, replayed)
    elif parent:
        histories = await histories_after(context, parent, writes or [], replayed)
    derived = {channel: PartContent(history, RECORDS_TYPE) for channel, history in histories.items()}
    for channel, write in transcripts.items():
        entries = await entries_after(context, put.address.place, original or parent, channel, write)
        derived[channel] = PartContent(entries, TRANSCRIPT_TYPE)
    for channel, content in derived.items():
        before = parent.parts.get(to_name(channel)) if parent else None
        draft[to_name(channel)] = before if before and _as_content(before) == content else content
    return parent


def _fields_of(context: Context, put: Put, draft: Draft, parent: RawCheckpoint | None) -> Json:
    """The save's request, without the content of its parts."""
    settings, metadata = context.settings, put.metadata
    source, step, run_id = metadata.get("source"), metadata.get("step"), metadata.get("run_id")
    searchable = without_none(source=source if source in SOURCES else None, runId=str(run_id) if run_id else None)
    fields = put.address._asdict() | put.session_fields | role_of(put.address.namespace, put.parent_key, metadata)
    if put.parent_key is None:
        fields["parent"] = None
    elif not put.exclusive:
        # The default parent is the head, which is where an exclusive save expects its parent.
        fields["parentKey"] = put.parent_key
    fields |= without_none(
        parentSession=settings.parent_session,
        # Once in each turn is enough.
        retention=settings.retention if put.parent_key is None or source == "input" else None,
        step=step if type(step) is int and abs(step) < _MAX_STEP else None,
        metadata=SAVER_METADATA | searchable,
    )
    if put.exclusive:
        fields["expectedHead"] = parent.id if parent else None
    if parent and any(isinstance(part, HeldPart) for part in draft.values()):
        return fields | {"parts": {name: None for name in parent.parts if name not in draft}}
    return fields | {"replace": True}


def _original_of(context: Context, put: Put) -> RawCheckpoint | None:
    """For a checkpoint that LangGraph made with `__copy__`: the cached one that it copies, which is its sibling."""
    if put.metadata.get("source") != "fork" or put.parent_writes is not None:
        return None
    for raw in context.memory.cache.of_place(put.address.place):
        if raw.parent_key == put.parent_key and raw.versions == put.checkpoint["channel_versions"]:
            return raw
    return None


def _pointers_of(put: Put) -> dict[str, _TranscriptRef]:
    writes = transcript_writes(put.checkpoint["channel_values"])
    return {channel: _TranscriptRef(write.transcript_id, write.head) for channel, write in writes.items()}


def _raw_of(put: Put, saved: models.Checkpoint, parts: HeldParts) -> RawCheckpoint:
    versions = dict(put.checkpoint["channel_versions"])
    return RawCheckpoint(put.address, saved.id, saved.sequence, put.parent_key, versions, _pointers_of(put), parts)


def _as_content(part: PartContent | HeldPart) -> PartContent:
    return part if isinstance(part, PartContent) else PartContent(part.data, part.content_type)


def _bytes_of(part: PartContent | HeldPart) -> bytes:
    return cast(bytes, _as_content(part).source)


async def _is_saved(context: Context, put: Put, draft: Draft) -> bool:
    """Whether this `put`, or a retry of its request after a lost answer, only repeats an earlier one."""
    stored = await read(context, put.address.place, put.address.key)
    if not stored:
        return False
    if all(
        name in stored.raw.parts and _as_content(stored.raw.parts[name]) == _as_content(part)
        for name, part in draft.items()
    ):
        return True
    # An encrypting serialiser never writes the same bytes twice.
    earlier = to_tuple(context.serde, stored, None).checkpoint
    return earlier["ts"] == put.checkpoint["ts"] and earlier["channel_values"] == put.checkpoint[
        "channel_values"
    ] | _pointers_of(put)


def _thread_moved(address: Address, cause: HeadMovedError) -> HeadMovedError:
    return HeadMovedError(
        f"Another run has moved the thread {address.session!r} on, so this run's step was not saved",
        hint='Invoke the graph again when the other run has ended. To let runs branch, set on_conflict="branch".',
        details=cause.details,
        request_id=cause.request_id,
    )


def _parent_gone(address: Address, parent_key: str | None) -> NotFoundError:
    return NotFoundError(
        f"The checkpoint {parent_key} of the thread {address.session!r} is gone, so its child was not saved",
        hint="It was deleted or has expired. Invoke the graph again, without a checkpoint_id.",
        details={"reason": "parent"},
    )
