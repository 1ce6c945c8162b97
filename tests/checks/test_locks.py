"""`pedantic` finds a lock that is taken with no fence, even when that thread takes it first."""

import pytest
from support.findings import PROGRAMS, checked, marked_cases, program
from support.programs import output_of

CASES = [name for name in marked_cases(PROGRAMS / "locks.cu") if name]
BAD = [name for name in CASES if name.startswith("bad_")]


@pytest.mark.parametrize("case", BAD)
def test_a_missing_fence_is_found_in_the_lucky_order(case):
    _, (finding,) = checked("--check", "pedantic", program("locks"), case)
    assert (finding["kind"], finding["idiom"]) == ("global-race", "lock-taken-first")
    assert "after taking the lock" in finding["fix"]


@pytest.mark.parametrize("options", [(), ("--scheduler", "random"), ("--scheduler", "adversarial")])
def test_sound_uses_of_swaps_are_silent(options):
    good = [name for name in CASES if name not in BAD]
    assert output_of("--check", "pedantic", *options, program("locks"), *good).count("cudaSuccess") == len(good)
