"""The API's deltas and pieces. In both, a number takes that many of the new bytes, and a list copies a range."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .find_copies import Copy, find_copies

Op = int | list[int]


class Delta(NamedTuple):
    ops: list[Op]
    new_bytes: bytes


def find_delta(base: bytes, target: bytes) -> Delta:
    return delta_of(target, find_copies(target, [base], base=0), lambda copy: [copy.offset, copy.length])


def delta_of(target: bytes, copies: Sequence[Copy], op_of: Callable[[Copy], list[int] | None]) -> Delta:
    """Fills the gaps between copies with new bytes. A copy for which `op_of` gives nothing becomes new bytes too."""
    ops: list[Op] = []
    gaps: list[bytes] = []
    done = 0
    for copy in copies:
        if op := op_of(copy):
            if copy.at > done:
                ops.append(copy.at - done)
                gaps.append(target[done : copy.at])
            ops.append(op)
            done = copy.end
    if done < len(target):
        ops.append(len(target) - done)
        gaps.append(target[done:])
    return Delta(ops, b"".join(gaps))


def apply_delta(base: bytes, delta: Delta) -> bytes:
    """Raises `ValueError` if the delta does not fit the base or its own new bytes."""
    old, new = memoryview(base), memoryview(delta.new_bytes)
    stretches = []
    taken = 0
    for op in delta.ops:
        if isinstance(op, int):
            stretches.append(new[taken : taken + op])
            taken += op
        elif sum(op) <= len(base):
            stretches.append(old[op[0] : sum(op)])
        else:
            raise ValueError(f"The delta copies bytes {op[0]} to {sum(op)} of a base of {len(base)} bytes")
    if taken != len(new):
        raise ValueError(f"The delta takes {taken} new bytes, but has {len(new)}")
    return b"".join(stretches)
