"""Reads the server's answer: the model that it holds, or the error that it reports."""

from __future__ import annotations

import dataclasses
import re
import time
import types
import typing
from collections.abc import Callable
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any

import httpx

from .. import errors
from .._base.options import camel_case
from .._values.tags import parse_json, parse_time

_ERRORS: dict[str, type[errors.CairnError]] = {
    kind.code: kind
    for kind in vars(errors).values()
    if isinstance(kind, type) and issubclass(kind, errors.CairnError) and "code" in vars(kind)
}

_CLOUDFLARE_NUMBER = re.compile(r"(?:error[ _-]code\W{1,4}|\bError )(1\d{3})\b", re.IGNORECASE)
_FIREWALL = "A firewall or bot rule of the domain refused it. Exempt Cairn's address from that rule."
_NO_WORKER = "No Worker answers at this address. Check the url."
_CLOUDFLARE_HINTS = {
    1010: "Cloudflare refuses this User-Agent. Turn off the domain's Browser Integrity Check.",
    1015: "A rate limiting rule of the domain refused it.",
    1020: _FIREWALL,
    1027: "The Free plan's requests for today are used up. Cairn needs Workers Paid.",
    1042: _NO_WORKER,
    1101: "The Worker crashed. Its log says why.",
    1102: "The Worker ran out of CPU time or memory, perhaps after the work was done. Cairn needs Workers Paid.",
    403: _FIREWALL,
    404: _NO_WORKER,
}


def error_of(target: str, response: httpx.Response, body: bytes) -> errors.CairnError:
    """The error for an answer that is not a success, whether Cairn sent it or something in front of it did."""
    status, headers = response.status_code, response.headers
    retry_after = _retry_after(headers.get("retry-after", ""))
    try:
        error = parse_json(body)["error"]
        if error["message"].startswith("There is no route"):
            # Its code is NOT_FOUND, which callers take to mean that a session or a checkpoint is missing.
            return errors.BadResponseError(f"{target} is no route of this server", hint="Check the url.", status=status)
        return _ERRORS.get(error["code"], errors.ConflictError if status == 409 else errors.CairnError)(
            error["message"],
            code=error["code"],
            request_id=error["requestId"],
            hint=error.get("hint"),
            details=error.get("details"),
            status=status,
            retry_after=retry_after,
        )
    except (ValueError, LookupError, TypeError, AttributeError):
        pass

    sender, details = "but not by Cairn", {}
    hint = "The proxy wants a user and a password." if status == 407 else "Check the url."
    if "cf-ray" in headers or headers.get("server", "").lower() == "cloudflare":
        found = _CLOUDFLARE_NUMBER.search(body.decode(errors="replace"))
        number = int(found[1]) if found else None
        sender = f"by Cloudflare itself{f' (its error {number})' if number else ''}, not by Cairn"
        hint = _CLOUDFLARE_HINTS.get(number or status, "Try again." if status >= 500 else hint)
        details = {"cloudflareError": number, "ray": headers.get("cf-ray")}
    if "location" in headers:
        hint = f"It redirects to {headers['location']}. Set the url to the server's own address."
    message = f"{target} was answered with status {status}, {sender}"
    return _foreign_error(status)(message, hint=hint, details=details, status=status, retry_after=retry_after)


def _foreign_error(status: int) -> type[errors.CairnError]:
    """Never `NotFoundError`: a wrong URL would pass for an empty session, and the agent would start from nothing."""
    if status == 429:
        return errors.RateLimitedError
    if status in (413, 414):
        return errors.TooLargeError
    return errors.UnavailableError if status >= 500 else errors.BadResponseError


def _retry_after(header: str) -> float | None:
    try:
        is_number = re.fullmatch(r"[\d.]+", header)
        return max(0, float(header) if is_number else parsedate_to_datetime(header).timestamp() - time.time())
    except ValueError:
        return None


def declared_length(response: httpx.Response) -> int | None:
    """How many bytes the body should give, if the headers say."""
    length = response.headers.get("content-length")
    is_compressed = response.headers.get("content-encoding", "identity") != "identity"
    return None if length is None or is_compressed else int(length)


@cache
def reader_of(hint: Any) -> Callable[[Any], Any]:
    """The function that turns the API's JSON into the type `hint`. It ignores fields that a newer server has added."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint is datetime:
        return parse_time
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        fields = [(name, camel_case(name), reader_of(inner)) for name, inner in typing.get_type_hints(hint).items()]
        return lambda json: hint(**{name: read(json[key]) for name, key, read in fields if key in json})
    if origin not in (list, dict, types.UnionType):
        return _unchanged
    read = reader_of(arguments[-1] if origin is dict else arguments[0])
    if read is _unchanged:
        return _unchanged
    if origin is list:
        return lambda json: [read(item) for item in json]
    if origin is dict:
        return lambda json: {name: read(inner) for name, inner in json.items()}
    return lambda json: None if json is None else read(json)


def _unchanged(json: Any) -> Any:
    return json
