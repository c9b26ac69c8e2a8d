from __future__ import annotations

import secrets
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal
from uuid import UUID

import httpx
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
)
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.types import _Transcript, _TranscriptRef

from .. import models
from .._adapter import with_adapter_defaults
from .._base import limits
from .._base.options import UNSET, Unset, api_fields, check_names, without_unset
from .._base.per_process import PerProcess
from .._client import CACHE_BYTES, AsyncCairn, Cairn, ClientOptions
from .._routes.options import RetentionChanges
from .._transport.blocking import iterate, run
from .._transport.http import Json
from . import _steps, _threads
from ._context import Context, Memory, Settings
from ._history import read_histories
from ._listing import list_tuples
from ._transcripts import read_transcript

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class CairnSaver(BaseCheckpointSaver[str]):
    """A LangGraph checkpointer. A thread is the session of the same name.

    Each method has an async form, whose name starts with `a`. One saver serves any threads and event loops, and the
    children of `fork()`.
    """

    def __init__(
        self,
        *,
        serde: SerializerProtocol | None = None,
        on_conflict: Literal["fail", "branch"] = "fail",
        parent_session: str | Unset = UNSET,
        retention: RetentionChanges | None = None,
        labels: Sequence[str] = (),
        waits_before: Sequence[str] = (),
        http_client: httpx.Client | None = None,
        async_http_client: httpx.AsyncClient | None = None,
        **options: Unpack[ClientOptions],
    ) -> None:
        """Takes the options of `Cairn`, and these.

        Args:
            on_conflict: When two runs go on from the same checkpoint at once, `fail` makes the second to save raise
                `HeadMovedError`. `branch` keeps both in the history, and the last to save is the thread's state.
            parent_session: New threads become sub-sessions of this one, so a token that is limited to it is enough.
            retention: How long a thread keeps its checkpoints, and how many, unless it has a retention of its own.
            labels: Keys of a run's `configurable` or `metadata`, such as `user_id`, that become labels of its thread.
            waits_before: The graph's `interrupt_before`, for threads that are copied in. One that is about to run one
                of these nodes is `waiting`. A run that stops at a breakpoint needs no such option.
        """
        super().__init__(serde=serde)
        if on_conflict not in ("fail", "branch"):
            raise ValueError(f'on_conflict must be "fail" or "branch", not {on_conflict!r}')
        check_names("CairnSaver()", without_unset(parent_session=parent_session), "parent_session")
        if len(labels) > limits.LABELS and not isinstance(labels, str):
            raise ValueError(f"labels has more than the limit of {limits.LABELS} keys")
        self._settings = Settings(
            fails_on_conflict=on_conflict == "fail",
            parent_session=None if parent_session is UNSET else parent_session,
            retention=_checked_retention(retention) if retention else None,
            labels=_checked_names("labels", labels),
            waits_before=_checked_names("waits_before", waits_before),
        )
        self.cairn = Cairn(http_client=http_client, **with_adapter_defaults(options))
        """The saver's client, to list, export or share threads with."""
        self.async_cairn = AsyncCairn(http_client=async_http_client, **with_adapter_defaults(options))
        self._memory = PerProcess(lambda: Memory(options.get("cache_bytes", CACHE_BYTES)))

    # LangGraph makes copies of a saver with other serialisers, so a context is put together for each call.
    @property
    def _sync(self) -> Context:
        return Context(self.cairn._core, self.serde, self._settings, self._memory.get())

    @property
    def _async(self) -> Context:
        return Context(self.async_cairn, self.serde, self._settings, self._memory.get())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cairn.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.async_cairn.aclose()

    def get_next_version(self, current: Any, channel: None = None) -> Any:
        """The next number with a random end, so that two branches do not give one version to different values.

        It has the form of the Postgres and SQLite savers' versions, so that a thread can move between them and Cairn.
        """
        if isinstance(current, (int, float)):
            # The thread comes from a saver that counts in numbers, and all its versions must compare.
            return int(current) + 1 + secrets.randbelow(10**9) / 10**9
        return f"{int((current or '0').partition('.')[0]) + 1:032}.{secrets.token_hex(4)}"

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        return iterate(list_tuples(self._sync, config, filter, before, limit))

    def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        return list_tuples(self._async, config, filter, before, limit)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return run(_steps.get_tuple(self._sync, config))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await _steps.get_tuple(self._async, config)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return run(_steps.put(self._sync, config, checkpoint, metadata, new_versions))

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return await _steps.put(self._async, config, checkpoint, metadata, new_versions)

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        run(_steps.put_writes(self._sync, config, writes, task_id, task_path))

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        await _steps.put_writes(self._async, config, writes, task_id, task_path)

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return run(read_histories(self._sync, config, channels))

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return await read_histories(self._async, config, channels)

    def get_transcript(self, *, config: RunnableConfig, ref: _TranscriptRef) -> _Transcript:
        return run(read_transcript(self._sync, config, ref))

    async def aget_transcript(self, *, config: RunnableConfig, ref: _TranscriptRef) -> _Transcript:
        return await read_transcript(self._async, config, ref)

    def delete_thread(self, thread_id: str) -> None:
        """Deletes the thread's session, even if it has pinned checkpoints. Its forks stay."""
        run(_threads.delete(self._sync, thread_id))

    async def adelete_thread(self, thread_id: str) -> None:
        await _threads.delete(self._async, thread_id)

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        """Deletes the checkpoints whose metadata has one of these as its `run_id`. Later ones still read in full."""
        run(_threads.delete_for_runs(self._sync, run_ids))

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        await _threads.delete_for_runs(self._async, run_ids)

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        """Copies a thread with its whole history into a new one. `fork` copies one moment, and no bytes."""
        run(_threads.copy(self._sync, source_thread_id, target_thread_id))

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        await _threads.copy(self._async, source_thread_id, target_thread_id)

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        """Deletes all but the latest checkpoint of each namespace and the pinned ones, or with `delete` the threads."""
        run(_threads.prune(self._sync, thread_ids, strategy))

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        await _threads.prune(self._async, thread_ids, strategy)

    def fork(
        self,
        config: RunnableConfig,
        *,
        thread_id: str | int | UUID,
        patch: dict[str, Any] | None = None,
        pinned: bool = False,
        ttl_seconds: int | None = None,
        idempotency_key: str | None = None,
    ) -> RunnableConfig:
        """Starts a new thread from the checkpoint that `config` names, or from where its thread stands.

        It returns the new thread's config: `graph.invoke(None, saver.fork(snapshot.config, thread_id="what-if"))`.
        `patch` has JSON merge patches by channel. They change the stored values, so no reducer runs.
        """
        return run(_threads.fork(self._sync, config, thread_id, patch, pinned, ttl_seconds, idempotency_key))

    async def afork(
        self,
        config: RunnableConfig,
        *,
        thread_id: str | int | UUID,
        patch: dict[str, Any] | None = None,
        pinned: bool = False,
        ttl_seconds: int | None = None,
        idempotency_key: str | None = None,
    ) -> RunnableConfig:
        return await _threads.fork(self._async, config, thread_id, patch, pinned, ttl_seconds, idempotency_key)

    def rewind(self, config: RunnableConfig) -> RunnableConfig:
        """Takes a thread back to the checkpoint that `config` names, and returns the thread's config. Nothing goes."""
        return run(_threads.rewind(self._sync, config))

    async def arewind(self, config: RunnableConfig) -> RunnableConfig:
        return await _threads.rewind(self._async, config)

    def pin(self, config: RunnableConfig) -> None:
        """Keeps the checkpoint that `config` names, or where its thread stands, from expiring, with its subgraphs."""
        run(_threads.pin(self._sync, config))

    async def apin(self, config: RunnableConfig) -> None:
        await _threads.pin(self._async, config)

    def checkpoint_of(self, config: RunnableConfig) -> models.Checkpoint:
        """Cairn's description of that checkpoint. Its `id` is what `cairn.checkpoints`, shares and the CLI take."""
        return run(_threads.checkpoint_of(self._sync, config))

    async def acheckpoint_of(self, config: RunnableConfig) -> models.Checkpoint:
        return await _threads.checkpoint_of(self._async, config)


def _checked_retention(retention: RetentionChanges) -> Json:
    """The server would refuse a wrong value too, but only in the middle of a run."""
    fields = api_fields("retention", retention, RetentionChanges)
    for name, value in retention.items():
        if value is not None and not (type(value) is int and value > 0):
            raise ValueError(f"retention's {name} must be a whole number above 0, not {value!r}")
    return fields


def _checked_names(option: str, names: Sequence[str]) -> tuple[str, ...]:
    if isinstance(names, str) or not all(isinstance(name, str) and name for name in names):
        raise TypeError(f"{option} must be a list of names, not {names!r}")
    return tuple(names)
