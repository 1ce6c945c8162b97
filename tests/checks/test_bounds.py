"""Local arrays, pools declared through NVTX, indices that wrap, and going on after a stray access."""

import functools
import re

import pytest
from support.findings import FINDING_EXIT, PROGRAMS, checked, lines_of, program
from support.programs import build, output_of

from vgpu.settings import KINDS


def marked_cases():
    """For each case, its lines, and the kind and line of each mark. A line may have several."""
    cases, numbers, marks = {}, set(), set()
    for number, line in enumerate((PROGRAMS / "bounds.cu").read_text().splitlines(), 1):
        if begins := re.match(r"CASE\((\w+)\)", line):
            numbers, marks = cases[begins[1]] = set(), set()
        elif line.startswith("// "):
            numbers, marks = set(), set()
        numbers.add(number)
        marks.update((kind, number) for kind in line.rpartition("// ")[2].split(", ") if kind in KINDS)
    return cases


CASES = marked_cases()
CORRECT = [name for name, (_, marks) in CASES.items() if not marks]


@functools.cache
def checked_run(tier="1", flags=()):
    return checked("--check", "all", program("bounds", *flags), env={"VGPU_TIER": tier}, timeout=600)


@functools.cache
def is_built(case):
    """PyPI's nvcc comes without NVTX's headers, which the cases of pools need."""
    return not case.startswith("pool") or b"nvtxMemHeapRegister" in program("bounds").read_bytes()


def assert_holds(case, findings):
    numbers, marks = CASES[case]
    named = {(each["kind"], line) for each in findings for line in lines_of(each, "bounds.cu") & numbers}
    assert marks <= named
    assert {kind for kind, _ in named} == {kind for kind, _ in marks}


@pytest.mark.parametrize("case", CASES)
def test_a_case_gives_the_findings_that_it_marks(case):
    if not is_built(case):
        pytest.skip("this toolkit has no NVTX")
    assert_holds(case, checked_run()[1])


@pytest.mark.slow
@pytest.mark.parametrize(("tier", "flags"), [("2", ()), ("1", ("-G",))])
def test_in_the_second_tier_and_in_a_debug_build(tier, flags):
    for case in filter(is_built, CASES):
        assert_holds(case, checked_run(tier, flags)[1])


def test_findings_say_what_was_reached():
    messages = "\n".join(each["message"] for each in checked_run()[1])
    assert "reaches 2 bytes at offset -2 of a 16-byte local variable" in messages
    assert ("0 bytes past the end of a 124-byte piece of a pool" in messages) == is_built("pool")
    assert f"goes to offset 0, and not {1 << 32}, of a {20 << 28}-byte allocation" in messages


def test_checks_leave_correct_results_as_they_are():
    plain = output_of(program("bounds"), *CORRECT).splitlines()
    assert len(plain) == sum(map(is_built, CORRECT)) and all(line.endswith("cudaSuccess") for line in plain)
    assert [line for line in checked_run()[0].stdout.splitlines() if "went on" not in line] == plain


def test_only_a_checked_kernel_goes_on_after_a_stray_access():
    assert "went on to write 63, cudaSuccess\n" in checked_run()[0].stdout
    result, (finding,) = checked(program("bounds"), "faults_one_after_another")
    assert (result.returncode, finding["kind"]) == (FINDING_EXIT, "out-of-bounds")
    assert result.stdout.endswith("cudaErrorIllegalAddress\n")


ENDLESS = """
#include <cstdio>
__global__ void search(const int* x, int* out) { int i = 0; while (x[i] != 7) i += 32; *out = i; }
__global__ void count(const int* x, int* out) {
  int sum = 1;
  for (int i = 0, step = x[1]; i < 9; i += step) sum = sum * sum + i;
  *out = sum;
}
int main(int, char** words) {
  int* x;
  cudaMalloc(&x, 4), cudaMemset(x, 0, 4);
  (words[1][0] == 's' ? search : count)<<<1, 32>>>(x, x);
  puts(cudaGetErrorName(cudaDeviceSynchronize()));
}"""


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["search", "count"])
def test_a_kernel_that_skipping_keeps_from_ending_gets_the_cards_error(kernel):
    result, (finding,) = checked("--check", "default", build(ENDLESS), kernel)
    assert (result.stdout, finding["kind"]) == ("cudaErrorIllegalAddress\n", "out-of-bounds")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["correct", "subtle", "idioms"])
def test_following_indices_changes_nothing_in_correct_programs(name):
    """They are followed only once there has been a large allocation, which this program makes before `main`."""
    large = "static void* large; static int made = cudaMalloc(&large, 5ull << 30) + cudaFree(large);"
    source = f'#include "{PROGRAMS / name}.cu"\n{large}\n// {(PROGRAMS / f"{name}.cu").stat().st_mtime_ns}\n'
    built = build(source, "-lineinfo", "-arch=compute_90", "-w")
    assert output_of("--check", "all", built, timeout=1200) == output_of(built)
