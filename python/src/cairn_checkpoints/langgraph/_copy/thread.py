"""Copies one thread, oldest checkpoint first, and reads each checkpoint back before it goes on to the next.

So an interrupted copy leaves the start of the thread, and the next copy goes on from there.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.serde.types import ERROR, INTERRUPT

from ...errors import ConflictError
from .._inbox import NULL_TASK
from .compare import Writes, difference, history_difference, same, work_done, writes_of
from .savers import AnySaver, Link, config_at, link_of

_LAST_KINDS: dict[str | None, int] = {ERROR: 1, INTERRUPT: 2}
"""Cairn takes a thread's status from the last of these that it is given, so a waiting thread stays `waiting`."""
_STAND_IN_TASK = "00000000-0000-0000-0000-000000000001"


class ThreadNotCopiedError(ConflictError):
    """This thread cannot be copied, but others may be."""


class ThreadCopy:
    def __init__(self, source: AnySaver, target: AnySaver, thread: str, on_stored: Callable[[], None]) -> None:
        self._source, self._target, self._thread, self._on_stored = source, target, thread, on_stored
        self._stored: set[tuple[str, str | None]] = set()
        """The checkpoints that the target has."""
        self._versions: dict[tuple[str, str | None], dict[str, Any]] = {}
        """For each checkpoint that has been read, the versions of the channels that have a value."""

    async def run(self) -> bool:
        """Returns False if the thread has gone on in the target since an earlier copy. It is then left as it is."""
        links = _oldest_first([link async for link in self._source.links(self._thread)])
        if not links:
            raise ThreadNotCopiedError("The source has no such thread")
        self._stored = {link.key async for link in self._target.links(self._thread)}
        # What the target lacks before the last step that it has, it has since pruned or let expire.
        shared = [index for index, link in enumerate(links) if link.key in self._stored and link.namespace == ""]
        missing = [link for link in links[max(shared, default=0) :] if link.key not in self._stored]
        present = [link for link in links if link.key in self._stored]

        known = {link.key for link in links} | {link.parent_key for link in links}
        newest_shared = present[-1].id if present else ""
        is_ahead = any((id or "") > newest_shared for _, id in self._stored - known)
        for link in present:
            is_ahead = is_ahead or not await self._update(link)
        if is_ahead and missing:
            raise ThreadNotCopiedError("The source and the target each have steps that the other lacks")
        if is_ahead:
            return False

        for link in missing:
            await self._add(link)
        for link in {link.namespace: link for link in present + missing}.values():
            await self._check_histories(link)
        if await self._source.latest_id(self._thread) != await self._target.latest_id(self._thread):
            raise ThreadNotCopiedError("Its latest checkpoint differs in the target. Was it running during the copy?")
        return True

    async def _update(self, link: Link) -> bool:
        """Gives a checkpoint of the target the writes that it has gained. Returns False if it has more there."""
        original, copied = await self._read(link), await self._target.read(link)
        if copied and work_done(copied) > work_done(original):
            return False
        if copied and await self._put_writes(original, copied):
            copied = await self._target.read(link)
        self._check(original, copied)
        return True

    async def _add(self, link: Link) -> None:
        original = await self._read(link)
        if link.parent and link.parent_key not in self._stored:
            await self._stand_in_for_parent(original)
        parent = link.parent if link.parent_key in self._stored else None
        checkpoint, before = original.checkpoint, self._versions.get((link.namespace, parent), {})
        new_versions = {
            channel: version
            for channel, version in checkpoint["channel_versions"].items()
            if before.get(channel) != version and (channel in checkpoint["channel_values"] or channel in before)
        }
        # Cairn takes a thread's labels from the config's metadata.
        config = config_at(link.thread, link.namespace, parent) | {"metadata": dict(original.metadata)}
        await self._target.call("put", config, checkpoint, original.metadata, new_versions)
        self._stored.add(link.key)
        await self._put_writes(original, None)
        self._check(original, await self._target.read(link))
        self._on_stored()

    async def _put_writes(self, original: CheckpointTuple, copied: CheckpointTuple | None) -> bool:
        """Stores the writes that `copied` lacks, and returns whether there were any."""
        wanted, stored = writes_of(original), writes_of(copied)
        paths = _paths_for(wanted, stored)
        groups = [group for group, writes in wanted.items() if not same(writes, stored.get(group))]
        for task, kind in sorted(groups, key=lambda group: _LAST_KINDS.get(group[1], 0)):
            await self._target.call("put_writes", original.config, wanted[task, kind], task, paths.get(task, ""))
        return bool(groups)

    async def _stand_in_for_parent(self, child: CheckpointTuple) -> None:
        """Stores a checkpoint under the id of a parent that is gone, if the child's delta channels need one.

        In Cairn a checkpoint has those channels' whole history. Other savers rebuild it from the ancestors.
        """
        link, histories = link_of(child), await self._source.histories(child)
        seeds = {channel: history["seed"] for channel, history in histories.items() if "seed" in history}
        writes = [(channel, value) for history in histories.values() for _, channel, value in history["writes"]]
        if not seeds and not writes:
            return
        versions = {channel: self._target.saver.get_next_version(None, None) for channel in seeds}
        checkpoint = {
            **child.checkpoint,
            "id": link.parent,
            "channel_values": seeds,
            "channel_versions": versions,
            "versions_seen": {},
            "updated_channels": None,
        }
        step, parents = child.metadata.get("step", 0) - 1, child.metadata.get("parents", {})
        metadata = {"source": "update", "step": step, "parents": parents}
        config = config_at(link.thread, link.namespace, None)
        await self._target.call("put_writes", config_at(link.thread, *link.parent_key), writes, _STAND_IN_TASK)
        await self._target.call("put", config, checkpoint, metadata, versions)
        self._stored.add(link.parent_key)

    async def _read(self, link: Link) -> CheckpointTuple:
        found = await self._source.read(link)
        if not found:
            raise ThreadNotCopiedError(f"The checkpoint {link.id} left the source during the copy")
        versions = found.checkpoint["channel_versions"]
        self._versions[link.key] = {channel: versions.get(channel) for channel in found.checkpoint["channel_values"]}
        return found

    def _check(self, original: CheckpointTuple, copied: CheckpointTuple | None) -> None:
        link = link_of(original)
        if not copied:
            raise ThreadNotCopiedError(f"The target does not give back the checkpoint {link.id}")
        has_other_parent = link.parent_key in self._stored and link_of(copied).parent != link.parent
        _refuse(link, "its parent" if has_other_parent else difference(original, copied))

    async def _check_histories(self, link: Link) -> None:
        original = await self._read(link)
        if histories := await self._source.histories(original):
            _refuse(link, history_difference(histories, await self._target.histories(original)))


