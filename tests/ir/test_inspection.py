"""VGPU_DUMP, and the verifier that the tests turn on."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.programs import build, environment, run
from support.ptx import kernel_text, lower

from vgpu.compiler import pipeline
from vgpu.ir.inspection import DUMP_VARIABLE, VERIFY_VARIABLE, is_dumped
from vgpu.ir.passes import Pass
from vgpu.ir.verify import BrokenIr

PROGRAM = """
#include <cstdio>
__global__ void fill(int *words) { words[threadIdx.x] = 1; }
__global__ void twice(int *words) { words[threadIdx.x] *= 2; }
int main() {
  int *words;
  cudaMallocManaged(&words, 128);
  fill<<<1, 32>>>(words);
  twice<<<1, 32>>>(words);
  twice<<<1, 32>>>(words);
  cudaDeviceSynchronize();
  printf("%d\\n", words[31]);
  cudaFree(words);
}
"""
COMPILER = [each.name for each in pipeline.PASSES]


def passes_in(dump):
    return re.findall(r'^; after (\w+)\nkernel "(\w+)"', dump, re.M)


def test_a_matching_kernel_is_dumped_once_after_each_pass_even_if_it_is_cached():
    program = build(PROGRAM)
    assert run(program).stderr == ""
    result = run(program, env={DUMP_VARIABLE: "twice"})
    assert result.stdout == "4\n"
    assert passes_in(result.stderr) == [(name, "_Z5twicePi") for name in ("lower", "spaces", *COMPILER)]


def test_a_tool_is_a_pass_too():
    result = run("--race", build(PROGRAM), env={DUMP_VARIABLE: "fill"})
    assert [name for name, _ in passes_in(result.stderr)] == ["lower", "spaces", "checks", *COMPILER]


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [("twice", True), ("*", True), ("tw?ce*i", True), ("[", False), ("Twice", False), ("", False)],
)
def test_a_pattern_is_a_shells_and_matches_anywhere_in_the_name(pattern, matches, monkeypatch):
    monkeypatch.setenv(DUMP_VARIABLE, pattern)
    assert is_dumped("_Z5twicePi") is matches


def test_the_default_tests_and_their_programs_verify(pytestconfig):
    if pytestconfig.option.markexpr == "not slow":
        assert environment()[VERIFY_VARIABLE] == "1"
    else:
        pytest.skip("the slow tests run as users do")


def test_the_pass_that_breaks_the_ir_is_named(monkeypatch):
    def drop_first_operation(compilation):
        del compilation.function.blocks[0].ops[0]

    monkeypatch.setenv(VERIFY_VARIABLE, "1")
    monkeypatch.setattr(pipeline, "PASSES", (Pass("careless", drop_first_operation), *pipeline.PASSES))
    with pytest.raises(BrokenIr, match=r"the pass careless left kernel probe broken: .* not defined on every path"):
        pipeline.build_program(lower(kernel_text("mov.b32 %d, %a;")))


def imported_by_a_compilation(cache, verifies):
    script = """
import sys
from support.ptx import compute
assert compute("mov.b32 %d, %t;", tier=1)[5] == 5
print(*sorted(name for name in sys.modules if name.startswith(("vgpu.ir.text", "vgpu.ir.verify"))))
"""
    variables = {**os.environ, "VGPU_CACHE_DIR": str(cache), VERIFY_VARIABLE: verifies, DUMP_VARIABLE: ""}
    tests = Path(__file__).parents[1]
    return subprocess.check_output([sys.executable, "-c", script], cwd=tests, env=variables, text=True).split()


def test_an_ordinary_run_imports_neither_tool_and_its_cache_does_not_pass_for_verified(tmp_path):
    assert imported_by_a_compilation(tmp_path, verifies="") == []
    assert "vgpu.ir.verify" in imported_by_a_compilation(tmp_path, verifies="1")
