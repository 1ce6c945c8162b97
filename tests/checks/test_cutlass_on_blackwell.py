"""CUTLASS's Blackwell examples pass their own checks, with no finding but the race that docs/cutlass.md explains."""

import re

import pytest
from support import cutlass
from support.findings import FINDING_EXIT

WITH_AN_UNFENCED_MBARRIER = {"70-fp16-gemm", "72-a", "72-c", "74", "75-gemm", "78", "83", "84-a"}


@pytest.mark.slow
@pytest.mark.parametrize("example", cutlass.BLACKWELL_EXAMPLES, ids=lambda example: example.name)
def test_an_example_passes_with_only_its_known_race(example):
    result, findings = cutlass.checked_run(example)
    assert re.search(r"Passed|test pass|\[OK\]", result.stdout), result.stdout + result.stderr
    assert not re.search("(?i)fail|error -|waived", result.stdout), result.stdout
    races = int(example.name in WITH_AN_UNFENCED_MBARRIER)
    assert (result.returncode, len(findings)) == (FINDING_EXIT * races, races), result.stderr
    for finding in findings:
        roles = [place["role"] for place in finding["locations"]]
        assert roles[0].startswith("the mbarrier was initialised") and roles[1].startswith("the mbarrier was used")
