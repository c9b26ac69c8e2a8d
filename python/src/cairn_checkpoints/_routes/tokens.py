from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from .._base.options import api_fields, check_names
from .._transport.blocking import Blocking, blocking
from .._transport.http import Json, Routes
from .._transport.pages import AsyncPages, blocking_pages
from .._transport.url import path
from ..models import NewToken, Scope, Token, TokenRevocation
from .options import PageOptions, TokenOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack


def token_request(scopes: Collection[Scope], options: TokenOptions) -> Json:
    """Refuses a `session` that is given as None, which would make a token for every session."""
    check_names("A new token", options, "session")
    return {"scopes": list(scopes), **api_fields("A new token", options, TokenOptions)}


class AsyncTokens(Routes):
    async def create(
        self, *, scopes: Collection[Scope], idempotency_key: str | None = None, **options: Unpack[TokenOptions]
    ) -> NewToken:
        """Makes a token: `cairn.tokens.create(scopes=["read", "write"], session="run-42").token`."""
        json = token_request(scopes, options)
        return await self._http.request(NewToken, "POST", "/v1/tokens", json=json, idempotency_key=idempotency_key)

    def list(self, **options: Unpack[PageOptions]) -> AsyncPages[Token]:
        return self._http.pages(Token, "/v1/tokens", api_fields("tokens.list()", options, PageOptions))

    async def revoke(self, id: str, *, dry_run: bool = False, idempotency_key: str | None = None) -> TokenRevocation:
        """Also revokes the tokens and shares that it made."""
        route, query = path("/v1/tokens/{}", id), {"dryRun": dry_run}
        return await self._http.request(TokenRevocation, "DELETE", route, query=query, idempotency_key=idempotency_key)


class Tokens(Blocking[AsyncTokens]):
    create = blocking(AsyncTokens.create)
    list = blocking_pages(AsyncTokens.list)
    revoke = blocking(AsyncTokens.revoke)
