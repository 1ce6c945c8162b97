"""Each bug is named by kind and line, and nothing is said about correct programs."""

import functools

import pytest
from support.findings import FINDING_EXIT, FLAGS, PROGRAMS, checked, lines_of, marked_cases, program
from support.programs import build, output_of

from vgpu.findings.fixes import USUAL_FIXES
from vgpu.settings import KINDS

BUGS = {name: lines for name, lines in marked_cases(PROGRAMS / "bugs.cu").items() if name}


@functools.cache
def bug_findings(*options, tier="1"):
    result, findings = checked(*options, program("bugs"), env={"VGPU_TIER": tier})
    assert result.returncode == FINDING_EXIT, result.stderr
    return findings


def assert_case_is_found(findings, lines):
    own = [finding for finding in findings if lines_of(finding, "bugs.cu") & lines.keys()]
    named = {(line, finding["kind"]) for finding in own for line in lines_of(finding, "bugs.cu")}
    wanted = {(line, kind) for line, kind in lines.items() if kind}
    assert wanted and wanted <= named
    assert {finding["kind"] for finding in own} == {kind for _, kind in wanted}


@pytest.mark.parametrize("case", BUGS)
def test_a_bug_is_named_at_its_lines(case):
    assert_case_is_found(bug_findings("--check", "all"), BUGS[case])


def test_one_bug_is_one_finding():
    assert len(bug_findings("--check", "all")) == len(BUGS)


def test_an_unrolled_race_is_one_finding_without_line_information():
    source = """
    __global__ void kernel(int* out) {
      __shared__ int ring[64];
      int sum = 0;
      #pragma unroll
      for (int i = 0; i < 8; i++) { ring[threadIdx.x] = sum + i; __syncthreads(); sum += ring[63 - threadIdx.x]; }
      out[threadIdx.x] = sum;
    }
    int main() { int* out; cudaMalloc(&out, 256); kernel<<<1, 64>>>(out); cudaFree(out); }"""
    result, (finding,) = checked("--check", "all", build(source))
    assert (finding["kind"], "__syncthreads" in finding["fix"]) == ("shared-race", True)
    assert f"usual fix: {finding['fix']}" in result.stderr


@pytest.mark.parametrize(("flag", "kind"), [("--check=all", "out-of-bounds"), ("--race", "global-race")])
def test_a_stray_read_of_what_another_thread_writes_is_one_finding(flag, kind):
    source = """
    __global__ void kernel(const int* x, int* out, long long far) { out[threadIdx.x] = x[threadIdx.x ? far : 0]; }
    int main() {
      int *x, *out;
      cudaMalloc(&x, 4), cudaMalloc(&out, 8), cudaMemset(x, 0, 4), cudaMemset(out, 0, 8);
      kernel<<<1, 2>>>(x, out, out - x);
      cudaFree(x), cudaFree(out);
    }"""
    _, findings = checked(flag, build(source))
    assert [finding["kind"] for finding in findings] == [kind]


@pytest.mark.parametrize(("flag", "kind"), [("--check=default", "missing-wait"), ("--race", "global-race")])
@pytest.mark.parametrize("step", [0, 4])
def test_lanes_may_store_to_one_place_in_bulk_only_if_their_bytes_agree(flag, kind, step):
    source = f"""
    #include "{PROGRAMS}/harness.h"
    CASE(only) {{
    __global__ void kernel(int* out, int step) {{
      __shared__ alignas(16) int tile[256];
      for (int i = threadIdx.x; i < 256; i += 32) tile[i] = i;
      proxy_fence(), __syncthreads();
      bulk_store(out, tile + threadIdx.x * step, 128), wait_bulk_reads();
    }}
    void run() {{ Buffer<int> out(32); kernel<<<1, 32>>>(out, atoi(getenv("STEP"))); }}
    }}"""
    _, findings = checked(flag, build(source, *FLAGS), env={"STEP": str(step)})
    assert {finding["kind"] for finding in findings} == ({kind} if step else set())


def test_every_kind_has_a_usual_fix():
    assert set(USUAL_FIXES) == set(KINDS)


