"""The forms of a report, and suppressions."""

import json
from xml.etree import ElementTree

import pytest
from support.findings import FINDING_EXIT, PROGRAMS, checked, program
from support.programs import run

from vgpu.errors import VgpuError
from vgpu.findings import formats, suppressions
from vgpu.findings.demangle import abridged
from vgpu.findings.finding import Finding, Frame, Location
from vgpu.findings.outcome import Outcome, describe

CASES = "lanes_of_one_store", "sync_of_the_wrong_half"
FINDING = Finding(
    "shared-race",
    "two accesses race",
    "void scan::tiles<int>(int*)",
    [Location("read", [Frame("/usr/include/cub/x.cuh", 7), Frame("/src/lib/scan.cu", 14)])],
)


def test_one_run_writes_every_form(tmp_path):
    sarif, junit = tmp_path / "out.sarif", tmp_path / "out.xml"
    options = "--check", "all", "--sarif", sarif, "--junit", junit
    result, findings = checked(*options, program("bugs"), *CASES, cwd=PROGRAMS.parent)
    assert [(finding["kind"], finding["count"]) for finding in findings] == [("global-race", 16), ("shared-race", 2)]
    assert "| ring[threadIdx.x] = threadIdx.x;" in result.stderr and "2 findings, seen 18 times" in result.stderr

    race = json.loads(sarif.read_text())["runs"][0]["results"][1]
    places = [each["physicalLocation"] for each in race["locations"] + race["relatedLocations"]]
    assert race["ruleId"] == "shared-race"
    assert [place["region"]["startLine"] for place in places] == [each["line"] for each in findings[1]["locations"]]
    assert places[0]["artifactLocation"]["uri"].endswith("programs/bugs.cu")

    (suite,) = ElementTree.parse(junit).getroot()
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("3", "2", "0")
    assert [failure.get("type") for failure in suite.iter("failure")] == ["global-race", "shared-race"]
    assert next(suite.iter("failure")).text.endswith(f"usual fix: {findings[0]['fix']}")
    assert describe(findings[0]).endswith(f"\n  usual fix: {findings[0]['fix']}")


def test_the_name_of_a_report_picks_its_form_and_any_text_stays_text(tmp_path):
    odd = '<a href="x">&\x00\udc80'
    place = {"file": f"/my src/{odd}".replace("\x00", ""), "line": 3, "role": odd}
    findings = [{"kind": "leak", "message": odd, "kernel": None, "locations": [place], "count": 1}]
    for name in ("r.xml", "r.sarif"):
        text = formats.as_text(formats.format_of(name), Outcome(findings), ["app"], "nvidia/h100", -9)
        (tmp_path / name).write_text(text, encoding="utf-8")
    suite = ElementTree.parse(tmp_path / "r.xml").getroot()
    assert next(suite.iter("failure")).get("message") == r'<a href="x">&\x00\udc80'
    assert next(suite.iter("error")).get("message") == "exit status -9"
    (result,) = json.loads((tmp_path / "r.sarif").read_text())["runs"][0]["results"]
    assert result["message"]["text"] == odd
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].startswith("file:///my%20src/%3Ca")


def test_suppressed_findings_neither_show_nor_fail(tmp_path):
    file = tmp_path / "known.yaml"
    file.write_text("version: 1\nsuppress:\n  - {kind: global-race, file: bugs.cu, reason: on purpose}\n")
    result, findings = checked("--check", "all", "--suppressions", file, program("bugs"), *CASES)
    assert (result.returncode, [finding["kind"] for finding in findings]) == (FINDING_EXIT, ["shared-race"])
    result = run("--check", "all", "--suppressions", file, program("bugs"), CASES[0])
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "fields, matches",
    [
        ({"kernel": "scan::tiles"}, True),
        ({"kernel": "*tiles<int>*", "kind": "shared-race"}, True),
        ({"kernel": "tiles"}, False),
        ({"file": "lib/*", "line": 14}, True),
        ({"file": "scan.cu", "line": 7}, False),
        ({"file": "can.cu"}, False),
        ({"file": "cub/*", "kind": "leak"}, False),
    ],
)
def test_what_a_suppression_matches(fields, matches):
    assert suppressions.Suppression(**fields).matches(FINDING) is matches


def test_a_kernel_pattern_does_not_match_a_finding_of_the_host():
    assert not suppressions.Suppression(kernel="*").matches(Finding("leak", "a leak", None, []))


@pytest.mark.parametrize(
    "text, words",
    [
        ("suppress:\n  - kind: shared-rase\n", r"known.yaml:2: .*Did you mean 'shared-race'"),
        ("suppress:\n  - kernal: x\n", r"known.yaml:2: .*Did you mean 'kernel'"),
        ("suppress:\n  - reason: all of it\n", "would hide every finding"),
        ("suppress:\n  - kind: leak\n    kernel:\n", "known.yaml:3: kernel: this is empty"),
        ("suppress:\n  - {kind: leak, file: ' '}\n", "file: this is empty"),
        ("suppress:\n  - {kind: leak, kernel: null}\n", "kernel: this is empty"),
        ("suppress:\n  - {file: a.cu, line: }\n", "line: this is empty"),
        ("version: 2\n", "Upgrade vgpu"),
    ],
)
def test_a_bad_suppressions_file_names_its_line(tmp_path, text, words):
    (tmp_path / "known.yaml").write_text(text)
    with pytest.raises(VgpuError, match=words):
        suppressions.load(str(tmp_path / "known.yaml"))


def test_long_template_names_are_abridged():
    assert abridged("void k<int>(int*)") == "void k<int>(int*)"
    assert abridged(f"void k<policy<{'int, ' * 50}int>, float>(float*)") == "void k<policy<...>, float>(float*)"
