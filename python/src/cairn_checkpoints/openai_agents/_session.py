from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from itertools import dropwhile
from typing import TYPE_CHECKING, Any

import httpx
from agents import RunState, SessionSettings, TResponseInputItem
from agents.memory import await_session_mutation, coerce_session_settings, resolve_session_limit

from .._adapter import JSON_LINES, join_lines, retry_on_head_moved, split_lines, with_adapter_defaults
from .._base.options import UNSET, Unset, check_names
from .._base.per_process import PerProcess
from .._client import AsyncCairn, ClientOptions
from .._session.handle import SaveFields
from .._transport.turns import Turns
from ..errors import ConflictError, DataCorruptError, ForbiddenError, NotFoundError
from ._erase import erase_conversation
from ._items import decode_item, encode_items

if TYPE_CHECKING:
    from agents.memory.session import _CompactionSnapshot
    from typing_extensions import Unpack

_HISTORY = "history"
_RUN_STATE = "runState"
_PARTS = frozenset({_HISTORY, _RUN_STATE, "operations"})
"""The conversation's parts. Only the TypeScript adapter writes the last. Any others are left as they are."""
_RUN_STATE_TAG = "run-state"
_LONG_RUN_STATE = 8192
"""For a shorter state, finding the last one would cost more than it saves."""

Parts = dict[str, Any]
Plan = Callable[[Parts], Parts | None]
"""Works out the changes to the head's parts, or None for none. A part that is None is dropped."""


