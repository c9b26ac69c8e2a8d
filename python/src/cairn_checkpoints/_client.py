from __future__ import annotations

import copy
import os
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, TypedDict

import httpx

from ._base.limits import MIB
from ._base.options import UNSET, Unset, check_names, check_options, without_none, without_unset
from ._base.per_process import PerProcess
from ._content.held import PartCache
from ._routes.admin import Admin, AsyncAdmin
from ._routes.checkpoints import AsyncCheckpoints, Checkpoints
from ._routes.sessions import AsyncSessions, Sessions
from ._routes.shares import AsyncShared, AsyncShares, Shared, Shares
from ._routes.tokens import AsyncTokens, Tokens
from ._routes.uploads import AsyncUploads, Uploads
from ._session.handle import AsyncSessionHandle, SessionHandle
from ._transport.blocking import Blocking, blocking, blocking_iterator, run
from ._transport.http import Http, Json
from ._transport.io import AsyncIo, BlockingIo, Io
from ._transport.observe import OnRequest
from ._transport.pages import AsyncPages, blocking_pages
from ._transport.streams import OnProgress
from ._values.parts import Stream
from .errors import BadRequestError
from .models import Expiring, Identity, Import, Usage, VerifyReport

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

CACHE_BYTES = 256 * MIB


class ClientOptions(TypedDict, total=False):
    url: str | None
    """The default is `CAIRN_URL`, or else the address of `cairn serve`."""
    token: str | None
    """The default is `CAIRN_TOKEN`."""
    allow_http: bool | None
    """Sends the token over plain http to any host. The default is true if `CAIRN_ALLOW_HTTP` is `1` or `true`."""
    timeout: float | None
    """The longest silence of the server in one attempt, in seconds. The default is 60."""
    retries: int
    """Further attempts after a network error, a timeout, a 429 or a 5xx. The default is 5."""
    on_request: OnRequest | None
    """Called once for each attempt at a request, retries included, when it has ended."""
    cache_bytes: int
    """The most memory for the parts that deltas are made against. The default is 256 MiB."""


class Core:
    """A client, over either kind of `Io`. `AsyncCairn` is one, and `Cairn` wraps one."""

    def __init__(self, io: Io, options: ClientOptions) -> None:
        check_options("The client", options, ClientOptions)
        self._cache = PerProcess(lambda: PartCache(options.get("cache_bytes", CACHE_BYTES)))
        self._use(
            Http.connect(
                io,
                options.get("url"),
                options.get("token"),
                allow_http=options.get("allow_http"),
                timeout=options.get("timeout", 60),
                retries=options.get("retries", 5),
                on_request=options.get("on_request"),
            )
        )

    def _use(self, http: Http) -> None:
        self.http = http
        self.url = http.url
        self.checkpoints = AsyncCheckpoints(http)
        self.sessions = AsyncSessions(http)
        self.uploads = AsyncUploads(http)
        self.tokens = AsyncTokens(http)
        self.shares = AsyncShares(http)
        self.shared = AsyncShared(http)
        self.admin = AsyncAdmin(http)

    def with_options(self, *, timeout: float | Unset | None = UNSET, retries: int | Unset = UNSET) -> Self:
        """A client that shares this one's connections and cache: `cairn.with_options(retries=0).health()`."""
        other = copy.copy(self)
        other._use(replace(self.http, **without_unset(timeout=timeout, retries=retries)))
        return other

    def session(
        self,
        id: str | Unset = UNSET,
        *,
        namespace: str | Unset = UNSET,
        parent_session: str | Unset = UNSET,
        expected_head: Literal[False] | Unset = UNSET,
    ) -> AsyncSessionHandle:
        """Makes a handle that saves to and loads from one session. It sends nothing until it is used.

        Without an id it uses `default_session`. With `expected_head=False` it saves on top of what others saved.
        """
        names = without_unset(id=id, namespace=namespace, parent_session=parent_session)
        check_names("cairn.session()", names, *names)
        for option, name in names.items():
            if not isinstance(name, str):
                raise TypeError(f"The {option} of cairn.session() must be a str, not {type(name).__name__}")
        return AsyncSessionHandle(
            self.http,
            self._cache,
            names.get("id", self.default_session),
            namespace=names.get("namespace"),
            parent_session=names.get("parent_session"),
            checks_head=expected_head is not False,
        )

    async def default_session(self) -> str:
        """`CAIRN_SESSION`, or else the session that the token is limited to."""
        if session := os.environ.get("CAIRN_SESSION") or (await self.me()).token.session:
            return session
        raise BadRequestError(
            "No session was named, and the token is not limited to one", hint="Name a session, or set CAIRN_SESSION."
        )

    async def me(self) -> Identity:
        """Describes the token: its owner, its scopes, and the session that it is limited to, if any."""
        return await self.http.request(Identity, "GET", "/v1/me")

    async def usage(self) -> Usage:
        return await self.http.request(Usage, "GET", "/v1/usage")

    def expiring(self, *, limit: int | None = None) -> AsyncPages[Expiring]:
        """The sessions that lose a checkpoint within a week."""
        return self.http.pages(Expiring, "/v1/usage/expiring", {"limit": limit})

    async def import_archive(
        self,
        archive: bytes | Stream,
        *,
        session: str | None = None,
        parent_session: str | None = None,
        on_progress: OnProgress | None = None,
        on_pending: Callable[[Import], object] | None = None,
    ) -> Import:
        """Imports an archive of any size. Importing it again changes nothing, and gives the status `duplicate`.

        `on_progress` follows the upload, and `on_pending` the server's work on a large archive after that.
        """
        query = {"session": session, "parentSession": parent_session}
        uploads = (await self.uploads.send(archive, on_progress=on_progress)).uploads
        while True:
            result = await self.http.request(Import, "POST", "/v1/imports", query=query, json={"uploads": uploads})
            if result.status != "pending":
                return result
            if on_pending:
                on_pending(result)
            uploads = result.uploads or uploads

    async def verify(self, *, session: str | None = None, deep: bool = False) -> AsyncGenerator[VerifyReport, None]:
        """Checks the owner's data, and yields one report for each request. It is sound if no report has a problem."""
        cursor = None
        while True:
            json = without_none(session=session, deep=deep, cursor=cursor)
            report = await self.http.request(VerifyReport, "POST", "/v1/verify", json=json)
            yield report
            cursor = report.next_cursor
            if cursor is None:
                return

    async def health(self) -> Json:
        """Returns if the server, its database and its bucket work. It needs no token."""
        return await self.http.request(Json, "GET", "/health")


