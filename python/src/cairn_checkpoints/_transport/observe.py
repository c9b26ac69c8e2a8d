"""Tells the option `on_request` about each attempt at a request."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from .retry import log

_PARAMETERS = {"sessions": "session", "diff": "other"}
_PARAMETERS |= dict.fromkeys(("checkpoints", "shares", "tokens", "owners"), "id")
_PARAMETERS |= dict.fromkeys(("parts", "chunks", "attachments"), "name")
"""By a segment of a path, the parameter that follows it."""


@dataclass
class RequestEvent:
    """One attempt at a request, after its answer has been read or it has failed. It has no token, query or content."""

    method: str
    path: str
    attempt: int
    """1 for the first attempt, 2 for the first retry, and so on."""
    sent_bytes: int
    started_at: float
    """In seconds since 1970."""
    seconds: float = 0
    status: int = 0
    """0 if there was no answer."""
    request_id: str | None = None
    received_bytes: int = 0
    error: BaseException | None = None

    @property
    def route(self) -> str:
        """As the API's reference names it, such as `/v1/sessions/{session}/latest`."""
        route: list[str] = []
        for segment in self.path.split("/"):
            parameter = _PARAMETERS.get(route[-1]) if route else None
            route.append(f"{{{parameter}}}" if parameter else segment)
        return "/".join(route)


OnRequest = Callable[[RequestEvent], object]


@contextmanager
def observe(on_request: OnRequest | None, method: str, path: str, attempt: int, sent: int) -> Iterator[RequestEvent]:
    """Gives the event for the attempt to fill in, and reports it at the end."""
    event, start = RequestEvent(method, path, attempt, sent, time.time()), time.perf_counter()
    try:
        yield event
    except BaseException as error:
        # A stream that its reader has closed has not failed.
        event.error = None if isinstance(error, GeneratorExit) else error
        raise
    finally:
        event.seconds = time.perf_counter() - start
        log.debug("%s %s: %d, after %d bytes and %.3f s", method, path, event.status, sent, event.seconds)
        try:
            if on_request:
                on_request(event)
        except Exception:
            # It must not fail a save that has succeeded.
            log.exception("on_request failed")
