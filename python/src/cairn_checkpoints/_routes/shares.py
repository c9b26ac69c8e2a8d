from __future__ import annotations

from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING

from .._base.options import api_fields, check_names, without_none
from .._transport.blocking import Blocking, blocking, blocking_iterator
from .._transport.download import ReadOptions, download, download_bytes
from .._transport.http import Routes
from .._transport.pages import AsyncPages, blocking_pages
from .._transport.url import path
from ..models import NewShare, Share, SharedCheckpoint, ShareRevocation
from .options import ShareFilters

if TYPE_CHECKING:
    from typing_extensions import Unpack


class AsyncShares(Routes):
    async def create(
        self,
        checkpoint: str,
        *,
        name: str | None = None,
        ttl_seconds: int | None = None,
        moment: bool | None = None,
        idempotency_key: str | None = None,
    ) -> NewShare:
        """Gives read access to one checkpoint. The answer is the only place where the secret is shown."""
        json = without_none(checkpoint=checkpoint, name=name, ttlSeconds=ttl_seconds, moment=moment)
        return await self._http.request(NewShare, "POST", "/v1/shares", json=json, idempotency_key=idempotency_key)

    def list(self, **filters: Unpack[ShareFilters]) -> AsyncPages[Share]:
        check_names("shares.list()", filters, "checkpoint")
        return self._http.pages(Share, "/v1/shares", api_fields("shares.list()", filters, ShareFilters))

    async def revoke(self, id: str, *, dry_run: bool = False, idempotency_key: str | None = None) -> ShareRevocation:
        route, query = path("/v1/shares/{}", id), {"dryRun": dry_run}
        return await self._http.request(ShareRevocation, "DELETE", route, query=query, idempotency_key=idempotency_key)


class Shares(Blocking[AsyncShares]):
    create = blocking(AsyncShares.create)
    list = blocking_pages(AsyncShares.list)
    revoke = blocking(AsyncShares.revoke)


class AsyncShared(Routes):
    """Reads a shared checkpoint. The client's token must be the share's secret."""

    async def get(self) -> SharedCheckpoint:
        return await self._http.request(SharedCheckpoint, "GET", "/v1/shared")

    async def read_part(self, name: str, **options: Unpack[ReadOptions]) -> bytes:
        return await download_bytes(self._http, path("/v1/shared/parts/{}", name), name, options)

    def stream_part(self, name: str, **options: Unpack[ReadOptions]) -> AsyncGenerator[bytes, None]:
        return download(self._http, path("/v1/shared/parts/{}", name), name, options)


class Shared(Blocking[AsyncShared]):
    get = blocking(AsyncShared.get)
    read_part = blocking(AsyncShared.read_part)
    stream_part = blocking_iterator(AsyncShared.stream_part)
