"""The card's answers. The default run takes a few cases of each family; `-m slow` takes all, on both tiers."""

import pytest
from support.kernels import TIERS

from units.catalogue import CASES, digest, recorded_answers
from units.copy_cases import encodings
from units.simulator import encode, simulate
from vgpu.runtime.units.tensor_map import BadTensorMap

ANSWERS = recorded_answers()
EVERY_NTH = 17


def replays():
    for index, name in enumerate(CASES):
        for tier in TIERS:
            quick = index % (EVERY_NTH * tier) == 0
            yield pytest.param(name, tier, marks=() if quick else pytest.mark.slow)


@pytest.mark.parametrize(("name", "tier"), list(replays()))
def test_a_case_gives_the_cards_bits(name, tier):
    assert digest(name, simulate(CASES[name], tier)) == ANSWERS[name]


@pytest.mark.parametrize(("map", "status"), list(zip(encodings(), ANSWERS["encodings"], strict=True)))
def test_a_tensor_map_is_refused_when_the_driver_refuses_it(map, status):
    if status == "0":
        assert len(encode(map)) == 128
    else:
        with pytest.raises(BadTensorMap):
            encode(map)