class CairnSession:
    """A `Session` for OpenAI Agents. Each change of the conversation is a checkpoint."""

    def __init__(
        self,
        session_id: str,
        *,
        session_settings: SessionSettings | dict[str, Any] | None = None,
        http_client: httpx.AsyncClient | None = None,
        **options: Unpack[ClientOptions],
    ) -> None:
        """Takes the options of `AsyncCairn`. `session_id` is the name of the session in Cairn."""
        check_names("CairnSession()", {"session_id": session_id}, "session_id")
        self.session_id = session_id
        self.session_settings: SessionSettings | None = coerce_session_settings(session_settings or {})
        self.cairn = AsyncCairn(http_client=http_client, **with_adapter_defaults(options))
        """The session's client, to fork, export or delete it with."""
        self._handle = self.cairn.session(session_id)
        self._turns = PerProcess(Turns)
        self._head_parts: Parts | None = None
        """The parts of the head that the handle last saw. None before the first load, and after a failure."""

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        count = resolve_session_limit(limit, self.session_settings)
        if count is not None and count <= 0:
            return []
        return [decode_item(line) for line in _lines_of(await self._current())[-(count or 0) :]]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        if added := encode_items(items):
            await self._change(lambda parts: {_HISTORY: join_lines(_lines_of(parts) + added)})

    async def pop_item(self) -> TResponseInputItem | None:
        popped: list[bytes] = []

        def pop(parts: Parts) -> Parts | None:
            lines = _lines_of(parts)
            popped[:] = lines[-1:]
            return {_HISTORY: join_lines(lines[:-1])} if lines else None

        await self._change(pop)
        return decode_item(popped[0]) if popped else None

    async def clear_session(self) -> None:
        """Erases the conversation and any waiting run from every checkpoint, pinned or not. It needs `delete`."""

        async def drop_parts() -> None:
            await self._commit(lambda parts: dict.fromkeys(_PARTS) if parts else None)

        async def erase() -> None:
            async with self._turns.get().take(self.cairn.http.io):
                self._head_parts = None
                await erase_conversation(self.cairn, self.session_id, _PARTS, drop_parts)
                self._head_parts = None

        await await_session_mutation(erase())

    async def save_run_state(self, state: RunState[Any, Any] | str | None) -> None:
        """Keeps an interrupted run, `result.to_state()` or its string, for any process to resume. None forgets it."""
        text = state.to_string() if isinstance(state, RunState) else state
        if not isinstance(text, (str, type(None))):
            raise TypeError(f"The state must be a RunState, such as result.to_state(), not a {type(text).__name__}")
        if text and len(text) > _LONG_RUN_STATE:
            await self._read_last_run_state()
        await self._change(lambda parts: None if parts.get(_RUN_STATE) == text else {_RUN_STATE: text})

    async def load_run_state(self) -> str | None:
        """The text for `RunState.from_string`, if a run is waiting."""
        return (await self._current()).get(_RUN_STATE)

    async def close(self) -> None:
        """Closes the connections. A later call opens new ones."""
        await self.cairn.aclose()

    async def _get_compaction_snapshot(
        self, limit: int, *, prune_prefix: Callable[[TResponseInputItem], bool] | None = None
    ) -> _CompactionSnapshot:
        """Lets the framework compact in one save. Without this it would clear the session and then fill it again."""
        # The class is private to the framework, so only its own call may depend on it.
        from agents.memory.session import _CompactionSnapshot

        lines = _lines_of(await self._current())
        window = lines[-limit:]

        async def replace_suffix(start: int, output: list[TResponseInputItem]) -> bool:
            suffix, added = window[start:], encode_items(output)

            def replace(parts: Parts) -> Parts | None:
                current = _lines_of(parts)
                if not suffix or current[-len(suffix) :] != suffix:
                    return None
                kept = dropwhile(lambda line: prune_prefix and prune_prefix(decode_item(line)), current[: -len(suffix)])
                return {_HISTORY: join_lines([*kept, *added])}

            return await self._change(replace)

        return _CompactionSnapshot([decode_item(line) for line in window], len(lines) <= limit, replace_suffix)

    async def _current(self) -> Parts:
        async with self._turns.get().take(self.cairn.http.io):
            return await self._load()

    async def _load(self) -> Parts:
        self._head_parts = None
        loaded = await self._handle.load(parts=_PARTS)
        self._head_parts = loaded.parts if loaded else {}
        return self._head_parts

    async def _read_last_run_state(self) -> None:
        """A run's state repeats the history, as the last one did. Reading that makes it the base of the next delta."""
        if _RUN_STATE in await self._current():
            return
        with suppress(NotFoundError, ForbiddenError, DataCorruptError):
            tagged = self.cairn.checkpoints.list(session=self.session_id, namespace="", tag=_RUN_STATE_TAG, limit=1)
            for last in (await tagged.page()).items:
                await self._handle.read(last.id, parts=[_RUN_STATE])

    async def _change(self, plan: Plan) -> bool:
        """The framework expects a change to have ended, one way or the other, before a cancelled run does."""

        async def in_turn() -> bool:
            async with self._turns.get().take(self.cairn.http.io):
                return await self._commit(plan)

        return await await_session_mutation(in_turn())

    async def _commit(self, plan: Plan) -> bool:
        """Saves the changes of `plan`, and returns whether it had any. If the head has moved, it plans again."""

        async def attempt(_: bool) -> bool:
            # Plan on the cached parts first: if they are out of date, the save fails and this runs again. But if the
            # plan changes nothing, no save checks them, so load the head and plan once more.
            parts = self._head_parts
            if parts is None or not (changes := plan(parts)):
                parts = await self._load()
                changes = plan(parts)
            if not changes:
                return False
            self._head_parts = None
            fields = _fields_of(parts, changes.get(_RUN_STATE, UNSET))
            await self._handle.save(changes, content_types={_HISTORY: JSON_LINES}, **fields)
            self._head_parts = {name: part for name, part in (parts | changes).items() if part is not None}
            return True

        return await retry_on_head_moved(self.cairn, attempt)


def _fields_of(parts: Parts, run_state: str | Unset | None) -> SaveFields:
    """A session waits for as long as it has a run's state. Any other change leaves its status alone."""
    if isinstance(run_state, str):
        return {"status": "waiting", "tags": [_RUN_STATE_TAG]}
    return {"status": "running"} if run_state is None and _RUN_STATE in parts else {}


def _lines_of(parts: Parts) -> list[bytes]:
    history = parts.get(_HISTORY, b"")
    if not isinstance(history, (bytes, str)):
        raise ConflictError("The session's part history must be JSON lines, not one JSON value")
    return split_lines(history.encode() if isinstance(history, str) else history)