class AsyncCairn(Core):
    """A client of one server, with one token, for asyncio.

    ```python
    async with AsyncCairn() as cairn:
        await cairn.session("run-42").save({"state": state})
    ```
    """

    def __init__(self, *, http_client: httpx.AsyncClient | None = None, **options: Unpack[ClientOptions]) -> None:
        """`http_client` is for a proxy, certificates or instrumentation of your own. It is yours to close."""
        super().__init__(AsyncIo(http_client), options)

    async def aclose(self) -> None:
        await self.http.io.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


class Cairn(Blocking[Core]):
    """A client of one server, with one token. It is safe in threads and after `fork()`.

    ```python
    with Cairn() as cairn:
        cairn.session("run-42").save({"state": state})
    ```
    """

    def __init__(self, *, http_client: httpx.Client | None = None, **options: Unpack[ClientOptions]) -> None:
        """`http_client` is for a proxy, certificates or instrumentation of your own. It is yours to close."""
        self._use(Core(BlockingIo(http_client), options))

    def _use(self, core: Core) -> None:
        self._core = core
        self.url = core.url
        self.checkpoints = Checkpoints(core.checkpoints)
        self.sessions = Sessions(core.sessions)
        self.uploads = Uploads(core.uploads)
        self.tokens = Tokens(core.tokens)
        self.shares = Shares(core.shares)
        self.shared = Shared(core.shared)
        self.admin = Admin(core.admin)

    def with_options(self, *, timeout: float | Unset | None = UNSET, retries: int | Unset = UNSET) -> Self:
        """A client that shares this one's connections and cache: `cairn.with_options(retries=0).health()`."""
        other = copy.copy(self)
        other._use(self._core.with_options(timeout=timeout, retries=retries))
        return other

    def session(
        self,
        id: str | Unset = UNSET,
        *,
        namespace: str | Unset = UNSET,
        parent_session: str | Unset = UNSET,
        expected_head: Literal[False] | Unset = UNSET,
    ) -> SessionHandle:
        """Makes a handle that saves to and loads from one session. It sends nothing until it is used.

        Without an id it uses `default_session`. With `expected_head=False` it saves on top of what others saved.
        """
        return SessionHandle(
            self._core.session(id, namespace=namespace, parent_session=parent_session, expected_head=expected_head)
        )

    default_session = blocking(Core.default_session)
    me = blocking(Core.me)
    usage = blocking(Core.usage)
    expiring = blocking_pages(Core.expiring)
    import_archive = blocking(Core.import_archive)
    verify = blocking_iterator(Core.verify)
    health = blocking(Core.health)

    def close(self) -> None:
        run(self._core.http.io.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
