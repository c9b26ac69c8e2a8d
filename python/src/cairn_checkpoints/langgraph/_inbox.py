"""Works out a thread's status and labels from what LangGraph hands the saver.

Only the root graph counts: LangGraph repeats a subgraph's interrupt or error as one of the task that called it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any
from uuid import UUID

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import Checkpoint, CheckpointMetadata
from langgraph.checkpoint.serde.types import ERROR, INTERRUPT, RESUME, TASKS

from .._content.attachments import AttachedStatus
from ..errors import NotFoundError
from ..models import SessionStatus
from ._names import configurable_of

_START = "__start__"
NULL_TASK = "00000000-0000-0000-0000-000000000000"
"""The task under which LangGraph writes a `Command` that is given as a run's input."""


def next_nodes(checkpoint: Checkpoint) -> list[str]:
    return [node for channel, value in checkpoint["channel_values"].items() for node in _triggered_by(channel, value)]


def status_of_checkpoint(
    checkpoint: Checkpoint, metadata: CheckpointMetadata, waits_before: Sequence[str]
) -> SessionStatus | None:
    """The thread's status when this checkpoint is its latest, or None to leave it as it is.

    `waits_before` has the nodes that the graph stops before, which only a running graph shows.
    """
    nodes = next_nodes(checkpoint)
    if not nodes:
        return "completed"
    if any(node in waits_before for node in nodes):
        return "waiting"
    # A person who edits the state of a waiting thread has not yet answered it.
    return None if metadata.get("source") == "update" else "running"


def status_of_writes(task: str, channels: set[str]) -> AttachedStatus | None:
    """The status that one task's writes give the thread, if any."""
    if INTERRUPT in channels:
        return "waiting"
    if ERROR in channels:
        # An error with a source goes to that node's error handler, and the run goes on.
        return None if "__error_source_node__" in channels else "failed"
    # A task that ends repeats the answers that it used, while another task may still be waiting.
    is_answer = RESUME in channels and (task == NULL_TASK or channels == {RESUME})
    return "running" if is_answer else None


def labels_of(config: RunnableConfig, keys: Sequence[str]) -> dict[str, str]:
    labels = {}
    for key in keys:
        value = configurable_of(config).get(key)
        if value is None:
            value = (config.get("metadata") or {}).get(key)
        if not isinstance(value, (str, int, UUID, type(None))):
            raise TypeError(f"{key} is a label, so it must be a string or a number, not a {type(value).__name__}")
        if value not in (None, ""):
            labels[key] = str(value)
    return labels


def nothing_to_resume(session: str) -> NotFoundError:
    """LangGraph itself would run the graph from its start, as if the answer had been acted on."""
    return NotFoundError(
        f"The thread {session!r} has nothing to resume: its checkpoint has expired, was deleted or never existed",
        hint="The answer was not acted on. Check the thread_id, or start the thread again with an input.",
        details={"reason": "resume"},
    )


def _triggered_by(channel: str, value: Any) -> Iterator[str]:
    """The nodes that will run because one of LangGraph's own channels has this value."""
    kind, _, rest = channel.partition(":")
    sources, _, node = rest.partition(":")
    if channel == _START:
        yield channel
    elif channel == TASKS:
        yield from (send.node for send in _flatten(value) if hasattr(send, "node"))
    elif kind == "branch" and node not in ("", "__end__"):
        yield node
    elif kind == "join":
        # `join:a+b:c` has those of a and b that have ended. For a deferred node, they are paired with a flag.
        ended = [name for name in _flatten(value) if isinstance(name, str)]
        if len("+".join(ended)) == len(sources):
            yield node


def _flatten(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, tuple, set)):
        for item in list(value):
            yield from _flatten(item)
    else:
        yield value
