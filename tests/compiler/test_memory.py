"""Every form of address gives the right data, and stops at the first byte out of bounds."""

import numpy as np
import pytest
from support.ir_kernels import WORD, IrModule
from support.kernels import TIERS, run_kernel

from vgpu.engine.launch import KernelFault
from vgpu.ir.attributes import Access, Atomic
from vgpu.ir.nodes import Block
from vgpu.ir.spaces import Space
from vgpu.ir.specials import Special
from vgpu.ir.values import S32, S64, U32, U64, Type
from vgpu.runtime.codes import FaultKind

pytestmark = pytest.mark.parametrize("tier", TIERS)
THREADS = 64

# From a thread's number to an element's; each works on IR values and on NumPy arrays alike.
INDICES = {
    "in order": lambda i: i + 3,
    "reversed": lambda i: 200 - i,
    "strided": lambda i: i * 9,
    "rows": lambda i: (i >> 4) * 100 + (i & 15),
    "scattered": lambda i: (i * 37 ^ 5) % 512,
    "in order by chance": lambda i: i + (i * i >> 20),
}


def hidden(t, address):
    """The same addresses, as a vector of which nothing is known."""
    return address ^ (t.flat_id() * t.flat_id() >> 20).to(U64)


@pytest.mark.parametrize(("bits", "count"), [(8, 1), (32, 1), (32, 4), (64, 2)])
@pytest.mark.parametrize("partial", [False, True])
def test_loads_and_stores_move_the_right_elements(tier, bits, count, partial):
    access = Access(Space.GLOBAL, bits, count)
    source = np.random.default_rng(1).integers(1, 250, (600, count)).astype(f"u{bits // 8}")
    forms = [(index, opaque) for index in INDICES.values() for opaque in (False, True)]

    def body(t):
        with t.b.when((t.id() % 3).ne(0 if partial else 3)):
            for number, (index, opaque) in enumerate(forms):
                offset = index(t.id()).signed.to(S64) * access.size
                load, store = t.pointer(1) + offset, t.pointer(0) + number * source.nbytes + offset
                values = t.b.load(access, hidden(t, load) if opaque else load)
                t.b.store(access, hidden(t, store) if opaque else store, values)

    out = np.zeros((len(forms), *source.shape), source.dtype)
    # The second block finds the ranges that the first one left in the site caches.
    run_kernel(IrModule(body, 2), out, source, grid=2, block=THREADS, tier=tier, threads=1)
    threads = np.array([thread for thread in range(THREADS) if thread % 3 or not partial])
    for number, (index, _) in enumerate(forms):
        expected = np.zeros_like(source)
        expected[index(threads)] = source[index(threads)]
        assert (out[number] == expected).all(), number


def fault(body, *args, tier, shared_bytes=0, **options):
    with pytest.raises(KernelFault) as caught:
        run_kernel(IrModule(body, len(args), 32, shared_bytes), *args, block=THREADS, tier=tier, threads=1, **options)
    return caught.value


@pytest.mark.parametrize("name", INDICES)
@pytest.mark.parametrize("space", [Space.GLOBAL, Space.SHARED])
def test_the_first_element_past_the_end_faults_even_after_good_accesses(tier, name, space):
    indices = INDICES[name](np.arange(THREADS))
    length = int(indices.max()) + 2

    def body(t):
        index = INDICES[name](t.id()) + t.b.special(Special.BLOCK_ID_X)
        t.b.store(Access(space, 32), t.word(0, index) if space == Space.GLOBAL else index * 4, [t.id()])

    memory = np.zeros(length + 1, np.uint32)
    found = fault(body, memory[:length], tier=tier, grid=3, shared_bytes=4 * length)
    assert (found.kind, found.block, found.thread) == (FaultKind.BAD_ADDRESS, (2, 0, 0), (indices.argmax(), 0, 0))
    assert (found.space, found.access, found.size) == (space.name.lower(), "write", 4)
    assert found.address % 2**32 == 4 * length
    assert memory[length] == 0


