from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple

from .._base import limits
from .._routes.options import CheckpointFilters
from ._context import Context
from ._layout import SAVER_METADATA, SOURCES
from ._names import configurable_of, from_name, key_of, namespace_of
from ._read import CONTENT, find, resolve_each, to_tuple


async def list_tuples(
    context: Context,
    config: RunnableConfig | None,
    filter: dict[str, Any] | None,
    before: RunnableConfig | None,
    limit: int | None,
) -> AsyncGenerator[CheckpointTuple, None]:
    """The checkpoints that `list` is asked for, last committed first. A missing namespace means all."""
    if limit is not None and limit <= 0:
        return
    configurable, wanted = configurable_of(config), filter or {}
    by_source = {"source": wanted["source"]} if wanted.get("source") in SOURCES else {}
    query: CheckpointFilters = {"metadata": SAVER_METADATA | by_source, "include": CONTENT["include"]}
    # A config whose `thread_id` is None or misspelt must not give one user the others' threads.
    if "thread_id" in configurable or (configurable and filter is None):
        query["session"] = await context.session_of(configurable.get("thread_id"))
    if configurable.get("checkpoint_ns") is not None:
        query["namespace"] = namespace_of(config)
    if key := key_of(config):
        query["key"] = key

    before_key = key_of(before)
    if before_key and "session" in query:
        place = (query["session"], query.get("namespace", namespace_of(before)))
        if bound := await find(context, place, before_key, {}):
            query["before_sequence"], before_key = bound.sequence, None
    server_decides = limit is not None and before_key is None and wanted == by_source
    query["limit"] = min(limits.PAGE_ITEMS, limit) if limit and server_decides else limits.PAGE_ITEMS

    left = limit
    async with aclosing(resolve_each(context, context.client.checkpoints.list(**query))) as listed:
        first = anext(listed, None)
        fetched = await (context.unless_missing(query["session"], first) if "session" in query else first)
        while fetched:
            # If `before` is from another thread or namespace, it has no sequence here. Ids sort by time too.
            is_before = before_key is None or from_name(fetched.raw.address.key) < from_name(before_key)
            if is_before and all(fetched.header["metadata"].get(name) == value for name, value in wanted.items()):
                yield to_tuple(context.serde, fetched, configurable.get("thread_id"))
                if left is not None and (left := left - 1) == 0:
                    return
            fetched = await anext(listed, None)
