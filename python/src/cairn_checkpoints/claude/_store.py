from __future__ import annotations

import json
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import httpx
from claude_agent_sdk import (
    SessionKey,
    SessionListSubkeysKey,
    SessionStore,
    SessionStoreEntry,
    SessionStoreListEntry,
    SessionSummaryEntry,
)

from .._adapter import map_concurrently, unless_missing, with_adapter_defaults
from .._base import limits
from .._base.options import UNSET, Unset, check_names, without_unset
from .._base.per_process import PerProcess
from .._client import AsyncCairn, ClientOptions
from .._transport.turns import Turns
from .._values.writer import JsonWriter, json_bytes
from ..errors import ConflictError
from ._names import Transcript, project_prefix, unescape
from ._projects import Projects, list_transcripts
from ._transcripts import Transcripts

if TYPE_CHECKING:
    from typing_extensions import Unpack

_CACHE_BYTES = 64 * limits.MIB


class CairnSessionStore(SessionStore):
    """A `SessionStore` for the Claude Agent SDK. Each transcript is a session, and each append a checkpoint."""

    def __init__(
        self,
        *,
        session: str | Unset = UNSET,
        http_client: httpx.AsyncClient | None = None,
        **options: Unpack[ClientOptions],
    ) -> None:
        """Takes the options of `AsyncCairn`.

        Args:
            session: Keeps all transcripts as sub-sessions of this session, so that a token limited to it is enough.
                The default is `CAIRN_SESSION`, or else the session that the token is limited to, or else none.
        """
        check_names("CairnSessionStore()", without_unset(session=session), "session")
        self.cairn = AsyncCairn(http_client=http_client, **with_adapter_defaults(options))
        """The store's client, to fork, export or pin transcripts with."""
        self._root: str | Unset | None = (os.environ.get("CAIRN_SESSION") or UNSET) if session is UNSET else session
        self._transcripts = PerProcess(lambda: Transcripts(self.cairn, options.get("cache_bytes", _CACHE_BYTES)))
        self._projects = PerProcess(lambda: Projects(self.cairn))
        self._turns = PerProcess(Turns)

    async def append(self, key: SessionKey, entries: list[SessionStoreEntry]) -> None:
        if not entries:
            return
        # Copy the entries now: the append may wait for its turn, and meanwhile the caller may change them.
        writer = JsonWriter(allows_tags=False, escapes_lookalikes=False)
        lines = [json_bytes(writer.write(entry, ("entries", index))) for index, entry in enumerate(entries)]
        copies = [json.loads(line) for line in lines]
        async with self._turn(key, is_new=key.get("subpath") is None and _starts_conversation(copies)) as transcript:
            await self._transcripts.get().append(transcript, list(zip(copies, lines, strict=True)))

    async def load(self, key: SessionKey) -> list[SessionStoreEntry] | None:
        async with self._turn(key) as transcript:
            return await self._transcripts.get().load(transcript)

    async def list_sessions(self, project_key: str) -> list[SessionStoreListEntry]:
        root = await self._find_root()
        prefix = project_prefix(root, project_key)
        return [
            {"session_id": unescape(rest), "mtime": round(session.last_activity_at.timestamp() * 1000)}
            for session in await list_transcripts(self.cairn, root, root, {"prefix": prefix})
            if "/" not in (rest := session.id.removeprefix(prefix))
        ]

    async def list_session_summaries(self, project_key: str) -> list[SessionSummaryEntry]:
        async def summarise(listed: SessionStoreListEntry) -> SessionSummaryEntry | None:
            async with self._turn({"project_key": project_key, "session_id": listed["session_id"]}) as transcript:
                data = await self._transcripts.get().summary(transcript)
            return None if data is None else {**listed, "data": data}

        return list(filter(None, await map_concurrently(summarise, await self.list_sessions(project_key))))

    async def delete(self, key: SessionKey) -> None:
        """Erases a transcript, even if it has pinned checkpoints. A main one takes its subkeys with it."""
        async with self._turn(key) as transcript:
            request = self.cairn.sessions.delete(transcript.session, force=True)
            if not await unless_missing(request, self.cairn, transcript.session, limited=transcript.root is not None):
                await self._refuse_if_stored_elsewhere(transcript)

    async def list_subkeys(self, key: SessionListSubkeysKey) -> list[str]:
        async with self._turn(key) as transcript:
            prefix = f"{transcript.main}/"
            found = await list_transcripts(self.cairn, transcript.root, transcript.main, {"prefix": prefix})
        return [unescape(session.id.removeprefix(prefix)) for session in found]

    async def session_of(self, key: SessionKey) -> str:
        """The name of the session that holds a transcript, for the SDK and the CLI."""
        async with self._turn(key) as transcript:
            return transcript.session

    async def close(self) -> None:
        """Closes the connections. A later call opens new ones."""
        await self.cairn.aclose()

    async def _refuse_if_stored_elsewhere(self, transcript: Transcript) -> None:
        """Fails if the transcript lies under another root, as it does if it was written with another `CAIRN_SESSION`.

        The caller would otherwise believe it erased. It may be another job's, so it is not deleted.
        """
        name = replace(transcript, root=None).session
        async for session in self.cairn.sessions.list(search=name, limit=limits.PAGE_ITEMS):
            if session.id != transcript.session and f"/{session.id}".endswith(f"/{name}"):
                store = "no session" if session.id == name else f"the session {session.id[: -len(name) - 1]!r}"
                raise ConflictError(
                    f"The transcript was not deleted: it is stored as {session.id!r}, outside this store",
                    hint=f"Delete it through a store with {store}, which the option session or CAIRN_SESSION sets.",
                    details={"session": session.id},
                )

    @asynccontextmanager
    async def _turn(self, key: Mapping[str, Any], *, is_new: bool = False) -> AsyncIterator[Transcript]:
        """Gives the key's transcript, once the earlier calls for it have finished.

        A main transcript and its subkeys take their turns together, so that a delete cannot overtake a subagent.
        """
        async with self._turns.get().take(self.cairn.http.io, key["session_id"]):
            given = Transcript(await self._find_root(), key["project_key"], key["session_id"], key.get("subpath"))
            yield await self._projects.get().locate(given, is_new=is_new)

    async def _find_root(self) -> str | None:
        if self._root is UNSET:
            self._root = (await self.cairn.me()).token.session
        return self._root


def _starts_conversation(entries: list[dict[str, Any]]) -> bool:
    first = next((entry for entry in entries if entry.get("uuid")), {})
    # The first entry after a compaction has no parent either.
    is_compaction = any(entry.get("subtype") == "compact_boundary" for entry in entries)
    return first.get("parentUuid", "") is None and not is_compaction
