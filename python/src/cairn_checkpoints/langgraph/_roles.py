"""Tells the server how a checkpoint takes part in its thread's moments, which it forks, rewinds and pins whole."""

from __future__ import annotations

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointMetadata

from .._base.options import without_none
from .._transport.http import Json
from ._names import configurable_of, to_name

_BEFORE_TASK_ID = ":"
"""In a subgraph's namespace, this comes before the id of the task that called it."""
_RESUMING = "__pregel_resuming"
"""While this is set in a subgraph's config, the subgraph goes on from its checkpoint and ignores its input."""


def role_of(namespace: str, parent_key: str | None, metadata: CheckpointMetadata) -> Json:
    """A subgraph gets a new namespace for each call. With `checkpointer=True` it keeps one, and is a companion."""
    if namespace == "":
        # LangGraph replays an edit or a copy with the subgraphs' state from before its parent.
        return without_none(role="main", asOf=parent_key if metadata.get("source") in ("update", "fork") else None)
    parents = metadata.get("parents")
    caller = to_name(parents[max(parents, key=len)]) if parents else None
    return without_none(role="call" if caller and _BEFORE_TASK_ID in namespace else "companion", caller=caller)


def call_afresh_if_replayed(config: RunnableConfig, replay: str, last_call: CheckpointMetadata) -> None:
    """Makes a subgraph take its input if it is called from the checkpoint `replay`, and has not yet worked for that.

    LangGraph does so when it replays a step itself. But after a fork or a rewind it believes that it is resuming, and
    would take the end of the subgraph's last call for the result of this one.
    """
    configurable = configurable_of(config)
    caller = (configurable.get("checkpoint_map") or {}).get("")
    if caller and to_name(caller) == replay and (last_call.get("parents") or {}).get("") != caller:
        configurable.pop(_RESUMING, None)
