"""LangGraph's ids as Cairn's names. A thread is a session, and a checkpoint's id is its key."""

from __future__ import annotations

import json
import math
import re
from typing import Any, NamedTuple
from uuid import UUID

from langchain_core.runnables import RunnableConfig

from .._content.held import Place

NAMESPACE_SEPARATOR = "|"
"""What separates a subgraph's namespace from that of the graph that called it."""
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class Address(NamedTuple):
    session: str
    namespace: str
    key: str

    @property
    def place(self) -> Place:
        return self.session, self.namespace


def to_name(id: str) -> str:
    """LangGraph allows any string as an id. One that Cairn does not allow as a name is written as a JSON string."""
    if id not in ("", ".", "..") and not id.startswith('"') and not _UNPRINTABLE.search(id):
        return id
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(id, ensure_ascii=False))


def from_name(name: str) -> str:
    try:
        return str(json.loads(name)) if name.startswith('"') else name
    except ValueError:
        return name


def configurable_of(config: RunnableConfig | None) -> dict[str, Any]:
    return (config or {}).get("configurable") or {}


def thread_name(thread_id: object) -> str:
    return to_name(_id_of("thread_id", thread_id))


def namespace_of(config: RunnableConfig | None) -> str:
    namespace = configurable_of(config).get("checkpoint_ns")
    return to_name(_id_of("checkpoint_ns", namespace)) if namespace else ""


def key_of(config: RunnableConfig | None) -> str | None:
    """The key of the checkpoint that a config names, if it names one."""
    id = configurable_of(config).get("checkpoint_id")
    return to_name(_id_of("checkpoint_id", id)) if id else None


def config_of(address: Address, thread_id: object = None) -> RunnableConfig:
    """`thread_id` is the caller's own value where there is one, so that a number stays a number."""
    return {
        "configurable": {
            "thread_id": from_name(address.session) if thread_id is None else thread_id,
            "checkpoint_ns": from_name(address.namespace),
            "checkpoint_id": from_name(address.key),
        }
    }


def _id_of(field: str, value: object) -> str:
    """Other objects are refused: the text of one need not be the same in the next process, nor be its own."""
    if isinstance(value, (str, int, UUID)) or (isinstance(value, float) and math.isfinite(value)):
        return str(value)
    found = "missing" if value is None else f"of type {type(value).__name__}"
    raise TypeError(f"configurable.{field} must be a string, a number or a UUID, but it is {found}")
