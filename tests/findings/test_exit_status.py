"""A run is green only if its work was done and had no finding, wherever in the run that was."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import pytest
from support.programs import build, environment, run, vgpu

from vgpu.compiler.activity import compiling
from vgpu.device import system
from vgpu.findings.collector import Findings
from vgpu.findings.journal import Journal, Writer

SOURCE = Path(__file__).parent / "unnoticed.cu"
LINES = {text.split()[-1]: n for n, text in enumerate(SOURCE.read_text().splitlines(), 1) if "// LINE" in text}


@pytest.fixture(scope="module")
def app():
    return build(SOURCE, "-g", "-lineinfo")


@pytest.fixture
def reported(tmp_path):
    def run_and_read(*words, **options):
        result = run("--report", tmp_path / "report.json", *words, **options)
        return result, json.loads((tmp_path / "report.json").read_text())

    return run_and_read


@pytest.mark.parametrize(
    ("mistake", "options", "kind"),
    [
        ("overrun", (), "out-of-bounds"),
        ("assert", (), "aborted"),
        ("trap", (), "aborted"),
        ("shape", (), "api-misuse"),
        ("copy", ("--check", "api-misuse"), "api-misuse"),
    ],
)
def test_a_finding_gives_66_and_its_line(reported, app, mistake, options, kind):
    result, report = reported(*options, app, mistake)
    (finding,) = report["findings"]
    assert (result.returncode, result.stdout, report["exit_code"], report["not_run"]) == (66, "PASSED\n", 0, [])
    assert (finding["kind"], finding["locations"][0]["line"]) == (kind, LINES[mistake])


@pytest.mark.parametrize(
    ("mistake", "options"),
    [("fine", ()), ("copy", ()), ("empty_grid", ()), ("shape_read", ("--check=all",)), ("copy_read", ("--check=all",))],
)
def test_an_error_that_was_read_or_may_have_been_is_no_finding(app, mistake, options):
    result = run(*options, app, mistake)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("mistake", "options", "cause", "words"),
    [
        ("instruction", (), "unsupported", "%pm0"),
        ("call", (), "unsupported", "cudaGraphicsMapResources"),
        ("spin", ("--max-steps", 10_000), "max-steps", "spins"),
        ("fine", ("--gpu", "nvidia/t4"), "no-code", "compute_80"),
        ("fine", ("--gpu", "amd/mi300x"), "no-code", "finds no GPU"),
        ("abandon", ("--quiet",), "dropped", "dropped"),
    ],
)
def test_work_that_was_not_done_gives_69(reported, app, mistake, options, cause, words):
    result, report = reported("--check", "none", "--error-exitcode", 0, *options, app, mistake)
    (entry,) = report["not_run"]
    assert (result.returncode, entry["cause"], report["findings"]) == (69, cause, [])
    assert words in entry["message"] and words in result.stderr


def test_a_program_that_cannot_load_the_shim_fails_and_is_told_why():
    result = run(build(SOURCE, "-Xcompiler=-static"), "fine")
    assert result.returncode and "not-run: " in result.stderr and "Link it without -static" in result.stderr


def test_an_assertion_that_the_program_learns_of_is_its_own_affair_in_a_plain_run(app):
    plain = run(app, "assert_read")
    assert (plain.returncode, "Assertion `x` failed" in plain.stderr, "vgpu:" in plain.stderr) == (0, True, False)
    assert run("--check", "default", app, "assert_read").returncode == 66


def test_a_refused_query_is_not_work(app):
    result = run(app, "query")
    assert (result.returncode, "is not supported" in result.stderr) == (0, True)


@pytest.mark.parametrize(("code", "status"), [(0, 3), (9, 9)])
def test_error_exitcode(app, code, status):
    assert run("--error-exitcode", code, "sh", "-c", f"{app} overrun; exit 3").returncode == status


def test_only_a_suppression_that_names_it_excuses_work(app, tmp_path):
    def status(entry, mistake):
        (tmp_path / "known.yaml").write_text(f"suppress:\n  - {entry}\n")
        return run("--suppressions", tmp_path / "known.yaml", app, mistake).returncode

    assert status("{kernel: unsupported}", "instruction") == 69
    assert status("{kind: not-run, call: 'cudaGraphics*'}", "call") == 0
    assert status("{kind: not-run}", "call") == 2


def test_every_form_of_report_has_the_work_that_was_not_done(app, tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "build").mkdir()
    (tmp_path / "build/app").write_bytes(app.read_bytes())
    (tmp_path / "build/app").chmod(0o755)
    run("--sarif=r.sarif", "--junit=r.xml", "./app", "call", cwd=tmp_path / "build", env={"GITHUB_WORKSPACE": ""})
    (sarif,) = json.loads((tmp_path / "build/r.sarif").read_text())["runs"]
    (result,) = sarif["results"]
    assert (result["ruleId"], sarif["invocations"]) == ("not-run", [{"executionSuccessful": False}])
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "build/app"
    (suite,) = ElementTree.parse(tmp_path / "build/r.xml").getroot()
    assert (suite.get("errors"), suite.get("failures"), next(suite.iter("error")).get("type")) == ("1", "0", "not-run")


def test_the_summary_repeats_what_a_runner_hid(app):
    result = run("--quiet", "sh", "-c", f"{app} overrun 2>/dev/null; {app} call 2>/dev/null; true")
    assert result.returncode == 69
    assert f"unnoticed.cu:{LINES['overrun']}" in result.stderr and "cudaGraphicsMapResources" in result.stderr
    assert run(app, "overrun").stderr.count("4-byte write") == 1


@pytest.mark.parametrize("namespaces", ["-rpf --mount-proc", "-n", "-rnpf --mount-proc"])
def test_a_finding_in_other_namespaces_fails_the_run(reported, app, namespaces):
    unshare = ["unshare", *namespaces.split()]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("this system refuses namespaces")
    result, report = reported(*unshare, app, "overrun")
    reaches_report = namespaces != "-rnpf --mount-proc"  # cut off from both ways, the program fails by itself
    assert (result.returncode, len(report["findings"]), report["exit_code"]) == (
        66,
        reaches_report,
        66 * (not reaches_report),
    )


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_another_user_reaches_the_journal():
    journal = Journal()
    journal.serve()
    code = "import array, json, os, socket, sys; from vgpu.findings.journal import Writer; os.setuid(54321)"
    subprocess.run(
        [sys.executable, "-c", f"{code}; Writer(sys.argv[1]).append({{'a': 1}})", journal.address], check=True
    )
    assert journal.close() == [{"a": 1}]


def test_entries_go_to_the_innermost_journal_that_is_still_read():
    outer, inner = Journal(), Journal()
    writer = Writer(f"{inner.address} {outer.address}")
    assert writer.append({"n": 1})
    assert inner.close() == [{"n": 1}]
    assert writer.append({"n": 2})
    assert outer.close() == [{"n": 2}]
    assert not writer.append({"n": 3})


def test_a_device_process_that_is_killed_in_a_child_fails_the_run(reported):
    code = """
