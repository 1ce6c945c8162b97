"""CuPy's arrays, under raw kernels and its own."""

import _thread
import ctypes
import threading

import cupy as cp
from cases import case, run_cases

fill = cp.RawKernel('extern "C" __global__ void fill(float* x) { x[threadIdx.x] = 2; }', "fill")


@case
def into_the_padding():
    x = cp.zeros(100, "f")  # out-of-bounds
    fill((1,), (101,), (x,))  # out-of-bounds


@case
def into_the_next_array():
    cp.empty(4096, "f")
    first, _ = cp.zeros(128, "f"), cp.zeros(128, "f")
    fill((1,), (136,), (first,))  # out-of-bounds


@case
def in_an_elementwise_kernel():
    shift = cp.ElementwiseKernel("raw float32 x", "float32 y", "y = x[i + 1]", "shift")
    shift(cp.ones(100, "f"), size=100)  # out-of-bounds


@case
def in_a_pool_of_the_programs():
    with cp.cuda.using_allocator(cp.cuda.MemoryPool().malloc):
        x = cp.zeros(100, "f")
    fill((1,), (101,), (x,))  # out-of-bounds
    cp.cuda.Device().synchronize()


@case
def pointer_of_a_dropped_array():
    x = cp.zeros(100, "f")  # use-after-free
    address = cp.uint64(x.data.ptr)
    del x  # use-after-free
    fill((1,), (1,), (address,))  # use-after-free


@case
def empty_is_summed():
    cp.zeros(100, "f")
    x = cp.empty(100, "f")  # uninitialized
    (x + 1).get()  # uninitialized


@case
def missing_wait():
    x, side = cp.ones(100, "f"), cp.cuda.Stream(non_blocking=True)
    cp.cuda.Device().synchronize()
    x *= 2  # stream-race
    with side:
        x + 1  # stream-race
    side.synchronize()


@case
def allocated_on_other_threads():
    sums, done = [], threading.Event()

    def work():
        sums.append(float(cp.ones(100, "f").sum()))
        done.set()

    cp.empty(4096, "f")
    for start in (lambda: _thread.start_new_thread(work, ()), threading.Thread(target=work).start):
        done.clear()
        start()
        assert done.wait(60)
    assert sums == [100, 100]


@case
def the_pool_is_still_cupys():
    pool = cp.get_default_memory_pool()
    assert cp.cuda.get_allocator() == pool.malloc
    before = pool.used_bytes()
    x = cp.empty(100, "f")
    assert pool.used_bytes() - before == x.data.mem.size == 512


@case
def its_own_kernels():
    x = cp.asarray([3, 1, 2, 5, 4, 1, 0], "f")
    assert cp.sort(x)[::-1].cumsum().tolist() == [5, 9, 12, 14, 15, 16, 16]
    assert x[x > 2].argmax().item() == 1
    assert cp.unique(x).size == 6
    assert (x[:, None] @ x[None]).trace().item() == 56
    halves = cp.zeros(3, "e")
    cp.add.at(halves, cp.asarray([2, 2]), 1)
    assert halves.tolist() == [0, 0, 2]


@case
def managed_memory_read_before_the_wait():
    with cp.cuda.using_allocator(cp.cuda.malloc_managed):
        x = cp.empty(100, "f")
    fill((1,), (100,), (x,))  # host-race
    ctypes.string_at(x.data.ptr, 4)  # host-race
    cp.cuda.runtime.deviceSynchronize()


@case
def a_pool_of_managed_memory():
    with cp.cuda.using_allocator(cp.cuda.MemoryPool(cp.cuda.malloc_managed).malloc):
        for step in range(10):
            x, idle = cp.asarray([step] * 100, "f") + 1, cp.empty(100, "f")
            ctypes.memset(x.data.ptr + 400, 0, 4)
            assert x.sum().item() == 100 * step + 100
            ctypes.memmove(idle.data.ptr, x.data.ptr, 400)


@case
def a_pinned_pool_that_the_program_sets_is_no_leak():
    for pool in (cp.cuda.PinnedMemoryPool(), cp.get_default_pinned_memory_pool()):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(pool))  # so that it outlasts the interpreter
        cp.cuda.set_pinned_memory_allocator(pool.malloc)
        assert cp.asarray([1] * 5000).sum().item() == 5000


@case
def memory_outside_the_pool_still_leaks():
    cp.cuda.runtime.malloc(100)  # leak


run_cases((cp.cuda.runtime.CUDARuntimeError, cp.cuda.driver.CUDADriverError))
