"""compute-sanitizer and ncu in the shell. The expected lines, statuses and launches were recorded on an H200."""

import re
import shlex
from pathlib import Path

import pytest
from support.programs import build, vgpu

from vgpu.device.ranges import Range
from vgpu.errors import VgpuError
from vgpu.profiler.selection import Request, Selection, Submitted

SOURCE = Path(__file__).parent / "programs/recorded.cu"
CLEAN, ONE, FAILED = "ERROR SUMMARY: 0 errors", "ERROR SUMMARY: 1 error", "Target application returned an error"
ONE_RACE = "RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)"
UNUSED = "Target application terminated before first instrumented API call"


def in_shell(command):
    return vgpu("shell", "-y", "-c", command.replace("APP", shlex.quote(str(build(SOURCE, "-lineinfo")))))


def own_lines(text):
    return re.findall("(?m)^========= (.*)", text)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("words", "status", "lines"),
    [
        ("APP overrun", 0, [ONE]),  # the card counts each failing call after it too
        ("--error-exitcode 9 APP overrun_fails", 9, [FAILED, ONE]),
        ("--error-exitcode=9 APP fails", 3, [FAILED, CLEAN]),
        ("--error-exitcode 9 APP crash", 6, ["Error: process didn't terminate successfully", FAILED, CLEAN]),
        ("--error-exitcode 9 APP no_gpu", 255, [f"Error: {UNUSED}"]),
        ("--error-exitcode 9 APP handled_error", 9, [ONE]),
        ("--leak-check full --error-exitcode 9 APP leak", 9, ["LEAK SUMMARY: 256 bytes leaked in 1 allocations", ONE]),
        ("--tool racecheck --error-exitcode 9 APP race", 9, [ONE_RACE]),
        ("--kernel-name kns=add_one APP overrun", 0, [CLEAN]),
        ("--target-processes application-only sh -c 'APP overrun; true'", 255, [f"Error: {UNUSED}"]),
        ("./missing", 1, ["Target application doesn't exist or is not a valid executable"]),
        slow("APP none", 0, [CLEAN]),
        slow("APP race", 0, [CLEAN]),
        slow("APP leak", 0, [CLEAN]),
        slow("APP bad_launch", 0, [ONE]),
        slow("--report-api-errors no APP bad_launch", 0, [CLEAN]),
        slow("--check-exit-code no APP fails", 3, [CLEAN]),
        slow("--require-cuda-init no APP no_gpu", 0, [UNUSED]),
        slow("--leak-check=full APP none", 0, ["LEAK SUMMARY: 0 bytes leaked in 0 allocations", CLEAN]),
        slow("--tool racecheck APP overrun", 0, ["RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)"]),
        slow("--tool initcheck --error-exitcode 9 APP unwritten", 9, [ONE]),
        slow("--tool initcheck --error-exitcode 9 APP handled_error", 0, [CLEAN]),
        slow("--tool synccheck --error-exitcode 9 APP mask", 9, [ONE]),
        slow("--tool synccheck --error-exitcode 9 APP race", 0, [CLEAN]),
        slow("--error-exitcode 9 sh -c 'APP overrun; true'", 9, [ONE]),
    ],
)  # fmt: skip
def test_the_sanitizer_ends_as_on_a_card(words, status, lines):
    result = in_shell(f"compute-sanitizer {words}")
    assert (result.returncode, own_lines(result.stdout)) == (status, ["COMPUTE-SANITIZER", *lines]), result.stderr


def test_the_sanitizers_log_has_the_findings():
    result = in_shell("RUN=7 compute-sanitizer --log-file 'log.%q{RUN}' --kernel-name-exclude kns=add APP overrun")
    lines = own_lines(Path("log.7").read_text())
    assert (result.stdout, lines[1].startswith("out-of-bounds"), lines[-1]) == ("done\n", True, ONE)


