"""Lets only one of two answers to a waiting thread run.

LangGraph starts the interrupted node without waiting for the answer to be stored. The last call that it does wait for
is the read, which cannot tell whether an answer follows. So every run that reads a waiting thread asks for the lease of
its head, and the read fails if another run has that.
"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import Checkpoint, CheckpointTuple
from langgraph.checkpoint.serde.types import ERROR, INTERRUPT, RESUME

from .._client import Core
from .._transport.http import random_key
from ..errors import CairnError, HeadMovedError, NotFoundError
from ._inbox import next_nodes
from ._names import configurable_of
from ._records import Write

_LEASE_SECONDS = 30
"""How long an answer keeps others out, if its run dies or its step takes longer."""
START_WITHIN_SECONDS = 1
"""LangGraph starts a run straight after its read, unless it rejects the run's input."""
_NOT_RESULTS = {ERROR, "__error_source_node__", INTERRUPT, RESUME}


def is_waiting(head: CheckpointTuple, writes: Sequence[Write]) -> bool:
    """Whether it was edited with nodes left to run, or has a question without a result."""
    is_edited = head.metadata.get("source") == "update" and bool(next_nodes(head.checkpoint))
    interrupted = {write.task for write in writes if write.channel == INTERRUPT}
    finished = {write.task for write in writes if write.channel not in _NOT_RESULTS}
    return is_edited or bool(interrupted - finished)


class Lease:
    def __init__(self, client: Core, checkpoint: str) -> None:
        self.decided: Future[None] = Future()
        """Done once the run is known to use the lease, or the lease has been given back."""
        self._client = client
        self._checkpoint = checkpoint
        self._holder = random_key()
        self._used: Future[None] = Future()
        self._lock = threading.Lock()

    async def take(self, session: str, version: int, config: RunnableConfig, checkpoint: Checkpoint) -> None:
        """`config` and `checkpoint` are the run's own objects, in which it shows whether it has started."""
        try:
            await self._client.checkpoints.lease(
                self._checkpoint, holder=self._holder, seconds=_LEASE_SECONDS, version=version
            )
        except (HeadMovedError, NotFoundError) as error:
            raise HeadMovedError(
                f"Another run is answering the thread {session!r}, so this one did not start",
                hint=f"Look at the thread's state again. If that run has died, try again in {_LEASE_SECONDS} seconds.",
                details=error.details,
                request_id=error.request_id,
            ) from error
        seen_before = dict(checkpoint["versions_seen"].get(INTERRUPT, {}))

        async def end_if_unused() -> None:
            try:
                await self._client.http.io.wait(self._used, START_WITHIN_SECONDS)
            finally:
                # LangGraph hands over nothing for answers by interrupt id, nor with the durability "exit". But a run
                # that resumes marks its checkpoint's versions as seen, and such answers are put in its config.
                has_resumed = checkpoint["versions_seen"].get(INTERRUPT, {}) != seen_before
                if not (self._used.done() or has_resumed or "__pregel_resume_map" in configurable_of(config)):
                    await self.end()
                self.decided.set_result(None)

        self._client.http.io.spawn(end_if_unused())

    def use(self) -> None:
        """Notes that the run has handed something over, or has ended."""
        with self._lock:
            if not self._used.done():
                self._used.set_result(None)

    async def end(self) -> None:
        self.use()
        # If this fails, the lease runs out anyway.
        with suppress(CairnError):
            await self._client.checkpoints.lease(self._checkpoint, holder=self._holder, seconds=0)
