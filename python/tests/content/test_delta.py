import hashlib
import random

import pytest

from cairn_checkpoints._base import limits
from cairn_checkpoints._content.delta import Delta, apply_delta, find_delta
from cairn_checkpoints._content.find_copies import find_copies
from cairn_checkpoints._content.held import Hashed
from support import noise, vectors


@pytest.mark.parametrize("vector", vectors("deltas"), ids=lambda vector: vector["name"])
def test_deltas_are_those_of_the_typescript_sdk(vector):
    base, target = (b"".join(noise(size, seed) for seed, size in vector[side]) for side in ("base", "target"))
    delta = find_delta(base, target)
    assert delta.ops == vector["ops"]
    assert apply_delta(base, delta) == target


@pytest.mark.parametrize("seed", range(4))
def test_any_edits_give_a_delta_that_makes_the_target(seed):
    choose = random.Random(seed)
    for _ in range(100):
        # Short periods make data that repeats itself.
        period = choose.choice([1, 7, 300, 20_000])
        base = (noise(period, seed) * (20_000 // period))[: choose.randrange(20_000)]
        target = bytearray(base)
        for _ in range(choose.randrange(6)):
            at, other = choose.randint(0, len(target)), choose.randint(0, len(base))
            added = choose.choice([choose.randbytes(choose.randrange(500)), base[other : other + 2000]])
            target[at : at + choose.randrange(500)] = added
        assert apply_delta(base, find_delta(base, bytes(target))) == target


def test_scattered_edits_send_little_and_stay_within_the_limit_on_ops():
    base = noise(2_000_000)
    for every, most_sent in ((10_000, 1000), (300, len(base) // 2)):
        target = bytearray(base)
        target[::every] = bytes(len(target[::every]))
        delta = find_delta(base, bytes(target))
        assert apply_delta(base, delta) == target
        assert len(delta.ops) <= limits.DELTA_OPS
        assert len(delta.new_bytes) < most_sent


def test_a_value_copies_from_each_of_hundreds_of_sources():
    sources = [noise(1000, seed) for seed in range(300)]
    copies = find_copies(b", ".join(sources), sources)
    assert [(copy.source, copy.offset, copy.length) for copy in copies] == [(index, 0, 1000) for index in range(300)]


@pytest.mark.parametrize("delta", [Delta([[2, 2]], b""), Delta([2], b"a"), Delta([], b"a")])
def test_a_delta_that_does_not_fit_is_refused(delta):
    with pytest.raises(ValueError, match="The delta"):
        apply_delta(b"abc", delta)


def test_a_hash_that_goes_on_from_an_earlier_version_is_right():
    data, step = noise(600_000), 128 * 1024
    previous = None
    for version in (data[:step], data[: 2 * step + 1], data, data[: 3 * step], data[:step] + data, b"", data):
        previous = Hashed(version, previous)
        assert previous.sha256 == hashlib.sha256(version).hexdigest()
