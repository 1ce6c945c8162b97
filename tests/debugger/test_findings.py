"""The checks' own test programs give the same findings under the debugger, which stops at each one in a kernel."""

import json

import pytest
from support.debugging import lines_shown
from support.findings import checked, program
from support.programs import vgpu

pytestmark = pytest.mark.slow


def identities(findings):
    return {
        (each["kind"], frozenset((place["file"], place["line"]) for place in each["locations"])) for each in findings
    }


@pytest.mark.parametrize("name", ["bugs", "correct"])
def test_findings_are_the_same(name, tmp_path):
    result, expected = checked("--check", "all", program(name), timeout=900)
    report, commands = tmp_path / "report.json", "run\n" + "continue\n" * len(expected)
    debugged = vgpu("debug", "--check", "all", "--report", report, program(name), input=commands, timeout=900)
    assert identities(json.loads(report.read_text())["findings"]) == identities(expected)
    assert (debugged.returncode, "cannot stop" in debugged.stderr) == (result.returncode, False)
    named = {frame["line"] for each in expected for place in each["locations"] for frame in place["stack"]}
    assert set(lines_shown(debugged)) <= named
    assert len(lines_shown(debugged)) >= sum("block" in each for each in expected)
