"""The routes that need the admin token."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from .._base.options import api_fields
from .._transport.blocking import Blocking, blocking
from .._transport.http import Http, Json, Routes
from .._transport.pages import AsyncPages, blocking_pages
from .._transport.url import path
from ..models import Deletion, NewOwner, NewToken, Owner, PolicyPreview, Scope
from .options import NewOwnerOptions, OwnerChanges, OwnerListOptions, TokenOptions
from .tokens import token_request

if TYPE_CHECKING:
    from typing_extensions import Unpack

_OWNERS = "/v1/admin/owners"
_OWNER = "/v1/admin/owners/{}"


def _naming(database: int | None) -> dict[str, int]:
    return {} if database is None else {"database": database}


class AsyncOwners(Routes):
    async def create(
        self, name: str, *, idempotency_key: str | None = None, **options: Unpack[NewOwnerOptions]
    ) -> NewOwner:
        """Returns the owner with a token of all scopes."""
        json = {"name": name, **api_fields("owners.create()", options, NewOwnerOptions)}
        return await self._http.request(NewOwner, "POST", _OWNERS, json=json, idempotency_key=idempotency_key)

    def list(self, **options: Unpack[OwnerListOptions]) -> AsyncPages[Owner]:
        return self._http.pages(Owner, _OWNERS, api_fields("owners.list()", options, OwnerListOptions))

    async def get(self, id: str) -> Owner:
        return await self._http.request(Owner, "GET", path(_OWNER, id))

    async def update(self, id: str, *, idempotency_key: str | None = None, **changes: Unpack[OwnerChanges]) -> Owner:
        json = api_fields("owners.update()", changes, OwnerChanges)
        return await self._http.request(Owner, "PATCH", path(_OWNER, id), json=json, idempotency_key=idempotency_key)

    async def preview(self, id: str, **changes: Unpack[OwnerChanges]) -> PolicyPreview:
        """The dry run of `update`: what its retention policy would remove."""
        json = api_fields("owners.preview()", changes, OwnerChanges)
        return await self._http.request(PolicyPreview, "PATCH", path(_OWNER, id), json=json, query={"dryRun": True})

    async def delete(
        self, id: str, *, force: bool = False, dry_run: bool = False, idempotency_key: str | None = None
    ) -> Deletion:
        route, query = path(_OWNER, id), {"force": force, "dryRun": dry_run}
        return await self._http.request(Deletion, "DELETE", route, query=query, idempotency_key=idempotency_key)

    async def move(self, id: str, database: int) -> None:
        """Moves the owner to another database, and returns once that is done. It is safe to call again."""
        route, phase = path(f"{_OWNER}/move", id), None
        while phase != "done":
            phase = (await self._http.request(Json, "POST", route, json={"database": database}))["phase"]

    async def create_token(
        self,
        id: str,
        *,
        scopes: Collection[Scope] = ("read", "write", "delete", "manage"),
        idempotency_key: str | None = None,
        **options: Unpack[TokenOptions],
    ) -> NewToken:
        route, json = path(f"{_OWNER}/tokens", id), token_request(scopes, options)
        return await self._http.request(NewToken, "POST", route, json=json, idempotency_key=idempotency_key)


class Owners(Blocking[AsyncOwners]):
    create = blocking(AsyncOwners.create)
    list = blocking_pages(AsyncOwners.list)
    get = blocking(AsyncOwners.get)
    update = blocking(AsyncOwners.update)
    preview = blocking(AsyncOwners.preview)
    delete = blocking(AsyncOwners.delete)
    move = blocking(AsyncOwners.move)
    create_token = blocking(AsyncOwners.create_token)


class AsyncAdmin(Routes):
    """Its reports are the API's own JSON."""

    def __init__(self, http: Http) -> None:
        super().__init__(http)
        self.owners = AsyncOwners(http)

    async def sweep(self, *, dry_run: bool = False, database: int | None = None) -> Json:
        """One run of the cron job, in one database or else in all. Call it again while `more` is true."""
        query = {"dryRun": dry_run, **_naming(database)}
        return await self._http.request(Json, "POST", "/v1/admin/sweep", query=query)

    async def claim(self, *, force: bool = False, database: int | None = None) -> Json:
        """After a restore: repeats the revocations and moves, and claims the bucket. Of several, name the database."""
        return await self._http.request(Json, "POST", "/v1/admin/claim", json={"force": force, **_naming(database)})

    async def status(self) -> Json:
        return await self._http.request(Json, "GET", "/v1/admin/status")


class Admin(Blocking[AsyncAdmin]):
    def __init__(self, core: AsyncAdmin) -> None:
        super().__init__(core)
        self.owners = Owners(core.owners)

    sweep = blocking(AsyncAdmin.sweep)
    claim = blocking(AsyncAdmin.claim)
    status = blocking(AsyncAdmin.status)