def _paths_for(wanted: Writes, stored: Writes) -> dict[str, str]:
    """No saver gives back a task's path, but each lists writes in the order of the paths. These keep that order.

    The tasks that the target already has may have real paths there, which start with `~`, or paths from an earlier
    copy. So the tasks before those get a path that sorts before either kind, and the tasks after them one after.
    """
    tasks = [task for task, kind in wanted if kind is None and task != NULL_TASK]
    ranks = [rank for rank, task in enumerate(tasks) if (task, None) in stored] or [0, len(tasks)]
    return {
        task: f"{'!' if rank < ranks[0] else '~~~' if rank > ranks[-1] else ''}{rank:08}"
        for rank, task in enumerate(tasks)
    }


def _refuse(link: Link, differing: str | None) -> None:
    if differing:
        raise ThreadNotCopiedError(f"The target's checkpoint {link.id} differs from the source's in {differing}")


def _oldest_first(links: list[Link]) -> list[Link]:
    """Ids sort by time. But a parent comes before its child even if a clock was wrong."""
    waiting: dict[tuple[str, str | None], Link] = {link.key: link for link in links}
    ordered: list[Link] = []
    for link in sorted(links, key=lambda link: link.id):
        line = []
        ancestor = waiting.pop(link.key, None)
        while ancestor:
            line.append(ancestor)
            ancestor = waiting.pop(ancestor.parent_key, None)
        ordered += reversed(line)
    return ordered
