"""Finds what a value shares with others.

The sources may be a hundred times as large as what is new, so they are only sampled. The target is searched for those
samples wherever no copy has been found yet, and each hit is grown in both directions. The samples are cut and looked up
by `map`, so Python itself takes a step for each hit, and never for a byte.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import compress, repeat
from typing import NamedTuple

from .._base import limits
from .compare import common_start, equal_after, equal_before

MIN_COPY = 320
"""Shorter copies are ignored. Most are a format's own boilerplate, and each adds ranges to every later version."""
_MIN_EDGE_COPY = 32
_MIN_EDITED_COPY = 96
"""From the value's own last version shorter copies pay too: at its start and end, and in what lies between those."""
_COUNT_BYTES = 16
"""A binary format such as msgpack starts a list with its count. So the common start may begin within these bytes."""
_MAX_COPIES = limits.DELTA_OPS // 2 - 1

_SAMPLE_BYTES = 32
_MIN_STRIDE = 64
_PROBES_AT_ONCE = 4096
_MIN_SOURCES = 48
_GAP_BYTES_PER_SOURCE = 24


class Copy(NamedTuple):
    """`length` bytes of the target, from `at` on, equal those of a source from `offset` on."""

    source: int
    offset: int
    at: int
    length: int

    @property
    def end(self) -> int:
        return self.at + self.length


def find_copies(target: bytes, sources: Sequence[bytes], base: int | None = None) -> list[Copy]:
    """The copies that make up most of `target`, in order.

    Later sources are searched more closely, so the newest should come last. `base` is the source that is the target's
    own last version.
    """
    prefix, suffix = (None, None) if base is None else _edges(target, sources[base], base)
    start, end = prefix.end if prefix else 0, suffix.at if suffix else len(target)
    edited = range(0) if base is None else range(start, suffix.offset if suffix else len(sources[base]))
    copies = [prefix] if prefix else []
    if end - start >= (_MIN_EDITED_COPY if edited else MIN_COPY):
        _add_inner_copies(copies, target, range(start, end), sources, base, edited)
    if suffix:
        _add(copies, _continued(copies, target, sources, suffix))
    if len(copies) > _MAX_COPIES:
        longest = sorted(copies, key=lambda copy: copy.length)[-_MAX_COPIES:]
        return sorted(longest, key=lambda copy: copy.at)
    return copies


def _edges(target: bytes, base: bytes, source: int) -> tuple[Copy | None, Copy | None]:
    """The start and the end that the target has in common with its base."""
    shorter = min(len(base), len(target))
    at, length = 0, common_start(base, target)
    if length < _COUNT_BYTES < shorter:
        at = _COUNT_BYTES - equal_before(base, _COUNT_BYTES, target, _COUNT_BYTES, _COUNT_BYTES)
        length = equal_after(base, at, target, at, shorter - at)
    prefix = Copy(source, at, at, length) if length >= _MIN_EDGE_COPY else None
    end = equal_before(base, len(base), target, len(target), shorter - (prefix.end if prefix else 0))
    return (
        prefix,
        Copy(source, len(base) - end, len(target) - end, end) if end >= _MIN_EDGE_COPY else None,
    )


def _add_inner_copies(
    copies: list[Copy], target: bytes, gap: range, sources: Sequence[bytes], base: int | None, edited: range
) -> None:
    """Adds the copies in the `gap` between the edges. `edited` is what lies between the edges in the base."""
    samples = _sample(sources, len(gap), base, edited)
    # Growing a copy back over earlier ones compares their bytes again. This bounds that work on repetitive data.
    may_compare_again = 8 * len(target)
    done = at = gap.start
    while samples and at + _SAMPLE_BYTES <= gap.stop and len(copies) < 4 * _MAX_COPIES:
        # The longer nothing is found, the larger the step. It is odd, so it still meets the samples of a long copy.
        step = 1 + 2 * min(31, (at - done) >> 13)
        probes = range(at, min(gap.stop - _SAMPLE_BYTES + 1, at + step * _PROBES_AT_ONCE), step)
        at = probes[-1] + step
        for hit in compress(probes, map(samples.__contains__, _cut(target, probes))):
            sample = target[hit : hit + _SAMPLE_BYTES]
            source, offset = samples[sample]
            data = sources[source]
            after = equal_after(data, offset, target, hit, min(len(data) - offset, gap.stop - hit))
            before = equal_before(data, offset, target, hit, min(offset, hit, hit - done + max(0, may_compare_again)))
            if before + after < (_MIN_EDITED_COPY if source == base and offset in edited else MIN_COPY):
                # It is boilerplate, and would be hit again and again.
                del samples[sample]
                continue
            may_compare_again -= max(0, before - (hit - done))
            _add(copies, Copy(source, offset - before, hit - before, before + after))
            done = at = hit + after
            break


def _sample(sources: Sequence[bytes], gap: int, base: int | None, edited: range) -> dict[bytes, tuple[int, int]]:
    """The source and the offset of each sample. Of equal samples, the first of the last source stays.

    The effort is in proportion to the bytes that could be saved. It halves with every fourth source from the last, and
    for a short gap the oldest sources are left out.
    """
    samples: dict[bytes, tuple[int, int]] = {}

    def add(source: int, stretch: range, count: int) -> None:
        # The stride is a power of two, so that probes at any odd step meet it.
        stride = max(_MIN_STRIDE, 1 << (len(stretch) // count).bit_length())
        offsets = range(stretch.start, stretch.stop - _SAMPLE_BYTES + 1, stride)[::-1]
        samples.update(zip(_cut(sources[source], offsets), zip(repeat(source), offsets, strict=False), strict=True))

    effort = max(1 << 10, min(gap, 1 << 14))
    searched = [source for source, data in enumerate(sources) if len(data) >= MIN_COPY]
    for source in searched[-max(_MIN_SOURCES, gap // _GAP_BYTES_PER_SOURCE) :]:
        add(source, range(len(sources[source])), max(8, effort >> ((len(sources) - 1 - source) // 4)))
    if base is not None:
        add(base, edited, 4 * effort)
    return samples


def _cut(data: bytes, offsets: range) -> Iterator[bytes]:
    ends = range(offsets.start + _SAMPLE_BYTES, offsets.stop + _SAMPLE_BYTES, offsets.step)
    return map(data.__getitem__, map(slice, offsets, ends))


def _continued(copies: list[Copy], target: bytes, sources: Sequence[bytes], suffix: Copy) -> Copy:
    """The last copy, grown to the target's end, if its source goes on with the bytes of `suffix`. Else `suffix`."""
    if not copies or copies[-1].end != suffix.at:
        return suffix
    last = copies[-1]
    goes_on = sources[last.source].startswith(memoryview(target)[suffix.at :], last.offset + last.length)
    return last._replace(length=last.length + suffix.length) if goes_on else suffix


def _add(copies: list[Copy], copy: Copy) -> None:
    """Adds a copy at the end. It replaces the earlier ones that it covers, so one long copy wins over many short.

    It also replaces one that it all but covers. A list is then taken from its last version, and not from an older one
    that has the same wrapping.
    """
    while copies and copies[-1].at > copy.at - _MIN_EDITED_COPY and copies[-1].end > copy.at:
        copies.pop()
    overlap = max(0, copies[-1].end - copy.at) if copies else 0
    copies.append(Copy(copy.source, copy.offset + overlap, copy.at + overlap, copy.length - overlap))
