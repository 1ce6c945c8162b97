import sys
from pathlib import Path

import pytest
from support.findings import checked
from support.programs import output_of, run

RANKS = ("--count", 3, sys.executable, Path(__file__).with_name("nccl_ranks.py"))


@pytest.mark.parametrize("scenario", ["one_thread", "special_values", "processes", "abort"])
def test_results_agree_with_numpy(scenario):
    assert output_of(*RANKS, scenario) == ""


def test_ranks_that_disagree_are_named():
    result = run(*RANKS, "mismatch")
    assert result.returncode == 69, result.stderr
    assert "rank 0 called ncclAllReduce(1 int32, sum), but rank 1 called ncclAllReduce(2 int32, sum)" in result.stderr


@pytest.mark.parametrize(
    ("scenario", "statuses", "calls"),
    [
        ("sends_first", "0 0", ["ncclSend"] * 2),
        ("communicators_in_two_orders", "702 702", ["ncclAllReduce"] * 2),
        pytest.param("ring_of_processes", "702 702 702", ["ncclRecv"] * 3, marks=pytest.mark.slow),
    ],
)
def test_ranks_that_wait_in_a_circle_are_named(scenario, statuses, calls):
    result, (finding,) = checked("--check", "deadlock", *RANKS, scenario)
    assert (result.returncode, result.stdout.strip(), finding["kind"]) == (66, statuses, "deadlock")
    assert [place["role"].split()[-1] for place in finding["locations"]] == calls
    assert all(place["line"] for place in finding["locations"])


def test_a_plain_run_does_not_hang_in_a_circle():
    result = run(*RANKS, "communicators_in_two_orders")
    assert (result.returncode, result.stdout) == (69, "702 702\n")
    assert "rank 0 waits for rank 1 in ncclAllReduce" in result.stderr


@pytest.mark.parametrize("scenario", ["late_but_in_order", "late_helper_thread"])
def test_a_late_rank_is_no_deadlock(scenario):
    assert output_of("--check", "deadlock", *RANKS, scenario) == "0 0\n"
