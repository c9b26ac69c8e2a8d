"""Operations on whole threads: forking, copying, rewinding, pinning and deleting."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from langchain_core.runnables import RunnableConfig

from .._base import limits
from .._base.options import UNSET
from ..errors import NotFoundError, PinnedError
from ..models import Checkpoint
from ._context import Context
from ._layout import SAVER_METADATA
from ._names import Address, configurable_of, from_name, key_of, to_name
from ._read import find


async def checkpoint_of(context: Context, config: RunnableConfig) -> Checkpoint:
    place, key = await context.place_of(config), key_of(config)
    if checkpoint := await find(context, place, key, {}):
        return checkpoint
    raise NotFoundError(
        f"The thread {place[0]!r} has no checkpoint{f' {from_name(key)}' if key else ''}",
        hint="It was never saved, was deleted, or has expired.",
    )


async def fork(
    context: Context,
    config: RunnableConfig,
    thread_id: object,
    patch: dict[str, Any] | None,
    pinned: bool,
    ttl_seconds: int | None,
    idempotency_key: str | None,
) -> RunnableConfig:
    await context.client.checkpoints.fork(
        (await checkpoint_of(context, config)).id,
        session=await context.session_of(thread_id),
        parent_session=context.settings.parent_session or UNSET,
        patch={to_name(channel): change for channel, change in patch.items()} if patch else UNSET,
        pinned=pinned,
        ttl_seconds=ttl_seconds,
        idempotency_key=idempotency_key,
    )
    return {"configurable": {"thread_id": thread_id}}


async def rewind(context: Context, config: RunnableConfig) -> RunnableConfig:
    await context.client.checkpoints.restore((await checkpoint_of(context, config)).id)
    return {"configurable": {"thread_id": configurable_of(config)["thread_id"]}}


async def pin(context: Context, config: RunnableConfig) -> None:
    await context.client.checkpoints.update((await checkpoint_of(context, config)).id, pinned=True)


async def copy(context: Context, source_thread_id: object, target_thread_id: object) -> None:
    """An archive holds each byte of the thread once, and its import appears whole or not at all."""
    client = context.client
    archive = client.sessions.export(await context.session_of(source_thread_id))
    target = await context.session_of(target_thread_id)
    await client.import_archive(archive, session=target, parent_session=context.settings.parent_session)


async def delete(context: Context, thread_id: object) -> None:
    session = await context.session_of(thread_id)
    # A framework deletes in order to erase, so a pin must not hold anything back.
    await context.unless_missing(session, context.client.sessions.delete(session, force=True))
    context.memory.cache.drop_session(session)
    context.memory.thread_bytes.drop(session)


async def delete_for_runs(context: Context, run_ids: Sequence[str]) -> None:
    for run_id in _several("run_ids", run_ids):
        metadata = SAVER_METADATA | {"runId": str(run_id)}
        async for checkpoint in context.client.checkpoints.list(metadata=metadata, limit=limits.PAGE_ITEMS):
            await _delete_checkpoint(context, checkpoint, force=True)


async def prune(context: Context, thread_ids: Sequence[str], strategy: str) -> None:
    if strategy not in ("keep_latest", "delete"):
        raise ValueError(f'The strategy must be "keep_latest" or "delete", not {strategy!r}')
    for thread_id in _several("thread_ids", thread_ids):
        if strategy == "delete":
            await delete(context, thread_id)
        else:
            session = await context.session_of(thread_id)
            await context.unless_missing(session, _keep_heads(context, session))


async def _keep_heads(context: Context, session: str) -> None:
    """Deletes all but the head of each namespace, and what pins keep."""
    checkpoints = context.client.checkpoints
    has_pins = await checkpoints.list(session=session, pinned=True).first() is not None
    async for old in checkpoints.list(session=session, metadata=SAVER_METADATA, head=False, limit=limits.PAGE_ITEMS):
        # Without a pin, a checkpoint is held only for time travel, which pruning gives up.
        with suppress(PinnedError):
            await _delete_checkpoint(context, old, force=old.held and not has_pins)


async def _delete_checkpoint(context: Context, checkpoint: Checkpoint, *, force: bool) -> None:
    with suppress(NotFoundError):
        await context.client.checkpoints.delete(checkpoint.id, force=force)
    context.memory.cache.drop(Address(checkpoint.session, checkpoint.namespace, checkpoint.key or ""))


def _several(name: str, ids: Sequence[str]) -> Sequence[str]:
    """A string is a sequence too, and each of its characters would name something to delete."""
    if isinstance(ids, str):
        raise TypeError(f"{name} must be a list, such as [{ids!r}]")
    return ids
