"""What a run stores besides its state: its input, a prompt that is cleared again, what a subgraph is given.

The next turn often makes these again, a little longer. A saver that ran the last turn still holds them, and copies from
them. For any other saver, each root checkpoint's metadata says where they are.
"""

from __future__ import annotations

import hashlib
import json
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from .._base.limits import KIB
from .._base.options import without_none
from .._client import Core
from .._content.find_copies import find_copies
from .._content.recent import RecentValues, Source, WholeValue
from .._transport.http import Json
from .._transport.turns import Turns
from ..errors import CairnError
from ._names import NAMESPACE_SEPARATOR, Address

_MIN_BYTES = 4 * KIB
"""Fewer bytes than this are not worth a request to read them."""
_MAX_BY_PRODUCTS = 4
_MAX_LOCATION_LENGTH = 512
"""With this limit on a location as JSON, the notes fit in the metadata."""
_MIN_NEW_SHARE = 1 / 4
"""A by-product is read only for a request that has at least this share of its size in new bytes."""

_Location = tuple[str, ...]
"""A part's checkpoint and name, or an attachment's namespace, key and name. It has no hash, which would outlive it."""


class _Note(NamedTuple):
    at: _Location
    size: int
    """How many of the by-product's bytes the state lacked."""
    old: bool = False
    """True once a later turn has begun."""


class ByProducts:
    """The by-products of one thread's present turn and of the one before."""

    def __init__(self) -> None:
        self._all: list[_Note] = []
        """The newest comes first."""
        self._unread: set[_Location] = set()
        """Those of another saver whose bytes are still to be read."""
        self._compared: set[_Location] = set()
        """The values that have been compared with the state."""
        self._reads = Turns()
        self._lock = threading.Lock()

    @property
    def notes(self) -> list[Json] | None:
        """The by-products as the metadata has them."""
        return [without_none(at=list(at), size=size, old=old or None) for at, size, old in self._all] or None

    def adopt(self, notes: object) -> None:
        """Takes over from the saver that wrote `notes` into a checkpoint's metadata."""
        valid = [note for note in map(_parse_note, notes if isinstance(notes, list) else []) if note]
        with self._lock:
            self._all = valid[:_MAX_BY_PRODUCTS]
            self._unread = {note.at for note in self._all}

    def begin_turn(self) -> None:
        with self._lock:
            self._all = [note._replace(old=True) for note in self._all if not note.old]

    def find(
        self, address: Address, values: Iterable[WholeValue], state: Mapping[str, bytes], above: Sequence[bytes]
    ) -> None:
        """Looks among `values` for those that the checkpoint at `address` leaves behind.

        `state` is its parts, by name, and `above` those of the graphs above it.
        """
        large = {_location_of(value): value for value in values if len(value.data) >= _MIN_BYTES}
        sources = [*above, *state.values()]
        present = set(map(id, sources))
        next_versions: dict[str | None, int] = {name: index for index, name in enumerate(state, len(above))}
        with self._lock:
            self._compared &= large.keys()
            due = [
                (at, value)
                for at, value in large.items()
                if at not in self._compared and id(value.data) not in present and _precedes(value, address)
            ]
            self._compared.update(at for at, _ in due)
            # A part that stayed unchanged lies in several checkpoints.
            distinct = {id(value.data): (at, value) for at, value in due}.values()
            # Of two values with the same bytes the first is noted, and a part is the quicker to read.
            for at, (source, _, data) in sorted(distinct, key=lambda item: item[1].source.part is None):
                copies = find_copies(data, sources, next_versions.get(source.part))
                size = len(data) - sum(copy.length for copy in copies)
                if size >= _MIN_BYTES and len(json.dumps(at)) <= _MAX_LOCATION_LENGTH:
                    self._all = [_Note(at, size), *self._all][:_MAX_BY_PRODUCTS]
                    sources.append(data)

    def reader(self, client: Core, session: str, recent: RecentValues) -> Callable[[int], Awaitable[bool]]:
        """For one request, the function that reads into `recent` a by-product that may spare it some new bytes.

        That returns false if there is none left. One that another thread has read since the request began still counts,
        because the request may have been planned without it.
        """
        with self._lock:
            untried = [note for note in self._all if note.at in self._unread]

        async def read_one(new_bytes: int) -> bool:
            note = next((note for note in untried if new_bytes >= max(_MIN_BYTES, _MIN_NEW_SHARE * note.size)), None)
            if note is None:
                return False
            untried.remove(note)
            async with self._reads.take(client.http.io):
                if note.at in self._unread:
                    # It may have expired. The request then sends those bytes itself.
                    with suppress(CairnError):
                        await _read_into(recent, client, session, note.at)
                    self._unread.discard(note.at)
            return True

        return read_one


def _precedes(value: WholeValue, address: Address) -> bool:
    """Whether the checkpoint at `address` comes after a value, and so would hold its bytes if the state took them."""
    # Keys sort by time. Writes can be stored while earlier checkpoints still wait to be saved.
    if value.source.key is not None and value.source.key >= address.key:
        return False
    is_within = (value.namespace + NAMESPACE_SEPARATOR).startswith(address.namespace + NAMESPACE_SEPARATOR)
    return is_within or not address.namespace


def _location_of(value: WholeValue) -> _Location:
    source = value.source
    if source.part is not None:
        return source.checkpoint or "", source.part
    return value.namespace, source.key or "", source.attachment or ""


def _parse_note(note: object) -> _Note | None:
    match note:
        case {"at": [str(), str()] | [str(), str(), str()] as at, "size": int(size), **rest}:
            return _Note(tuple(at), size, bool(rest.get("old")))
    return None


async def _read_into(recent: RecentValues, client: Core, session: str, at: _Location) -> None:
    match at:
        case (checkpoint, part):
            recent.add_earlier(Source(checkpoint, part), await client.checkpoints.read_part(checkpoint, part))
        case (namespace, key, name):
            if found := await client.checkpoints.list(session=session, namespace=namespace, key=key, limit=1).first():
                data = await client.checkpoints.read_attachment(found.id, name)
                source = Source(namespace=namespace, key=key, attachment=name, sha256=hashlib.sha256(data).hexdigest())
                recent.add_earlier(source, data)
