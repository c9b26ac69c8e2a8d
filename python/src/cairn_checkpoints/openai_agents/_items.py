"""An item is a line of JSON. One that holds other values, such as bytes, is tagged JSON after a space."""

from __future__ import annotations

import base64
import json
from collections.abc import Sequence
from typing import Any, cast

from agents import TResponseInputItem

from .._values.tags import parse_json
from .._values.writer import JsonWriter, json_bytes

_TAGGED_LINE = b" "
_BYTES_KEY_END = b'$bytes"'
"""In a line that is not tagged, the TypeScript adapter writes bytes as `{"$bytes": BASE64}`.

It gives one more `$` to an item's own key that looks like that. Here such an item gets a tagged line.
"""


def encode_items(items: Sequence[TResponseInputItem]) -> list[bytes]:
    if not isinstance(items, (list, tuple)):
        raise TypeError(f"The items must be a list, not a {type(items).__name__}")
    lines = []
    for index, item in enumerate(items):
        writer = JsonWriter()
        line = json_bytes(writer.write(item, ("items", index)))
        lines.append(_TAGGED_LINE + line if writer.tags or writer.escapes or _BYTES_KEY_END in line else line)
    return lines


def decode_item(line: bytes) -> TResponseInputItem:
    is_tagged = line.startswith(_TAGGED_LINE)
    may_have_bytes = _BYTES_KEY_END in line and not is_tagged
    item = json.loads(line, object_hook=_revive_bytes) if may_have_bytes else parse_json(line, tagged=is_tagged)
    return cast(TResponseInputItem, item)


def _revive_bytes(members: dict[str, Any]) -> object:
    if isinstance(members.get("$bytes"), str):
        return base64.b64decode(members["$bytes"])
    return {(key.removeprefix("$") if key.lstrip("$") == "bytes" else key): value for key, value in members.items()}
