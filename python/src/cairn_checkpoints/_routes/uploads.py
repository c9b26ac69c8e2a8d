from __future__ import annotations

import base64
import hashlib
import re
from contextlib import aclosing
from dataclasses import dataclass

from .._base import limits
from .._base.limits import MIB
from .._transport.blocking import Blocking, blocking
from .._transport.http import Json, Routes
from .._transport.streams import OnProgress, Progress, pieces_of, prepare
from .._values.parts import Stream
from ..errors import NetworkError, TooLargeError
from ..models import Upload

_PIECE_BYTES = 8 * MIB
"""The size of each upload. It bounds both the bytes that a retry sends again and the memory that a stream takes."""
INLINE_BYTES = 4 * MIB
"""The most new bytes that a request carries in its own body, where JSON escaping at most doubles them."""
_UNUSUAL_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")


@dataclass(frozen=True)
class Uploaded:
    """Bytes that wait on the server for a save or an import to use them."""

    uploads: list[str]
    size: int
    sha256: str


class AsyncUploads(Routes):
    async def create(self, data: bytes) -> Upload:
        """One upload, of at most 64 MiB. The server's hash of it is checked."""
        expected = hashlib.sha256(data).hexdigest()
        backoff = self._http.backoff()
        while True:
            upload = await self._http.request(Upload, "POST", "/v1/uploads", content=data)
            if upload.sha256 == expected:
                return upload
            await backoff.after(NetworkError("An upload was changed on its way to the server"))

    async def send(
        self, source: bytes | Stream, *, part: str | None = None, on_progress: OnProgress | None = None
    ) -> Uploaded:
        """Sends a source of any size as a series of uploads. If one fails, only that one is sent again.

        `part` is the name of the part that the bytes are for. They must then be within the limit on a part's size.
        """
        total = prepare(source)
        digest = hashlib.sha256()
        uploads: list[str] = []
        size = 0
        async with aclosing(pieces_of(self._http.io, source, _PIECE_BYTES)) as pieces:
            async for piece in pieces:
                if part is not None:
                    check_part_size(part, max(total or 0, size + len(piece)))
                if len(uploads) == limits.UPLOADS_PER_SAVE:
                    raise TooLargeError(f"The content is over the limit of {size // MIB} MiB for one request")
                if on_progress and size == 0:
                    on_progress(Progress(part, 0, total))
                digest.update(piece)
                uploads.append((await self.create(piece)).id)
                size += len(piece)
                if on_progress:
                    on_progress(Progress(part, size, total))
        return Uploaded(uploads, size, digest.hexdigest())


class Uploads(Blocking[AsyncUploads]):
    create = blocking(AsyncUploads.create)
    send = blocking(AsyncUploads.send)


class Carrier:
    """Puts the content of one request's parts into its body while that has room, and sends the rest ahead."""

    def __init__(self, uploads: AsyncUploads, on_progress: OnProgress | None = None) -> None:
        self.room = INLINE_BYTES
        self._uploads = uploads
        self._on_progress = on_progress

    async def carry(self, part: str, source: bytes | Stream) -> Json:
        """The fields of a part that give these bytes. For a stream they include its hash."""
        if isinstance(source, bytes) and len(source) <= max(0, self.room):
            self.room -= len(source)
            return inline_content(source)
        sent = await self._uploads.send(source, part=part, on_progress=self._on_progress)
        return (
            {"uploads": sent.uploads} if isinstance(source, bytes) else {"uploads": sent.uploads, "sha256": sent.sha256}
        )


def inline_content(data: bytes) -> Json:
    """UTF-8 goes as text, which is shorter than base64, unless it has control characters that take six bytes each."""
    try:
        if not _UNUSUAL_CONTROL.search(data):
            return {"text": data.decode()}
    except UnicodeDecodeError:
        pass
    return {"base64": base64.b64encode(data).decode()}


def check_part_size(name: str, size: int) -> None:
    if size > limits.PART_BYTES:
        raise TooLargeError(f"The part {name!r} is larger than the limit of {limits.PART_BYTES // (1024 * MIB)} GiB")
