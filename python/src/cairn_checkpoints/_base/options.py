"""Checks keyword arguments, and puts them into the API's spelling."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from functools import cache
from typing import Any, Final

from ..errors import BadRequestError


class Unset(enum.Enum):
    """The default of an argument for which `None` has a meaning of its own."""

    UNSET = enum.auto()

    def __repr__(self) -> str:
        return "UNSET"


UNSET: Final = Unset.UNSET

_NESTED_OPTIONS = {"retention", "quota", "volumes", "snapshot"}
"""The options whose own keys are the API's. Those of any other, such as `metadata`, are the user's."""


@cache
def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)


def check_options(caller: str, options: Mapping[str, Any], known: type) -> None:
    """Refuses an option that the `TypedDict` `known` lacks, as Python does for a function with named parameters."""
    for name in options:
        if name not in known.__annotations__:
            raise TypeError(f"{caller} has no option {name!r}. It has {', '.join(known.__annotations__)}.")


def api_fields(caller: str, options: Mapping[str, Any], known: type) -> dict[str, Any]:
    """Checks the options, and returns them as the fields of a request."""
    check_options(caller, options, known)
    return {camel_case(name): _api_value(name, value) for name, value in options.items()}


def _api_value(name: str, value: Any) -> Any:
    if isinstance(value, (list, tuple, set, frozenset)):
        return [_api_value(name, item) for item in value]
    if name not in _NESTED_OPTIONS:
        return value
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if not isinstance(value, Mapping):
        return value
    # In a policy, None clears a setting. A volume has no such fields.
    keeps_none = name in ("retention", "quota")
    return {camel_case(key): _api_value(key, inner) for key, inner in value.items() if keeps_none or inner is not None}


def check_names(caller: str, options: Mapping[str, Any], *names: str) -> None:
    """Refuses any of the options `names` that is given as None or empty.

    Such a name usually comes from a look-up that failed. Treating it as left out would select the default session, or
    every session.
    """
    for name in names:
        given = options.get(name, UNSET)
        for value in given if isinstance(given, (list, tuple)) else [given]:
            # The empty string is the name of the default namespace.
            if value is None or (value == "" and name != "namespace"):
                raise BadRequestError(
                    f"{caller} was given {value!r} as its {name}", hint=f"Give the {name} a value, or leave it out."
                )


def without_unset(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not UNSET}


def without_none(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
