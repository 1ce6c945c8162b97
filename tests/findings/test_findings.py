import json

import pytest
from support.programs import SIMULATED, output_of, run

LINES = {
    text.split()[-1]: number for number, text in enumerate(SIMULATED.read_text().splitlines(), 1) if "// LINE" in text
}


@pytest.fixture
def reported(simulated, tmp_path):
    def run_scenario(scenario, *options):
        result = run("--report", tmp_path / "report.json", *options, simulated, scenario)
        report = json.loads((tmp_path / "report.json").read_text())
        assert report["version"] == 1
        return result, report["findings"]

    return run_scenario


@pytest.mark.parametrize(
    ("scenario", "kind", "lines", "words"),
    [
        ("overrun", "out-of-bounds", ["add", "overrun_allocation"], "0 bytes past the end of a 40-byte allocation"),
        ("use_after_free", "use-after-free", ["add", "early_free"], "which was freed"),
        ("use_after_free_in_stream", "use-after-free", ["add", "early_free_in_stream"], "freed by cudaFreeAsync"),
        ("misaligned", "misaligned", ["add"], "not a multiple of 4"),
        ("host_pointer", "out-of-bounds", ["add"], "plain host pointer"),
        ("double_free", "invalid-free", ["first_free", "second_free"], "freed before"),
        ("double_free_in_kernel", "invalid-free", ["free_twice"], "device heap memory"),
        ("long_copy", "out-of-bounds", ["long_copy"], "overruns by 16"),
        ("write_to_constant", "out-of-bounds", ["add"], "variable constant_table, which is read-only"),
        ("overrun_without_waiting", "out-of-bounds", ["add"], "past the end"),
    ],
)
def test_fault_is_reported_at_its_lines(reported, scenario, kind, lines, words):
    result, (finding,) = reported(scenario)
    assert finding["kind"] == kind
    named = {place["line"] for place in finding["locations"] if place["file"] == str(SIMULATED)}
    assert {LINES[name] for name in lines} <= named
    assert words in result.stderr
    assert result.returncode == 66


def test_a_finding_names_its_thread(reported):
    result, (finding,) = reported("overrun", "--check", "default")
    assert result.returncode == 66
    assert result.stdout == "cudaDeviceSynchronize(): cudaSuccess\n"  # under --check the access is skipped
    assert (finding["kernel"], finding["block"], finding["thread"]) == ("add(int*, int)", [0, 0, 0], [10, 0, 0])


def test_report_is_written_without_findings(reported):
    result, findings = reported("correct", "--check", "default")
    assert (result.returncode, result.stderr, findings) == (0, "", [])


def test_report_is_written_when_the_program_dies(reported):
    result, findings = reported("overrun_then_abort")
    assert (result.returncode, len(findings)) == (66, 1)


def test_findings_of_child_processes_count(simulated):
    assert run("--check", "default", "sh", "-c", f"{simulated} overrun; true").returncode == 66


def test_check_none_is_as_lenient_as_a_card(simulated):
    assert output_of("--check", "none", simulated, "overrun") == "cudaDeviceSynchronize(): cudaSuccess\n"


def test_unwritable_report_fails_before_the_run(simulated, tmp_path):
    result = run("--report", tmp_path / "absent/report.json", simulated, "correct")
    assert (result.returncode, result.stdout) == (2, "")
    assert f"cannot write {tmp_path}/absent/report.json: No such file" in result.stderr
