"""A `BlockSet` behaves as Python's own sets do, within one page of bits and across many."""

import random

import pytest

from vgpu.ir.block_sets import NO_BLOCKS


@pytest.mark.parametrize("indices", [range(9), range(8184, 8200), range(0, 80_000, 4096), range(0, 360_000, 3989)])
def test_against_plain_sets(indices):
    choices, known = random.Random(1), [(NO_BLOCKS, set())]
    for _ in range(300):
        (ours, plain), (other, other_plain), index = *choices.choices(known, k=2), choices.choice(indices)
        assert (list(ours), bool(ours)) == (sorted(plain), bool(plain))
        assert {each for each in indices if each in ours} == plain
        assert (ours.union(other) is ours) == (other_plain <= plain)
        known += [(ours.with_index(index), plain | {index}), (ours.union(other), plain | other_plain)]
        if plain:
            known.append((ours.without_first(), plain - {min(plain)}))
