"""Reads JSON, plain or tagged.

Tagged JSON holds the values that JSON has no form for. Each is written as `{"$cairn": KIND, "$value": CONTENTS}`. Only
a document that is declared as tagged is searched for tags. The format is shared with the TypeScript SDK, and
`test/vectors/values.json` has an example of each kind.
"""

from __future__ import annotations

import base64
import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

KIND = "$cairn"
CONTENTS = "$value"


class ExactNumber(float):
    """A JSON number that a float would change, such as a decimal of 25 digits. It is saved again with its `digits`."""

    digits: str

    def __new__(cls, digits: str) -> ExactNumber:
        number = super().__new__(cls, digits)
        number.digits = digits
        return number


@dataclass(frozen=True)
class JsValue:
    """A JavaScript value that Python has no type for, such as a `RegExp`. It is saved again as it was."""

    kind: str
    contents: Any


def parse_json(text: str | bytes, *, tagged: bool = False) -> Any:
    return json.loads(text, parse_float=_parse_float, object_hook=_revive if tagged else None)


def parse_time(text: str) -> datetime:
    # Before Python 3.11, `fromisoformat` does not know the Z.
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def _parse_float(digits: str) -> float:
    number = float(digits)
    written = repr(number)
    return number if written == digits or Decimal(written) == Decimal(digits) else ExactNumber(digits)


def _distinct(make: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Wraps `set` or `dict`. JavaScript tells apart some keys that Python does not, such as 1 and true."""

    def make_whole(items: list[Any]) -> Any:
        made = make(items)
        if len(made) != len(items):
            raise ValueError("Two keys are equal")
        return made

    return make_whole


_MAKERS: dict[str, Callable[[Any], Any]] = {
    "undefined": lambda _: None,
    "number": float,
    "bigint": int,
    # An object that has a `$cairn` key of its own.
    "object": dict,
    "object without prototype": dict,
    "Date": parse_time,
    "Map": _distinct(dict),
    "Set": _distinct(set),
    "Uint8Array": base64.b64decode,
    "Buffer": base64.b64decode,
    "ArrayBuffer": base64.b64decode,
    "tuple": tuple,
    "frozenset": frozenset,
    "datetime": parse_time,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "timedelta": lambda fields: timedelta(**fields),
    "Decimal": Decimal,
    "UUID": UUID,
}


def _revive(members: dict[str, Any]) -> Any:
    if KIND not in members:
        return members
    kind, contents = str(members.pop(KIND)), members.pop(CONTENTS, None)
    try:
        value = _MAKERS[kind](contents)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
        # The kind has no Python type, or this value of it has none: a set of objects, or an invalid date.
        value = JsValue(kind, contents)
    if not members:
        return value
    # A fork's merge patch has added members to the tag. Such a patch adds to an object, and replaces any other value.
    return {**value, **members} if kind.startswith("object") else members
