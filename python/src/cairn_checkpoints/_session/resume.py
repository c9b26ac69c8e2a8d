"""Decides whether a head may be resumed from."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from ..errors import CairnError, NotFoundError
from ..models import Checkpoint

StateVersion = str | float | None
Reason = Literal["no_session", "empty", "expired", "trace_mismatch", "version_mismatch", "stale"]

_GUARD_REASONS: dict[str, Reason] = {
    "TRACE_MISMATCH": "trace_mismatch",
    "VERSION_MISMATCH": "version_mismatch",
    "STALE": "stale",
}
_NUMBERED = re.compile(r"v?(\d+(?:\.\d+)*)")


@dataclass(frozen=True)
class FreshStart:
    """Why `load` gave None."""

    reason: Reason
    message: str
    head: str | None = None
    """The head that did not match. It has not been deleted."""


def fresh_start_of(error: CairnError) -> FreshStart:
    """Turns an error of `sessions.latest` into the reason why there is no head to resume from.

    Any other error is raised again, so that an outage is never mistaken for a fresh start.
    """
    if isinstance(error, NotFoundError) and "reason" in error.details:
        return FreshStart(error.details["reason"], error.message)
    if error.code not in _GUARD_REASONS:
        raise error
    return FreshStart(_GUARD_REASONS[error.code], error.message, error.details["head"])


def normal_version(version: StateVersion) -> StateVersion:
    """Versions are compared as text, and the server writes the number 2.0 as `2`."""
    return int(version) if isinstance(version, float) and version.is_integer() else version


def has_version(checkpoint: Checkpoint, wanted: StateVersion) -> bool:
    """True if none is wanted."""
    return wanted is None or (checkpoint.state_version is not None and str(checkpoint.state_version) == str(wanted))


def is_newer(version: StateVersion, than: StateVersion) -> bool:
    """Only numbers and texts like `v1.10` can be compared. Others give false."""
    if isinstance(version, (int, float)) and isinstance(than, (int, float)):
        return version > than
    one, other = (_NUMBERED.fullmatch(str(text)) for text in (version, than))
    return bool(one and other and [*map(int, one[1].split("."))] > [*map(int, other[1].split("."))])
