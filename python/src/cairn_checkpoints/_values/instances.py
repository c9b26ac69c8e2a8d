"""Dataclasses and pydantic models.

An instance is saved as the plain object of its fields, which any language and the timeline can read. Stored data never
names a class, so loading it can import and run nothing. The caller says what to build from it.
"""

from __future__ import annotations

import dataclasses
import enum
import sys
import types
import typing
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal


def is_model(kind: object) -> bool:
    """Whether `kind` is a pydantic model class. A program that has one has imported pydantic already."""
    pydantic = sys.modules.get("pydantic")
    return pydantic is not None and isinstance(kind, type) and issubclass(kind, pydantic.BaseModel)


def contents_of(instance: Any) -> Any:
    """The fields of a dataclass or a model by name, or a root model's root. `NotImplemented` for any other value."""
    kind = type(instance)
    if is_model(kind):
        # `model_dump` would drop excluded fields and those of a subclass, and turn a secret into asterisks.
        return instance.root if kind.__pydantic_root_model__ else dict(instance)
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}
    return NotImplemented


def model_field_json(value: object) -> Any:
    """Pydantic's JSON form of a path, a URL or the like, if it reads back equal. Otherwise `NotImplemented`."""
    try:
        adapter = _adapter_of(type(value))  # type: ignore[arg-type]
        plain = adapter.dump_python(value, mode="json")
        return plain if isinstance(plain, str) and adapter.validate_python(plain) == value else NotImplemented
    except (TypeError, ValueError, RuntimeError):
        return NotImplemented


@lru_cache(maxsize=256)
def _adapter_of(kind: type) -> Any:
    return sys.modules["pydantic"].TypeAdapter(kind)


def build(hint: Any, data: Any) -> Any:
    """Makes the value of the type `hint` from loaded data. Raises `TypeError` or `ValueError` if it does not fit."""
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is typing.Annotated:
        return build(arguments[0], data)
    if origin in (typing.Union, types.UnionType):
        return _build_any_of(arguments, data)
    if origin is Literal:
        for choice in arguments:
            if data == (choice.value if isinstance(choice, enum.Enum) else choice):
                return choice
        raise ValueError(f"{data!r} is not one of {arguments}")
    if not isinstance(origin, type):
        return data
    if is_model(origin):
        return hint.model_validate(data, strict=False, by_alias=False, by_name=True)
    if dataclasses.is_dataclass(origin):
        return _build_dataclass(origin, data)
    if issubclass(origin, enum.Enum):
        return origin(data)
    if issubclass(origin, tuple) and hasattr(origin, "_fields") and isinstance(data, (list, tuple)):
        return origin(*_build_fields(origin, dict(zip(origin._fields, data, strict=True))).values())
    if typing.is_typeddict(origin) and isinstance(data, dict):
        return _build_fields(origin, data)
    return _build_items(origin, arguments, data) if arguments else data


def _build_items(container: type, arguments: tuple[Any, ...], data: Any) -> Any:
    if issubclass(container, Mapping):
        if not isinstance(data, dict):
            raise TypeError(f"a {type(data).__name__} is not a mapping")
        return {build(arguments[0], key): build(arguments[-1], inner) for key, inner in data.items()}
    if not isinstance(data, (list, tuple, set, frozenset)):
        raise TypeError(f"a {type(data).__name__} is not a {container.__name__}")
    if container is tuple and arguments[-1] is not Ellipsis:
        return tuple(build(hint, item) for hint, item in zip(arguments, data, strict=True))
    return type(data)(build(arguments[0], item) for item in data)


def _build_any_of(hints: tuple[Any, ...], data: Any) -> Any:
    if type(data) in hints:
        return data
    # Types such as `str` take any data as it is, so a result that was built wins over one that was not.
    fits = False
    for hint in hints:
        try:
            built = build(hint, data)
        except (TypeError, ValueError):
            continue
        if built is not data:
            return built
        fits |= hint is not type(None)
    if fits:
        return data
    raise TypeError(f"a {type(data).__name__} fits none of {hints}")


def _build_dataclass(kind: type, data: Any) -> Any:
    if not isinstance(data, dict):
        raise TypeError(f"a {type(data).__name__} is not a {kind.__name__}")
    values = _build_fields(kind, data)
    set_later = [field.name for field in dataclasses.fields(kind) if not field.init and field.name in values]
    instance = kind(**{name: value for name, value in values.items() if name not in set_later})
    for name in set_later:
        object.__setattr__(instance, name, values[name])
    return instance


def _build_fields(kind: type, data: dict[str, Any]) -> dict[str, Any]:
    hints = _hints_of(kind)
    return {name: build(hints.get(name), value) for name, value in data.items()}


_hints_of = lru_cache(maxsize=256)(typing.get_type_hints)
