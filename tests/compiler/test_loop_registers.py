"""A loop that keeps its values in registers puts them back wherever it leaves or stops."""

import numpy as np
import pytest
from support.ir_kernels import WORD, IrModule
from support.kernels import TIERS, run_kernel

from vgpu.ir.nodes import Block
from vgpu.ir.values import U32
from vgpu.runtime.strands import LOOP_BUDGET

THREADS = 64


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize("sums", [2, 20])  # the registers cannot hold 20
def test_sums_survive_the_stops_of_a_long_loop(tier, sums):
    def body(t):
        b, loop, done = t.b, Block(), Block()
        for name in ("turn", *range(sums)):
            b.write(name, b.constant(0, U32))
        b.jump(loop)
        b.enter(loop)
        b.write("turn", b.read("turn", U32) + 1)
        with b.when(((b.read("turn", U32) + t.id()) % 3).eq(0)):
            for number in range(sums):
                b.write(number, b.read(number, U32) + b.read("turn", U32) + number)
        b.branch(b.read("turn", U32) < t.id() * 150 + LOOP_BUDGET, loop, done)
        b.enter(done)
        for number in range(sums):
            b.store(WORD, t.word(0, t.id() * sums + number), [b.read(number, U32)])

    out = np.zeros((THREADS, sums), np.uint32)
    run_kernel(IrModule(body, 1), out, block=THREADS, tier=tier)
    for thread in range(THREADS):
        turns = [turn for turn in range(1, thread * 150 + LOOP_BUDGET + 1) if (turn + thread) % 3 == 0]
        assert list(out[thread]) == [sum(turns) + number * len(turns) for number in range(sums)]
