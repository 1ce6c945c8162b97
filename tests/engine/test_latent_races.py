"""A plain run gives the answer that an H200 usually gave, right or wrong, in 20 launches of each race."""

from pathlib import Path

import pytest
from support.programs import build, run

SOURCE = Path(__file__).parent / "programs/latent_races.cu"


def losses(text):
    return {case: int(count) for case, count in (line.split(": ") for line in text.splitlines())}


@pytest.mark.parametrize("tier", ["1", pytest.param("2", marks=pytest.mark.slow)])
def test_races_that_a_card_usually_wins_are_won_and_the_others_lost(tier):
    cards = losses(SOURCE.with_suffix(".h200.txt").read_text())
    ours = losses(run(build(SOURCE, "-arch=compute_90"), 1, env={"VGPU_TIER": tier}).stdout)
    clear = [case for case, count in cards.items() if not 5 <= count <= 12]
    assert {case for case in clear if bool(ours[case]) != (cards[case] > 10)} == set()
