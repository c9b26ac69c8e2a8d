"""What each call of `invoke`, `stream` or `update_state` knows of its thread.

LangGraph calls `put` in the same way to continue a thread and to branch it on purpose. The difference is in how the
caller came by the parent: a run that continues asked for the latest checkpoint, and time travel asked for one by id. So
the saver notes every read.

LangGraph passes the same `config["metadata"]` object to all the calls of one run of one graph, which identifies that
run. A subgraph gets a `metadata` of its own, but the `control` of the root graph's runtime.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field

from langchain_core.runnables import RunnableConfig

from .._base.lru import Lru
from .._content.held import Place
from ._late_values import LateValues
from ._leases import Lease
from ._names import configurable_of
from ._records import Write

_REMEMBERED = 10_000
_WRITE_OVERHEAD_BYTES = 512


@dataclass(eq=False)
class Run:
    identities: tuple[object, ...]
    """The objects that it is found by. They are kept so that their ids are not given to others."""
    key: str | None
    """The checkpoint that the run last read or saved. None if it has found none."""
    is_latest: bool
    """Whether the run takes that checkpoint to be the latest."""
    replay: str | None = None
    """The checkpoint that it started from, if a fork or a rewind made that to do a step again."""
    delta_channels: set[str] = field(default_factory=set)
    last_save: Future[None] | None = None
    lease: Lease | None = None
    late_values: LateValues = field(default_factory=LateValues)
    has_asked: bool = False
    """Whether one of its tasks has called `interrupt()`."""


@dataclass
class _SeenWrites:
    by_key: dict[str, dict[tuple[str, int], Write]] = field(default_factory=dict)
    size: int = _WRITE_OVERHEAD_BYTES


class Runs:
    def __init__(self, max_bytes: int) -> None:
        self._runs: Lru[tuple[int, Place], Run] = Lru(2 * _REMEMBERED)
        self._writes: Lru[Run, _SeenWrites] = Lru(max_bytes)
        self._lock = threading.Lock()

    def of(self, config: RunnableConfig, place: Place) -> Run | None:
        return self._find(config.get("metadata"), place)

    def root_of(self, config: RunnableConfig, session: str) -> Run | None:
        """The run of the root graph that a subgraph's call belongs to."""
        return self._find(_control_of(config), (session, ""))

    def start(
        self, config: RunnableConfig, place: Place, key: str | None, writes: Iterable[Write], *, is_latest: bool
    ) -> Run | None:
        """Notes that the caller read the checkpoint `key` with its writes. Returns the run that starts with that."""
        earlier = self.of(config, place)
        # A run that starts from an id looks at the latest checkpoint too, but does not go on from it.
        if config.get("metadata") is None or (is_latest and earlier and not earlier.is_latest):
            return None
        identities = (config["metadata"], _control_of(config) if is_root_run(config) else None)
        run = Run(identities, key, is_latest)
        for identity in identities:
            if identity is not None:
                self._runs.set((id(identity), place), run)
        self._writes.set(run, _SeenWrites(), _WRITE_OVERHEAD_BYTES)
        if key is not None:
            self.add_writes(run, key, writes)
        return run

    def add_writes(self, run: Run, key: str, writes: Iterable[Write]) -> None:
        with self._lock:
            if seen := self._writes.get(run):
                slots = seen.by_key.setdefault(key, {})
                for write in writes:
                    if write.slot not in slots:
                        slots[write.slot] = write
                        seen.size += _size_of(write)
                self._writes.set(run, seen, seen.size)

    def take_writes(self, run: Run, key: str) -> list[Write] | None:
        """The writes of a checkpoint that the run read or saved, as it saw them. None if there was no room for them.

        They are not always the stored ones. Two runs that start from one checkpoint write their inputs under the same
        task id, and the first to arrive is stored. That may be the input of the run that then fails, which must not
        get into the other's delta channels.
        """
        with self._lock:
            seen = self._writes.get(run)
            if not seen or key != run.key:
                return None
            writes = list(seen.by_key.pop(key, {}).values())
            seen.size -= sum(map(_size_of, writes))
            self._writes.set(run, seen, seen.size)
            return writes

    def _find(self, identity: object, place: Place) -> Run | None:
        return None if identity is None else self._runs.get((id(identity), place))


def is_root_run(config: RunnableConfig) -> bool:
    """True for a call of `invoke` or `stream`. False for one from inside a node, and for `get_state` and the like."""
    return _control_of(config) is not None and "__pregel_read" not in configurable_of(config)


def _size_of(write: Write) -> int:
    return _WRITE_OVERHEAD_BYTES + len(write.value[1])


def _control_of(config: RunnableConfig) -> object:
    return getattr(configurable_of(config).get("__pregel_runtime"), "control", None)
