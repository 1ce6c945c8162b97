"""The shortcuts up the tree of dominators give what climbing it a step at a time does."""

import itertools
import random

import pytest

from vgpu.ir.dominators import Dominated, common_dominator


@pytest.mark.parametrize("reach", [1, 3, 100])
def test_against_the_whole_chains(reach):
    choices, vertices = random.Random(reach), [Dominated(index) for index in range(100)]
    chains = {vertices[0]: [vertices[0]]}
    for vertex in vertices[1:]:
        vertex.set_dominator(choices.choice(vertices[: vertex.index][-reach:]))
        chains[vertex] = [*chains[vertex.dominator], vertex]
    for a, b in itertools.product(vertices, repeat=2):
        assert a.dominates(b) == (a in chains[b])
        assert common_dominator(a, b) is [each for each in chains[a] if each in chains[b]][-1]
        assert b.first_dominator_from(a.index) is next((each for each in chains[b] if each.index >= a.index), b)
