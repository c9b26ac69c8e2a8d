"""Uploads a part whose last version the client does not hold: a file, a stream, or a large value in a new process.

It asks the server for that version's chunks, and uploads only the others.
"""

from __future__ import annotations

import hashlib
from collections.abc import AsyncGenerator
from contextlib import aclosing

from .._base.limits import MIB
from .._routes.checkpoints import AsyncCheckpoints
from .._routes.sessions import AsyncSessions
from .._routes.uploads import AsyncUploads, check_part_size
from .._transport.http import Http, Json
from .._transport.streams import OnProgress, Progress, pieces_of, prepare
from .._values.parts import Stream
from ..errors import BaseGoneError, DataCorruptError, ForbiddenError, NotFoundError, UnavailableError
from ..models import Chunk
from .chunks import MAX_CHUNK_BYTES, ChunkDelta

_READ_BYTES = MIB
"""A source is read in pieces of this size. One that is shorter is sent whole, and the Worker finds what changed."""
_PROGRESS_BYTES = 8 * MIB
"""While bytes are found in the base, progress is reported each time that this many more are done."""


async def send_large(
    http: Http, request: Json, name: str, source: bytes | Stream, on_progress: OnProgress | None
) -> Json:
    """Reads `source` once, and returns the fields with which `request` should carry it as the part `name`."""
    total = prepare(source)
    check_part_size(name, total or 0)
    digest = hashlib.sha256()
    copied = uploaded = reported = 0

    def report(upload: Progress | None = None) -> None:
        nonlocal uploaded, reported
        uploaded = upload.bytes if upload else uploaded
        reported = uploaded + copied
        if on_progress:
            on_progress(Progress(name, reported, total))

    async def new_bytes(waiting: bytes) -> AsyncGenerator[bytes, None]:
        nonlocal copied
        at = 0
        while True:
            if len(waiting) - at < MAX_CHUNK_BYTES and (piece := await anext(pieces, b"")):
                waiting, at = waiting[at:] + piece, 0
            if at == len(waiting):
                return
            size, is_new = delta.add(waiting[at : at + MAX_CHUNK_BYTES])
            chunk, at = waiting[at : at + size], at + size
            digest.update(chunk)
            if is_new:
                yield chunk
                continue
            copied += size
            if uploaded + copied >= reported + _PROGRESS_BYTES:
                report()

    async with aclosing(pieces_of(http.io, source, _READ_BYTES)) as pieces:
        first = await anext(pieces)
        base, chunks = await _find_base(http, request, name) if len(first) == _READ_BYTES else (None, [])
        delta = ChunkDelta(chunks)
        sent = await AsyncUploads(http).send(new_bytes(first), part=name, on_progress=report)
    fields: Json = {"uploads": sent.uploads, "sha256": digest.hexdigest()}
    return fields | {"delta": {"base": base, "ops": delta.ops}} if copied else fields


async def _find_base(http: Http, request: Json, name: str) -> tuple[str | None, list[Chunk]]:
    """The save's parent, or else the head, and the chunks of the part there.

    There are none if the token or the server cannot read them: the save has all its own bytes, and goes on without.
    """
    base = request.get("parent") or request.get("expectedHead")
    if base is None and "expectedHead" in request:
        return None, []
    try:
        if base is None:
            base = (await AsyncSessions(http).latest(request["session"], namespace=request.get("namespace", ""))).id
        return base, [chunk async for chunk in AsyncCheckpoints(http).chunks(base, name)]
    except (NotFoundError, ForbiddenError, BaseGoneError, DataCorruptError, UnavailableError):
        return None, []
