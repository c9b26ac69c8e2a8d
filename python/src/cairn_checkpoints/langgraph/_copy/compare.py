"""Says whether a copy reads as its original does."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from langgraph.checkpoint.base import WRITES_IDX_MAP, CheckpointTuple, DeltaChannelHistory
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.serde.types import RESUME, TASKS

Writes = dict[tuple[str, str | None], list[tuple[str, Any]]]
"""Pending writes by task and kind. The kind is a special channel, such as that of interrupts, or None for the rest."""

_SERDE = JsonPlusSerializer(pickle_fallback=True)
"""It only writes. The savers' own may encrypt, and then never give the same bytes twice."""


def writes_of(found: CheckpointTuple | None) -> Writes:
    writes: Writes = {}
    for task, channel, value in (found.pending_writes if found else None) or []:
        writes.setdefault((task, channel if channel in WRITES_IDX_MAP else None), []).append((channel, value))
    return writes


def work_done(found: CheckpointTuple) -> int:
    """A number that grows as tasks write to a checkpoint, and as answers are given to them."""
    return sum(
        len(value) if channel == RESUME and isinstance(value, list) else 1
        for _, channel, value in found.pending_writes or []
    )


def difference(original: CheckpointTuple, copied: CheckpointTuple) -> str | None:
    """Names the first thing that differs."""
    values, copied_values = original.checkpoint["channel_values"], copied.checkpoint["channel_values"]
    # A saver that stores values by version may give a delta channel's snapshot to a neighbour of the same version too.
    ignored = set(original.metadata.get("counters_since_delta_snapshot") or {}) - (values.keys() & copied_values.keys())
    # Such a saver also leaves out a channel that has never been written to. The graph gives that its default again.
    ignored |= (values.keys() ^ copied_values.keys()) - original.checkpoint["channel_versions"].keys()
    # Before version 4, each saver works out the sends in its own way, from the parent's writes.
    derived = {TASKS} if original.checkpoint["v"] < 4 else set()
    for channel in sorted((values.keys() | copied_values.keys()) - ignored - derived):
        if (channel in values) != (channel in copied_values) or not same(values[channel], copied_values[channel]):
            return f"the channel {channel!r}"

    def rest_of(found: CheckpointTuple) -> dict[str, object]:
        checkpoint = found.checkpoint
        versions = {name: version for name, version in checkpoint["channel_versions"].items() if name not in derived}
        return {
            "the versions": [checkpoint["ts"], versions, checkpoint["versions_seen"]],
            # Old checkpoints repeat their step's writes here, and the Postgres savers drop those.
            "the metadata": {name: value for name, value in found.metadata.items() if name != "writes"},
            "the pending writes": writes_of(found),
        }

    expected, actual = rest_of(original), rest_of(copied)
    return next((name for name in expected if not same(expected[name], actual[name])), None)


def history_difference(
    originals: Mapping[str, DeltaChannelHistory], copies: Mapping[str, DeltaChannelHistory]
) -> str | None:
    def content_of(history: DeltaChannelHistory) -> list[object]:
        return [history.get("seed"), [value for _, _, value in history["writes"]]]

    for channel in originals.keys() & copies.keys():
        if not same(content_of(originals[channel]), content_of(copies[channel])):
            return f"the delta channel {channel!r}"
    return None


def same(left: Any, right: Any) -> bool:
    """Equality as stored values have it: a tuple is a list, NaN equals itself, and a class needs no `__eq__`."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(value, right[key]) for key, value in left.items())
    if isinstance(left, (list, tuple)) and isinstance(right, (list, tuple)):
        return len(left) == len(right) and all(map(same, left, right))
    try:
        if left == right:
            return True
    except ValueError:
        # An array has no single truth value.
        pass
    return _SERDE.dumps_typed(left) == _SERDE.dumps_typed(right)
