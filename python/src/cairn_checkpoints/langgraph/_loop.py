"""Finds the loop in which LangGraph runs a graph, and hooks into it. No other module knows what is private to it.

A saver is told neither a run's input nor where it stops, and gets a checkpoint only after the graph has moved on. The
loop has all three. It starts by reading from the saver, so during that read it is on the call stack.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from types import FrameType
from typing import Any

from langchain_core.runnables import RunnableConfig

from .._transport.blocking import run

_STOPPED_EARLY = ("interrupt_before", "interrupt_after", "pending")
"""The statuses in which an interrupt leaves a loop. The last is for one that came from a node or a subgraph."""


class Loop:
    def __init__(self, loop: Any) -> None:
        self._loop = loop

    @staticmethod
    def reading(config: RunnableConfig) -> Loop | None:
        """The loop that starts by reading `config`. None for any other read, such as that of `get_state`."""
        frame: FrameType | None = sys._getframe()
        while frame:
            is_start = frame.f_code.co_name in ("__enter__", "__aenter__")
            if is_start and frame.f_globals.get("__name__") == "langgraph.pregel._loop":
                loop = frame.f_locals["self"]
                return Loop(loop) if loop.checkpoint_config is config else None
            frame = frame.f_back
        return None

    @property
    def has_answer(self) -> bool:
        """Whether its input is a `Command(resume=...)`."""
        given = self._loop.input
        return any(kind.__name__ == "Command" for kind in type(given).__mro__) and given.resume is not None

    def on_checkpoint(self, note: Callable[[str, dict[str, Any]], None], lock: threading.Lock) -> None:
        """Gives `note` the id and the changed values of each checkpoint, before the graph goes on.

        `lock` is held from before LangGraph submits the checkpoint's save until `note` has returned.
        """
        loop = self._loop
        if loop.durability == "exit":
            # Its only checkpoint is saved when nothing runs any more.
            return
        put_checkpoint = loop._put_checkpoint

        def put_and_note(*args: Any, **kwargs: Any) -> None:
            before = loop.checkpoint_previous_versions
            with lock:
                put_checkpoint(*args, **kwargs)
                values, versions = loop.checkpoint["channel_values"], loop.checkpoint["channel_versions"]
                changed = {name: value for name, value in values.items() if versions.get(name) != before.get(name, 0)}
                note(loop.checkpoint["id"], changed)

        loop._put_checkpoint = put_and_note

    def on_end(self, end: Callable[[bool], Coroutine[Any, Any, None]]) -> None:
        """Calls `end` when all the loop's saves have ended, with whether a question or a breakpoint stopped it."""
        loop = self._loop

        async def on_exit(error: object, *_: object) -> None:
            await end(error is None and loop.status in _STOPPED_EARLY and bool(loop.tasks))

        # The stack is still empty, so this is the last that it unwinds.
        if isinstance(loop.stack, AsyncExitStack):
            loop.stack.push_async_exit(on_exit)
        else:
            loop.stack.push(lambda *exception: run(on_exit(*exception)))
