import sys
from pathlib import Path

import pytest
from support.programs import output_of, run

RANKS = ("--count", 3, sys.executable, Path(__file__).with_name("nccl_ranks.py"))


@pytest.mark.parametrize("scenario", ["one_thread", "special_values", "processes", "abort"])
def test_results_agree_with_numpy(scenario):
    assert output_of(*RANKS, scenario) == ""


def test_ranks_that_disagree_are_named():
    result = run(*RANKS, "mismatch")
    assert result.returncode == 69, result.stderr
    assert "rank 0 called ncclAllReduce(1 int32, sum), but rank 1 called ncclAllReduce(2 int32, sum)" in result.stderr
