"""Threads that wait for each other: in a warp, in a block, in a cluster and across the grid."""

import contextlib

import numpy as np
import pytest
from support.ir_kernels import VOLATILE, WORD, IrModule
from support.kernels import TIERS, run_kernel

from vgpu.engine.launch import KernelFault
from vgpu.ir.attributes import Access, Atomic, BarrierKind
from vgpu.ir.nodes import Block
from vgpu.ir.ops import POPCOUNT
from vgpu.ir.spaces import CLUSTER_SHIFT, Space
from vgpu.ir.specials import Special
from vgpu.ir.values import U32
from vgpu.runtime.codes import FaultKind

SHARED = Access(Space.SHARED, 32)
pytestmark = pytest.mark.parametrize("tier", TIERS)


@contextlib.contextmanager
def loop(b):
    """Gives a function that leaves the loop when a condition holds."""
    top, done = Block(), Block()

    def leave_if(condition):
        stay = Block()
        b.branch(condition, done, stay)
        b.enter(stay)

    b.jump(top)
    b.enter(top)
    yield leave_if
    b.jump(top)
    b.enter(done)


def run(body, words, tier, warp_size=32, shared_bytes=0, **shape):
    out = np.zeros(words, np.uint32)
    run_kernel(IrModule(body, 1, warp_size, shared_bytes), out, tier=tier, **shape)
    return out


def atomic(b, operation, address, *operands):
    return b.atomic(WORD._replace(operation=Atomic(operation)), address, [b.constant(each, U32) for each in operands])


@pytest.mark.parametrize("warp_size", [32, 64])
def test_a_lock_contended_within_a_warp_is_passed_on_and_the_warp_merges_again(tier, warp_size):
    def body(t):
        b = t.b
        b.write("mine", t.id() * 3)
        with loop(b) as leave_if:
            leave_if(atomic(b, "cas", t.word(0, 0), 0, 1).eq(0))
        b.store(VOLATILE, t.word(0, 1), [b.load(VOLATILE, t.word(0, 1))[0] + 1])
        atomic(b, "exch", t.word(0, 0), 0)
        b.barrier()
        b.store(WORD, t.word(0, t.id() + 2), [b.read("mine", U32) + b.active().apply(POPCOUNT).to(U32)])

    out = run(body, 130, tier, warp_size, grid=5, block=128)
    assert out[1] == 5 * 128
    assert list(out[2:]) == [3 * thread + warp_size for thread in range(128)]


def test_a_shuffle_pairs_lanes_that_are_in_different_branches(tier):
    def body(t):
        b = t.b
        for parity, scale in ((0, 10), (1, 1000)):
            with b.when((t.id() & 1).eq(parity)):
                _, values = b.exchange(0xFFFFFFFF, t.id() * scale)
                b.store(WORD, t.word(0, t.id()), [b.permute(values, b.lane() ^ 1)])

    def either(t):
        b, odd, even = t.b, Block(), Block()
        b.branch((t.id() & 1).eq(1), odd, even)
        for block, scale in ((even, 10), (odd, 1000)):
            b.enter(block)
            _, values = b.exchange(0xFFFFFFFF, t.id() * scale)
            b.store(WORD, t.word(0, t.id()), [b.permute(values, b.lane() ^ 1)])
            b.exit()

    expected = [(lane ^ 1) * (10 if lane & 1 else 1000) for lane in range(64)]
    assert list(run(body, 64, tier, block=64)) == expected
    assert list(run(either, 64, tier, block=64)) == expected


def test_a_barrier_waits_for_lanes_that_reach_it_in_another_iteration(tier):
    def body(t):
        b = t.b
        b.store(SHARED, t.id() * 4, [t.id() + 1])
        with loop(b) as leave_if:
            with b.when((t.id() % 3).eq(b.read("i", U32))):
                votes, threads = b.barrier(vote=t.id() < 10)
                neighbour = b.load(SHARED, (t.id() + 37) % 70 * 4)[0]
                b.store(WORD, t.word(0, t.id()), [neighbour + votes * 100 + threads * 10000 + b.read("i", U32)])
            b.write("i", b.read("i", U32) + 1)
            leave_if(b.read("i", U32).eq(3))

    out = run(body, 70, tier, shared_bytes=280, block=70)
    assert list(out) == [(thread + 37) % 70 + 1 + 701000 + thread % 3 for thread in range(70)]


def test_threads_that_exit_are_not_waited_for(tier):
    def body(t):
        b = t.b
        with b.when(t.id() >= 40):
            b.store(WORD, t.word(0, t.id()), [b.constant(7, U32)])
            b.exit()
        b.store(WORD, t.word(0, t.id()), [b.barrier()[1] + b.sync(0xFFFFFFFF).apply(POPCOUNT) * 100])

    assert list(run(body, 96, tier, block=96)) == [3240] * 32 + [840] * 8 + [7] * 56


def test_the_first_block_can_wait_for_the_last(tier):
    def body(t):
        b = t.b
        with b.when(t.id().eq(0)):
            atomic(b, "add", t.word(0, 0), 1)
            with loop(b) as leave_if:
                leave_if(b.load(VOLATILE, t.word(0, 0))[0].eq(300))
        b.barrier()
        atomic(b, "add", t.word(0, 1), 1)

    for unordered in (False, True):
        assert list(run(body, 2, tier, grid=300, block=64, unordered=unordered)) == [300, 300 * 64]


