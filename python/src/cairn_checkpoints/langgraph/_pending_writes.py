"""A pending write is stored as an attachment named `INDEX:TASK`, which holds the write's record.

A record that is too large for one request is stored in attachments named `piece:HASH`, and `INDEX:TASK` lists them.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from functools import partial

from .._base.limits import KIB
from .._base.options import without_none
from .._content.attachments import AttachedStatus, Attachment, attach
from .._content.recent import Source
from .._content.resolve import resolve_attachment
from .._values.parts import JSON_TYPE
from ..errors import DataCorruptError
from ..models import Checkpoint
from ._context import Context
from ._layout import RECORDS_TYPE
from ._names import Address, to_name
from ._outbox import REQUEST_BYTES
from ._records import Write, decode_records, encode_writes, sort_writes, writes_among

BREAKPOINT = "breakpoint"
"""The attachment of a root checkpoint at which a run stopped for a breakpoint, its own or a subgraph's."""
_SHARED_FROM = 64
"""A task's writes from this index on share one attachment, so that any number of writes fits in one atomic request."""
_SMALL_BYTES = 64 * KIB
"""All of a task's attachments fit in a request if none is larger than this."""
_WRITES_NAME = re.compile(r'"?-?\d+:')


async def attach_writes(
    context: Context, address: Address, writes: Sequence[Write], status: AttachedStatus | None, *, lingers: bool
) -> None:
    """Stores one task's writes. Large ones go ahead in pieces, but readers see none until the last request adds all."""
    key, request = address.key, partial(_attach, context, address)
    slots = {slot: encode_writes(group) for slot, group in _by_slot(writes).items()}
    fit = sum(map(len, slots.values())) <= REQUEST_BYTES
    attachments: list[Attachment] = []
    for slot, data in slots.items():
        content_type = RECORDS_TYPE
        if not fit and len(data) > _SMALL_BYTES:
            names = []
            for at in range(0, len(data), REQUEST_BYTES):
                piece = data[at : at + REQUEST_BYTES]
                names.append(f"piece:{hashlib.sha256(piece).hexdigest()}")
                await request([Attachment(key, names[-1], piece, keep="first")])
            data, content_type = json.dumps(names).encode(), JSON_TYPE
        name = to_name(f"{slot}:{writes[0].task}")
        attachments.append(
            Attachment(key, name, data, content_type, "last" if slot < 0 else "first", None if attachments else status)
        )
    await context.memory.outbox.send(context.client.http.io, address.place, attachments, request, lingers=lingers)


async def attach_breakpoint(context: Context, address: Address) -> None:
    """Makes the thread `waiting` for as long as this checkpoint is its head. LangGraph itself writes nothing there."""
    await _attach(context, address, [Attachment(address.key, BREAKPOINT, b"true", JSON_TYPE, "last", "waiting")])


async def attached_writes(
    context: Context, checkpoint: Checkpoint, on_read: Callable[[Source, bytes], None] | None = None
) -> list[Write]:
    """The writes of a checkpoint that was read with its attachments, in order. Other attachments are left alone.

    `on_read` gets each attachment that a later request can copy from.
    """

    async def read(name: str) -> bytes:
        if name not in checkpoint.attachments:
            raise DataCorruptError(f"A pending write of the checkpoint {checkpoint.id} lacks its {name}")
        data = await resolve_attachment(context.client.checkpoints, checkpoint, name)
        if on_read and (sha256 := checkpoint.attachments[name].sha256):
            on_read(Source(namespace=checkpoint.namespace, key=checkpoint.key, attachment=name, sha256=sha256), data)
        return data

    writes = []
    for name, attachment in checkpoint.attachments.items():
        if _WRITES_NAME.match(name):
            data = await read(name)
            if attachment.content_type == JSON_TYPE:
                data = b"".join([await read(piece) for piece in json.loads(data)])
            writes += writes_among(decode_records(data))
    return sort_writes(writes)


async def _attach(context: Context, address: Address, attachments: Sequence[Attachment]) -> None:
    fields = without_none(namespace=address.namespace, key=address.key, parentSession=context.settings.parent_session)
    with context.memory.thread_bytes.bases(context.client, address.place) as bases:
        await attach(context.client.sessions, address.session, fields, attachments, bases)


def _by_slot(writes: Sequence[Write]) -> dict[int, list[Write]]:
    groups: dict[int, list[Write]] = {}
    for write in writes:
        if write.position < _SHARED_FROM:
            groups[write.position] = [write]
        else:
            groups.setdefault(_SHARED_FROM, []).append(write)
    return groups
