"""The bytes that the saver knows each thread to hold.

LangGraph hands over the same text many times: as the input, as a node's write, in a channel, in a `Send`, and again in
every subgraph. Each request copies from these, so that the text is sent and stored once.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from .._base.lru import Lru
from .._client import Core
from .._content.attachments import Attachment
from .._content.held import HeldParts, Place
from .._content.recent import RecentValues, Source, WholeValue
from .._content.sharing import Bases
from .._transport.http import Json
from ._by_products import ByProducts
from ._cache import CheckpointCache
from ._names import NAMESPACE_SEPARATOR, Address


@dataclass(frozen=True)
class Thread:
    recent: RecentValues = field(default_factory=RecentValues)
    by_products: ByProducts = field(default_factory=ByProducts)


class ThreadBytes:
    def __init__(self, cache: CheckpointCache, max_bytes: int) -> None:
        self._cache = cache
        self._threads: Lru[str, Thread] = Lru(max_bytes)

    @contextmanager
    def of(self, session: str) -> Iterator[Thread]:
        """What is known of a thread, for work that may add to it."""
        thread = self._threads.get(session)
        if thread is None:
            thread = Thread()
            self._threads.set(session, thread, thread.recent.size)
        try:
            yield thread
        finally:
            if self._threads.get(session) is thread:
                self._threads.set(session, thread, thread.recent.size)

    @contextmanager
    def bases(self, client: Core, place: Place, held: HeldParts | None = None) -> Iterator[Bases]:
        """What a request may copy from.

        That is the thread's recent values and by-products, and the last checkpoints of its graph and of those above it.
        """
        session, namespace = place
        related = self._last_parts(session, [*_namespaces_above(namespace), namespace])
        with self.of(session) as thread:
            read_more = thread.by_products.reader(client, session, thread.recent)
            yield Bases(held or {}, related, thread.recent, read_more)

    def by_products_at(
        self, address: Address, state: Mapping[str, bytes], attachments: Sequence[Attachment]
    ) -> list[Json] | None:
        """Finds the by-products that a checkpoint leaves behind, and returns the notes for its metadata.

        `state` is its parts, and `attachments` go with its save.
        """
        session, namespace = address.place
        last = self._cache.last(address.place)
        values = [
            WholeValue(Source(part.checkpoint, name), namespace, part.data)
            for name, part in (last.parts.items() if last else ())
        ]
        values += [WholeValue(attachment.source, namespace, attachment.data) for attachment in attachments]
        graphs_above = self._last_parts(session, _namespaces_above(namespace))
        above = [part.data for parts in graphs_above for part in parts.values()]
        with self.of(session) as thread:
            thread.by_products.find(address, thread.recent.whole() + values, state, above)
            return None if namespace else thread.by_products.notes

    def drop(self, session: str) -> None:
        self._threads.delete(session)

    def _last_parts(self, session: str, namespaces: Iterable[str]) -> list[HeldParts]:
        return [raw.parts for namespace in namespaces if (raw := self._cache.last((session, namespace)))]


def _namespaces_above(namespace: str) -> list[str]:
    """The namespaces of the graphs that called this one, from the root down."""
    levels = namespace.split(NAMESPACE_SEPARATOR) if namespace else []
    return [NAMESPACE_SEPARATOR.join(levels[:depth]) for depth in range(len(levels))]
