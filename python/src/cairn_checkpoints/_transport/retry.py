from __future__ import annotations

import logging
import random

from ..errors import CairnError, DataCorruptError, NetworkError
from .io import Io

log = logging.getLogger("cairn_checkpoints")

_FIRST_DELAY = 0.25
_LONGEST_DELAY = 10
_LONGEST_RETRY_AFTER = 60
"""If `Retry-After` asks for more seconds than this, the error is raised to the caller instead."""
_jitter = random.SystemRandom()
"""It leaves the program's own random numbers as they would be without a retry."""


def is_transient(error: BaseException) -> bool:
    """Whether a failure is temporary. The request may have been carried out, and sending it again may succeed."""
    if not isinstance(error, CairnError) or isinstance(error, DataCorruptError):
        return False
    return isinstance(error, NetworkError) or error.status in (408, 429) or error.status >= 500


class Backoff:
    """Counts the failures of one request, and waits between its attempts."""

    def __init__(self, io: Io, retries: int) -> None:
        self._io = io
        self._retries = retries
        self._failures = 0

    @property
    def attempt(self) -> int:
        return self._failures + 1

    async def after(self, error: CairnError) -> None:
        """Waits until it is time for the next attempt, or raises `error` if there should be none."""
        asked = error.retry_after or 0
        is_hopeless = not is_transient(error) or error.code == "STORAGE_FULL" or asked > _LONGEST_RETRY_AFTER
        if is_hopeless or self._failures >= self._retries:
            raise error
        delay = asked + min(_LONGEST_DELAY, _FIRST_DELAY * 2 ** min(self._failures, 16)) * _jitter.uniform(0.25, 1)
        self._failures += 1
        log.info("%s. Retry %d of %d follows in %.1f s.", error.message, self._failures, self._retries, delay)
        await self._io.sleep(delay)

    def reset(self) -> None:
        """A download calls this when bytes arrive, so that only failures in a row count."""
        self._failures = 0
