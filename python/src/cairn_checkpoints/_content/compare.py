"""Counts the bytes that two values have in common, in a few calls of `memcmp` and with no loop over bytes."""

from __future__ import annotations

from typing import Literal

_EXACT_BYTES = 256
"""So many bytes are compared as two integers, which says where they first differ."""


def equal_after(source: bytes, offset: int, target: bytes, at: int, most: int) -> int:
    """How many bytes are equal from `source[offset]` and `target[at]` on, up to `most`."""
    view, equal, step = memoryview(source), 0, _EXACT_BYTES
    while equal < most:
        step = min(step, most - equal)
        stretch = view[offset + equal : offset + equal + step]
        if target.startswith(stretch, at + equal):
            equal, step = equal + step, step * 4
        elif step <= _EXACT_BYTES:
            return equal + _equal_bytes(stretch, target[at + equal : at + equal + step], "big")
        else:
            most, step = equal + step, step // 4
    return equal


def equal_before(source: bytes, offset: int, target: bytes, at: int, most: int) -> int:
    """How many bytes are equal just before `source[offset]` and `target[at]`, up to `most`."""
    view, equal, step = memoryview(source), 0, _EXACT_BYTES
    while equal < most:
        step = min(step, most - equal)
        stretch = view[offset - equal - step : offset - equal]
        if target.endswith(stretch, 0, at - equal):
            equal, step = equal + step, step * 4
        elif step <= _EXACT_BYTES:
            return equal + _equal_bytes(stretch, target[at - equal - step : at - equal], "little")
        else:
            most, step = equal + step, step // 4
    return equal


def common_start(source: bytes, target: bytes) -> int:
    most = min(len(source), len(target))
    return most if source is target else equal_after(source, 0, target, 0, most)


def _equal_bytes(one: memoryview, other: bytes, order: Literal["big", "little"]) -> int:
    """The equal bytes at the start of two stretches for the order `big`, and at their end for `little`."""
    differences = int.from_bytes(one, order) ^ int.from_bytes(other, order)
    return len(other) - (differences.bit_length() + 7) // 8
