from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping
from datetime import date, datetime, timezone
from typing import Any
from urllib.parse import quote

import httpx

from .._base import limits
from .._values.writer import plain_json
from ..errors import BadRequestError, TooLargeError

_LOCAL = re.compile(r"(localhost|127\.[\d.]+|\[::1\])(:|/|$)", re.IGNORECASE)
_PRIVATE_NAME = re.compile(r"^(?!\d+$|0x)[^.]+$|\.(localhost|local|internal|home\.arpa)$")
"""Names that public DNS does not resolve. A bare number is none, because it is a way to write any address."""
_PRIVATE_NETWORKS = [
    ipaddress.ip_network(network)
    for network in (
        *("0.0.0.0/32", "127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16"),
        *("100.64.0.0/10", "::/127", "fc00::/7", "fe80::/10"),
    )
]


def base_url(given: str) -> str:
    """The server's address without a final slash. A bare `localhost:8787` is understood."""
    text = given.strip()
    scheme = "" if "://" in text else "http://" if _LOCAL.match(text) else "https://"
    try:
        url = httpx.URL(scheme + text)
        if url.scheme in ("http", "https") and url.host and "%" not in url.host and (url.port or 0) < 2**16:
            return str(url.copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")
    except httpx.InvalidURL:
        pass
    raise BadRequestError(f"The url {given!r} is not an http or https address")


def has_private_host(url: str) -> bool:
    """Whether a request to `url` stays on this machine or on a private network. It decides by the text alone."""
    host = httpx.URL(url).host.removesuffix(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return bool(_PRIVATE_NAME.search(host))
    address = getattr(address, "ipv4_mapped", None) or address
    return any(address in network for network in _PRIVATE_NETWORKS)


def path(template: str, *names: str) -> str:
    """Fills each `{}` of the template with a name, as exactly one segment."""
    for name in names:
        # URL parsing removes these segments, so the request would reach a different route.
        if not isinstance(name, str) or name in ("", ".", ".."):
            raise BadRequestError(f"{name!r} is not a valid name or id")
    return template.format(*map(_encode, names))


def request_url(address: str, query: Mapping[str, Any]) -> str:
    """A request's whole URL, within the length that Cloudflare accepts.

    A list of `part` names that does not fit is left out: it only narrows an answer, which then covers every part.
    """
    for sent in (query, {**query, "part": None}):
        url = address + _query_string(sent)
        if len(url) <= limits.URL_BYTES:
            return url
    raise TooLargeError(
        f"The request's URL would be over the limit of {limits.URL_BYTES} bytes",
        hint="Shorten its filters or names. A character outside ASCII takes up to 12 bytes there.",
    )


def _query_string(query: Mapping[str, Any]) -> str:
    """None is left out, lists repeat their parameter, times go as ISO 8601, and all else but strings as JSON."""
    pairs = [
        f"{name}={_encode(_query_text(name, value))}"
        for name, values in query.items()
        for value in (values if isinstance(values, (list, tuple)) else [values])
        if value is not None
    ]
    return f"?{'&'.join(pairs)}" if pairs else ""


def _query_text(name: str, value: object) -> str:
    if isinstance(value, datetime):
        return value.astimezone(timezone.utc).isoformat(timespec="milliseconds")
    if isinstance(value, date):
        return value.isoformat()
    return value if isinstance(value, str) else plain_json(value, name).decode()


def _encode(text: str) -> str:
    try:
        return quote(text, safe="")
    except UnicodeEncodeError:
        raise BadRequestError(f"{text!r} is not well-formed Unicode") from None
