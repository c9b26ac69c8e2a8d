"""Adds items to a part that is a JSON array, without its earlier items."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, replace

from .._routes.checkpoints import AsyncCheckpoints
from .._routes.uploads import AsyncUploads, Carrier
from .._transport.http import Http, Json
from .._values.parts import TAGGED, encode_value, kind_of
from .._values.writer import JsonWriter, json_bytes
from ..errors import BadRequestError
from ..models import Checkpoint

_END_BYTES = 256
"""So much of a part's end is read to find its closing bracket."""
_ARRAY_END = re.compile(rb"([^ \t\r\n])[ \t\r\n]*(\][ \t\r\n]*)\Z")


def cannot_append(name: str, why: str) -> BadRequestError:
    return BadRequestError(f"Cannot append to the part {name!r}: {why}", hint="Give the whole part to save().")


class Items:
    """The items of one call of `append`, serialised when it was made."""

    def __init__(self, name: str, items: object) -> None:
        if not isinstance(items, (list, tuple)):
            raise cannot_append(name, "the items must be a list")
        self.name = name
        self.part = encode_value(name, list(items))
        """The items as a part of their own."""
        self._tagged = json_bytes(JsonWriter().write(list(items), (name,)))

    def json_for(self, content_type: str) -> bytes:
        """Their JSON without its brackets, as a part of this type needs it."""
        if content_type.endswith(TAGGED):
            return self._tagged[1:-1]
        if self.part.json is None or self.part.json.tagged:
            raise cannot_append(self.name, "it is plain JSON, and the items hold a value that is not")
        return self.part.json.data[1:-1]


@dataclass(frozen=True)
class _ArrayEnd:
    """Where items go in a stored JSON array."""

    content_type: str
    at: int
    """The offset of its closing bracket."""
    rest: int
    """How many bytes there are from that on."""
    is_empty: bool


class Appender:
    """Remembers where each array ends in the handle's last checkpoint, so that only the first append has to ask."""

    def __init__(self, http: Http) -> None:
        self._http = http
        self._checkpoint: str | None = None
        self._ends: dict[str, _ArrayEnd] = {}

    async def append(self, head: str, items: Items, save: Callable[[Json | None], Awaitable[Checkpoint]]) -> Checkpoint:
        """Calls `save` with the delta that adds the items to their part in `head`, or with None if it has no part."""
        name = items.name
        end = (self._checkpoint == head and self._ends.get(name)) or await self._find_end(head, name)
        if not end:
            return await save(None)
        json = items.json_for(end.content_type)
        added = b"," + json if json and not end.is_empty else json
        content = await Carrier(AsyncUploads(self._http)).carry(name, added)
        # The closing bracket is copied, and not sent again, so that the items lie one after another in the log.
        delta = {"base": head, "ops": [[0, end.at], len(added), [end.at, end.rest]]}
        saved = await save({**content, "contentType": end.content_type, "delta": delta})
        self._ends[name] = replace(end, at=end.at + len(added), is_empty=end.is_empty and not added)
        return saved

    def saved(self, checkpoint: Checkpoint, changed: Collection[str]) -> None:
        """Records a save of the handle. It keeps what is known of the arrays that the save took from its parent."""
        kept = checkpoint.parts.keys() - changed if checkpoint.parent == self._checkpoint else set()
        self._ends = {name: end for name, end in self._ends.items() if name in kept}
        self._checkpoint = checkpoint.id

    async def _find_end(self, head: str, name: str) -> _ArrayEnd | None:
        checkpoints = AsyncCheckpoints(self._http)
        part = (await checkpoints.get(head)).parts.get(name)
        if not part:
            return None
        is_json = part.size > 0 and kind_of(part.content_type) == "json"
        last = await checkpoints.read_part(head, name, offset=max(0, part.size - _END_BYTES)) if is_json else b""
        # JSON that ends in a bracket is an array.
        found = _ARRAY_END.search(last)
        if not found:
            raise cannot_append(name, "it is not a JSON array")
        before, closing = found.groups()
        return _ArrayEnd(part.content_type, part.size - len(closing), len(closing), before == b"[")
