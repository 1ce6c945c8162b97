"""docs/tutorial.md, followed step by step."""

import re
from pathlib import Path

from support.programs import output_of, run, vgpu

ROOT = Path(__file__).parents[2]


def test_each_finding_is_as_shown_and_its_fix_ends_it(tmp_path):
    page, source = (ROOT / "docs/tutorial.md").read_text(), tmp_path / "block_sums.cu"
    source.write_text((ROOT / "examples/block_sums.cu").read_text())
    findings, fixes = re.findall(r"(?s)```\n(vgpu: .*?)```", page), re.findall(r"(?s)```diff\n(.*?)```", page)
    for options, shown, fix in zip(((), ("--check", "all")), findings, fixes, strict=True):
        result = run(*options, source)
        said = result.stderr.replace(f"{tmp_path}/", "")
        assert result.returncode == 66
        assert re.sub(r"0x\w+", "", shown) in re.sub(r"0x\w+", "", said)
        old, new = ("".join(re.findall(rf"(?m)^\{sign}(.*\n)", fix)) for sign in "-+")
        source.write_text(source.read_text().replace(old, new))
    assert output_of("--check", "all", source) == "total 499500\n"


def test_the_debugger_answers_as_shown():
    sessions = "".join(re.findall(r"(?s)```\n(\(vgpu\) .*?)```", (ROOT / "docs/tutorial.md").read_text())).splitlines()
    commands = "".join(f"{line.removeprefix('(vgpu) ')}\n" for line in sessions if line.startswith("(vgpu)"))
    said = iter(
        vgpu("debug", "--race", ROOT / "examples/block_sums.cu", input=commands)
        .stdout.replace("(vgpu) ", "")
        .splitlines()
    )
    assert [line for line in sessions if not line.startswith("(vgpu)") and line not in said] == []
