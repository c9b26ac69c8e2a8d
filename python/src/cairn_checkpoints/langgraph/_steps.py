"""The three calls that a running graph makes. Each takes account of the run that it belongs to."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_metadata,
)

from .._base.options import without_none
from .._content.held import Place
from ._context import Context
from ._inbox import labels_of, nothing_to_resume, status_of_checkpoint, status_of_writes
from ._layout import delta_channels, serialise
from ._leases import START_WITHIN_SECONDS, Lease, is_waiting
from ._loop import Loop
from ._names import Address, config_of, configurable_of, key_of, to_name
from ._pending_writes import attach_breakpoint, attach_writes
from ._read import read, to_tuple
from ._records import Write
from ._roles import call_afresh_if_replayed
from ._runs import Run, is_root_run
from ._save import Put, save_checkpoint


async def get_tuple(context: Context, config: RunnableConfig) -> CheckpointTuple | None:
    place, key, runs = await context.place_of(config), key_of(config), context.memory.runs
    may_answer = context.settings.fails_on_conflict and key is None and is_root_run(config)
    if may_answer and (earlier := context.memory.leases.get(place[0])):
        # LangGraph may have rejected the last answer. The corrected one must not meet its lease.
        await context.client.http.io.wait(earlier, 2 * START_WITHIN_SECONDS)
    fetched, loop = await read(context, place, key), Loop.reading(config)
    if not fetched:
        if loop and place[1] == "" and loop.has_answer:
            raise nothing_to_resume(place[0])
        if (run := runs.start(config, place, None, [], is_latest=key is None)) and loop:
            _follow(context, place, run, loop)
        return None
    found = to_tuple(context.serde, fetched, configurable_of(config)["thread_id"])
    if run := runs.start(config, place, fetched.raw.address.key, fetched.writes, is_latest=key is None):
        run.delta_channels = delta_channels(found.checkpoint, found.metadata)
        run.replay = run.key if fetched.is_replay else None
        if loop:
            _follow(context, place, run, loop)
    if may_answer and run and (fetched.has_breakpoint or is_waiting(found, fetched.writes)):
        run.lease = Lease(context.client, fetched.raw.id)
        await run.lease.take(place[0], fetched.lease_version, config, found.checkpoint)
        context.memory.leases.set(place[0], run.lease.decided)
    if place[1] != "" and key is None and (root := runs.root_of(config, place[0])) and root.replay:
        call_afresh_if_replayed(config, root.replay, found.metadata)
    return found


async def put(
    context: Context,
    config: RunnableConfig,
    checkpoint: Checkpoint,
    metadata: CheckpointMetadata,
    new_versions: ChannelVersions,
) -> RunnableConfig:
    settings, runs = context.settings, context.memory.runs
    address = Address(*await context.place_of(config), to_name(checkpoint["id"]))
    parent_key, is_root = key_of(config), address.namespace == ""
    run = runs.of(config, address.place)
    root = None if is_root else runs.root_of(config, address.session)
    session_fields = without_none(
        status=status_of_checkpoint(checkpoint, metadata, settings.waits_before) if is_root else None,
        labels=(labels_of(config, settings.labels) or None) if is_root else None,
    )
    request = Put(
        address=address,
        parent_key=parent_key,
        parent_writes=runs.take_writes(run, parent_key) if run and parent_key else None,
        checkpoint=checkpoint,
        late_values=run.late_values if run else None,
        # LangGraph's function adds the run's own metadata. It also takes NULs out, which are no trouble here.
        metadata=get_checkpoint_metadata(config, metadata) | metadata,
        new_versions=new_versions,
        session_fields=session_fields,
        exclusive=settings.fails_on_conflict
        and is_root
        and run is not None
        and run.is_latest
        and run.key == parent_key,
        needs_thread=bool(root and root.key and parent_key is None and "" in metadata.get("parents", {})),
        after=root.last_save if root else None,
    )

    saved: Future[None] = Future()
    if run:
        run.last_save = saved
        if run.lease:
            run.lease.use()
        run.delta_channels = delta_channels(checkpoint, metadata)
    try:
        await save_checkpoint(context, request)
    except BaseException as error:
        saved.set_exception(error)
        raise
    if run:
        # The head has moved on, so the lease of the old one no longer matters.
        run.key, run.is_latest, run.lease = address.key, True, None
    saved.set_result(None)
    return config_of(address, configurable_of(config)["thread_id"])


async def put_writes(
    context: Context, config: RunnableConfig, pending: Sequence[tuple[str, Any]], task_id: str, task_path: str
) -> None:
    place, key = await context.place_of(config), key_of(config)
    if key is None:
        raise TypeError("configurable.checkpoint_id must name the checkpoint that was written to")
    if not pending:
        return
    address, memory, io = Address(*place, key), context.memory, context.client.http.io
    run = memory.runs.of(config, place)
    channels = {channel for channel, _ in pending}
    event = status_of_writes(task_id, channels)
    status = event if address.namespace == "" else None
    writes = [
        Write(task_id, task_path, WRITES_IDX_MAP.get(channel, index), channel, serialise(context.serde, value, channel))
        for index, (channel, value) in enumerate(pending)
    ]
    if run:
        memory.runs.add_writes(run, key, writes)
        if run.lease:
            run.lease.use()
        if event == "waiting":
            run.has_asked = True
    # No checkpoint follows a question or an error, and LangGraph holds one back until its delta writes are stored.
    lingers = run is not None and event is None and not channels & run.delta_channels

    if status:
        # The server takes the last status that it is given, so a question or an error must not overtake an answer.
        async with memory.answers.take(io, (id(io), address.session)):
            if status == "running":
                await attach_writes(context, address, writes, status, lingers=False)
                return
    await attach_writes(context, address, writes, status, lingers=lingers)


def _follow(context: Context, place: Place, run: Run, loop: Loop) -> None:
    """Learns from a run's loop what LangGraph does not hand over."""

    async def end(is_interrupted: bool) -> None:
        run.late_values.clear()
        if is_interrupted and place[1] == "" and run.key and not run.has_asked:
            await attach_breakpoint(context, Address(*place, run.key))
        if run.lease:
            # The run failed, was cancelled or stopped again, so the thread stays on its checkpoint.
            await run.lease.end()

    loop.on_checkpoint(run.late_values.keep, run.late_values.lock)
    loop.on_end(end)
