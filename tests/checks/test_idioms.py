"""The races that are let through are counted by name, and `pedantic` reports them."""

import functools
import json
import re
from pathlib import Path

import pytest
from support.findings import FINDING_EXIT, PROGRAMS, checked, lines_of, marked_cases, program
from support.programs import build, run

from vgpu.checks.idiom_names import IDIOM_NAMES
from vgpu.checks.runtime.codes import Idiom

CASES = {
    "all_store_one_value": "same-value",
    "all_lanes_issue_one_bulk_store": "same-value",
    "count_taken_by_a_swap_and_then_a_barrier": "barrier-for-fence",
    "reads_ahead_of_atomics": "read-ahead-of-atomic",
    "writers_fence_and_one_thread_counts": "fence-before-barrier",
    "volatile_data_after_a_flag": "volatile-after-flag",
    "search_stops_early": "tested-flag",
    "cursor_advanced_after_a_vote": "read-before-signal",
    "mbarrier_set_up_before_a_relaxed_barrier": "read-before-signal",
    "shuffle_in_place_of_a_barrier": "shuffle-for-barrier",
}


@functools.cache
def pedantic_findings():
    result, findings = checked("--check", "all,pedantic", program("subtle"), *CASES)
    assert result.returncode == FINDING_EXIT and "let through" not in result.stderr
    return findings


@pytest.mark.parametrize("case", CASES)
def test_pedantic_reports_an_idiom_by_its_name(case):
    lines = marked_cases(PROGRAMS / "subtle.cu")[case].keys()
    assert {each["idiom"] for each in pedantic_findings() if lines_of(each, "subtle.cu") & lines} == {CASES[case]}


def test_otherwise_idioms_are_only_counted(tmp_path):
    report = tmp_path / "report.json"
    result = run("--check", "all", "--report", report, program("subtle"), *CASES)
    counts = json.loads(report.read_text())["let_through"]
    assert (result.returncode, set(counts)) == (0, set(CASES.values()))
    assert counts["shuffle-for-barrier"] == 32
    assert re.fullmatch(rf"vgpu: let through {sum(counts.values())} races .*shuffle-for-barrier 32.*\n", result.stderr)
    assert run("--check", "all", "--quiet", program("subtle"), *CASES).stderr == ""


def test_each_idiom_has_a_name_that_the_docs_explain():
    page = (Path(__file__).parents[2] / "docs/checks-races.md").read_text()
    assert set(IDIOM_NAMES) == set(Idiom) - {Idiom.NONE}
    assert set(re.findall(r"(?m)^\*\*`([\w-]+)`", page)) == set(IDIOM_NAMES.values())


@pytest.mark.slow
def test_a_race_in_a_users_functor_is_not_taken_for_thrusts():
    source = """
    #include <thrust/device_vector.h>
    #include <thrust/for_each.h>
    #include <thrust/sequence.h>
    struct Keep {
      __device__ void operator()(int& x) const { __shared__ int slots[2]; slots[x & 1] = x; if (x < 0) x = slots[0]; }
    };
    int main() {
      thrust::device_vector<int> x(64);
      thrust::sequence(x.begin(), x.end());
      thrust::for_each(x.begin(), x.end(), Keep());
    }"""
    _, findings = checked("--race", build(source))
    assert [each["kind"] for each in findings] == ["shared-race"]
