"""Turns a checkpoint that was read with `include=deltas` into the bytes of its parts and attachments."""

from __future__ import annotations

import base64
from collections.abc import Collection

from .._routes.checkpoints import AsyncCheckpoints
from .._transport.download import check_hash
from .._transport.streams import OnProgress
from ..errors import DataCorruptError
from ..models import Checkpoint, Part
from .delta import Delta, apply_delta
from .held import Hashed, HeldPart, HeldParts


async def resolve_parts(
    checkpoints: AsyncCheckpoints,
    checkpoint: Checkpoint,
    held: HeldParts,
    names: Collection[str] | None = None,
    on_progress: OnProgress | None = None,
) -> dict[str, HeldPart]:
    """The bytes of the parts `names`, or of all, with their hashes checked.

    `held` has the parts that the answer's deltas are based on: those of `have` or, in a list, of the item before.
    """
    parts = {}
    for name, part in checkpoint.parts.items():
        if names is None or name in names:
            content = await _resolve_part(checkpoints, checkpoint, name, held.get(name), on_progress)
            parts[name] = HeldPart(checkpoint.id, content, part.content_type)
    return parts


async def resolve_attachment(checkpoints: AsyncCheckpoints, checkpoint: Checkpoint, name: str) -> bytes:
    """The bytes of an attachment of a checkpoint that was read with `include=deltas,attachments`."""
    part = checkpoint.attachments[name]
    data = _inlined_bytes(part, None)
    if data is None:
        data = await checkpoints.read_attachment(checkpoint.id, name)
    return _verified(name, part, Hashed(data)).data


async def _resolve_part(
    checkpoints: AsyncCheckpoints,
    checkpoint: Checkpoint,
    name: str,
    held: HeldPart | None,
    on_progress: OnProgress | None,
) -> Hashed:
    """Takes the bytes from the cheapest source: the held part, then the content in the answer, then a download."""
    part = checkpoint.parts[name]
    if held and (held.checkpoint == checkpoint.id or held.content.sha256 == part.sha256):
        return held.content
    if (data := _inlined_bytes(part, held)) is not None:
        return _verified(name, part, Hashed(data, held.content if held else None))

    async def read(offset: int = 0, length: int | None = None) -> bytes:
        return await checkpoints.read_part(checkpoint.id, name, offset=offset, length=length, on_progress=on_progress)

    if not (held and part.sha256 and 0 < len(held.data) < part.size):
        return _verified(name, part, Hashed(await read()))
    # The part is longer than the held one, and its new bytes did not fit in the answer. Most such parts have only
    # grown, so download the end and check the hash. If it does not match, download the start too: no byte comes twice.
    end = await read(len(held.data))
    grown = Hashed(held.data + end, held.content)
    return grown if grown.sha256 == part.sha256 else _verified(name, part, Hashed(await read(0, len(held.data)) + end))


def _inlined_bytes(part: Part, held: HeldPart | None) -> bytes | None:
    """None if the bytes must be downloaded. A `json` field is no use here, because parsing it has lost the bytes."""
    if part.base64 is None:
        return None if part.text is None else part.text.encode()
    data = base64.b64decode(part.base64)
    if part.delta is None:
        return data
    try:
        return (
            apply_delta(held.data, Delta(part.delta.ops, data)) if held and held.checkpoint == part.delta.base else None
        )
    except ValueError:
        return None


def _verified(name: str, part: Part, content: Hashed) -> Hashed:
    if len(content.data) != part.size:
        raise DataCorruptError(f"{name!r} has {len(content.data)} bytes, but should have {part.size}")
    check_hash(name, part.sha256, content.sha256)
    return content
