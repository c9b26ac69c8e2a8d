from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from .._transport.http import UNCOMPRESSED, Http
from .._transport.streams import OnProgress, Progress
from ..errors import CairnError, NetworkError, TooLargeError


@dataclass
class _ResumableExport:
    id: str
    size: int
    pieces: list[int]


async def export_archive(http: Http, path: str, on_progress: OnProgress | None) -> AsyncGenerator[bytes, None]:
    """A small archive comes in one request. A large one, or one whose download broke, comes in pieces."""
    if small := await _small_archive(http, path):
        if on_progress:
            on_progress(Progress(None, len(small), len(small)))
        yield small
        return

    export = await http.request(_ResumableExport, "GET", path, query={"resumable": True})
    backoff = http.backoff()
    received = 0
    for piece, length in enumerate(export.pieces):
        offset = 0
        while offset < length:
            query = {"id": export.id, "piece": piece, "offset": offset}
            try:
                async with (
                    http.attempt(backoff, "GET", path, query=query, headers=UNCOMPRESSED) as response,
                    aclosing(http.io.read(response)) as chunks,
                ):
                    async for chunk in chunks:
                        offset += len(chunk)
                        received += len(chunk)
                        backoff.reset()
                        if on_progress:
                            on_progress(Progress(None, received, export.size))
                        yield chunk
                if offset < length:
                    raise NetworkError(f"GET {path} ended after {received} of {export.size} bytes")
            except CairnError as error:
                await backoff.after(error)


async def _small_archive(http: Http, path: str) -> bytes | None:
    """Reads it whole before any is passed on, because the server would not make the same bytes again."""
    backoff = http.backoff()
    try:
        async with http.attempt(backoff, "GET", path, headers={**UNCOMPRESSED, "prefer": "small"}) as response:
            return await http.body_of(response)
    except CairnError as error:
        if not (isinstance(error, TooLargeError) and error.details.get("reason") == "pieces"):
            await backoff.after(error)
        return None
