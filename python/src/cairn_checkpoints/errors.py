"""The SDK's exceptions. Each has the API's `code` for its cause, whether the server found it or the SDK did."""

from __future__ import annotations

from typing import Any


class CairnError(Exception):
    """Any failure of the SDK."""

    code = "INTERNAL_SERVER_ERROR"
    status = 500
    """The HTTP status, or 0 if there was no answer."""

    def __init__(
        self,
        message: str,
        *,
        hint: str | None = None,
        details: dict[str, Any] | None = None,
        code: str | None = None,
        status: int | None = None,
        request_id: str | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        """What the caller can do about it."""
        self.details = details or {}
        self.code = code or self.code
        self.status = status or self.status
        self.request_id = request_id
        self.retry_after = retry_after
        """How many seconds the server asked the client to wait."""

    def __str__(self) -> str:
        return f"{self.message.rstrip('.')}. {self.hint}" if self.hint else self.message


class BadRequestError(CairnError):
    code, status = "BAD_REQUEST", 400


class UnsavableValueError(BadRequestError):
    """A value would not come back equal, so nothing was sent. `details["path"]` names it."""


class UnauthorizedError(CairnError):
    """The token is missing, wrong, expired or revoked."""

    code, status = "UNAUTHORIZED", 401


class ForbiddenError(CairnError):
    """The token lacks a scope, or is limited to another session."""

    code, status = "FORBIDDEN", 403


class QuotaExceededError(CairnError):
    code, status = "QUOTA_EXCEEDED", 403


class NotFoundError(CairnError):
    code, status = "NOT_FOUND", 404


class ConflictError(CairnError):
    """The request does not fit what is stored. This is the class of every 409."""

    code, status = "CONFLICT", 409


class HeadMovedError(ConflictError):
    """Another writer has moved the head, which is now `details["head"]`."""

    code = "HEAD_MOVED"


class PinnedError(ConflictError):
    code = "PINNED"


class BaseGoneError(ConflictError):
    """The server no longer has bytes that the request copies from."""

    code = "BASE_GONE"


class TooLargeError(CairnError):
    code, status = "TOO_LARGE", 413


class RateLimitedError(CairnError):
    code, status = "RATE_LIMITED", 429


class DataCorruptError(CairnError):
    code, status = "DATA_CORRUPT", 500


class UnavailableError(CairnError):
    code, status = "UNAVAILABLE", 503


class BadResponseError(CairnError):
    """Something other than Cairn answered, as it does when the URL is wrong."""

    code, status = "BAD_RESPONSE", 0


class NetworkError(CairnError):
    """The connection failed or broke. A write may have happened all the same."""

    code, status = "NETWORK_ERROR", 0


class RequestTimeoutError(NetworkError):
    """The server was silent for longer than `timeout`."""

    code = "TIMEOUT"