@pytest.mark.parametrize("opaque", [False, True])
def test_a_misaligned_address_faults(tier, opaque):
    def body(t):
        address = t.word(0, t.id()) + t.b.special(Special.BLOCK_ID_X).to(U64) * 2
        t.b.store(WORD, t.word(0, 0), t.b.load(WORD, hidden(t, address) if opaque else address))

    found = fault(body, np.zeros(100, np.uint32), tier=tier, grid=2)
    assert (found.kind, found.block, found.access) == (FaultKind.MISALIGNED, (1, 0, 0), "read")


def test_an_index_that_wraps_within_a_warp_is_widened_exactly(tier):
    def body(t):
        index = (t.id() + t.b.parameter(8, U32)).signed
        with t.b.when(index < 0):
            t.b.store(WORD, t.pointer(0) + (index.to(S64) + 2**31) * 4, [t.id()])

    out = np.zeros(64, np.uint32)
    run_kernel(IrModule(body, 2), out, 2**31 - 10, grid=2, block=THREADS, tier=tier)
    assert list(out) == [*range(10, 64), *[0] * 10]


def local_array(t, escapes, index):
    b = t.b
    t.kernel.functions[0].local_bytes = 64
    base = b.special(Special.LOCAL_BASE)
    for quad in range(4):
        b.store(Access(Space.LOCAL, 32, 4), base + 16 * quad, [t.id() * 100 + 4 * quad + each for each in range(4)])
    b.store(Access(Space.LOCAL, 8), base + 7, [b.constant(1, Type("u", 8))])
    if escapes:
        (value,) = b.load(Access(Space.GENERIC, 32), b.to_generic(Space.LOCAL, base) + index.to(S64) * 4)
    else:
        (value,) = b.load(Access(Space.LOCAL, 32), base + index * 4)
    b.store(WORD, t.word(0, t.id()), [value])


@pytest.mark.parametrize("escapes", [False, True])
def test_each_thread_has_its_own_local_memory(tier, escapes):
    out = np.zeros(THREADS, np.uint32)
    run_kernel(IrModule(lambda t: local_array(t, escapes, t.id() * 7 % 16), 1), out, block=THREADS, tier=tier)
    assert list(out) == [i * 100 + i * 7 % 16 + (i * 7 % 16 == 1) * 2**24 for i in range(THREADS)]


@pytest.mark.parametrize("escapes", [False, True])
def test_a_local_overrun_names_its_offset(tier, escapes):
    found = fault(lambda t: local_array(t, escapes, t.id().view(S32)), np.zeros(THREADS, np.uint32), tier=tier)
    assert (found.space, found.address, found.limit, found.thread) == ("local", 64, 64, (16, 0, 0))


def test_a_lenient_run_lets_near_misses_through_but_not_wild_addresses(tier):
    def body(t):
        t.b.store(WORD, t.word(0, t.id()) + t.pointer(1), [t.id() + 1])

    memory = np.zeros(4096, np.uint32)
    run_kernel(IrModule(body, 2), memory[:8], 0, block=THREADS, tier=tier, lenient=True)
    assert list(memory[:8]) == list(range(1, 9))
    assert fault(body, memory[:8], 1 << 30, tier=tier, lenient=True).kind == FaultKind.BAD_ADDRESS


@pytest.mark.parametrize("space", [Space.GLOBAL, Space.SHARED])
@pytest.mark.parametrize("shift", [-5, 5])
@pytest.mark.parametrize("overreach", [0, 1])
def test_only_the_running_lanes_need_lie_in_the_array(tier, space, shift, overreach):
    access = Access(space, 32)

    def body(t):
        def place(index):
            return t.pointer(1) + index.signed.to(S64) * 4 if space == Space.GLOBAL else index * 4

        t.b.store(access, place(t.id()), [t.id() + 1])
        t.b.barrier()
        # The second block goes too far, once the first has filled the site caches.
        index, slack = t.id() + shift, t.b.special(Special.BLOCK_ID_X) * overreach
        with t.b.when(index + slack < slack * 2 + THREADS):
            (value,) = t.b.load(access, place(index))
            t.b.store(WORD, t.word(0, t.id()), [value])

    out, array = np.zeros(THREADS, np.uint32), np.zeros(THREADS, np.uint32)
    if overreach:
        found = fault(body, out, array, tier=tier, grid=2, shared_bytes=array.nbytes)
        assert (found.kind, found.block, found.thread[0]) == (FaultKind.BAD_ADDRESS, (1, 0, 0), 4 if shift < 0 else 59)
    else:
        run_kernel(IrModule(body, 2, 32, array.nbytes), out, array, grid=2, block=THREADS, tier=tier, threads=1)
        assert list(out) == [i + shift + 1 if 0 <= i + shift < THREADS else 0 for i in range(THREADS)]


