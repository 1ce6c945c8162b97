"""Replays what an H200 (CUDA 13.0) printed for each scenario of the programs in programs/."""

import re
from pathlib import Path

import pytest
from support.programs import build, run

PROGRAMS = Path(__file__).parent / "programs"
RECORDED = ("statuses", "behaviour", "driver", "graphs", "compiled_kernels")
# These make mistakes on purpose.
WITH_FINDINGS = {
    *(f"statuses {name}" for name in ("allocation", "registration", "copies", "reset", "pools")),
    *(f"behaviour {name}" for name in ("sticky_error", "misaligned_write", "shared_overrun")),
}

# The card's line and ours, where we mean to differ.
DIFFERENCES = {
    # The card goes on counting memory as used after cudaFree has taken it, though it trims it.
    "used 1000, at most 41944040\ncudaMemPool": "used 0, at most 41944040\ncudaMemPool",
    "used 1000, at most 1000\ncudaMemPool": "used 0, at most 0\ncudaMemPool",
    # It grows a pool to its limit before it refuses an allocation.
    "reserved 33554432, at most 67108864; used 100,": "reserved 33554432, at most 33554432; used 100,",
    # In a graph it reads pageable memory before the host node that comes first has written it.
    "01020103 01020102": "01020103 01020103",
}


def recordings(program):
    _, *parts = re.split(r"(?m)^== (\w+)\n", (PROGRAMS / f"{program}.h200.txt").read_text())
    return dict(zip(parts[::2], parts[1::2], strict=True))


def built(program):
    return build(PROGRAMS / f"{program}.cu", "-arch=compute_90", *(["-lcuda"] if program == "driver" else []))


@pytest.mark.parametrize(
    ("program", "scenario"), [(name, scenario) for name in RECORDED for scenario in recordings(name)]
)
def test_scenario_prints_what_the_card_did(program, scenario):
    expected = recordings(program)[scenario]
    for card, ours in DIFFERENCES.items():
        expected = expected.replace(card, ours)
    result = run("--gpu", "nvidia/h200", built(program), scenario)
    status = 66 if f"{program} {scenario}" in WITH_FINDINGS else 0
    assert (result.stdout, result.returncode) == (expected, status), result.stderr
    assert "internal error" not in result.stderr


@pytest.mark.parametrize("program", RECORDED)
def test_every_scenario_has_a_recording(program):
    assert set(run(built(program)).stdout.split()) == set(recordings(program))


def test_graphs_give_the_same_when_the_checks_run_their_branches_apart():
    result = run("--race", built("graphs"), "building")
    assert (result.stdout, result.returncode) == (recordings("graphs")["building"], 0), result.stderr


def test_assertion_prints_the_cards_message():
    message = run(built("behaviour"), "failed_assertion").stderr
    assert re.sub(r"^.*behaviour\.cu:\d+: ", "", message) == (
        "void insist(int): block: [0,0,0], thread: [0,0,0] Assertion `value < 3` failed.\n"
    )
