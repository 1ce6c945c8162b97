"""Loops whose lanes run one after another in the second tier give the same results, faults and order as any other."""

import numpy as np
import pytest
from support.ir_kernels import WORD, IrModule
from support.kernels import TIERS, run_kernel

from vgpu.compiler.passes import serial_loops
from vgpu.compiler.pipeline import build_program
from vgpu.compiler.stored_routines import load_routines
from vgpu.engine.launch import KernelFault
from vgpu.ir.attributes import Access, Atomic
from vgpu.ir.module import Target
from vgpu.ir.nodes import Block
from vgpu.ir.ops import SERIAL
from vgpu.ir.spaces import Space
from vgpu.ir.values import S64, U32, U64
from vgpu.runtime.codes import FaultKind

THREADS = 96
OUT, STARTS, COLUMNS, TABLE = range(4)
SHARED_WORD = Access(Space.SHARED, 32)


@pytest.fixture(autouse=True)
def whatever_it_costs(monkeypatch):
    monkeypatch.setattr(serial_loops, "_GATHER_COST", 100)


def indirect(t, k, total):
    (column,) = t.b.load(WORD, t.word(COLUMNS, k))
    return total * 3 + t.b.load(WORD, t.pointer(TABLE) + column.signed.to(S64) * 4)[0]


def neighbours(t, k, total):
    address = t.word(COLUMNS, k)
    return (total ^ t.b.load(WORD, address + 4)[0]) * 3 + t.b.load(WORD, address)[0]


def guarded(t, k, total):
    (column,) = t.b.load(WORD, t.word(COLUMNS, k))
    odd = (column & 1).ne(0)
    (value,) = t.b.load(WORD, t.word(TABLE, column + (1 - (column & 1) << 28)), guard=odd)
    return total + (value & 0 - (column & 1))


def branching(t, k, total):
    (column,) = t.b.load(WORD, t.word(COLUMNS, k))
    t.b.write("step", total + 1)
    with t.b.when(column < 20):
        t.b.write("step", total * 5 + t.b.load(WORD, t.word(TABLE, column))[0])
    return t.b.read("step", U32)


def in_shared(t, k, total):
    (column,) = t.b.load(WORD, t.word(COLUMNS, k))
    return total * 3 + t.b.load(SHARED_WORD, column * 4)[0]


def by_pointer(t, k, total):
    """As compilers rewrite most such loops."""
    pointer = t.b.read("pointer", U64)
    t.b.write("pointer", pointer + 4)
    return (total ^ t.b.load(WORD, pointer)[0]) * 3 + t.b.load(WORD, pointer - 4)[0]


STEPS = {
    by_pointer: lambda total, k, columns, table: (total ^ columns[k + 1]) * 3 + columns[k],
    indirect: lambda total, k, columns, table: total * 3 + table[columns[k]],
    neighbours: lambda total, k, columns, table: (total ^ columns[k + 1]) * 3 + columns[k],
    guarded: lambda total, k, columns, table: total + (table[columns[k]] if columns[k] & 1 else 0),
    branching: lambda total, k, columns, table: total * 5 + table[columns[k]] if columns[k] < 20 else total + 1,
    in_shared: lambda total, k, columns, table: total * 3 + table[columns[k]],
}


def rows(step, warp_size=32, takes_ticket=False):
    """Each thread folds `step` over its own row."""

    def body(t):
        b, loop, after = t.b, Block(), Block()
        b.store(SHARED_WORD, t.id() * 4, b.load(WORD, t.word(TABLE, t.id())))
        b.barrier()
        start, end = (b.load(WORD, t.word(STARTS, t.id() + each))[0] for each in (0, 1))
        b.write("k", start), b.write("end", end), b.write("total", t.id())
        b.write("pointer", t.word(COLUMNS, start) + 4)
        b.branch(start < end, loop, after)
        b.enter(loop)
        b.write("total", step(t, b.read("k", U32), b.read("total", U32)))
        b.write("k", b.read("k", U32) + 1)
        b.branch(b.read("k", U32) < b.read("end", U32), loop, after)
        b.enter(after)
        if takes_ticket:
            b.write("total", b.atomic(WORD._replace(operation=Atomic.ADD), t.word(OUT, THREADS), [b.constant(1, U32)]))
        b.store(WORD, t.word(OUT, t.id()), [b.read("total", U32)])

    module = IrModule(body, 4, warp_size, 4 * THREADS)
    program = build_program(module.lower("kernel", Target(90, (THREADS, 1, 1), True)))
    assert SERIAL in {op.code for routine in load_routines(program.routines) for op in routine.instructions}
    return module


def arrays(lengths):
    random = np.random.default_rng(5)
    starts = np.cumsum([0, *lengths], dtype=np.uint32)
    columns = random.integers(0, THREADS, starts[-1] + 1, np.uint32)
    return np.zeros(THREADS + 1, np.uint32), starts, columns, random.integers(0, 1 << 32, THREADS, np.uint32)


SHORT = [thread * 7 % 11 for thread in range(THREADS)]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("warp_size", [32, 64])
def test_each_lane_gets_its_own_result(step, warp_size):
    module = rows(step, warp_size)
    for lengths in (SHORT, [*SHORT[:40], 9000, *SHORT[41:]]):
        out, starts, columns, table = given = arrays(lengths)
        run_kernel(module, *given, block=THREADS, tier=2)
        columns, table = columns.tolist(), table.tolist()
        for thread in range(THREADS):
            total = thread
            for k in range(starts[thread], starts[thread + 1]):
                total = STEPS[step](total, k, columns, table) % 2**32
            assert out[thread] == total, thread


def misaligned_late(t, k, total):
    (column,) = t.b.load(WORD, t.word(COLUMNS, k))
    return total + t.b.load(WORD, t.pointer(TABLE) + (column * 4 + (column >> 30)).to(U64))[0]


@pytest.mark.parametrize(
    ("step", "column", "kind"),
    [
        (indirect, THREADS, FaultKind.BAD_ADDRESS),
        (indirect, 2**32 - 1, FaultKind.BAD_ADDRESS),
        (in_shared, THREADS, FaultKind.BAD_ADDRESS),
        (misaligned_late, 1 << 30, FaultKind.MISALIGNED),
    ],
)
def test_a_bad_index_is_a_fault_of_its_own_thread(step, column, kind):
    _, starts, columns, _ = given = arrays(SHORT)
    columns[starts[71] + 1] = column
    with pytest.raises(KernelFault) as caught:
        run_kernel(rows(step), *given, block=THREADS, tier=2)
    assert (caught.value.kind, caught.value.thread) == (kind, (71, 0, 0))


@pytest.mark.parametrize("step", [neighbours, by_pointer])
def test_the_last_of_two_neighbours_is_checked_too(step):
    out, starts, columns, table = arrays(SHORT)
    with pytest.raises(KernelFault) as caught:
        run_kernel(rows(step), out, starts, columns[:-1].copy(), table, block=THREADS, tier=2)
    assert caught.value.thread == (THREADS - 1, 0, 0)


@pytest.mark.parametrize("longest", [4095, 4096, 4097, 4098])
@pytest.mark.parametrize("step", [indirect, by_pointer])
def test_warps_yield_at_the_same_iteration_in_both_tiers(step, longest):
    """Tickets show which warp ended first."""
    module, orders = rows(step, takes_ticket=True), []
    for tier in TIERS:
        given = arrays([3] * 32 + [longest - 2] + [2] * 63)
        run_kernel(module, *given, block=THREADS, tier=tier)
        orders.append(given[OUT].tolist())
    assert orders[0] == orders[1]
