"""Reads and extends transcripts. Calls for one transcript must not overlap."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from claude_agent_sdk import SessionKey, SessionStoreEntry, SessionSummaryEntry, fold_session_summary

from .._adapter import JSON_LINES, join_lines, retry_on_head_moved, split_lines, unless_missing
from .._base.limits import KIB, MIB
from .._base.lru import Lru
from .._client import Core
from .._content.resolve import resolve_parts
from .._routes.uploads import Carrier
from .._transport.http import Json, random_key
from .._transport.retry import is_transient
from ..errors import BaseGoneError, CairnError, ForbiddenError, NotFoundError
from ..models import Checkpoint
from ._names import Transcript

_HISTORY = "history"
_SUMMARY = "summary-python"
"""The summary quotes prompts, so it is a part, which is encrypted. It has the size of the history that it describes.

The TypeScript SDK has a summary of its own, and its store knows nothing of this one.
"""
_TYPESCRIPT_SUMMARY = "summary"
_UUID_BYTES = 150
_OVERHEAD_BYTES = 4 * KIB
_UNCONFIRMED_BYTES = 32 * MIB

Summary = dict[str, Any]
Batch = Sequence[tuple[SessionStoreEntry, bytes]]
"""Entries to append, each with its line."""


@dataclass
class _State:
    """What an append needs to know about a transcript at its head."""

    head: str | None = None
    size: int = 0
    ends_line: bool = True
    uuids: set[str] = field(default_factory=set)
    summary: Summary = field(default_factory=dict)
    chunks: list[bytes] | None = field(default_factory=list)
    """Its bytes, while they fit. They are needed only if the server finds its own copy damaged."""


@dataclass(frozen=True)
class _Unconfirmed:
    """A save whose outcome is unknown, after a timeout for instance."""

    batch: Batch
    request: Json
    idempotency_key: str


class Transcripts:
    def __init__(self, client: Core, cache_bytes: int) -> None:
        self._client = client
        self._states: Lru[str, _State] = Lru(cache_bytes)
        self._unconfirmed: Lru[str, _Unconfirmed] = Lru(_UNCONFIRMED_BYTES)

    async def load(self, transcript: Transcript) -> list[SessionStoreEntry] | None:
        state, entries = await self._read(transcript, _State())
        return entries if state.head else None

    async def summary(self, transcript: Transcript) -> Summary | None:
        """None if the transcript has gone."""
        head = await self._head(transcript, _SUMMARY)
        if not head:
            return None
        part = (await resolve_parts(self._client.checkpoints, head, {}, [_SUMMARY])).get(_SUMMARY)
        stored = json.loads(part.data) if part else None
        if stored and _HISTORY in head.parts and stored["size"] == head.parts[_HISTORY].size:
            return dict(stored["data"])
        return (await self._read(transcript, _State()))[0].summary

    async def append(self, transcript: Transcript, batch: Batch) -> None:
        """Appends the entries whose uuid is not in the transcript yet.

        The save sends `expectedHead`. So if another process has appended the same entries meanwhile, it fails, and is
        planned again without them.
        """
        if await self._resend_unconfirmed(transcript, batch):
            return
        state = self._states.get(transcript.session) or _State()

        async def attempt(lost_race: bool) -> None:
            nonlocal state
            # If the cached state says that no entry is new, no save would check that state against the server. The
            # transcript may have been deleted or restored since, so read it again in that case too.
            if lost_race or not _new_entries(batch, state):
                state, _ = await self._read(transcript, state)
            if _new_entries(batch, state):
                await self._extend(transcript, state, batch)

        await retry_on_head_moved(self._client, attempt)

    async def _extend(self, transcript: Transcript, state: _State, batch: Batch) -> None:
        new = _new_entries(batch, state)
        entries = [entry for entry, _ in new]
        added = (b"" if state.ends_line else b"\n") + join_lines(line for _, line in new)
        parts: Json = {_HISTORY: await self._content(added) | {"append": True, "offset": state.size}}
        if transcript.subpath is None:
            summary = {"size": state.size + len(added), "data": _summarise(transcript, state.summary, entries)}
            parts |= {_SUMMARY: {"text": json.dumps(summary), "contentType": "application/json"}}
            parts |= {_TYPESCRIPT_SUMMARY: None}
        request: Json = {"session": transcript.session, "expectedHead": state.head, "parts": parts}
        request |= {} if state.head else {"parent": None}
        request |= {"parentSession": transcript.ancestors[-1]} if transcript.ancestors else {}
        key = random_key()
        try:
            try:
                saved = await self._save(transcript, request, key)
            except BaseGoneError:
                parts[_HISTORY] = await self._content(await self._bytes_of(state) + added)
                saved = await self._save(transcript, request, key)
        except CairnError as error:
            if is_transient(error):
                size = _OVERHEAD_BYTES + 3 * sum(len(line) for _, line in batch)
                self._unconfirmed.set(transcript.session, _Unconfirmed(batch, request, key), size)
            raise
        self._advance(transcript, state, saved, added, entries)

    async def _content(self, data: bytes) -> Json:
        return await Carrier(self._client.uploads).carry(_HISTORY, data) | {"contentType": JSON_LINES}

    async def _save(self, transcript: Transcript, request: Json, idempotency_key: str) -> Checkpoint:
        try:
            return await self._client.checkpoints.save(request, idempotency_key=idempotency_key)
        except (NotFoundError, ForbiddenError):
            if not transcript.ancestors:
                raise
        # The parent session may be missing, because a subagent can write before its main transcript exists. Create it.
        outermost, *inner = transcript.ancestors
        await self._client.sessions.put(outermost)
        for session in inner:
            await self._client.sessions.put(session, parent_session=outermost)
        return await self._client.checkpoints.save(request, idempotency_key=idempotency_key)

    async def _resend_unconfirmed(self, transcript: Transcript, batch: Batch) -> bool:
        """If `batch` repeats that of an unconfirmed save, sends the save again. Returns whether it is now stored.

        The Claude Agent SDK repeats a failed append, which would store entries without a uuid twice if the first save
        had arrived. Resending is safe: the server replays a save that was applied, and checks `expectedHead` for one
        that was not.
        """
        save, is_stored = self._unconfirmed.get(transcript.session), False
        if save and save.batch == batch:
            try:
                await self._client.checkpoints.save(save.request, idempotency_key=save.idempotency_key)
                is_stored = True
            except CairnError as error:
                if is_transient(error):
                    raise
        self._unconfirmed.delete(transcript.session)
        return is_stored

    async def _read(self, transcript: Transcript, known: _State) -> tuple[_State, list[SessionStoreEntry]]:
        """The entries that were added after `known`, or all of them if the transcript did anything but grow."""
        head = await self._head(transcript, _HISTORY, have=known.head)
        if not head:
            self._states.delete(transcript.session)
            return _State(), []
        if head.id == known.head:
            return known, []
        state, data = known, _appended_bytes(head, known)
        if data is None:
            part = (await resolve_parts(self._client.checkpoints, head, {}, [_HISTORY])).get(_HISTORY)
            state, data = _State(), part.data if part else b""
        entries = list(_parse_entries(data))
        self._advance(transcript, state, head, data, entries)
        return state, entries

    async def _head(self, transcript: Transcript, part: str, have: str | None = None) -> Checkpoint | None:
        request = self._client.sessions.latest(transcript.session, include=["deltas"], part=[part], have=have)
        return await unless_missing(request, self._client, transcript.session, limited=transcript.root is not None)

    async def _bytes_of(self, state: _State) -> bytes:
        """From the cache, or else from the server, which raises if they are damaged."""
        if state.chunks is None and state.head:
            return await self._client.checkpoints.read_part(state.head, _HISTORY)
        return b"".join(state.chunks or [])

    def _advance(
        self, transcript: Transcript, state: _State, head: Checkpoint, added: bytes, entries: list[SessionStoreEntry]
    ) -> None:
        """Updates `state` for the bytes and entries that `head` added, and caches it."""
        state.head = head.id
        state.size += len(added)
        state.ends_line = added[-1:] in (b"", b"\n")
        state.summary = _summarise(transcript, state.summary, entries)
        state.uuids.update(filter(None, map(_uuid_of, entries)))
        if state.chunks is not None and state.size <= self._states.max_size // 4:
            state.chunks.append(added)
        else:
            state.chunks = None
        size = _OVERHEAD_BYTES + _UUID_BYTES * len(state.uuids) + (state.size if state.chunks else 0)
        self._states.set(transcript.session, state, size)


def _uuid_of(entry: SessionStoreEntry) -> str | None:
    uuid: object = entry.get("uuid")
    return uuid if isinstance(uuid, str) else None


def _new_entries(batch: Batch, state: _State) -> Batch:
    new, seen = [], set()
    for entry, line in batch:
        uuid = _uuid_of(entry)
        if not uuid or (uuid not in state.uuids and uuid not in seen):
            new.append((entry, line))
        seen.add(uuid)
    return new


def _summarise(transcript: Transcript, data: Summary, entries: list[SessionStoreEntry]) -> Summary:
    if transcript.subpath is not None:
        return data
    key: SessionKey = {"project_key": transcript.project_key, "session_id": transcript.session_id}
    before: SessionSummaryEntry = {"session_id": transcript.session_id, "mtime": 0, "data": data}
    return fold_session_summary(before, key, entries)["data"]


def _appended_bytes(head: Checkpoint, known: _State) -> bytes | None:
    """The bytes added since `known`, if the answer is a delta that copies all of that in order and then adds some."""
    part = head.parts.get(_HISTORY)
    if not (known.ends_line and part and part.delta and part.delta.base == known.head and part.base64 is not None):
        return None
    copied = 0
    for op in part.delta.ops:
        # An op is either the offset and the length of a copy, or a count of new bytes.
        offset, length = (known.size, 0) if isinstance(op, int) else op
        if offset != copied:
            return None
        copied += length
    added = base64.b64decode(part.base64)
    return added if copied == known.size and copied + len(added) == part.size else None


def _parse_entries(data: bytes) -> Iterator[Any]:
    """A transcript that was saved from Claude Code's own file may have broken lines. Claude Code skips them too."""
    for line in split_lines(data):
        with suppress(ValueError):
            if isinstance(entry := json.loads(line.decode(errors="replace")), dict):
                yield entry
