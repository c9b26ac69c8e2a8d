from __future__ import annotations

import hashlib
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TypedDict

from .._base.options import check_options
from ..errors import BadRequestError, BadResponseError, CairnError, DataCorruptError, NetworkError
from .answer import declared_length
from .http import UNCOMPRESSED, Http
from .streams import OnProgress, Progress


class ReadOptions(TypedDict, total=False):
    offset: int
    """The first byte."""
    length: int | None
    """At most this many bytes."""
    sha256: str | None
    """What the bytes that are read must hash to. A stream that does not match fails at its end."""
    on_progress: OnProgress | None


def check_hash(name: str, expected: str | None, actual: str) -> None:
    if expected not in (None, actual):
        raise DataCorruptError(f"{name!r} has the SHA-256 {actual}, but should have {expected}")


async def download(http: Http, path: str, name: str, options: ReadOptions) -> AsyncGenerator[bytes, None]:
    """Downloads a part or an attachment.

    If the connection breaks, it asks for the rest with a `Range` header. The `ETag` shows that it is the same.
    """
    check_options("A download", options, ReadOptions)
    offset, length, on_progress = options.get("offset", 0), options.get("length"), options.get("on_progress")
    if not all(isinstance(count, int) and count >= 0 for count in (offset, length or 0)):
        raise BadRequestError("offset and length must be whole numbers, not negative")
    digest = hashlib.sha256() if options.get("sha256") else None
    backoff = http.backoff()
    received, total, etag = 0, 0 if length == 0 else None, None
    while received != total:
        is_ranged = offset + received > 0 or length is not None
        wanted = f"bytes={offset + received}-{'' if length is None else offset + length - 1}"
        headers = {**UNCOMPRESSED, "range": wanted} if is_ranged else UNCOMPRESSED
        try:
            async with http.attempt(backoff, "GET", path, headers=headers) as response:
                if received == 0:
                    etag = response.headers.get("etag")
                if (is_ranged and response.status_code != 206) or etag != response.headers.get("etag"):
                    raise BadResponseError(f"GET {path} did not give {wanted}", status=response.status_code)
                if (declared := declared_length(response)) is not None:
                    total = received + declared
                async with aclosing(http.io.read(response)) as chunks:
                    async for chunk in chunks:
                        received += len(chunk)
                        backoff.reset()
                        if digest:
                            digest.update(chunk)
                        if on_progress:
                            on_progress(Progress(name, received, total))
                        yield chunk
            if total is None:
                total = received
            elif received != total:
                raise NetworkError(f"GET {path} ended after {received} of {total} bytes")
        except CairnError as error:
            await backoff.after(error)
    if digest:
        check_hash(name, options.get("sha256"), digest.hexdigest())


async def download_bytes(http: Http, path: str, name: str, options: ReadOptions) -> bytes:
    return b"".join([chunk async for chunk in download(http, path, name, options)])