import ctypes, os, psutil, time
ctypes.CDLL("libcudart.so.13").cudaFree(None)
for process in psutil.process_iter(["cmdline", "environ"]):
    if "".join(process.info["cmdline"] or ()).endswith("import main; main()"):
        if (process.info["environ"] or {}).get("VGPU_JOURNAL") == os.environ["VGPU_JOURNAL"]:
            process.kill()
time.sleep(60)
"""
    result, report = reported("sh", "-c", f"{shlex.join([sys.executable, '-c', code])}; true")
    assert (result.returncode, [entry["cause"] for entry in report["not_run"]]) == (69, ["host"])


@pytest.mark.parametrize(("mistake", "status"), [("fine", 0), ("overrun", 66), ("instruction", 69)])
def test_without_vgpu_run_a_program_exits_with_the_status_itself(app, mistake, status):
    """As after the Action, and in an interactive shell."""
    script = f"{run('--print-env').stdout}\n{app} {mistake}"
    result = subprocess.run(["sh", "-c", script], env=environment(VGPU_JOURNAL=""), capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (status, "PASSED\n")


def test_the_shell_sums_up_its_commands(app):
    assert vgpu("shell", "--no-isolate", "-c", f"{app} instruction; true").returncode == 69


def test_the_grace_at_exit_leaves_out_compiling():
    def dropped(seconds):
        stream = mock.Mock()
        stream.mark = mock.MagicMock(reached=False, **{"__iter__.return_value": (stream, 1)})
        waits = iter(range(100))

        def wait_until(position, timeout):
            stream.mark.reached = next(waits) == 50
            return stream.mark.reached

        stream.wait_until = wait_until
        whole = mock.MagicMock(contexts=[mock.Mock(streams=[stream])], findings=mock.Mock(Findings))
        system.System.finish_work(whole, seconds, "it ended")
        return whole.findings.add_not_run.called

    assert dropped(1)
    with compiling():
        assert not dropped(1)
