"""Keeps a copy from turning objects into plain data.

LangGraph's serialiser gives back an object's bare fields if it cannot import its class, or is not allowed to. The copy
would store those, and agree with the source as it was read. Only the source's bytes show what was lost.
"""

from __future__ import annotations

import copy
from typing import Any

import ormsgpack
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import EXT_DELTA_SNAPSHOT, EXT_NUMPY_ARRAY, EXT_PYDANTIC_V2

from ...errors import BadRequestError


def refusing_lost_classes(source: BaseCheckpointSaver[Any]) -> BaseCheckpointSaver[Any]:
    """The same saver, but it raises where it would have given an object without its class."""
    guarded = copy.copy(source)
    if isinstance(source.serde, EncryptedSerializer):
        guarded.serde = EncryptedSerializer(source.serde.cipher, _Guard(source.serde.serde))
    else:
        guarded.serde = _Guard(source.serde)
    return guarded


class _Guard:
    def __init__(self, serde: SerializerProtocol) -> None:
        self._serde = serde
        self._revived: set[str] = set()

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        return self._serde.dumps_typed(obj)

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        value = self._serde.loads_typed(data)
        if untried := _class_names(*data) - self._revived:
            # Only the names count, because a class may have moved to another module since it was saved.
            kept = {name.rpartition(".")[2] for name in _class_names(*self._serde.dumps_typed(value))}
            if lost := sorted(name for name in untried if name.rpartition(".")[2] not in kept):
                raise BadRequestError(
                    f"The source's serialiser cannot make a {', '.join(lost)} here",
                    hint="Copy where the graph's classes can be imported, with the serde that the graph uses.",
                )
            self._revived |= untried
        return value


def _class_names(kind: str, data: bytes) -> set[str]:
    names = set()

    def note(code: int, payload: bytes) -> bytes:
        if code == EXT_NUMPY_ARRAY:
            names.add("numpy.ndarray")
        elif code <= EXT_PYDANTIC_V2:
            module, name, *_ = unpack(payload)
            names.add(f"{module}.{name}")
        elif code == EXT_DELTA_SNAPSHOT:
            unpack(payload)
        return payload

    def unpack(payload: bytes) -> Any:
        return ormsgpack.unpackb(payload, ext_hook=note, option=ormsgpack.OPT_NON_STR_KEYS)

    if kind == "msgpack":
        unpack(data)
    return names