@pytest.mark.parametrize(("shift", "thread"), [(-4, 0), (4, THREADS - 1)])
def test_a_shared_address_that_is_known_to_be_outside_faults(tier, shift, thread):
    def body(t):
        t.b.store(Access(Space.SHARED, 32), t.id() * 4, [t.id()])
        t.b.store(Access(Space.SHARED, 32), t.id() * 4 + shift, [t.id()])

    found = fault(body, tier=tier, shared_bytes=4 * THREADS)
    assert (found.kind, found.thread) == (FaultKind.BAD_ADDRESS, (thread, 0, 0))


def count_in_shared_memory(t):
    (offset,) = t.b.load(WORD, t.word(1, t.b.special(Special.BLOCK_ID_X) * THREADS + t.id()))
    with t.b.when(offset.ne(1)):
        before = t.b.atomic(Access(Space.SHARED, 32, operation=Atomic.ADD), offset, [t.id()])
        t.b.store(WORD, t.word(0, t.id()), [before])


@pytest.mark.parametrize("idle", [[], [3, 40]])
def test_shared_atomics_go_in_lane_order(tier, idle):
    offsets, out = np.arange(THREADS, dtype=np.uint32) % 4 * 4, np.zeros(THREADS, np.uint32)
    offsets[idle] = 1
    module = IrModule(count_in_shared_memory, 2, 32, 16)
    run_kernel(module, out, np.tile(offsets, 2), grid=2, block=THREADS, tier=tier, threads=1)
    expected = [0 if i in idle else sum(j for j in range(i % 4, i, 4) if j not in idle) for i in range(THREADS)]
    assert list(out) == expected


@pytest.mark.parametrize(
    ("offset", "kind"), [(16, FaultKind.BAD_ADDRESS), (2**32 - 4, FaultKind.BAD_ADDRESS), (6, FaultKind.MISALIGNED)]
)
def test_one_wrong_lane_of_a_shared_atomic_faults(tier, offset, kind):
    offsets, out = np.full(2 * THREADS, 12, np.uint32), np.zeros(THREADS, np.uint32)
    offsets[THREADS + 50] = offset
    found = fault(count_in_shared_memory, out, offsets, tier=tier, grid=2, shared_bytes=16)
    assert (found.kind, found.block, found.thread) == (kind, (1, 0, 0), (50, 0, 0))


@pytest.mark.parametrize("way", ["before", "in a branch", "in a loop"])
def test_lanes_that_have_exited_store_nothing(tier, way):
    def leave_if(b, condition):
        gone, onward = Block(), Block()
        b.branch(condition, gone, onward)
        b.enter(gone)
        b.exit()
        b.enter(onward)

    def body(t):
        b, loop, done = t.b, Block(), Block()
        b.write("turn", b.constant(0, U32))
        if way == "before":
            leave_if(b, (t.id() % 3).eq(0))
        if way == "in a branch":
            with b.when((t.id() % 3).eq(0)):
                leave_if(b, t.pointer(0).ne(0))
        b.jump(loop)
        b.enter(loop)
        b.write("turn", b.read("turn", U32) + 1)
        b.store(WORD, t.word(0, t.id()), [b.read("turn", U32)])
        if way == "in a loop":
            leave_if(b, (t.id() % 3).eq(0))
        b.branch(b.read("turn", U32) < 5, loop, done)
        b.enter(done)

    out = np.zeros(THREADS, np.uint32)
    run_kernel(IrModule(body, 1), out, block=THREADS, tier=tier)
    assert list(out) == [5 if thread % 3 else int(way == "in a loop") for thread in range(THREADS)]