@pytest.mark.parametrize(
    ("command", "status"), [("compute-sanitizer --track-unused-memory", 255), ("ncu --range-filter=::1", 1)]
)
def test_an_option_that_is_not_honoured_fails_by_name(command, status):
    result = in_shell(f"{command} APP none")
    said = result.stdout + result.stderr
    assert (result.returncode, command.split()[1] in said, "done" in said) == (status, True, False)


def grids_in(text):
    return "".join(re.findall(r" \((\d), 1, 1\)x", text))


def test_ncu_follows_ranges():
    result = in_shell("ncu --nvtx --nvtx-include outer/ --nvtx-exclude span --metrics launch__grid_size APP ranges")
    assert (result.returncode, grids_in(result.stdout)) == (0, "23"), result.stderr
    assert "      <default domain>\n        <0,outer>\n        <1,inner>\n" in result.stdout


def test_ncu_counts_invocations_and_can_leave_children_out():
    ncu = "ncu --metrics launch__grid_size --kernel-id :::2 --target-processes application-only"
    assert grids_in(in_shell(f"{ncu} APP ranges").stdout) == "25"
    assert "No kernels were profiled" in in_shell(f"{ncu} sh -c 'APP ranges; true'").stdout


OUTER, INNER, SPAN, OWN = (
    Range(domain, name, 1, 0, name != "span")
    for domain, name in (("", "outer"), ("", "inner"), ("", "span"), ("mine", "inner"))
)
AROUND = [(), (OUTER,), (OUTER, INNER), (SPAN, OUTER, INNER), (SPAN, OUTER), (SPAN,), (OWN,), ()]
LAUNCHES = [  # of the program's word `ranges`, whose grids are numbered from 1
    Submitted("add_one" if grid in (3, 5, 7) else "fill", 0, 8 if grid == 8 else 7, ranges, None)
    for grid, ranges in enumerate(AROUND, 1)
]


def chosen(**request):
    selection = Selection(Request(**request))
    return "".join(str(grid) for grid, launch in enumerate(LAUNCHES, 1) if selection.wants(launch))


def test_expressions_of_ranges_choose_the_cards_launches():
    recorded = {
        "outer/": "2345", "inner/": "34", "outer/inner": "34", "outer/inner/": "34", "span": "456", "outer": "",
        "inner]": "34", "[outer": "2345", "[inner": "", "outer]": "25", "outer/*/inner": "34", "outer/+/inner": "",
        "outer/*": "2345", "outer/+": "34", "mine@inner/": "7", "regex:in.*/": "34", "regex:in/": "34",
        "regex:sp.*": "456", "regex:m.*@inner/": "347", "[outer/inner]": "34", "span,span": "456",
    }  # fmt: skip
    assert {text: chosen(nvtx_include=[text]) for text in recorded} == recorded
    assert (chosen(nvtx_exclude=["inner/"]), chosen(nvtx_include=["inner/", "span"])) == ("125678", "3456")
    assert chosen(nvtx_include=["outer/"], skip=1, limit=2) == "34"
    with pytest.raises(VgpuError, match="must begin with the name"):
        chosen(nvtx_include=["*/inner"])


def test_kernel_ids_choose_the_cards_launches():
    recorded = {
        "::fill:2": "2", ":::2": "25", "::regex:^add:1|3": "37", "::fill:": "12468", "1:7::": "1234567",
        ":7:add_one:": "357", "::regex:fi:": "12468", "::fill:[2-3]": "24", "::fil:": "", "::fill:2,3": "", "2:::": "",
    }  # fmt: skip
    assert {text: chosen(kernel_id=text) for text in recorded} == recorded
    assert (chosen(kernel_id="::fill:1", nvtx_include=["outer/"]), chosen(kernel_id="::fill:", kernel="add_one")) == (
        "2",
        "12468",
    )
    with pytest.raises(VgpuError, match="expected CONTEXT:STREAM"):
        chosen(kernel_id="fill")
