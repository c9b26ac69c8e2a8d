"""Reads files and iterators a piece at a time."""

from __future__ import annotations

import io as files
import os
import weakref
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from .._base.limits import MIB
from .._values.parts import Stream
from ..errors import BadRequestError
from .io import Io


@dataclass(frozen=True)
class Progress:
    part: str | None
    """The part that is being uploaded or downloaded. An archive has none."""
    bytes: int
    total: int | None
    """Unknown while an iterator is uploaded."""


OnProgress = Callable[[Progress], object]

_END = object()
_already_read: weakref.WeakSet[Any] = weakref.WeakSet()
_lately_read: deque[object] = deque(maxlen=64)
"""The built-in iterators among them, which cannot be referred to weakly."""


def is_rereadable(source: Any) -> bool:
    is_file = hasattr(source, "seekable") and not isinstance(source, AsyncIterator)
    return isinstance(source, bytes) or (is_file and source.seekable())


def prepare(source: bytes | Stream) -> int | None:
    """Makes sure that a source will be read from its start, and returns its size if that is known."""
    if isinstance(source, bytes):
        return len(source)
    stream: Any = source
    if isinstance(stream, files.TextIOBase):
        raise BadRequestError("The file is open as text", hint='Open it with the mode "rb".')
    if isinstance(stream, files.IOBase) and stream.closed:
        raise BadRequestError("The file is closed")
    if is_rereadable(stream):
        size: int = stream.seek(0, os.SEEK_END)
        stream.seek(0)
        return size
    # A stream that was read before would give only its remaining bytes, and those would be saved as the whole part.
    if stream in _already_read or stream in list(_lately_read):
        raise BadRequestError(
            "The stream has already been read", hint="Make a new one for each attempt, or give an open file."
        )
    try:
        _already_read.add(stream)
    except TypeError:
        _lately_read.append(stream)
    return None


async def pieces_of(io: Io, source: bytes | Stream, size: int) -> AsyncGenerator[bytes, None]:
    """Cuts a source into pieces of `size` bytes. The last may be shorter, and an empty source gives one empty piece."""
    waiting = bytearray()
    async with aclosing(_chunks_of(io, source)) as chunks:
        async for chunk in chunks:
            if not isinstance(chunk, (bytes, bytearray, memoryview)):
                raise BadRequestError(f"A stream must give bytes, but gave a value of type {type(chunk).__name__}")
            rest = memoryview(bytes(chunk))
            while rest:
                if len(waiting) == size:
                    yield bytes(waiting)
                    waiting.clear()
                room = size - len(waiting)
                waiting += rest[:room]
                rest = rest[room:]
    yield bytes(waiting)


async def _chunks_of(io: Io, source: Any) -> AsyncGenerator[object, None]:
    if isinstance(source, bytes):
        yield source
    elif isinstance(source, AsyncIterator):
        async for chunk in source:
            yield chunk
    elif hasattr(source, "read"):
        while (chunk := await io.call(lambda: source.read(MIB))) != b"":
            yield chunk
    else:
        while (chunk := await io.call(lambda: next(source, _END))) is not _END:
            yield chunk
