"""Bugs in how the host uses streams, graphs and libraries are named at their lines, and their twins pass in silence."""

import functools
import signal

import pytest
from support.findings import FINDING_EXIT, PROGRAMS, checked, lines_of, marked_cases, program
from support.programs import output_of, run

CASES = marked_cases(PROGRAMS / "host.cu")
BUGS = {name: lines for name, lines in CASES.items() if any(lines.values())}
ALONE = [name for name in CASES if name and name.startswith("alone_")]
TOGETHER = tuple(name for name in CASES if name and name not in ALONE)
EVERYTHING = ("--check", "all,-leak")


def host_program():
    return program("host", "-lcublas")


@functools.cache
def findings_of(cases, options=EVERYTHING):
    result, findings = checked(*options, host_program(), *cases)
    assert result.returncode == FINDING_EXIT, result.stderr
    return findings


def assert_is_the_one_finding(findings, lines):
    (own,) = (finding for finding in findings if lines_of(finding, "host.cu") & lines.keys())
    marked = {line: kind for line, kind in lines.items() if kind}
    assert set(marked.values()) == {own["kind"]}
    assert marked.keys() <= lines_of(own, "host.cu")


@pytest.mark.parametrize("case", BUGS)
def test_a_bug_is_one_finding_at_its_lines(case):
    assert_is_the_one_finding(findings_of((case,) if case in ALONE else TOGETHER), BUGS[case])


def test_nothing_else_is_found():
    assert len(findings_of(TOGETHER)) == len(BUGS.keys() - ALONE)


def test_the_twins_give_the_same_output_in_silence():
    plain = output_of(host_program(), env={"FIXED": "1"})
    assert "cudaSuccess" in plain and "cudaError" not in plain
    assert output_of(*EVERYTHING, host_program(), env={"FIXED": "1"}) == plain


def test_a_plain_run_finds_graph_memory_used_after_its_free():
    case = "alone_graph_memory_copied_after_its_free"
    assert_is_the_one_finding(findings_of((case,), ()), BUGS[case])


def test_host_races_are_found_without_the_other_kinds():
    cases = tuple(name for name, lines in BUGS.items() if {"host-race", "stream-race"} & set(lines.values()))
    kinds = [finding["kind"] for finding in findings_of(cases, ("--check", "host-race"))]
    assert kinds == ["host-race"] * sum("host-race" in lines.values() for lines in BUGS.values())


def test_a_crash_is_still_a_crash_while_memory_is_watched():
    result = run("--race", host_program(), "alone_crash_while_watched")
    assert result.returncode in (-signal.SIGSEGV, 128 + signal.SIGSEGV)


def test_nothing_is_preloaded_for_host_races_unless_they_are_checked():
    assert "watch" not in output_of("--check", "all,-host-race", "printenv", "LD_PRELOAD")
    assert "libvgpu-watch.so" in output_of("--race", "printenv", "LD_PRELOAD")
