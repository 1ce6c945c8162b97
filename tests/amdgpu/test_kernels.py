"""Compiled kernels on the engine."""

import numpy as np
import pytest
from support.amd import WAVE_SIZES, compiled, marked_lines
from support.kernels import TIERS, run_kernel

from vgpu.compiler.passes.scalarize import scalarize
from vgpu.engine.launch import KernelFault
from vgpu.ir.module import Target
from vgpu.ir.ops import MEMORY
from vgpu.runtime.codes import FaultKind

OPTIMISED = [(target, None) for target in WAVE_SIZES] + [(target, "wave64.co") for target in ("gfx1100", "gfx1201")]
BUILDS = [*OPTIMISED, ("gfx90a", "unoptimised.co"), ("gfx1100", "unoptimised.co")]


@pytest.mark.parametrize("build", BUILDS)
def test_a_guard_leaves_the_tail_alone(build):
    out, x = np.ones(300, np.float32), np.arange(300, dtype=np.float32)
    run_kernel(compiled(*build), out, x, np.float32(2), 250, name="saxpy", grid=3, block=100, tier=1)
    assert out.tolist() == [1 + 2 * i if i < 250 else 1 for i in range(300)]


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("block", [(3, 5, 7), (16, 2, 4)])
def test_each_thread_knows_its_place(build, block):
    out = np.zeros((2, *block[::-1]), np.uint32)
    run_kernel(compiled(*build), out, name="places", grid=(1, 2), block=block, tier=1)
    number, z, y, x = np.indices(out.shape)
    assert (out == x | y << 6 | z << 12 | number << 18 | 2 << 24).all()


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize("build", OPTIMISED)
def test_lanes_leave_a_loop_one_by_one(build, tier):
    def steps(value):
        return 0 if value <= 1 else 1 + steps(3 * value + 1 if value % 2 else value // 2)

    starts = [index << 27 | 1 for index in range(70)]
    values = np.array(starts, np.uint64)
    run_kernel(compiled(*build), values, name="collatz", block=70, tier=tier)
    assert values.tolist() == list(map(steps, starts))


# A call through a pointer brings in every function, and those of kernels.co include all of printf.
@pytest.mark.parametrize("build", [*(pytest.param(each, marks=pytest.mark.slow) for each in OPTIMISED), *BUILDS[-2:]])
def test_recursion_and_pointers_to_functions(build):
    out = np.zeros(37, np.int32)
    run_kernel(compiled(*build), out, name="calls", block=37, tier=1)
    assert out.tolist() == [(t % 9) ** 3 if t % 2 else (0, 1, 1, 2, 3, 5, 8, 13, 21)[t % 9] for t in range(37)]


@pytest.mark.parametrize("target", WAVE_SIZES)
def test_a_fault_names_the_thread_and_the_line(target):
    out, x = np.ones(99, np.float32), np.ones(128, np.float32)
    with pytest.raises(KernelFault) as caught:
        run_kernel(compiled(target), out, x, np.float32(2), 100, name="saxpy", grid=2, block=64, tier=1)
    fault = caught.value
    assert (fault.kind, fault.block, fault.thread) == (FaultKind.BAD_ADDRESS, (1, 0, 0), (35, 0, 0))
    assert fault.source.lines[-1] == ("kernels.hip", *marked_lines("OVERRUN"))


@pytest.mark.parametrize("target", WAVE_SIZES)
def test_neighbouring_lanes_are_seen_to_touch_neighbouring_addresses(target):
    """Speed rests on this, and a blend or a carry chain that the passes miss would hide it."""
    kernel = compiled(target).lower("saxpy", Target(90, (256, 1, 1), True))
    scalarize(kernel.functions[0], kernel.warp_size)
    offsets = [op.attr.offsets for op in kernel.functions[0].operations() if op.code in MEMORY]
    assert offsets == [tuple(range(0, 4 * kernel.warp_size, 4))] * 3
