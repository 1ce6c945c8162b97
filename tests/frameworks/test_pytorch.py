"""The bridge, with PyTorch as pip and conda install it."""

import os
from pathlib import Path

import pytest
from support.programs import complaints, output_of, run
from support.python_stack import python_with, python_with_conda_torch, unpacked_wheels

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
SCRIPTS = HERE / "scripts"
HOUR = 3600
ONE_OPERATOR = ("-c", "import torch; print(torch.ones(3, device='cuda').sum().item())")


@pytest.fixture(autouse=True)
def private_caches(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))


def for_pytorchs_test_helpers():
    return {"PYTHONPATH": str(unpacked_wheels("expecttest", "expecttest"))}


def succeeds(*words, **options):
    result = run(*words, timeout=HOUR, **options)
    assert result.returncode == 0 and "vgpu:" not in complaints(result), result.stderr[-3000:]
    return result


def test_bridge_on_two_gpus():
    assert "skipped" not in succeeds("--count", 2, python_with("torch-2.16"), SCRIPTS / "torch_bridge.py").stderr


@pytest.mark.parametrize(("release", "gpu"), [("pypi-torch", "t4"), ("torch-2.15", "rtx5090"), ("conda", "a100")])
def test_bridge_in_other_releases(release, gpu):
    python = python_with_conda_torch() if release == "conda" else python_with(release)
    succeeds("--gpu", gpu, python, SCRIPTS / "torch_bridge.py", "Operands", "Graphs", "Streams")


def test_bridge_is_silent_under_the_checks():
    succeeds("--check", "all", python_with("torch-2.16"), SCRIPTS / "torch_bridge.py", "Operands", "Graphs")


ONE_ROW = """
import resource, torch
cache, row = torch.empty(1 << 19, 1024, device="cuda"), torch.ones(1, 1024, device="cuda")
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
cache[torch.tensor([5], device="cuda")] = row
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
"""


def test_writing_a_row_of_a_2_gib_tensor_takes_little_host_memory():
    kibibytes = int(succeeds(python_with("torch-2.16"), "-c", ONE_ROW).stdout)
    assert kibibytes < 100 << 10


def test_expandable_segments():
    variables = {"PYTORCH_ALLOC_CONF": "expandable_segments:True"}
    succeeds(python_with("torch-2.16"), SCRIPTS / "torch_bridge.py", "Operands", "Graphs", env=variables)


def test_compiled_functions_and_extensions():
    python = python_with("torch-2.16")
    variables = {"PATH": f"{python.parent}:{os.environ['PATH']}", "CUDA_HOME": "", "CUDA_PATH": ""}
    assert succeeds(python, SCRIPTS / "torch_building.py", env=variables).stdout == "ok\n"


def test_operands_on_the_cpu_are_refused_as_the_card_refused_them(tmp_path):
    def outcomes(path):
        return dict(line.rsplit(" ", 1) for line in path.read_text().splitlines())

    command = python_with("pypi-torch"), SCRIPTS / "torch_placement.py", tmp_path / "ours"
    run(*command, env=for_pytorchs_test_helpers(), timeout=HOUR)
    ours, cards = outcomes(tmp_path / "ours"), outcomes(HERE / "placement.txt")
    both = ours.keys() & cards.keys()  # the card had release 2.11, whose samples differ a little
    assert len(both) > 0.9 * len(cards)
    assert {key: ours[key] for key in both if ours[key] != cards[key]} == {}


def test_an_operator_that_cannot_be_computed_fails_the_run_even_if_caught():
    code = "import torch\ntry: torch._cslt_compress(torch.ones(16, 16, device='cuda').half())\nexcept Exception: pass"
    result = run(python_with("torch-2.16"), "-c", code, timeout=HOUR)
    assert result.returncode == 69
    assert "aten::_cslt_compress" in result.stderr


def test_an_isolated_python_is_told_why_the_bridge_is_off():
    result = run(python_with("torch-2.16"), "-I", *ONE_OPERATOR, timeout=HOUR)
    assert result.returncode != 0
    assert "started with -I" in result.stderr


def test_a_first_tensor_that_is_made_before_python_starts_cuda():
    code = "import torch; print((torch.nested.nested_tensor([torch.ones(2)], device='cuda').values() + 1).tolist())"
    assert succeeds("--check", "all", python_with("torch-2.16"), "-c", code).stdout == "[2.0, 2.0]\n"


def test_blackwells_scaled_products():
    command = "--gpu", "b200", python_with("pypi-torch"), SCRIPTS / "torch_block_scales.py"
    assert succeeds(*command, env=for_pytorchs_test_helpers()).stdout == "ok\n"


def test_torchvision_operators():
    code = (
        "import torch, torchvision; boxes = torch.tensor([[0, 0, 2, 2.], [0, 0, 2, 3], [5, 5, 6, 6]], device='cuda'); "
        "print(torchvision.ops.nms(boxes, boxes[:, 3], 0.5).tolist())"
    )
    assert output_of(python_with("torch-2.16"), "-c", code, timeout=HOUR) == "[2, 1]\n"


def test_the_readmes_example_is_found():
    result = run(python_with("torch-2.16"), "-m", "pytest", HERE.parents[1] / "examples/test_scale.py", timeout=HOUR)
    assert result.returncode != 0
    assert "0 bytes past the end of a 400-byte tensor" in result.stdout
    assert "bridging.py" not in result.stdout
    assert "test_scale.py:11" in result.stderr
