"""Turns the values of one request into pieces, so that it sends no bytes that its session already holds."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

from .._base import limits
from .._base.options import without_none
from .._transport.http import Json
from ..errors import BaseGoneError
from .delta import Delta, delta_of
from .find_copies import MIN_COPY, Copy, find_copies
from .held import HeldParts
from .recent import HeldBytes, RecentValues, Source


@dataclass(frozen=True)
class Bases:
    """What a request may copy from."""

    held: HeldParts = field(default_factory=dict)
    """The last versions of the request's own parts."""
    related: Sequence[HeldParts] = ()
    """The parts of other checkpoints that the values may repeat."""
    recent: RecentValues | None = None
    """What this writer lately sent to the session.

    With it every value is sent as pieces, which stores them all together, so that later ones can share their bytes.
    Without it, only those are that repeat another.
    """
    read_more: Callable[[int], Awaitable[bool]] | None = None
    """Is told how many new bytes a plan has. It may add to `recent`, and then returns true to ask for another plan."""


class Sharing:
    """The sharing of one request, over all its attempts."""

    def __init__(self, values: Mapping[Source, bytes], bases: Bases) -> None:
        """Each value is named as the request's other values name it, and may copy from those before it."""
        self.pieced: dict[Source, Delta] = {}
        """The values that go as pieces."""
        self._sources: dict[Source, int] = {}
        self._values = values
        self._bases = bases
        self._refused: set[Source] = set()

    def sources_in(self, namespace: str) -> list[Json]:
        """The field `sources` of a request in this namespace, which they need not repeat."""
        short = (
            source._replace(namespace=None) if source.namespace == namespace else source for source in self._sources
        )
        return [without_none(**source._asdict()) for source in short]

    async def plan(self) -> None:
        """Finds the pieces and the sources of the next attempt."""
        self._find_pieces()
        read_more = self._bases.read_more
        while read_more and await read_more(sum(len(delta.new_bytes) for delta in self.pieced.values())):
            self._find_pieces()

    def _find_pieces(self) -> None:
        candidates = self._stored_bytes()
        shares_all = self._bases.recent is not None
        found: dict[Source, list[Copy]] = {}
        as_pieces = set(self._values if shares_all else ())
        for name, data in self._values.items():
            sources = [candidate.data for candidate in candidates]
            last = self._bases.held.get(name.part or "")
            base = next((index for index, source in enumerate(sources) if source is last.data), None) if last else None
            # With nothing but its own base to copy from, a part goes as a plain delta, and need not be searched.
            has_others = any(index != base and len(source) >= MIN_COPY for index, source in enumerate(sources))
            found[name] = find_copies(data, sources, base) if shares_all or has_others else []
            if any(copy.source != base for copy in found[name]):
                as_pieces.add(name)
                as_pieces.update(candidates[copy.source].source for copy in found[name])
            if name not in self._refused:
                candidates.append(HeldBytes(name, 0, data))

        numbers: dict[Source, int] = {}

        def piece_of(copy: Copy) -> list[int] | None:
            source, offset, _ = candidates[copy.source]
            if source not in numbers and len(numbers) == limits.SOURCES:
                return None
            return [numbers.setdefault(source, len(numbers)), offset + copy.offset, copy.length]

        self.pieced = {
            name: delta_of(data, found[name], piece_of) for name, data in self._values.items() if name in as_pieces
        }
        self._sources = numbers

    def stored(self, name: Source, stored_as: Source, namespace: str) -> None:
        """Records that the server has stored a value, and how later requests name it."""
        if self._bases.recent:
            pieced = self.pieced.get(name)
            self._bases.recent.add(stored_as, namespace, self._values[name], pieced.ops if pieced else None)

    def drop_refused(self, error: BaseGoneError) -> bool:
        """If `error` refuses some of the sources, leaves those out of the next plan, and returns true."""
        gone = {source for source, number in self._sources.items() if number in error.details.get("sources", ())}
        self._refused |= gone
        if self._bases.recent:
            self._bases.recent.forget(gone)
        return bool(gone)

    def _stored_bytes(self) -> list[HeldBytes]:
        """What the server is known to have, with the likeliest sources last."""
        bases = self._bases
        known = bases.recent.held() if bases.recent else []
        for parts in (*bases.related, bases.held):
            known += [HeldBytes(Source(part.checkpoint, name), 0, part.data) for name, part in parts.items()]
        # The same bytes may be held under several checkpoints. The last entry stays, since the newest expires last.
        newest_first: dict[int, HeldBytes] = {}
        for held in reversed(known):
            if held.source not in self._refused:
                newest_first.setdefault(id(held.data), held)
        return list(reversed(newest_first.values()))
