"""Writes JSON from which every value comes back equal, and refuses a value for which there is none."""

from __future__ import annotations

import base64
import enum
import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from ..errors import UnsavableValueError
from .instances import contents_of, is_model, model_field_json
from .tags import CONTENTS, KIND, ExactNumber, JsValue

Path = tuple[Any, ...]
"""The way to a value: the name of the whole, then keys and indexes."""

MAX_NESTING = 200
"""Deeper values would reach Python's limit on recursion."""
_MAX_QUICK_NESTING = 32
"""`_is_plain` gives up at this depth, which also ends its walk round a cycle."""
_PLAIN_LEAVES = {str, int, bool, type(None)}
_EXTENDED: tuple[type, ...] = (str, int, float, tuple)
_SURROGATE = re.compile("[\ud800-\udfff]")

dump_plain = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


def json_bytes(text: str) -> bytes:
    """The UTF-8 of JSON text. Half a surrogate pair has none, so it is written as an escape."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub(lambda half: f"\\u{ord(half[0]):04x}", text).encode()


def plain_json(value: object, name: str = "") -> bytes:
    """The JSON of a value for a place that holds no tags, such as `metadata`."""
    return json_bytes(JsonWriter(allows_tags=False, escapes_lookalikes=False).write(value, (name,)))


def unsavable(path: Path, description: str) -> UnsavableValueError:
    """The error for a value that cannot be saved. It names the value by its path, such as `state.tools[2].run`."""
    name, *keys = path
    steps = (f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{key!r}]" for key in keys)
    where = (name + "".join(steps)).removeprefix(".")
    return UnsavableValueError(
        f"The value at {where} cannot be saved: it is {description}",
        hint="Convert it to plain data first, or leave it out.",
        details={"path": where},
    )


def _datetime_tag(moment: datetime) -> tuple[str, str]:
    if moment.utcoffset() == timedelta(0) and moment.microsecond % 1000 == 0:
        return "Date", moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return "datetime", moment.isoformat()


def _in_order(items: set[Any] | frozenset[Any]) -> list[Any]:
    """A set's own order differs between processes, and the same value must give the same bytes."""
    return sorted(items, key=repr)


_TAGS: dict[type, Callable[[Any], tuple[str, Any]]] = {
    float: lambda number: ("number", json.dumps(number)),
    bytes: lambda data: ("Uint8Array", base64.b64encode(data).decode()),
    bytearray: lambda data: ("Uint8Array", base64.b64encode(data).decode()),
    set: lambda items: ("Set", _in_order(items)),
    frozenset: lambda items: ("frozenset", _in_order(items)),
    tuple: lambda items: ("tuple", list(items)),
    datetime: _datetime_tag,
    date: lambda day: ("date", day.isoformat()),
    time: lambda moment: ("time", moment.isoformat()),
    timedelta: lambda span: (
        "timedelta",
        {"days": span.days, "seconds": span.seconds, "microseconds": span.microseconds},
    ),
    Decimal: lambda number: ("Decimal", str(number)),
    UUID: lambda uuid: ("UUID", str(uuid)),
    JsValue: lambda value: (value.kind, value.contents),
}
"""The kind and the contents of the tag for each type that JSON has no form for."""


class JsonWriter:
    def __init__(self, *, allows_tags: bool = True, escapes_lookalikes: bool = True) -> None:
        self.tags = 0
        """How many tags have been written for values that JSON has no form for."""
        self.escapes = 0
        """How many dicts have been wrapped in a tag only because they look like one."""
        self._allows_tags = allows_tags
        self._escapes_lookalikes = escapes_lookalikes
        self._ancestors: dict[int, object] = {}

    def write(self, value: Any, path: Path) -> str:
        if _is_plain(value, 0):
            return dump_plain(value)
        with self.inside(value, path):
            return self._write_other(value, path)

    @contextmanager
    def inside(self, value: object, path: Path) -> Iterator[None]:
        """Notes that what is written meanwhile lies in `value`."""
        if id(value) in self._ancestors:
            raise unsavable(path, "a circular reference")
        if len(self._ancestors) >= MAX_NESTING:
            raise unsavable(path[:8], f"nested over {MAX_NESTING} levels deep")
        self._ancestors[id(value)] = value
        yield
        del self._ancestors[id(value)]

    def _write_other(self, value: Any, path: Path) -> str:
        kind = type(value)
        if kind is ExactNumber:
            return str(value.digits)
        if kind in _TAGS:
            return self._tag(*_TAGS[kind](value), value, path)
        contents = contents_of(value)
        if contents is not NotImplemented:
            return self.write(contents, path)
        if isinstance(value, enum.Enum) and (value == value.value or self._is_in_instance()):
            return self.write(value.value, path)
        # A subclass of a built-in, such as a `defaultdict` or a named tuple, is equal to the built-in that it loads as.
        if isinstance(value, dict):
            return self._dict(value, path)
        if isinstance(value, list):
            return f"[{','.join([self.write(item, (*path, index)) for index, item in enumerate(value)])}]"
        for built_in in _EXTENDED:
            if isinstance(value, built_in) and built_in(value) == value:
                return self.write(built_in(value), path)
        is_in_model = any(is_model(type(outer)) for outer in self._ancestors.values())
        if is_in_model and (text := model_field_json(value)) is not NotImplemented:
            return dump_plain(text)
        raise unsavable(path, f"an instance of {kind.__name__}")

    def _is_in_instance(self) -> bool:
        """Whether the value lies in a dataclass or a model, whose field will give it its type back."""
        return any(contents_of(outer) is not NotImplemented for outer in self._ancestors.values())

    def _dict(self, value: dict[Any, Any], path: Path) -> str:
        members = [(self.write(key, path), self.write(inner, (*path, key))) for key, inner in value.items()]
        if not all(isinstance(key, str) for key in value):
            self._count_tag("a dict with a key that is not a string", path)
            kind = "Map"
        elif KIND in value and self._escapes_lookalikes:
            self.escapes += 1
            kind = "object"
        else:
            return f"{{{','.join(f'{key}:{inner}' for key, inner in members)}}}"
        return _tag_json(kind, f"[{','.join(f'[{key},{inner}]' for key, inner in members)}]")

    def _tag(self, kind: str, contents: Any, value: object, path: Path) -> str:
        self._count_tag(repr(value) if isinstance(value, float) else f"an instance of {type(value).__name__}", path)
        return _tag_json(kind, self.write(contents, path))

    def _count_tag(self, description: str, path: Path) -> None:
        if not self._allows_tags:
            raise unsavable(path, f"{description}, and only plain JSON is kept there")
        self.tags += 1


def _tag_json(kind: str, contents: str) -> str:
    return f'{{"{KIND}":{dump_plain(kind)},"{CONTENTS}":{contents}}}'


def _is_plain(value: Any, depth: int) -> bool:
    """A quick test of whether `json` writes `value` exactly. It is much faster than `JsonWriter`'s own walk."""
    kind = type(value)
    if kind is dict:
        if KIND in value or not {str}.issuperset(map(type, value)):
            return False
        value = value.values()
    elif kind is not list:
        return kind in _PLAIN_LEAVES or (kind is float and math.isfinite(value))
    return depth < _MAX_QUICK_NESTING and all(
        type(inner) in _PLAIN_LEAVES or _is_plain(inner, depth + 1) for inner in value
    )
