"""Encodes a value as a part. The content type records the kind of value, so that decoding gives the same kind."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from typing import IO, Literal, TypeGuard

from ..errors import BadRequestError
from .incremental import WrittenJson, write_json
from .tags import parse_json

JSON_TYPE = "application/json"
TEXT_TYPE = "text/plain; charset=utf-8"
BYTES_TYPE = "application/octet-stream"
TAGGED = "; cairn=tagged"
"""Ends the content type of JSON that has tags."""

_KIND_MARK = re.compile(r"; cairn=(json|text|bytes)$")
"""Ends a content type that would otherwise be decoded to another kind of value than was saved."""
_ANY_MARK = re.compile(r"; cairn(-array)?=\w+")
_JSON_TYPES = re.compile(r"application/([^;]+\+)?json *(;|$)", re.IGNORECASE)

Stream = IO[bytes] | Iterator[bytes] | AsyncIterator[bytes]
"""Bytes that need not fit in memory."""


@dataclass(frozen=True)
class PartContent:
    """A part to save, whole. Bytes are kept as the base of the next delta. A stream is not."""

    source: bytes | Stream
    content_type: str
    version: str | None = None
    json: WrittenJson | None = None


def is_stream(value: object) -> TypeGuard[Stream]:
    return isinstance(value, (Iterator, AsyncIterator)) or (
        callable(getattr(type(value), "read", None)) and hasattr(value, "close")
    )


def encode_value(
    name: str, value: object, content_type: str | None = None, previous: WrittenJson | None = None
) -> PartContent:
    """The bytes are a copy, so the caller may go on changing the value. Only a stream is read later."""
    if isinstance(value, str):
        try:
            return PartContent(value.encode(), _type_for("text", content_type or TEXT_TYPE))
        except UnicodeEncodeError:
            # Half a surrogate pair has no UTF-8, but JSON can escape it.
            return PartContent(write_json(name, value).data, JSON_TYPE)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return PartContent(bytes(value), _type_for("bytes", content_type or BYTES_TYPE))
    if is_stream(value):
        return PartContent(value, _type_for("bytes", content_type or BYTES_TYPE))
    json = write_json(name, value, previous)
    given = content_type or JSON_TYPE
    marked = _ANY_MARK.sub("", given) + TAGGED if json.tagged else _type_for("json", given)
    return PartContent(json.data, marked, json=json)


def decode_value(data: bytes, content_type: str) -> object:
    """JSON gives its value and text a string. Any other type gives bytes, as does content that is not valid."""
    kind = kind_of(content_type)
    try:
        if kind == "json":
            return parse_json(data.decode("utf-8-sig"), tagged=content_type.endswith(TAGGED))
        return data.decode() if kind == "text" else data
    except ValueError:
        return data
    except RecursionError:
        raise BadRequestError(
            "A part's JSON is nested too deeply for Python to read", hint="Read its bytes with checkpoints.read_part."
        ) from None


def kind_of(content_type: str) -> str:
    if marked := _KIND_MARK.search(content_type):
        return marked[1]
    if "; cairn-array=" in content_type:
        return "bytes"
    if content_type.endswith(TAGGED) or _JSON_TYPES.match(content_type):
        return "json"
    return "text" if content_type.lower().startswith("text/") else "bytes"


def _type_for(kind: Literal["json", "text", "bytes"], content_type: str) -> str:
    # A caller may pass on the content type of an earlier version, whose marks describe that version's value.
    unmarked = _ANY_MARK.sub("", content_type)
    return unmarked if kind_of(unmarked) == kind else f"{unmarked}; cairn={kind}"
