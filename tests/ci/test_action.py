import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import yaml

from vgpu.findings.annotations import workflow_commands
from vgpu.paths import cache_folder

ROOT = Path(__file__).parents[2]
SCRIPT = ROOT / "action/install.py"
OVERRUN = """__global__ void store(int* data) { data[threadIdx.x] = 1; }
int main(int count, char**) {
  int* data;
  cudaMalloc(&data, 32 * sizeof(int));
  store<<<1, 31 + count>>>(data);
  return cudaDeviceSynchronize() != cudaSuccess;
}
"""


@pytest.fixture
def runner(tmp_path):
    """The variables that GitHub gives a step."""
    files = {name: str(tmp_path / name) for name in ("GITHUB_ENV", "GITHUB_PATH")}
    return {**files, "RUNNER_TEMP": str(tmp_path / "temp"), "GITHUB_WORKSPACE": str(tmp_path)}


@pytest.fixture
def action():
    specification = importlib.util.spec_from_file_location("install", SCRIPT)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def later_step(script, runner, base):
    variables = base | runner | dict(line.split("=", 1) for line in Path("GITHUB_ENV").read_text().splitlines())
    variables["PATH"] = ":".join((*reversed(Path("GITHUB_PATH").read_text().splitlines()), base["PATH"]))
    return subprocess.run(["bash", "-ec", script], env=variables, capture_output=True, text=True, timeout=600)


def test_inputs_reach_the_script_through_the_environment_only():
    described = yaml.safe_load((ROOT / "action.yml").read_text())
    (step,) = (step for step in described["runs"]["steps"] if "run" in step)
    assert "${{" not in step["run"]
    assert set(described["inputs"]) == {"gpu", "count", "cuda-toolkit", "rocm"}
    for name in described["inputs"]:
        assert step["env"]["INPUT_" + name.upper().replace("-", "_")] == f"${{{{ inputs.{name} }}}}"


def test_no_action_is_from_before_node_24():
    first_on_node_24 = {"cache": 5, "checkout": 5, "setup-python": 6}
    files = [ROOT / "action.yml", ROOT / "docs/ci.md", *ROOT.glob(".github/workflows/*")]
    used = [found for file in files for found in re.findall(r"uses: actions/([\w-]+)@v(\d+)", file.read_text())]
    assert used and all(int(major) >= first_on_node_24[name] for name, major in used)


@pytest.mark.parametrize(
    ("name", "value"),
    [("GPU", "l4\nLD_PRELOAD=x"), ("COUNT", "17"), ("CUDA_TOOLKIT", "13.0; touch made"), ("ROCM", "$(touch made)")],
)
def test_a_bad_input_is_refused_before_anything_is_done(runner, name, value):
    result = subprocess.run([sys.executable, SCRIPT], env=runner | {f"INPUT_{name}": value}, capture_output=True)
    assert (result.returncode, result.stdout.count(b"\n"), os.listdir()) == (1, 1, [])
    assert result.stdout.startswith(b"::error title=vgpu::the input ")


def test_later_steps_get_the_gpu(runner, action, monkeypatch):
    """With this environment's vgpu in place of a new one; the slow test installs it."""

    def make_environment(*command, capture=False):
        if "venv" not in command:
            return run(*command, capture=capture)
        folder = command[-1] / "bin"
        folder.mkdir(parents=True)
        for name, words in (("python", ""), ("vgpu", "-m vgpu")):
            (folder / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" {words} "$@"\n')
            (folder / name).chmod(0o755)

    run, base = action.run, dict(os.environ)
    monkeypatch.setattr(action, "run", make_environment)
    monkeypatch.setattr(action, "pip_install", lambda *_: None)
    cache = Path(runner["RUNNER_TEMP"], "vgpu/cache")
    cache.parent.mkdir(parents=True)
    os.makedirs(cache_folder(), mode=0o700, exist_ok=True)
    cache.symlink_to(cache_folder())  # as the cache step would restore it
    with mock.patch.dict(os.environ, runner, INPUT_GPU="L4", INPUT_COUNT="2", INPUT_CUDA_TOOLKIT="none"):
        assert action.main() == 0
    assert later_step("vgpu fault lose --gpu 1; vgpu run --gpu t4 true", runner, base).returncode == 0
    count = "import ctypes as c; n = c.c_int(); c.CDLL(None).cudaGetDeviceCount(c.byref(n)); print(n.value)"
    lines = later_step(f"{sys.executable} -c '{count}'; nvidia-smi -L", runner, base).stdout.splitlines()
    assert (lines[0], "GPU is lost" in lines[1], "NVIDIA L4" in lines[2]) == ("1", True, True)


def test_annotations_name_each_place_and_keep_text_as_text():
    places = [{"file": "/home/work/a,b.cu", "line": 14, "role": "write"}, {"file": None, "line": None, "role": "read"}]
    finding = {"kind": "shared-race", "message": "100%\n::stop-commands::x", "locations": places}
    assert list(workflow_commands(finding, "/home/work")) == [
        "::error file=a%2Cb.cu,line=14,title=vgpu%3A shared-race::100%25%0A::stop-commands::x%0AHere: write.\n"
    ]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_the_workflow_and_its_use_of_the_action_pass_actionlint():
    result = subprocess.run(["actionlint"], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


@pytest.mark.slow
def test_from_a_clean_environment_to_a_passing_test_and_an_annotation(runner, tmp_path):
    kept = {name: value for name, value in os.environ.items() if name.startswith(("PIP_", "HOME", "SSL_"))}
    base = kept | {"PATH": "/usr/bin:/bin"}
    subprocess.run([sys.executable, "-I", SCRIPT], env=base | runner | {"INPUT_GPU": "nvidia/l4"}, check=True)
    Path("test.cu").write_text(OVERRUN)
    passing = later_step("nvcc -arch=native test.cu -c && g++ test.o -lcuda -lcudart -o test && ./test", runner, base)
    assert (passing.returncode, passing.stderr) == (0, "")
    failing = later_step("./test one-more-thread", runner, base)
    assert failing.returncode == 66
    assert "\n::error file=test.cu,line=1,title=vgpu%3A out-of-bounds::" in failing.stderr
