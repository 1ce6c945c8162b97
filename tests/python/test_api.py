import gc

import numpy as np
import pytest

import vgpu
from vgpu.checks.ordering import StreamOrder

SOURCE = """\
#include <cstdio>
__device__ int launches;
__global__ void saxpy(int n, float a, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
__global__ void count() { printf("launch %d\\n", ++launches); }
__global__ void reverse(int* data) {
  extern __shared__ int tile[];
  tile[threadIdx.x] = data[threadIdx.x];
  data[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}
"""
NEEDS_CLUSTER = ".version 8.0 .target sm_90 .address_size 64 .entry k() .explicitcluster { ret; }"


@pytest.fixture(scope="module")
def module():
    return vgpu.Gpu("nvidia/l4", check="all").compile(SOURCE)


def test_a_source_is_held_to_the_limits_of_its_architecture():
    source = "__global__ void k(int* p) { __shared__ int s[16384]; s[*p] = 1; __syncthreads(); *p = s[p[1]]; }"
    with pytest.raises(vgpu.VgpuError, match="too much shared data"):
        vgpu.Gpu().compile(source)
    assert vgpu.Gpu().compile(source, ["-arch=sm_90a"]).kernels == ["k(int*)"]


def test_arrays_change_in_place(module):
    x, y = np.arange(1000, dtype="f4"), np.ones(1000, "f4")
    run = module["saxpy"].launch(4, 256, np.int32(1000), np.float32(2), x, y)
    assert run.ok
    assert (y == 2 * x + 1).all()


def test_a_kernel_launches_other_kernels():
    source = "__global__ void child(int* p) { *p = 7; }\n__global__ void parent(int* p) { child<<<1, 1>>>(p); }"
    result = np.zeros(1, "i4")
    vgpu.Gpu().compile(source, ["-rdc=true"])["parent"].launch(1, 1, result)
    assert result[0] == 7


def test_counters_are_those_of_each_launch():
    kernel, x = vgpu.Gpu(counters=True).compile(SOURCE)["saxpy"], np.ones(1000, "f4")
    for n in (1000, 8):
        counters = kernel.launch(4, 256, np.int32(n), np.float32(2), x, x.copy()).counters
        assert counters.counted["global_load_sectors"] == 2 * n // 8


def test_variables_last_from_one_launch_to_the_next_and_output_is_returned(module):
    first, second = (module["count"].launch(1, 1).output for _ in range(2))
    assert second == f"launch {int(first.split()[1]) + 1}\n"


def test_a_race_is_an_object_with_both_its_lines_each_time(module):
    for _ in range(2):
        run = module["reverse"].launch(1, 64, np.arange(64, dtype="i4"), shared=256, raises=False)
        race = next(finding for finding in run.findings if finding.kind == "shared-race")
        assert (race.kernel, {place.line for place in race.locations}, run.error) == ("reverse(int*)", {10, 11}, None)


def test_a_fault_raises_and_the_gpu_is_still_good_afterwards():
    kernel, y = vgpu.Gpu().compile(SOURCE)["saxpy"], np.ones(10, "f4")
    with pytest.raises(vgpu.KernelError, match=r"y\[i\] \+= a \* x\[i\]") as caught:
        kernel.launch(1, 32, np.int32(11), np.float32(1), y, y)
    assert (caught.value.run.error, caught.value.run.findings[0].kind) == ("ILLEGAL_ADDRESS", "out-of-bounds")
    kernel.launch(1, 32, np.int32(10), np.float32(1), y, y)
    assert (y == 2).all()


@pytest.mark.parametrize(
    ("mistake", "told"),
    [
        (lambda m: m["saxpi"], "Did you mean 'saxpy'"),
        (lambda m: m["count"].launch(1, 1, None), "takes 0 arguments"),
        (lambda m: m["saxpy"].launch(1, 1, 1, 2, None, None), r"np\.int32"),
        (lambda m: m["saxpy"].launch(1, 1, np.int32(1), np.float64(2), None, None), "must have 4 bytes"),
        (lambda m: m["reverse"].launch(1, 1, np.zeros(8)[::2]), "no gaps"),
        (lambda m: m["reverse"].launch(1, 1, np.zeros(8, ">i4")), "big-endian"),
        (lambda m: vgpu.Gpu().load(NEEDS_CLUSTER)["k"].launch(1, 1), "cluster"),
        (lambda m: m["count"].launch(1, 2000), "each side must be"),
        (lambda m: m["count"].launch(1.5, 1), "whole numbers"),
        (lambda m: vgpu.Gpu("nvidia/l44"), "nvidia/l4"),
        (lambda m: vgpu.Gpu(chek="all"), "no setting chek"),
        (lambda m: vgpu.Gpu().compile("oops"), "did not compile"),
        (
            lambda m: (
                vgpu.Gpu()
                .load(".version 8.0 .target sm_80 .address_size 64 .entry k() { oops.b32; }")["k"]
                .launch(1, 1)
            ),
            "oops",
        ),
    ],
)
def test_mistakes_are_named(module, mistake, told):
    with pytest.raises(vgpu.VgpuError, match=told):
        mistake(module)


def test_a_stopped_kernel_is_work_not_done_and_a_trap_is_a_finding():
    source = "__global__ void spin(volatile int* p) { while (!*p); }\n__global__ void stop() { __trap(); }"
    module = vgpu.Gpu(max_steps=1000).compile(source)
    run = module["spin"].launch(1, 1, np.zeros(1, "i4"), raises=False)
    assert (run.ok, run.findings, "--max-steps" in run.not_run[0].message) == (False, (), True)
    with pytest.raises(vgpu.KernelError, match="aborted"):
        module["stop"].launch(1, 1)


def test_a_write_to_a_read_only_array_is_not_lost_in_silence(module):
    fixed = np.ones(8, "f4")
    fixed.flags.writeable = False
    assert module["saxpy"].launch(1, 8, np.int32(8), np.float32(2), fixed, fixed.copy()).ok
    with pytest.raises(vgpu.VgpuError, match="read-only"):
        module["saxpy"].launch(1, 8, np.int32(8), np.float32(2), fixed.copy(), fixed)
    with pytest.raises(vgpu.VgpuError, match="number of bytes"):
        module["count"].launch(1, 1, shared=-1)


def test_a_gpu_that_is_collected_during_a_launch_is_reset_afterwards(monkeypatch):
    """Its reset needs locks that the launch holds."""
    large = ".version 8.0 .target sm_90 .address_size 64 .global .b8 large[40000000]; .entry k() { ret; }"
    dropped = [vgpu.Gpu(check="all", vram_mb=64).load(large)]
    dropped[0]["k"].launch(1, 1)
    gpu, start = vgpu.Gpu(check="all", vram_mb=64), StreamOrder.start
    simulator = gpu._simulator

    def start_and_collect(*args):
        dropped.clear()
        gc.collect()
        return start(*args)

    monkeypatch.setattr(StreamOrder, "start", start_and_collect)
    gpu.load(NEEDS_CLUSTER.replace(".explicitcluster", ""))["k"].launch(1, 1)
    assert len(simulator.abandoned) == 1
    assert gpu.load(large)["k"].launch(1, 1).ok
