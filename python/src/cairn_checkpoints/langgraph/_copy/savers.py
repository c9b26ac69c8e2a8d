"""A saver as the copy sees it: coroutines that call either its blocking methods or its async ones."""

from __future__ import annotations

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple, DeltaChannelHistory
from langgraph.checkpoint.serde.types import _TranscriptRef

from .._layout import replayed_channels

_PAGE = 200


class Link(NamedTuple):
    """Where a checkpoint lies among the others."""

    thread: str
    namespace: str
    id: str
    parent: str | None

    @property
    def key(self) -> tuple[str, str]:
        return self.namespace, self.id

    @property
    def parent_key(self) -> tuple[str, str | None]:
        return self.namespace, self.parent


def link_of(found: CheckpointTuple) -> Link:
    place = found.config["configurable"]
    parent = found.parent_config["configurable"]["checkpoint_id"] if found.parent_config else None
    return Link(str(place["thread_id"]), place.get("checkpoint_ns", ""), found.checkpoint["id"], parent)


def config_at(thread: str, namespace: str, id: str | None) -> RunnableConfig:
    return {"configurable": {"thread_id": thread, "checkpoint_ns": namespace} | ({"checkpoint_id": id} if id else {})}


@dataclass(frozen=True)
class AnySaver:
    saver: BaseCheckpointSaver[Any]
    is_async: bool

    async def call(self, method: str, *args: Any, **kwargs: Any) -> Any:
        if self.is_async:
            return await getattr(self.saver, f"a{method}")(*args, **kwargs)
        return getattr(self.saver, method)(*args, **kwargs)

    async def read(self, link: Link) -> CheckpointTuple | None:
        """A transcript comes as a list of messages, which every saver can store and `TranscriptChannel` accepts."""
        config = config_at(link.thread, *link.key)
        found: CheckpointTuple | None = await self.call("get_tuple", config)
        values = found.checkpoint["channel_values"] if found else {}
        for channel, value in values.items():
            if isinstance(value, _TranscriptRef):
                transcript = await self.call("get_transcript", config=config, ref=value)
                values[channel] = [entry.value for entry in transcript.entries]
        return found

    async def latest_id(self, thread: str) -> str | None:
        found = await self.call("get_tuple", config_at(thread, "", None))
        return link_of(found).id if found else None

    async def histories(self, found: CheckpointTuple) -> dict[str, DeltaChannelHistory]:
        """What the checkpoint's delta channels are rebuilt from."""
        channels = replayed_channels(found.checkpoint, found.metadata)
        return dict(await self.call("get_delta_channel_history", config=found.config, channels=channels))

    async def links(self, thread: str | None) -> AsyncIterator[Link]:
        """The checkpoints of one thread, or of all.

        The Postgres savers load a whole list into memory, so they are asked for pages. That is safe only because they
        sort by id. Other savers, such as the one in memory, do not, and pages would skip some of their checkpoints.
        """
        config: RunnableConfig | None = None if thread is None else {"configurable": {"thread_id": thread}}
        if not any(kind.__name__ == "BasePostgresSaver" for kind in type(self.saver).__mro__):
            async for link in self._list(config):
                yield link
            return
        before, limit = None, _PAGE
        while True:
            page = [link async for link in self._list(config, before=before, limit=limit)]
            is_last = len(page) < limit
            # Two threads can have checkpoints of the same id, so the page's last id is left for the next page.
            whole = [link for link in page if is_last or link.id != page[-1].id]
            for link in whole:
                yield link
            if is_last:
                return
            before, limit = ({"configurable": {"checkpoint_id": whole[-1].id}}, _PAGE) if whole else (before, limit * 2)

    async def _list(self, config: RunnableConfig | None, **options: Any) -> AsyncIterator[Link]:
        if self.is_async:
            async for found in self.saver.alist(config, **options):
                yield link_of(found)
        else:
            for found in self.saver.list(config, **options):
                yield link_of(found)
