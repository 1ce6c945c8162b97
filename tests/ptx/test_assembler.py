"""How often ptxas runs, on what, and for how long."""

import concurrent.futures
import os
import signal
import subprocess
import sys

import psutil
import pytest
from support.processes import has_ended, wait_for
from support.programs import VGPU, build, environment, output_of

from vgpu.errors import VgpuError
from vgpu.paths import cache_folder
from vgpu.ptx import assembler, cubin
from vgpu.ptx.assembler import assembled_usage
from vgpu.ptx.index import Unit
from vgpu.toolkit import find_tool

SOURCE = r"""
#define BUSY(n) float v[n]; for (int i = 0; i < n; i++) v[i] = x[i * 33]; __syncthreads(); \
  for (int i = 0; i < n; i++) x[i] = v[i] * v[n - 1 - i];
typedef void (*Step)(float*);
__device__ __noinline__ void heavy(float* x) { BUSY(60) }
__device__ __noinline__ void stored(float* x) { BUSY(90) }
__device__ __noinline__ void listed(float* x) { BUSY(40) }
__device__ Step steps[2] = {listed};
extern "C" {
__global__ void k_calls(float* x) { heavy(x); }
__global__ void k(float* x) { x[0] = 1; }
__global__ void k_busy(float* x) { BUSY(48) }
__global__ void k_stores() { steps[1] = stored; }
__global__ void k_indirect(float* x, int i) { steps[i](x); }
}
"""
KERNELS = ["k_calls", "k", "k_busy", "k_stores", "k_indirect"]
EMPTY = ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry k() { ret; }\n"


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Puts a shell script in the place of ptxas, with an empty cache."""

    def install(script):
        (tmp_path / "ptxas").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "ptxas").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        monkeypatch.setenv("VGPU_CACHE_DIR", str(tmp_path / "cache"))

    return install


@pytest.fixture
def inputs(stand_in, tmp_path):
    """Gives the text of each run of the real ptxas so far."""
    stand_in(f'cat /proc/self/fd/0 > {tmp_path}/input.$$; exec {find_tool("ptxas")} "$@"')
    return lambda: [path.read_text() for path in tmp_path.glob("input.*")]


def compiled(*flags):
    """The PTX, and what ptxas says about it as a whole."""
    flags = ("-arch=sm_90", *flags)
    return Unit(build(SOURCE, "-ptx", *flags).read_text()), cubin.usage(build(SOURCE, "-cubin", *flags).read_bytes())


@pytest.fixture(scope="module")
def optimised():
    return compiled("-lineinfo")


@pytest.fixture(scope="module")
def debug():
    return compiled("-G")


def test_a_kernel_alone_has_the_registers_that_it_has_in_its_module(optimised, inputs):
    unit, whole = optimised
    assert [assembled_usage([unit], kernel, 90) for kernel in KERNELS] == [whole[kernel] for kernel in KERNELS]
    assert len({whole[kernel] for kernel in KERNELS}) >= 4


def test_ptxas_sees_only_what_was_asked_about_and_only_once(optimised, inputs):
    unit, whole = optimised
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: assembled_usage([unit], "k_calls", 90), range(4)))
    assert answers == [whole["k_calls"]] * 4
    (text,) = inputs()
    assert Unit(text).symbols.keys() == {"k_calls", "_Z5heavyPf", "steps", "_Z6listedPf"}


def test_the_values_of_global_tables_are_left_out(inputs):
    tables = ".global .b8 sized[2] = {11, 22};\n.global .b8 open[] = {33};\n.const .b8 fixed[1] = {44};\n"
    named = ".global .u64 pointers[1] = {generic(sized)};\n"
    assert assembled_usage([Unit(EMPTY.replace(".visible", tables + named + ".visible"))], "k", 90)
    (text,) = inputs()
    assert [value in text for value in ("11", "33", "44", "generic(sized)")] == [False, True, True, True]


def test_one_run_answers_for_every_kernel_of_a_debug_build(debug, inputs):
    unit, whole = debug
    assert [assembled_usage([unit], kernel, 90, "-g") for kernel in KERNELS] == [whole[kernel] for kernel in KERNELS]
    assert len(inputs()) == 1


def test_a_refusal_is_remembered(inputs):
    unit = Unit(EMPTY.replace("8.0", "99.0"))
    assert [assembled_usage([unit], "k", 90) for _ in range(2)] == [None, None]
    assert len(inputs()) == 1


def test_a_damaged_record_is_replaced(inputs, tmp_path):
    usage = assembled_usage([Unit(EMPTY)], "k", 90)
    (record,) = (tmp_path / "cache/registers").iterdir()
    record.write_text(record.read_text()[:-3])
    assert usage and [assembled_usage([Unit(EMPTY)], "k", 90) for _ in range(2)] == [usage, usage]
    assert len(inputs()) == 2


@pytest.mark.parametrize(
    "script",
    [
        "kill -KILL $$",
        "echo 'ptxas fatal   : Memory allocation failure' >&2; exit 255",
        "exit 1",
        "while :; do :; done",
    ],
)
def test_an_unfinished_run_is_an_error_and_not_a_guess(script, stand_in, monkeypatch, tmp_path):
    stand_in(script)
    monkeypatch.setattr(assembler, "PROCESSOR_SECONDS", 1)
    with pytest.raises(VgpuError, match="ended before it could answer"):
        assembled_usage([Unit(EMPTY)], "k", 90)
    assert [record.read_text() for record in (tmp_path / "cache/registers").iterdir()] == [""]


def test_waiting_for_a_busy_machine_does_not_count(stand_in, monkeypatch):
    stand_in(f'sleep 1.2; exec {find_tool("ptxas")} "$@"')
    monkeypatch.setattr(assembler, "PROCESSOR_SECONDS", 1)
    assert assembled_usage([Unit(EMPTY)], "k", 90)


ASKS = """
__global__ void kernel() {}
int main() { cudaFuncAttributes attributes; return cudaFuncGetAttributes(&attributes, kernel); }
"""


OCCUPANCY = r"""
#include <cstdio>
__global__ void kernel() {}
int main() {
  int by_shared = 0, by_warps = 0;
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 100 << 10);
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&by_shared, kernel, 128, 100 << 10);
  if (getenv("ASK_AGAIN")) cudaOccupancyMaxActiveBlocksPerMultiprocessor(&by_warps, kernel, 128, 0);
  printf("%d %d", by_shared, by_warps);
}
"""


def test_ptxas_runs_only_if_registers_could_limit_occupancy(inputs):
    program = build(OCCUPANCY)
    assert (output_of("--gpu", "h100", program), len(inputs())) == ("2 0", 0)
    assert (output_of("--gpu", "h100", program, env={"ASK_AGAIN": "1"}), len(inputs())) == ("2 16", 1)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) == 1, reason="it takes a spare core")
def test_the_kernel_is_compiled_while_a_query_waits_for_ptxas(stand_in, tmp_path):
    """This ptxas does not answer until the compiler has printed the kernel."""
    program, dump = build(OCCUPANCY), tmp_path / "dump"
    stand_in(f'until [ -s {dump} ]; do sleep 0.05; done; exec {find_tool("ptxas")} "$@"')
    with dump.open("w") as errors:
        variables = environment(ASK_AGAIN="1", VGPU_DUMP="*")
        subprocess.run([*VGPU, "run", program], env=variables, stderr=errors, check=True, timeout=120)
    assert "kernel" in dump.read_text()


def test_ptxas_ends_with_a_program_that_is_killed(stand_in, tmp_path, monkeypatch):
    program, cache, note = build(ASKS), cache_folder(), tmp_path / "pid"
    stand_in(f"echo $$ > {note}.new; mv {note}.new {note}; exec sleep 100")
    monkeypatch.setenv("VGPU_CACHE_DIR", cache)  # so that the shim is not built again
    with subprocess.Popen([sys.executable, "-m", "vgpu", "run", program]) as run:
        try:
            wait_for(note.exists)
            ptxas = psutil.Process(int(note.read_text()))
        finally:
            run.send_signal(signal.SIGKILL)
    wait_for(lambda: has_ended(ptxas))
