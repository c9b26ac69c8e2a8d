from __future__ import annotations

import re
from dataclasses import replace

from .._adapter import unless_missing
from .._base import limits
from .._base.lru import Lru
from .._client import Core
from .._routes.options import SessionFilters
from ..models import Session
from ._names import Transcript, store_prefix

_FOLDER_KEY = re.compile(r"([A-Za-z]-)?-[A-Za-z0-9-]*")
"""What the Claude Agent SDK makes of a working directory, such as `-home-me-app` or `C--app`."""
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_REMEMBERED = 4000


async def list_transcripts(
    client: Core, root: str | None, parent: str | None, filters: SessionFilters
) -> list[Session]:
    """The sessions under `parent` that are transcripts. One that only has sub-sessions is not."""

    async def request() -> list[Session]:
        query: SessionFilters = {**filters, "limit": limits.PAGE_ITEMS}
        if parent is not None:
            query["parent_session"] = parent
        return [session async for session in client.sessions.list(**query) if session.head]

    if parent is None:
        return await request()
    return await unless_missing(request(), client, parent, limited=root is not None) or []


class Projects:
    """Finds the project that a transcript is stored under.

    The SDK makes a key's `project_key` from the working directory, so a conversation that is resumed in another folder
    comes with another. It is still read and extended where it began. A `project_key` that the caller chose, such as a
    tenant's id, is never crossed.
    """

    def __init__(self, client: Core) -> None:
        self._client = client
        self._found: Lru[str, str] = Lru(_REMEMBERED)

    async def locate(self, given: Transcript, *, is_new: bool = False) -> Transcript:
        """With `is_new`, the server is not asked."""
        if not (_FOLDER_KEY.fullmatch(given.project_key) and _UUID.fullmatch(given.session_id)):
            return given
        project_key = self._found.get(given.main) or (given.project_key if is_new else await self._search(given))
        if project_key is None:
            return given
        self._found.set(given.main, project_key)
        return replace(given, project_key=project_key)

    async def _search(self, given: Transcript) -> str | None:
        """The given project if that has the transcript, and else the one where it was last extended."""
        client, root, prefix = self._client, given.root, store_prefix(given.root)
        own = await unless_missing(client.sessions.get(given.main), client, given.main, limited=root is not None)
        if own and own.head:
            return given.project_key
        found = await list_transcripts(client, root, root, {"prefix": prefix, "search": given.session_id})
        for session in sorted(found, key=lambda session: session.last_activity_at, reverse=True):
            project_key, _, rest = session.id.removeprefix(prefix).partition("/")
            if rest == given.session_id and _FOLDER_KEY.fullmatch(project_key):
                return project_key
        return None
