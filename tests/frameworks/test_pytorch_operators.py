"""The bridge's operators, against the CPU and against an H200. docs/pytorch-operators.md describes the recordings."""

import json
import lzma
import os
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from frameworks.torch_operators import known
from frameworks.torch_operators.comparing import difference
from frameworks.torch_operators.refusals import entry_differences, operator_differences
from support.programs import run
from support.python_stack import python_with, unpacked_wheels

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).parent / "torch_operators"
RECORDED = "torch-2.11"  # the release that the card had
# What it needs beyond the libraries that vgpu stands in for. Its Python packages are those of "pypi-torch".
RECORDED_WHEELS = ["torch==2.11.0", "nvidia-cufile==1.15.*", "nvidia-cuda-nvrtc==13.0.*"]
RECORDED_WHEELS += ["nvidia-cusparselt-cu13==0.8.0", "nvidia-nvshmem-cu13==3.4.5"]


def run_script(release, script, *words, status=0):
    paths = [unpacked_wheels("expecttest", "expecttest")]
    if release == RECORDED:
        release, paths = "pypi-torch", [*paths, unpacked_wheels(RECORDED, *RECORDED_WHEELS)]
    variables = {"PYTHONPATH": os.pathsep.join(map(str, paths)), "OMP_NUM_THREADS": "1"}
    result = run("--gpu", "nvidia/h200", python_with(release), FOLDER / script, *words, env=variables, timeout=3600)
    assert result.returncode == status, result.stderr[-3000:]
    return result


def assert_known(differences, causes):
    """Takes pairs of a name and a difference or None. Gives the share that has none."""
    differences = list(differences)
    found = [(name, problem) for name, problem in differences if problem]
    print(f"{len(differences) - len(found)} of {len(differences)} agree")
    patterns = [pattern for patterns in causes.values() for pattern in patterns]
    assert {name: problem for name, problem in found if not any(fnmatchcase(name, each) for each in patterns)} == {}
    return 1 - len(found) / len(differences)


def test_op_db_forward_and_backward(tmp_path):
    run_script("pypi-torch", "against_cpu.py", tmp_path / "verdicts")
    verdicts = json.loads((tmp_path / "verdicts").read_text())
    assert len(verdicts) > 1200
    assert assert_known(verdicts.items(), known.OP_DB) >= 0.99


def test_op_db_with_sparse_layouts(tmp_path):
    run_script("pypi-torch", "layout_samples.py", tmp_path / "verdicts")
    verdicts = json.loads((tmp_path / "verdicts").read_text())
    assert len(verdicts) > 150
    assert_known(verdicts.items(), {})


def records(folder):
    return [json.loads(line) for path in folder.glob("*.jsonl") for line in path.read_text().splitlines()]


def card_records():
    return [
        json.loads(line) for line in lzma.decompress((FOLDER / "recorded/types.jsonl.xz").read_bytes()).splitlines()
    ]


def causes_for(release, always, later):
    return always if release == RECORDED else always | later


@pytest.mark.parametrize("release", [RECORDED, "pypi-torch"])
def test_entries_refuse_the_types_that_the_card_refused(release, tmp_path):
    run_script(release, "record_types.py", tmp_path, "cuda", "entries")
    differences = list(entry_differences(records(tmp_path), card_records(), exact=release == RECORDED))
    assert len(differences) > 9000
    assert_known(differences, causes_for(release, {}, known.LATER_ENTRIES))


@pytest.mark.parametrize("release", [RECORDED, "pypi-torch"])
def test_operators_take_and_give_what_the_card_did(release, tmp_path):
    run_script(release, "record_types.py", tmp_path, "cpu", "collect")
    run_script(release, "record_types.py", tmp_path, "cuda", "operators")
    differences = list(operator_differences(records(tmp_path), card_records(), exact=release == RECORDED))
    assert len(differences) > 18000
    assert_known(differences, causes_for(release, {}, known.LATER_OPERATORS))


@pytest.mark.parametrize("release", [RECORDED, "pypi-torch", "torch-2.16"])
def test_cases_give_the_cards_answers(release, tmp_path):
    result = run_script(release, "answers.py", tmp_path / "ours", status=69)
    assert "aten::quantize_per_tensor" in result.stderr and "1 piece of work was not done" in result.stderr
    ours, card = (
        json.loads(lzma.decompress(path.read_bytes()))
        for path in (tmp_path / "ours", FOLDER / "recorded/cases.json.xz")
    )
    assert ours.keys() == card.keys()
    differences = ((name, difference(name, ours[name], card[name])) for name in card)
    assert_known(differences, causes_for(release, known.CASES, known.LATER_CASES))


@pytest.mark.parametrize("release", [RECORDED, "pypi-torch", "torch-2.15", "torch-2.16"])
def test_the_bridge_refuses_what_the_releases_own_checks_do(release, tmp_path):
    run_script(release, "own_checks.py", tmp_path / "refused", status=69)  # the kernels that they launch have no PTX
    bridge, own = json.loads((tmp_path / "refused").read_text())
    assert bridge == own and set(own.values()) == {False, True}


def test_convolutions_mostly_round_to_tf32_where_the_card_did():
    survey = FOLDER / "recorded/tf32_survey.txt"
    texts = run_script("pypi-torch", "tf32_survey.py", survey).stdout, survey.read_text()
    pairs = list(zip(*("".join(text.split()[5::6]) for text in texts), strict=True))
    missed, extra = pairs.count((".", "T")), pairs.count(("T", "."))
    print(f"of {len(pairs)} passes, the card alone rounds {missed}, and vgpu alone {extra}")
    assert missed <= 9 and extra <= 73
