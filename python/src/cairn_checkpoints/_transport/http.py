"""Sends requests with the token, the timeout and retries."""

from __future__ import annotations

import os
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

import httpx

from .._values.tags import parse_json
from .._values.writer import plain_json
from ..errors import BadRequestError, BadResponseError, CairnError, NetworkError, RequestTimeoutError, UnauthorizedError
from .answer import error_of, reader_of
from .io import Io
from .observe import OnRequest, observe
from .pages import AsyncPages, Page
from .retry import Backoff
from .url import base_url, has_private_host, request_url

T = TypeVar("T")
Json = dict[str, Any]
IdempotencyKey = str | Literal[False] | None
"""None makes a random key. False sends none, which spares the server two rows: it is for a write that changes nothing
when it is repeated. The caller must then cope with the repeat's answer, such as `CONFLICT` for a key that is taken."""

UNCOMPRESSED = {"accept-encoding": "identity"}
"""With this header an answer declares its length, so a download that was cut short is noticed."""


def random_key() -> str:
    return uuid.uuid4().hex


@dataclass(frozen=True)
class Http:
    io: Io
    url: str
    token: str = field(repr=False)
    timeout: float | None
    retries: int
    on_request: OnRequest | None

    @staticmethod
    def connect(
        io: Io,
        url: str | None,
        token: str | None,
        *,
        allow_http: bool | None,
        timeout: float | None,
        retries: int,
        on_request: OnRequest | None,
    ) -> Http:
        """Takes what was not given from the environment, and refuses to expose the token."""
        url = base_url(os.environ.get("CAIRN_URL") or "http://127.0.0.1:8787" if url is None else url)
        token = (os.environ.get("CAIRN_TOKEN", "") if token is None else token).strip()
        if not (token.isascii() and token.isprintable()):
            raise UnauthorizedError("The token has a character that a header cannot carry, such as a line break")
        if allow_http is None:
            allow_http = os.environ.get("CAIRN_ALLOW_HTTP", "").lower() in ("1", "true")
        if token and allow_http is not True and url.startswith("http:") and not has_private_host(url):
            raise BadRequestError(
                f"The token is not sent to {url}, because plain http would expose it",
                hint="Use https. If the network is trusted, set CAIRN_ALLOW_HTTP=1, or the option allow_http.",
            )
        return Http(io, url, token, timeout, retries, on_request)

    async def request(
        self,
        model: type[T],
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        json: Json | None = None,
        content: bytes | None = None,
        idempotency_key: IdempotencyKey = None,
    ) -> T:
        """Calls a route, and reads its answer as `model`. A write has the same idempotency key in all its attempts."""
        headers = {}
        if method != "GET" and idempotency_key is not False:
            headers["idempotency-key"] = _checked_key(random_key() if idempotency_key is None else idempotency_key)
        if json is not None:
            content, headers["content-type"] = plain_json(json), "application/json"
        elif content is not None:
            headers["content-type"] = "application/octet-stream"
        backoff = self.backoff()
        while True:
            try:
                async with self.attempt(
                    backoff, method, path, query=query, headers=headers, content=content
                ) as response:
                    return _read_as(model, await self.body_of(response), f"{method} {self.url}{path}")
            except CairnError as error:
                await backoff.after(error)

    def pages(self, model: type[T], path: str, query: Mapping[str, Any]) -> AsyncPages[T]:
        async def fetch(cursor: str | None) -> Page[T]:
            page = await self.request(_JsonPage, "GET", path, query={**query, "cursor": cursor})
            return Page(list(map(reader_of(model), page.items)), page.next_cursor)  # type: ignore[arg-type]

        return AsyncPages(fetch)

    @asynccontextmanager
    async def attempt(
        self,
        backoff: Backoff,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str],
        content: bytes | None = None,
    ) -> AsyncIterator[httpx.Response]:
        """Sends a request once. Any status but a success raises a `CairnError`, as does a failure to read the body."""
        url = request_url(self.url + path, query or {})
        target = f"{method} {self.url}{path}"
        headers = {**headers, "user-agent": "cairn-checkpoints-python"}
        if self.token:
            headers["authorization"] = f"Bearer {self.token}"
        with observe(self.on_request, method, path, backoff.attempt, len(content or b"")) as event:
            try:
                timeout = httpx.Timeout(self.timeout, pool=None)
                response = await self.io.send(method, url, headers=headers, content=content, timeout=timeout)
                try:
                    event.status, event.request_id = response.status_code, response.headers.get("x-request-id")
                    if not response.is_success:
                        raise error_of(target, response, await self.body_of(response))
                    yield response
                finally:
                    event.received_bytes = response.num_bytes_downloaded
                    await self.io.release(response)
                    # A response and its stream refer to each other. That would keep the request's body, such as a
                    # piece of a large file, in memory until the garbage collector next runs.
                    response.stream = httpx.ByteStream(b"")
            except httpx.TimeoutException as cause:
                raise RequestTimeoutError(f"{target} got no answer for {self.timeout} s") from cause
            except httpx.RequestError as cause:
                raise NetworkError(f"{target} failed: {str(cause) or type(cause).__name__}") from cause

    async def body_of(self, response: httpx.Response) -> bytes:
        async with aclosing(self.io.read(response)) as chunks:
            return b"".join([chunk async for chunk in chunks])

    def backoff(self) -> Backoff:
        return Backoff(self.io, self.retries)


class Routes:
    """A group of routes."""

    def __init__(self, http: Http) -> None:
        self._http = http


@dataclass
class _JsonPage:
    items: list[Any]
    next_cursor: str | None


def _read_as(model: type[T], body: bytes, target: str) -> T:
    try:
        json = parse_json(body)
        if not isinstance(json, dict):
            raise TypeError("It is not an object")
        result: T = reader_of(model)(json)  # type: ignore[arg-type]
    except (ValueError, TypeError, AttributeError) as cause:
        raise BadResponseError(f"The answer to {target} is not Cairn's", hint="Check the url.", status=200) from cause
    return result


def _checked_key(key: str) -> str:
    if key and key.isascii() and key.isprintable() and key == key.strip():
        return key
    raise BadRequestError(f"The idempotency key {key!r} must be printable ASCII, with no space at either end")
