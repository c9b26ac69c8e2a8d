import enum
import math
import random
from collections import defaultdict, namedtuple
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Literal
from uuid import UUID

import pydantic
import pytest

from cairn_checkpoints import ExactNumber, JsValue, UnsavableValueError
from cairn_checkpoints._values.incremental import write_json
from cairn_checkpoints._values.instances import build
from cairn_checkpoints._values.parts import decode_value, encode_value
from support import messages, vectors

VALUES = {
    "plain JSON": {"a": [1, -2.5, True, None, "é😀\n\0"], "b": {}},
    "text": "héllo 😀\n",
    "empty text": "",
    "half a surrogate pair": "a\ud83d",
    "bytes": b"abc",
    "a large integer": [9007199254740993, -123456789012345678901234567890],
    "a long decimal": [ExactNumber("0.1234567890123456789012345")],
    "a key like a tag": {"$cairn": "Set", "$value": [1]},
    "a key like a tag, beside a tag": [{"$cairn": "Set"}, set()],
    "NaN": {"v": math.nan},
    "minus infinity": {"v": -math.inf},
    "nested bytes": {"v": b"\0\xff"},
    "a set": {"v": {1, 2}},
    "a map": {"v": {1: "one", None: "none"}},
    "an instant": {"v": datetime(2026, 1, 2, 3, 4, 5, 678000, timezone.utc)},
    "a regular expression": {"v": JsValue("RegExp", {"source": "a+", "flags": "g", "lastIndex": 0})},
    "a set of objects": {"v": JsValue("Set", [{"a": 1}])},
    "undefined": {"v": None},
    "a small bigint": {"v": 7},
    "a Buffer": {"v": b"\0\xff"},
    "a typed array": b"abc",
    "a tuple": {"v": (1, "a")},
    "a frozen set": {"v": frozenset([1])},
    "a time with a zone": {"v": datetime(2026, 1, 2, 3, 4, 5, 678901, timezone(timedelta(hours=1)))},
    "a time without a zone": {"v": datetime(2026, 1, 2, 3, 4, 5)},
    "a day": {"v": date(2026, 1, 2)},
    "a time of day": {"v": time(3, 4, 5)},
    "a duration": {"v": timedelta(1, 2, 3)},
    "a Decimal": {"v": Decimal("19.90")},
    "a UUID": {"v": UUID(int=1)},
}


def round_trip(value, content_type=None):
    part = encode_value("state", value, content_type)
    return decode_value(part.source, part.content_type)


@pytest.mark.parametrize("vector", vectors("values"), ids=lambda vector: vector["name"])
def test_the_stored_forms_are_those_of_the_typescript_sdk(vector):
    value, stored = VALUES[vector["name"]], vector["stored"].encode()
    loaded = decode_value(stored, vector["contentType"])
    assert repr(loaded) == repr(value)
    if "python" in vector["writtenBy"]:
        for written in (encode_value("part", value), encode_value("part", loaded)):
            assert (written.source, written.content_type) == (stored, vector["contentType"])


class Level(enum.IntEnum):
    HIGH = 2


class Colour(enum.Enum):
    RED = "red"


def test_subclasses_of_built_ins_come_back_equal():
    value = [defaultdict(list, a=[1]), namedtuple("Point", "x y")(1, 2), Level.HIGH, {(1, 2): {frozenset([3])}}, -0.0]
    assert round_trip(value) == value


@pytest.mark.parametrize("value", ["text", b"\xff", {"a": 1}, {"a": {1}}])
@pytest.mark.parametrize("content_type", ["application/json", "text/csv", "image/png", "text/plain; cairn=json"])
def test_a_content_type_never_changes_what_a_part_loads_as(value, content_type):
    assert round_trip(value, content_type) == value


def nested(levels):
    value = []
    for _ in range(levels):
        value = [value]
    return value


def circular():
    value = {}
    value["self"] = value
    return value


class Login(pydantic.BaseModel):
    password: pydantic.SecretStr


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"tools": [1, {"run": len}]}, r"state\.tools\[1\]\.run .* builtin_function_or_method"),
        ({"odd key": object()}, r"state\['odd key'\] .* an instance of object"),
        ({"colour": Colour.RED}, r"state\.colour .* Colour"),
        (PurePosixPath("/tmp"), "at state .* PurePosixPath"),
        (Login(password="hunter2"), r"state\.password .* SecretStr"),
        (circular(), r"state\.self .* circular"),
        (nested(5000), "nested over 200 levels"),
    ],
)
def test_a_value_that_would_be_lost_is_refused_by_its_path(value, message):
    with pytest.raises(UnsavableValueError, match=message):
        encode_value("state", value)


def test_the_deepest_nesting_that_is_promised_is_kept():
    assert round_trip(nested(199)) == nested(199)


@dataclass(frozen=True)
class Said:
    kind: Literal["said"]
    text: str


@dataclass(frozen=True)
class Thought:
    kind: Literal["thought"]
    text: str


class Settings(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="allow", strict=True)
    folder: PurePosixPath
    home: pydantic.HttpUrl = pydantic.Field(alias="homePage")
    colour: Colour
    limit: float
    hidden: int = pydantic.Field(exclude=True)


@dataclass
class State:
    turns: list[Said | Thought]
    settings: Settings | None
    by_name: dict[str, tuple[Said, ...]]
    colour: Colour
    due: date
    count: int = field(init=False, default=0)


def test_dataclasses_and_models_are_plain_data_that_a_type_builds_again():
    folder, home = PurePosixPath("/work"), "https://example.com/"
    settings = Settings(folder=folder, homePage=home, colour=Colour.RED, limit=math.inf, hidden=3, more=[1])
    turns = [Said("said", "hi"), Thought("thought", "hm")]
    state = State(turns, settings, {"a": (turns[0],)}, Colour.RED, date(2026, 1, 2))
    state.count = 4
    loaded = round_trip(state)
    assert loaded["turns"] == [{"kind": "said", "text": "hi"}, {"kind": "thought", "text": "hm"}]
    assert build(State, loaded) == state


def test_a_long_list_that_is_changed_in_place_is_written_as_if_anew():
    choose = random.Random(1)
    history = messages(150)
    value = State(history, None, {}, Colour.RED, None)
    changes = [
        lambda item: history.append({"content": "new", "n": 1}),
        lambda item: item.update(n=choose.choice([1, True, 1.0, [1], (1,), {"n": 1}, [], {}])),
        lambda item: item.update(role=item.pop("role", None)),
        lambda item: item.setdefault("calls", []).append({"id": choose.random()}),
        lambda item: item.update({"$cairn": "Set"}),
        lambda item: item.update(said=Said("said", str(choose.random())), tags={1}),
        lambda item: history.remove(item),
    ]
    previous = None
    for _ in range(200):
        choose.choice(changes)(choose.choice(history[:20]))
        previous, fresh = write_json("state", value, previous), write_json("state", value)
        assert (previous.data, previous.tagged) == (fresh.data, fresh.tagged)
    assert len(previous.items) > 100