def test_a_products_operands_may_be_handed_back_only_after_its_wait():
    built = build(PROGRAMS / "products.cu", "-lineinfo", "-gencode=arch=compute_90a,code=compute_90a", "-w")
    assert output_of("--check", "all", built, "handed_back_after_the_wait").endswith("cudaSuccess\n")
    _, findings = checked("--check", "all", built, "handed_back_before_the_wait")
    assert [finding["kind"] for finding in findings] == ["shared-race"]


@pytest.mark.parametrize(
    "options, tier",
    [
        ((), "2"),
        pytest.param(("--scheduler", "random"), "1", marks=pytest.mark.slow),
        (("--scheduler", "adversarial"), "1"),
    ],
)
def test_neither_the_tier_nor_the_order_hides_a_bug(options, tier):
    for lines in BUGS.values():
        assert_case_is_found(bug_findings("--check", "all", *options, tier=tier), lines)


@pytest.mark.parametrize(
    "options, kinds",
    [
        (["--race"], {"shared-race", "global-race", "stream-race", "use-after-free"}),
        (["--strict"], {"uninitialized", "barrier-divergence", "warp-mask", "division-by-zero"}),
        (["--check", "warp-mask,leak"], {"warp-mask", "leak", "out-of-bounds"}),
    ],
)
def test_each_kind_works_without_the_others(options, kinds):
    expected = [finding["kind"] for finding in bug_findings("--check", "all") if finding["kind"] in kinds]
    found = [finding["kind"] for finding in bug_findings(*options)]
    stand_ins = () if "--race" in options else ("missing-wait", "sampled-race")  # for the races, by default
    assert sorted(kind for kind in found if kind not in stand_ins) == sorted(expected)


@pytest.mark.parametrize("name", ["correct", "subtle"])
def test_correct_programs_give_the_same_output_in_silence(name):
    plain = output_of(program(name))
    assert plain.count("cudaSuccess") > 10 and "cudaError" not in plain
    assert output_of("--check", "all", program(name)) == plain
    assert output_of("--check", "all", "--scheduler", "random", "--seed", 3, program(name)) == plain


@pytest.mark.slow
@pytest.mark.parametrize("name", ["correct", "subtle", "idioms"])
@pytest.mark.parametrize("flags", [(), ("-G",)])
def test_correct_programs_are_silent_in_every_build_tier_and_order(name, flags):
    built = program(name, *flags)
    plain = output_of(built)
    assert output_of("--check", "all", built, env={"VGPU_TIER": "1" if flags else "2"}, timeout=1200) == plain
    assert output_of("--check", "all", "--scheduler", "adversarial", built, timeout=1200) == plain


def test_lanes_that_have_exited_are_not_run_again_in_another_order():
    source = r"""
    #include <cstdio>
    __global__ void kernel(volatile int* x) {
      x[threadIdx.x] = 1, x[32 + threadIdx.x] = 1;
      if (threadIdx.x < 5) x[threadIdx.x] = 2, x[32 + threadIdx.x] = 3, x[64 + threadIdx.x] = 4;
    }
    int main() {
      int* x;
      cudaMallocManaged(&x, 96 * sizeof *x);
      kernel<<<1, 32>>>(x);
      cudaDeviceSynchronize();
      printf("%d %d %d\n", x[4], x[36], x[37]);
    }"""
    assert output_of("--scheduler", "adversarial", build(source), timeout=60) == "2 3 1\n"


@pytest.mark.slow
def test_a_scan_of_unwritten_input_is_found_in_a_debug_build():
    """What is let through in CUB's last tile must not hide this."""
    source = """
    #include <cub/device/device_scan.cuh>
    int main() {
      int *in, *out; void* work = nullptr; size_t bytes = 0;
      cudaMalloc(&in, 4000); cudaMalloc(&out, 4000); cudaMemset(in, 0, 2000);
      cub::DeviceScan::InclusiveSum(work, bytes, in, out, 1000);
      cudaMalloc(&work, bytes);
      cub::DeviceScan::InclusiveSum(work, bytes, in, out, 1000);
      return cudaDeviceSynchronize();
    }"""
    _, findings = checked("--check", "uninitialized", build(source, "-G"))
    assert {finding["kind"] for finding in findings} == {"uninitialized"}


@pytest.mark.slow
def test_mutants_are_reported_or_harmless():
    from support.mutants import survey

    verdicts = survey()
    assert len(verdicts) >= 100
    assert [mutant.name for mutant, verdict in verdicts.items() if verdict == "missed"] == []
