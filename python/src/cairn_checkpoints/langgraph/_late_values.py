"""Keeps a checkpoint's values from a reducer or a node that changes them in place.

LangGraph hands over a checkpoint only once the one before it is saved, and runs on meanwhile. By then later items may
be in the very list that the checkpoint refers to, and a run that resumed from it would add them a second time. So the
values are copied as each checkpoint is made. Strings and messages are shared with the original.
"""

from __future__ import annotations

import copy
import dataclasses
import threading
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import Checkpoint
from langgraph.checkpoint.serde.types import _DeltaSnapshot
from pydantic import BaseModel

_MAX_DEPTH = 32

_Inner = Callable[[Any], Any]
"""Copies a member of a value."""


class LateValues:
    """Those of one run of one graph."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._pairs: dict[str, dict[str, tuple[object, object]]] = {}
        """By checkpoint and channel: the graph's own value, and its copy."""

    def keep(self, checkpoint_id: str, values: dict[str, Any]) -> None:
        """The caller holds `lock`."""
        made: dict[int, Any] = {}
        self._pairs[checkpoint_id] = {name: (value, _copy(value, made, 0)) for name, value in values.items()}

    def as_it_was(self, checkpoint: Checkpoint) -> Checkpoint:
        with self.lock:
            pairs = self._pairs.pop(checkpoint["id"], {})
        values = checkpoint["channel_values"]
        # A subclass of the saver may have replaced a value on purpose.
        copies = {name: copied for name, (own, copied) in pairs.items() if name in values and values[name] is own}
        return {**checkpoint, "channel_values": values | copies}

    def clear(self) -> None:
        """Drops the copies of checkpoints that were never handed over, because an earlier save failed."""
        self._pairs.clear()


def _copy(value: Any, made: dict[int, Any], depth: int) -> Any:
    kind: type = type(value)
    copier = _copier_of(kind)
    if copier is None or depth > _MAX_DEPTH:
        return value
    if id(value) not in made:
        # A cycle ends here, and is left for the serialiser to refuse.
        made[id(value)] = value
        made[id(value)] = copier(value, lambda member: _copy(member, made, depth + 1))
    return made[id(value)]


@lru_cache(1024)
def _copier_of(kind: type) -> Callable[[Any, _Inner], Any] | None:
    if issubclass(kind, BaseMessage):
        return None
    if kind in (dict, defaultdict, OrderedDict, Counter):
        return _copy_dict
    if kind in (list, deque):
        return _copy_list
    if kind in (set, bytearray):
        return lambda value, _: copy.copy(value)
    if kind is _DeltaSnapshot:
        return lambda snapshot, inner: snapshot._replace(value=inner(snapshot.value))
    if issubclass(kind, BaseModel):
        return _copier_of_fields(kind.model_fields)
    if dataclasses.is_dataclass(kind):
        return _copier_of_fields(field.name for field in dataclasses.fields(kind))
    return _copier_of_fields(["arg"]) if kind.__name__ == "Send" else None


def _is_flat(members: Iterable[object]) -> bool:
    """Takes no step in Python for each member, so that a long list of messages is quick to copy."""
    return not any(map(_copier_of, set(map(type, members))))


def _copy_dict(value: dict[Any, Any], inner: _Inner) -> object:
    copied = copy.copy(value)
    if not _is_flat(copied.values()):
        for key, member in list(copied.items()):
            copied[key] = inner(member)
    return copied


def _copy_list(value: list[Any], inner: _Inner) -> object:
    copied = copy.copy(value)
    if not _is_flat(copied):
        for index, member in enumerate(list(copied)):
            copied[index] = inner(member)
    return copied


def _copier_of_fields(fields: Iterable[str]) -> Callable[[Any, _Inner], Any]:
    names = tuple(fields)

    def copy_object(value: object, inner: _Inner) -> object:
        copied = copy.copy(value)
        for name in names:
            member = getattr(value, name, None)
            if (member_copy := inner(member)) is not member:
                # The class may be frozen.
                object.__setattr__(copied, name, member_copy)
        return copied

    return copy_object
