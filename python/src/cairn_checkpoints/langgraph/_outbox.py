"""Sends pending writes in as few requests as it can.

LangGraph hands over a step's writes and then, without waiting for them, the checkpoint that follows. So writes wait for
a moment, and for any request of their namespace that is under way, and then travel with that checkpoint if it has come.
`send` returns only once the server has the writes.

Nothing runs in the background. Each waiting caller watches the queue, and the first whose wait is over makes the
request, for the others too.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from .._base import limits
from .._base.limits import MIB
from .._content.attachments import Attachment
from .._content.held import Place
from .._transport.io import Io
from .._transport.retry import is_transient
from ..errors import BadRequestError, CairnError, TooLargeError

T = TypeVar("T")
Request = Callable[[Sequence[Attachment]], Awaitable[T]]

REQUEST_BYTES = 6 * MIB
"""The most bytes of attachments that one request carries. JSON escaping at most doubles them."""
_REQUEST_ATTACHMENTS = 256
_LINGER_SECONDS = 0.025
"""How long writes wait for their checkpoint while no request is under way."""
_MAX_WAIT_SECONDS = 1


@dataclass(eq=False)
class _Delivery:
    """The attachments of one call, which are stored all at once or not at all."""

    attachments: Sequence[Attachment]
    taken: Future[None] = field(default_factory=Future)
    stored: Future[bool] = field(default_factory=Future)
    """False if the request that took it was refused or cancelled, so that its own caller must send it alone."""


@dataclass
class _Queue:
    users: int = 0
    waiting: list[_Delivery] = field(default_factory=list)
    under_way: list[Future[None]] = field(default_factory=list)


class Outbox:
    def __init__(self) -> None:
        # Sync and async calls have separate queues. A sync call that waited for an async one might block its loop.
        self._queues: dict[tuple[int, Place], _Queue] = {}
        self._lock = threading.Lock()

    async def send(
        self, io: Io, place: Place, attachments: Sequence[Attachment], attach: Request[None], *, lingers: bool
    ) -> None:
        """Stores attachments that have one key and fit in one request. Set `lingers` if a checkpoint may follow."""
        delivery = _Delivery(attachments)
        with self._queue(io, place) as queue:
            with self._lock:
                queue.waiting.append(delivery)
            try:
                await self._wait_to_be_taken(io, queue, delivery, lingers)
            except BaseException:
                with self._lock:
                    queue.waiting = [other for other in queue.waiting if other is not delivery]
                raise
            if taken := self._take(queue, max_keys=1, first=delivery):
                with self._request(queue):
                    await _carry(taken, attach, has_own_content=False)
                return
            await io.wait(delivery.stored)
            if not delivery.stored.result():
                await attach(attachments)

    @contextmanager
    def saving(self, io: Io, place: Place) -> Iterator[Callable[[Request[T]], Awaitable[T]]]:
        """Announces a save. It gives the function that runs the save's request, with the attachments that wait."""
        with self._queue(io, place) as queue, self._request(queue):
            yield lambda save: _carry(self._take(queue, limits.ATTACHMENT_KEYS_PER_SAVE), save, has_own_content=True)

    async def _wait_to_be_taken(self, io: Io, queue: _Queue, delivery: _Delivery, lingers: bool) -> None:
        deadline = time.monotonic() + _MAX_WAIT_SECONDS
        while not delivery.taken.done() and (left := deadline - time.monotonic()) > 0:
            if under_way := queue.under_way[:1]:
                await io.wait(under_way[0], left)
                continue
            if lingers:
                await io.wait(delivery.taken, _LINGER_SECONDS)
            if not queue.under_way:
                return

    def _take(self, queue: _Queue, max_keys: int, first: _Delivery | None = None) -> list[_Delivery]:
        """Takes as many deliveries as fit in one request, from `first` on. None, if that has been taken already."""
        with self._lock:
            if first and first not in queue.waiting:
                return []
            taken: list[_Delivery] = []
            attachments: list[Attachment] = []
            for delivery in sorted(queue.waiting, key=lambda other: other is not first):
                attachments += delivery.attachments
                if taken and not _fit_in_request(attachments, max_keys):
                    break
                taken.append(delivery)
            queue.waiting = [delivery for delivery in queue.waiting if delivery not in taken]
        for delivery in taken:
            delivery.taken.set_result(None)
        return taken

    @contextmanager
    def _queue(self, io: Io, place: Place) -> Iterator[_Queue]:
        with self._lock:
            queue = self._queues.setdefault((id(io), place), _Queue())
            queue.users += 1
        try:
            yield queue
        finally:
            with self._lock:
                queue.users -= 1
                if queue.users == 0:
                    del self._queues[id(io), place]

    @contextmanager
    def _request(self, queue: _Queue) -> Iterator[None]:
        ended: Future[None] = Future()
        queue.under_way.append(ended)
        try:
            yield
        finally:
            queue.under_way.remove(ended)
            ended.set_result(None)


def _fit_in_request(attachments: Sequence[Attachment], max_keys: int) -> bool:
    return (
        len({attachment.key for attachment in attachments}) <= max_keys
        and len({attachment.source for attachment in attachments}) == len(attachments) <= _REQUEST_ATTACHMENTS
        and sum(len(attachment.data) for attachment in attachments) <= REQUEST_BYTES
    )


async def _carry(deliveries: list[_Delivery], request: Request[T], *, has_own_content: bool) -> T:
    """Sends deliveries in one request, and tells their callers how it went.

    A request that has no content of its own is made for its first delivery. If a request is refused, the fault may lie
    with what it carried for others, so it is made again without that.
    """
    own, others = ([], deliveries) if has_own_content else (deliveries[0].attachments, deliveries[1:])
    is_stored, outage = False, None
    try:
        result = await request([*own, *(attachment for other in others for attachment in other.attachments)])
        is_stored = True
        return result
    except CairnError as error:
        outage = error if is_transient(error) else None
        if not (others and isinstance(error, (BadRequestError, TooLargeError))):
            raise
    finally:
        for other in others:
            if outage:
                other.stored.set_exception(outage)
            else:
                other.stored.set_result(is_stored)
    return await request(own)
