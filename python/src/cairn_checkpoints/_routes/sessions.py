from __future__ import annotations

from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import TYPE_CHECKING

from .._base.options import UNSET, Unset, api_fields, check_names
from .._transport.blocking import Blocking, blocking, blocking_iterator
from .._transport.http import IdempotencyKey, Json, Routes
from .._transport.pages import AsyncPages, blocking_pages
from .._transport.streams import OnProgress
from .._transport.url import path
from ..errors import BadRequestError, CairnError, ForbiddenError
from ..models import Attachments, Checkpoint, Deletion, Erasure, PolicyPreview, Session
from .archives import export_archive
from .checkpoints import head_parameter
from .options import Labels, LatestOptions, SessionChanges, SessionFilters

if TYPE_CHECKING:
    from typing_extensions import Unpack


class AsyncSessions(Routes):
    def list(self, **filters: Unpack[SessionFilters]) -> AsyncPages[Session]:
        """Sessions in order of creation, newest first: `cairn.sessions.list(status="failed")`."""
        check_names(
            "sessions.list()", filters, "parent_session", "forked_from", "prefix", "agent", "metadata", "labels"
        )
        return self._http.pages(Session, "/v1/sessions", api_fields("sessions.list()", filters, SessionFilters))

    async def get(self, session: str) -> Session:
        return await self._http.request(Session, "GET", path("/v1/sessions/{}", session))

    async def put(
        self, session: str, *, idempotency_key: str | None = None, **changes: Unpack[SessionChanges]
    ) -> Session:
        """Creates or changes a session. What is left out is kept, and None clears a field."""
        json = api_fields("sessions.put()", changes, SessionChanges)
        route = path("/v1/sessions/{}", session)
        return await self._http.request(Session, "PUT", route, json=json, idempotency_key=idempotency_key)

    async def preview(self, session: str, **changes: Unpack[SessionChanges]) -> PolicyPreview:
        """The dry run of `put`: what its retention policy would remove."""
        json = api_fields("sessions.preview()", changes, SessionChanges)
        route = path("/v1/sessions/{}", session)
        return await self._http.request(PolicyPreview, "PUT", route, json=json, query={"dryRun": True})

    async def delete(
        self,
        session: str,
        *,
        forks: bool = False,
        expected_head: str | Unset | None = UNSET,
        namespace: str | None = None,
        force: bool = False,
        dry_run: bool = False,
        idempotency_key: str | None = None,
    ) -> Deletion:
        """Deletes a session with its checkpoints and sub-sessions. `namespace` only says whose head is expected."""
        if namespace is not None and expected_head is UNSET:
            raise BadRequestError(
                "sessions.delete() deletes every namespace, so it was not sent with one",
                hint="Its namespace only says where to check expected_head. To delete less, use checkpoints.delete.",
            )
        query = {"forks": forks, "force": force, "dryRun": dry_run}
        head = {"expectedHead": head_parameter(expected_head), "namespace": namespace}
        return await self._http.request(
            Deletion, "DELETE", path("/v1/sessions/{}", session), query=query | head, idempotency_key=idempotency_key
        )

    async def erase(self, *, labels: Labels, force: bool = False, dry_run: bool = False) -> Erasure:
        """Deletes the sessions that have all these labels, with their sub-sessions and forks.

        It sends as many requests as that takes: `cairn.sessions.erase(labels={"user_id": "42"})`.
        """
        query = {"labels": labels, "force": force, "dryRun": dry_run}
        total = await self._http.request(Erasure, "DELETE", "/v1/sessions", query=query)
        while total.more and not dry_run:
            last = await self._http.request(Erasure, "DELETE", "/v1/sessions", query=query)
            sessions, checkpoints = total.sessions + last.sessions, total.checkpoints + last.checkpoints
            total = replace(total, sessions=sessions, checkpoints=checkpoints, more=last.more)
        return total

    async def latest(self, session: str, **options: Unpack[LatestOptions]) -> Checkpoint:
        """The head. Raises `NotFoundError` if there is none, and `ConflictError` if it does not match a guard."""
        query = api_fields("sessions.latest()", options, LatestOptions)
        return await self._http.request(Checkpoint, "GET", path("/v1/sessions/{}/latest", session), query=query)

    def export(self, session: str, *, on_progress: OnProgress | None = None) -> AsyncGenerator[bytes, None]:
        """An archive of the session and its sub-sessions, for `import_archive`."""
        return export_archive(self._http, path("/v1/sessions/{}/export", session), on_progress)

    async def attach(self, session: str, request: Json, *, idempotency_key: IdempotencyKey = None) -> Attachments:
        """Adds attachments to the checkpoint with a key, before or after it is saved. `request` is the API's JSON."""
        route = path("/v1/sessions/{}/attachments", session)
        return await self._http.request(Attachments, "POST", route, json=request, idempotency_key=idempotency_key)

    async def attachments(self, session: str, *, key: str, namespace: str = "") -> Attachments:
        route = path("/v1/sessions/{}/attachments", session)
        return await self._http.request(Attachments, "GET", route, query={"key": key, "namespace": namespace})


class Sessions(Blocking[AsyncSessions]):
    list = blocking_pages(AsyncSessions.list)
    get = blocking(AsyncSessions.get)
    put = blocking(AsyncSessions.put)
    preview = blocking(AsyncSessions.preview)
    delete = blocking(AsyncSessions.delete)
    erase = blocking(AsyncSessions.erase)
    latest = blocking(AsyncSessions.latest)
    export = blocking_iterator(AsyncSessions.export)
    attach = blocking(AsyncSessions.attach)
    attachments = blocking(AsyncSessions.attachments)


async def is_missing_sub_session(error: CairnError, sessions: AsyncSessions, session: str) -> bool:
    """Whether `error` only means that a sub-session does not exist yet.

    A token that is limited to a session is forbidden every name that is not among its sub-sessions, and that includes
    one that has not been created. A list shows only the sessions that the token can reach. So if the name is listed,
    the refusal had another cause, such as a missing scope.
    """
    if not isinstance(error, ForbiddenError):
        return False
    return session not in [found.id async for found in sessions.list(prefix=session)]