def test_named_barriers_pair_a_producer_with_a_consumer(tier):
    def body(t):
        b = t.b
        with b.when(t.id() < 32):
            b.barrier(BarrierKind.SYNC, 3, 64)
            b.store(WORD, t.word(0, t.id()), b.load(SHARED, t.id() * 4))
        with b.when(t.id() >= 64):
            b.store(SHARED, b.lane() * 4, [t.id()])
            b.barrier(BarrierKind.ARRIVE, 3, 64)

    assert list(run(body, 32, tier, shared_bytes=128, block=96)) == list(range(64, 96))


def test_blocks_of_a_cluster_share_memory_across_its_barrier(tier):
    def body(t):
        b = t.b
        b.store(SHARED, t.id() * 4, [b.special(Special.BLOCK_ID_X) * 100 + t.id()])
        b.barrier(BarrierKind.CLUSTER_ARRIVE)
        b.barrier(BarrierKind.CLUSTER_WAIT)
        peer = ((b.special(Special.CLUSTER_RANK) + 1) % 4 + 1) << CLUSTER_SHIFT
        b.store(WORD, t.word(0, b.special(Special.BLOCK_ID_X) * 64 + t.id()), b.load(SHARED, peer + t.id() * 4))

    out = run(body, 512, tier, shared_bytes=256, grid=8, block=64, launch={"cluster": (4, 1, 1)})
    assert list(out) == [(block // 4 * 4 + (block + 1) % 4) * 100 + lane for block in range(8) for lane in range(64)]


def test_barriers_that_wait_for_each_other_end_as_a_deadlock(tier):
    def body(t):
        t.b.barrier(BarrierKind.SYNC, t.id() / 32 + 1, 64)

    with pytest.raises(KernelFault) as caught:
        run(body, 1, tier, block=64)
    assert caught.value.kind == FaultKind.DEADLOCK


def test_an_endless_loop_ends_at_the_step_limit(tier):
    def body(t):
        with loop(t.b):
            t.b.store(WORD, t.word(0, 0), [t.id()])

    with pytest.raises(KernelFault) as caught:
        run(body, 1, tier, max_steps=100_000)
    assert caught.value.kind == FaultKind.STEP_LIMIT


def fibonacci(t, stop_at):
    f = t.function("fibonacci", [32])
    f.write("n", f.parameters[0])
    with f.when(f.read("n", U32) < stop_at):
        f.leave([f.read("n", U32)])
    (first,) = f.call(f.function, [f.read("n", U32) - 1], [32])
    f.leave([first + f.call(f.function, [f.read("n", U32) - 2], [32])[0]])
    t.b.store(WORD, t.word(0, t.id()), t.b.call(f.finish(), [t.id() % 12], [32]))


def test_lanes_recurse_to_their_own_depths(tier):
    numbers = [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89]
    assert list(run(lambda t: fibonacci(t, 2), 48, tier, block=48)) == numbers * 4


def test_endless_recursion_overflows_the_stack(tier):
    with pytest.raises(KernelFault) as caught:
        run(lambda t: fibonacci(t, 0), 48, tier, block=48)
    assert caught.value.kind == FaultKind.STACK_OVERFLOW


def test_lanes_meet_at_a_barrier_inside_calls_from_different_places(tier):
    def body(t):
        b, f = t.b, t.function("meet", [32])
        f.leave([f.barrier()[1] + f.parameters[0]])
        f.finish()
        for parity in (0, 1):
            with b.when((t.id() & 1).eq(parity)):
                b.store(WORD, t.word(0, t.id()), b.call(f.function, [t.id() * (parity + 1)], [32]))

    assert list(run(body, 64, tier, block=64)) == [64 + thread * (thread % 2 + 1) for thread in range(64)]


@pytest.mark.parametrize("block", [32, 64])
def test_a_wait_through_plain_loads_ends_too(tier, block):
    def body(t):
        b = t.b
        number = b.special(Special.BLOCK_ID_X) * block + t.id()
        with b.when(number < 32), loop(b) as leave_if:
            leave_if(b.load(WORD, t.word(0, 0))[0].ne(0))
        b.store(WORD, t.word(0, 0), [b.load(WORD, t.word(0, 0))[0] + 1])

    assert run(body, 1, tier, grid=64 // block, block=block, threads=1)[0] == 2


def test_a_long_loop_keeps_its_block_in_step_at_barriers(tier):
    def body(t):
        b = t.b
        with loop(b) as leave_if:
            b.store(SHARED, t.id() * 4, [b.read("sum", U32) + t.id()])
            b.barrier()
            b.write("sum", b.load(SHARED, (t.id() + 33) % 96 * 4)[0])
            b.barrier()
            b.write("i", b.read("i", U32) + 1)
            leave_if(b.read("i", U32).eq(5000))
        b.store(WORD, t.word(0, t.id()), [b.read("sum", U32)])

    expected = np.zeros(96, np.uint32)
    for _ in range(5000):
        expected = np.roll(expected + np.arange(96, dtype=np.uint32), -33)
    assert list(run(body, 96, tier, shared_bytes=384, grid=2, block=96)) == list(expected)
