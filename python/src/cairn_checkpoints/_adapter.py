"""What the adapters share."""

from __future__ import annotations

from collections.abc import Awaitable
from typing import TypeVar

from ._client import ClientOptions, Core
from ._routes.sessions import is_missing_sub_session
from .errors import CairnError, NotFoundError

T = TypeVar("T")

RETRIES = 9
"""The frameworks give up after one failed write, so adapters retry for longer than the SDK does: up to about 45 s."""


def with_adapter_defaults(options: ClientOptions) -> ClientOptions:
    return {"retries": RETRIES, **options}


async def unless_missing(request: Awaitable[T], client: Core, session: str, *, limited: bool) -> T | None:
    """The result of a request about one session, or None if the session or the checkpoint does not exist.

    Set `limited` if the token may be limited to a parent session, because a missing sub-session is then forbidden.
    """
    try:
        return await request
    except CairnError as error:
        if isinstance(error, NotFoundError) or (
            limited and await is_missing_sub_session(error, client.sessions, session)
        ):
            return None
        raise
