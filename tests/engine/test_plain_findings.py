"""On a race that an H200 usually wins or usually loses, a plain run gives the same answer or a finding."""

import json
import re
from pathlib import Path

import pytest
from support.programs import build, run

PROGRAMS = Path(__file__).with_name("programs")
HOPPER = ("-lineinfo", "-gencode=arch=compute_90a,code=compute_90a")
TIERS = ["1", pytest.param("2", marks=pytest.mark.slow)]
SHAPES = [(4, 64), (64, 256), (128, 1024), (1024, 256), pytest.param(4096, 1024, marks=pytest.mark.slow)]


def losses(text):
    return {case: int(count) for case, count in (line.split(": ") for line in text.splitlines())}


def run_with_report(folder, name, *arguments, options=(), env=None):
    """Gives the result, and the findings by the name of their kernel with its template's arguments."""
    report = folder / "report.json"
    result = run("--report", report, *options, build(PROGRAMS / f"{name}.cu", *HOPPER), *arguments, env=env)
    findings = json.loads(report.read_text())["findings"]
    return result, {re.search(r"(\w+(<\w+>)?)\(", each["kernel"])[1]: each for each in findings}


def silently_different(name, result, findings):
    cards, ours = losses((PROGRAMS / f"{name}.h200.txt").read_text()), losses(result.stdout)
    assert len(ours) >= 20
    usual = {case: cards[case] > 10 for case in ours if not 5 <= cards[case] <= 12}
    return {case for case in usual if bool(ours[case]) != usual[case] and f"{case.split()[0]}<false>" not in findings}


@pytest.mark.parametrize("tier", TIERS)
def test_missing_waits(tmp_path, tier):
    result, findings = run_with_report(tmp_path, "missing_waits", 1, env={"VGPU_TIER": tier})
    assert result.returncode == 66
    assert not silently_different("missing_waits", result, findings)
    assert {finding["kind"] for finding in findings.values()} == {"missing-wait"}
    # The card is always right in these: it keeps the order itself, or NVIDIA's assembler adds the wait.
    harmless = {"copy_source_overwritten", "bulk_store_left_at_exit"}
    harmless |= {"product_read_at_once", "product_read_with_its_group_left", "product_read_in_a_loop"}
    assert set(findings) == {f"{name}<false>" for name in losses(result.stdout).keys() - harmless}


def test_a_missing_wait_names_the_copy_and_the_read(tmp_path):
    _, findings = run_with_report(tmp_path, "missing_waits", 1)
    lines = (PROGRAMS / "missing_waits.cu").read_text().splitlines()
    copy, read = findings["newest_group_left<false>"]["locations"]
    assert "copy(tiles[~round & 1]" in lines[copy["stack"][-1]["line"] - 1]
    assert "sum += tiles" in lines[read["line"] - 1]


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize(("blocks", "threads"), SHAPES)
def test_races_between_blocks(tmp_path, blocks, threads, tier):
    result, findings = run_with_report(tmp_path, "block_races", 1, blocks, threads, env={"VGPU_TIER": tier})
    assert result.returncode == 66
    assert not silently_different("block_races", result, findings)
    assert {finding["kind"] for finding in findings.values()} == {"sampled-race"}
    assert not [name for name in findings if name.endswith("<true>")]


@pytest.mark.parametrize(("name", "arguments"), [("missing_waits", [1]), ("block_races", [1, 4, 64])])
def test_the_kinds_can_be_turned_off(name, arguments):
    result = run("--check", "none", build(PROGRAMS / f"{name}.cu", *HOPPER), *arguments)
    assert (result.returncode, result.stderr) == (0, "")


def test_what_only_looks_like_such_a_race_passes_and_a_late_one_does_not(tmp_path):
    result, findings = run_with_report(tmp_path, "harmless_races")
    assert result.stdout == "cudaSuccess\n"
    assert set(findings) == {"racy_with_a_second_row", "racy_in_place", "racy_in_the_last_of_many_blocks"}
