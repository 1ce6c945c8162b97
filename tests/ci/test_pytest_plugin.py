import subprocess
import sys
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest
from support.programs import VGPU, build, environment

LIBRARY = """
__global__ void store(int* data, int index) { data[index] = 7; }
__global__ void unsupported(int* p) { asm volatile("mov.u32 %0, %%pm0;" : "=r"(*p)); }
static int* data;
extern "C" void launch_unsupported() { unsupported<<<1, 1>>>(data); }
extern "C" int multiprocessors() {
  int count = 0;
  cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0);
  return count;
}
extern "C" int allocate() { return cudaMalloc(&data, 100 * sizeof(int)); }
extern "C" void launch(int index) { store<<<1, 1>>>(data, index); }
extern "C" int read_back(int index) {
  int value = 0;
  return -cudaMemcpy(&value, data + index, sizeof(int), cudaMemcpyDeviceToHost) ?: -cudaGetLastError() ?: value;
}
"""
TESTS = """
import ctypes, os, subprocess, sys, pytest

gpu = ctypes.CDLL(os.environ["LIBRARY"])
assert gpu.allocate() == 0

def test_the_card():
    assert gpu.multiprocessors() == 58

def test_unnoticed_overrun():
    gpu.launch(100)

def test_after_it():
    gpu.launch(1)
    assert gpu.read_back(1) == 7

def test_the_same_overrun_noticed():
    gpu.launch(100)
    assert gpu.read_back(1) == 7

def test_overrun_in_a_child():
    code = "import ctypes, os; gpu = ctypes.CDLL(os.environ['LIBRARY']); gpu.allocate(); gpu.launch(100)"
    subprocess.run([sys.executable, "-c", code], check=True)

def test_expected_overrun(vgpu_findings):
    gpu.launch(100)
    assert [finding["kind"] for finding in vgpu_findings()] == ["out-of-bounds"]

def test_work_that_is_not_done(vgpu_findings):
    gpu.launch_unsupported()
    assert vgpu_findings() == []

def test_memory_is_still_there():
    assert gpu.read_back(1) == 7
"""


def run_pytest(*words, launcher=(), **variables):
    command = [sys.executable, "-m", "pytest", "-p", "vgpu.ci.pytest_plugin", "--junit-xml=junit.xml", *words]
    variables = environment(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", **variables)
    return subprocess.run([*launcher, *command], env=variables, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("words", [(), pytest.param(("-p", "xdist.plugin", "-n", "1"), marks=pytest.mark.slow)])
def test_a_finding_fails_its_own_test_only(words):
    library = build(LIBRARY, "-cudart", "shared", "-shared", "-Xcompiler", "-fPIC", "-lineinfo")
    Path("test_gpu.py").write_text(TESTS)
    result = run_pytest("--vgpu", "nvidia/l4", *words, LIBRARY=str(library))
    assert (result.returncode, "vgpu: 1 x nvidia/l4" in result.stdout) == (1, True), result.stdout + result.stderr
    cases = ElementTree.parse("junit.xml").findall(".//testcase")
    failed = {case.get("name"): case[0].text for case in cases if len(case)}
    assert len(cases) == 8
    assert "not-run" in failed.pop("test_work_that_is_not_done")
    assert set(failed) == {"test_unnoticed_overrun", "test_the_same_overrun_noticed", "test_overrun_in_a_child"}
    assert "out-of-bounds" in failed["test_unnoticed_overrun"] and "program.cu:2" in failed["test_unnoticed_overrun"]
    assert "Captured vgpu findings" in result.stdout


def test_a_finding_outside_any_test_fails_the_run_and_an_expected_one_does_not():
    library = build(LIBRARY, "-cudart", "shared", "-shared", "-Xcompiler", "-fPIC", "-lineinfo")
    Path("test_gpu.py").write_text(TESTS)
    words = ("--vgpu", "nvidia/l4", "-k", "expected")
    assert run_pytest(*words, launcher=(*VGPU, "run"), LIBRARY=str(library)).returncode == 0
    Path("conftest.py").write_text("def pytest_sessionfinish():\n    import test_gpu\n    test_gpu.gpu.launch(100)")
    result = run_pytest(*words, LIBRARY=str(library))
    assert (result.returncode, "Outside any test:\nvgpu: out-of-bounds" in result.stderr) == (66, True)


def test_without_the_option_nothing_changes_and_a_bad_gpu_is_a_usage_error():
    Path("test_plain.py").write_text("import os\ndef test_plain():\n    assert 'VGPU_PYTHON' not in os.environ")
    assert run_pytest().returncode == 0
    result = run_pytest("--vgpu", "nvidia/l44")
    assert (result.returncode, "Did you mean 'nvidia/l4'" in result.stderr) == (4, True)
