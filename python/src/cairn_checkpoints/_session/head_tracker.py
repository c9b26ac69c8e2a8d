from __future__ import annotations

from .._base.options import UNSET, Unset, without_unset
from .._routes.checkpoints import AsyncCheckpoints
from .._transport.http import Json
from .._transport.retry import is_transient
from ..errors import CairnError, HeadMovedError
from ..models import Checkpoint

_MAX_UNCONFIRMED_SAVES = 8


class HeadTracker:
    """Tracks the head that this writer last saw, and sends it as `expectedHead`, to refuse a replaced worker's save.

    If an answer was lost, the head may have been moved by this writer's own save. That is checked before failing.
    """

    def __init__(self, checkpoints: AsyncCheckpoints) -> None:
        self.head: str | Unset | None = UNSET
        """The head's id, None if the session has none, or `UNSET` before the writer has looked."""
        self._checkpoints = checkpoints
        self._unconfirmed_saves: list[tuple[Json, str]] = []
        """The saves on `head` whose outcome is unknown, each with its idempotency key."""
        self._unconfirmed_restore: str | None = None

    def set_head(self, head: str | None) -> None:
        self.head = head
        self._unconfirmed_saves = []
        self._unconfirmed_restore = None

    async def save(self, fields: Json, idempotency_key: str) -> Checkpoint:
        """Saves on the tracked head, or on top of an unconfirmed save of this writer that has moved it."""
        request = fields | without_unset(expectedHead=self.head)
        try:
            return await self._checkpoints.save(request, idempotency_key=idempotency_key)
        except BaseException as error:
            if isinstance(error, HeadMovedError) and await self.accept_own_head(error.details.get("head")):
                return await self.save(fields, idempotency_key)
            if _may_have_been_applied(error) and self.head is not UNSET and request.get("moveHead") is not False:
                # When the list is full, keep the oldest and the newest. In an outage, the first most likely arrived.
                self._unconfirmed_saves[_MAX_UNCONFIRMED_SAVES - 1 :] = [(request, idempotency_key)]
            raise

    async def restore(self, id: str) -> Checkpoint:
        """Moves the head to `id`, if it is still the tracked one, or only this writer's unconfirmed calls moved it.

        Unlike this method, `save` does not accept the result of an unconfirmed restore. The caller was told that the
        restore failed and still has the state from before it, which must not be saved on top of the restored one.
        """
        expected = self.head
        while True:
            try:
                return await self._checkpoints.restore(id, expected_head=expected)
            except HeadMovedError as error:
                head = error.details.get("head")
                if head in (None, expected) or not (
                    head == self._unconfirmed_restore or await self.accept_own_head(head)
                ):
                    raise
                expected = head
            except BaseException as error:
                if _may_have_been_applied(error):
                    self._unconfirmed_restore = id
                raise

    async def accept_own_head(self, head: str | None) -> bool:
        """If one of the unconfirmed saves created `head`, tracks that head and returns true.

        It finds out by sending each save again with its idempotency key. That cannot create a checkpoint: if the save
        was applied, the server replays its answer, and if not, the server refuses it because the head has moved.
        """
        if head is None or head == self.head:
            return False
        for request, idempotency_key in self._unconfirmed_saves:
            try:
                if (await self._checkpoints.save(request, idempotency_key=idempotency_key)).id == head:
                    self.set_head(head)
                    return True
            except CairnError as error:
                if is_transient(error):
                    raise
        return False


def _may_have_been_applied(error: BaseException) -> bool:
    """A call that was cancelled or interrupted may have been too."""
    return is_transient(error) or not isinstance(error, CairnError)
