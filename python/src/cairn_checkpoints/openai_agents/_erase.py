from __future__ import annotations

from collections.abc import Awaitable, Callable, Set

from .._adapter import map_concurrently, unless_missing
from .._base import limits
from .._client import Core
from ..models import Checkpoint, Session


async def erase_conversation(client: Core, id: str, parts: Set[str], drop_parts: Callable[[], Awaitable[None]]) -> None:
    """Deletes every checkpoint of a session that has one of the conversation's `parts`, pinned or not.

    If the session holds nothing else, one request deletes it. But it may have settings, sub-sessions, other namespaces
    or other parts, which must stay. Then `drop_parts` saves a head without the conversation, and the earlier
    checkpoints are deleted one by one.
    """

    async def listed() -> list[Checkpoint]:
        return [checkpoint async for checkpoint in client.checkpoints.list(session=id, limit=limits.PAGE_ITEMS)]

    async def delete(checkpoint: Checkpoint, *, dry_run: bool = False) -> None:
        request = client.checkpoints.delete(checkpoint.id, force=True, dry_run=dry_run)
        await unless_missing(request, client, id, limited=False)

    def has_conversation(checkpoint: Checkpoint) -> bool:
        return checkpoint.namespace == "" and not parts.isdisjoint(checkpoint.parts)

    session = await unless_missing(client.sessions.get(id), client, id, limited=False)
    if not session:
        return
    before = await listed()
    has_nothing_else = all(checkpoint.namespace == "" and checkpoint.parts.keys() <= parts for checkpoint in before)
    if has_nothing_else and not _has_settings(session) and not await client.sessions.list(parent_session=id).first():
        await unless_missing(client.sessions.delete(id, force=True), client, id, limited=False)
        return

    newest = next(filter(has_conversation, before), None)
    if not newest:
        return
    # A token that may not delete fails here, before anything has changed.
    await delete(newest, dry_run=True)
    await drop_parts()
    # List again, because another process may have added items before the parts were dropped. What it has added since
    # then, after the newest checkpoint without a conversation, is a new conversation.
    after = [checkpoint for checkpoint in await listed() if checkpoint.namespace == ""]
    last = max([newest.sequence, *(checkpoint.sequence for checkpoint in after if not has_conversation(checkpoint))])
    await map_concurrently(delete, [old for old in after if old.sequence <= last and has_conversation(old)])


def _has_settings(session: Session) -> bool:
    retention = session.retention.max_age_seconds, session.retention.max_count
    return any((session.agent, session.parent_session, session.metadata, session.vars, *retention))
