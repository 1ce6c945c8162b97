"""A pool of our own, declared through the entry points that the frameworks' pools use."""

import ctypes
import threading
from ctypes import byref, c_uint64, c_void_p

from cases import case, run_cases

cuda, frameworks = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libvgpu-frameworks.so")

KERNELS = {
    # x[tid + y] = 1
    "fill": "add.s64 %at, %x, %offset; mad.lo.s64 %at, %y, 4, %at; st.global.u32 [%at], 1;",
    # y[tid] = x[tid] + 1
    "add": "add.s64 %at, %x, %offset; ld.global.u32 %v, [%at]; add.u32 %v, %v, 1;"
    "add.s64 %at, %y, %offset; st.global.u32 [%at], %v;",
    # (*x)[tid] = 1
    "fill_through": "ld.global.u64 %at, [%x]; add.s64 %at, %at, %offset; st.global.u32 [%at], 1;",
    # Each thread stores to 64 words in a row, with a pointer that moves on.
    "walk": "mov.u64 %at, %x; mov.u32 %v, 0; again: st.global.u32 [%at], %v; add.s64 %at, %at, 4;"
    "add.u32 %v, %v, 1; setp.lt.u32 %p, %v, 64; @%p bra again;",
    "swap_word": "ld.global.u32 %v, [%x]; atom.global.cas.b32 %v, [%x], %v, 7;",
    "read_word": "ld.global.u32 %v, [%x]; st.global.u32 [%y], %v;",
    # As Triton has it: every warp loads the same 32 words, and the first stores them.
    "in_place": "and.b64 %offset, %offset, 127; add.s64 %at, %x, %offset; ld.global.u32 %v, [%at];"
    "add.u32 %v, %v, 1; setp.lt.u32 %p, %t, 32; @%p st.global.u32 [%at], %v;",
    # The same, but every warp also keeps what it has read.
    "in_place_and_out": "add.s64 %y, %y, %offset; and.b64 %offset, %offset, 127; add.s64 %at, %x, %offset;"
    "ld.global.u32 %v, [%at]; add.u32 %v, %v, 1; setp.lt.u32 %p, %t, 32; @%p st.global.u32 [%at], %v;"
    "st.global.u32 [%y], %v;",
}
PTX = ".version 8.0\n.target sm_80\n.address_size 64\n" + "".join(
    f""".entry {name}(.param .u64 x, .param .u64 y) {{
    .reg .u64 %x, %y, %at, %offset; .reg .u32 %t, %v; .reg .pred %p;
    ld.param.u64 %x, [x]; ld.param.u64 %y, [y]; mov.u32 %t, %tid.x; mul.wide.u32 %offset, %t, 4;
    {body} ret; }}\n"""
    for name, body in KERNELS.items()
)


class Fault(Exception):
    pass


def call(name, *arguments):
    if status := getattr(cuda, name)(*(c_uint64(each) if isinstance(each, int) else each for each in arguments)):
        raise Fault(f"{name}: illegal or invalid, {status}")


def made(name, *arguments):
    handle = c_uint64()
    call(name, byref(handle), *arguments)
    return handle.value


def block(size=4096):
    return made("cuMemAlloc_v2", size)


def tensor(address, size, zeroed=True, stream=0):
    frameworks.vgpuTensorAllocated(c_uint64(address), c_uint64(size))
    if zeroed:
        call("cuMemsetD8Async", address, 0, size, stream)
    return address


def free(address):
    frameworks.vgpuPieceFreed(c_uint64(address))


def launch(kernel, threads, x, y=0, stream=0):
    values = c_uint64(x), c_uint64(y)
    arguments = (c_void_p * 2)(*map(ctypes.addressof, values))
    call("cuLaunchKernel", functions[kernel], 1, 1, 1, threads, 1, 1, 0, stream, arguments, None)


def to_host(address, size):
    values = (ctypes.c_uint32 * (size // 4))()
    call("cuMemcpyDtoH_v2", values, address, size)
    return list(values)


def side_stream():
    return made("cuStreamCreate", 1)


def hold(stream):
    """Keeps the stream's later work from starting until the function that this returns is called."""
    word = ctypes.c_uint32.from_address(flag)
    word.value = 0
    call("cuStreamWaitValue32_v2", stream, flag, 1, 0)

    def release():
        word.value = 1
        call("cuStreamSynchronize", stream)

    return release


def captured(stream, function):
    call("cuStreamBeginCapture_v2", stream, 2)
    function()
    graph = c_uint64()
    call("cuStreamEndCapture", stream, byref(graph))
    return made("cuGraphInstantiateWithFlags", graph, 0)


call("cuInit", 0)
context = made("cuDevicePrimaryCtxRetain", 0)
call("cuCtxSetCurrent", context)
module = made("cuModuleLoadData", PTX.encode())
flag = tensor(made("cuMemAllocHost_v2", 4), 4, zeroed=False)
functions = {name: made("cuModuleGetFunction", module, name.encode()) for name in KERNELS}


@case
def to_the_last_byte():
    x = tensor(block(), 400)
    launch("fill", 100, x)
    assert to_host(x, 400) == [1] * 100


@case
def into_the_padding():
    x = tensor(block(), 400)  # out-of-bounds
    launch("fill", 101, x)  # out-of-bounds


@case
def into_the_next_tensor():
    x = tensor(block(), 512)  # out-of-bounds
    tensor(x + 512, 512)  # out-of-bounds
    launch("fill", 1, x, 128)  # out-of-bounds


@case
def into_the_tensor_before():
    x = tensor(tensor(block(), 512) + 512, 512)
    launch("fill", 32, x, -1)  # out-of-bounds


@case
def into_the_next_tensor_in_a_loop():
    x = tensor(block(), 128)
    tensor(x + 128, 128)
    launch("walk", 1, x)  # out-of-bounds


@case
def into_what_a_freed_neighbour_had():
    x = tensor(block(), 512)
    free(tensor(x + 512, 512))
    launch("fill", 129, x)  # out-of-bounds


@case
def through_a_pointer_in_memory():
    table = tensor(block(), 8)
    x = tensor(table + 512, 40)  # out-of-bounds
    call("cuMemcpyHtoD_v2", table, byref(c_uint64(x)), 8)
    launch("fill_through", 10, table)
    launch("fill_through", 11, table)  # out-of-bounds


@case
def in_a_launch_that_does_not_wait():
    x = tensor(block(), 400)
    for _ in range(3):
        launch("fill", 100, x)
    launch("fill", 100, x, 1)  # out-of-bounds


@case
def by_a_copy():
    x = tensor(block(), 400)  # out-of-bounds
    to_host(x, 404)  # out-of-bounds


@case
def after_its_return_to_the_pool():
    x = tensor(block(), 400)  # use-after-free
    free(x)  # use-after-free
    launch("fill", 1, x)  # use-after-free


@case
def after_a_free_on_another_thread():
    x = tensor(block(), 400)
    thread = threading.Thread(target=lambda: free(x))  # use-after-free
    thread.start()
    thread.join()
    launch("fill", 1, x)  # use-after-free


@case
def reused_while_its_kernel_is_queued():
    stream = side_stream()
    release = hold(stream)
    x = tensor(block(), 400, zeroed=False)
    launch("fill", 100, x, stream=stream)
    launch("add", 100, x, x, stream=stream)
    free(x)
    y = tensor(x, 8, stream=stream)
    launch("add", 2, y, y, stream=stream)
    release()
    assert to_host(y, 8) == [1, 1]


@case
def overrun_that_a_later_tensor_would_cover():
    stream = side_stream()
    release = hold(stream)
    x = tensor(block(), 8, stream=stream)  # out-of-bounds
    launch("fill", 3, x, stream=stream)  # out-of-bounds
    free(x)
    tensor(x, 400, stream=stream)
    release()


@case
def an_atomic_on_the_last_two_bytes():
    launch("swap_word", 1, tensor(block(), 6) + 4)


@case
def a_plain_read_of_the_last_word():
    x = tensor(block(), 6)
    launch("read_word", 1, x + 4, tensor(x + 512, 4))  # out-of-bounds


@case
def recycled_and_unwritten():
    x = tensor(block(), 400)
    free(x)
    y = tensor(x, 400, zeroed=False)  # uninitialized
    launch("add", 100, y, y)  # uninitialized


@case
def half_written_and_copied_to_the_host():
    x = tensor(block(), 400, zeroed=False)  # uninitialized
    launch("fill", 50, x)
    to_host(x, 200)
    to_host(x, 400)  # uninitialized


@case
def handed_out_while_another_stream_uses_it():
    own, other = side_stream(), side_stream()
    x = tensor(block(), 400, stream=own)  # stream-race
    call("cuCtxSynchronize")
    launch("fill", 100, x, stream=other)  # stream-race
    free(x)  # stream-race
    tensor(x, 400, stream=own)  # stream-race


@case
def a_graph_keeps_its_freed_temporaries():
    stream, pool, x = side_stream(), block(), tensor(block(), 400)
    call("cuCtxSynchronize")

    def step():
        launch("add", 100, x, tensor(pool, 400, zeroed=False), stream=stream)
        launch("add", 100, pool, x, stream=stream)
        free(pool)

    graph = captured(stream, step)
    for _ in range(2):
        call("cuGraphLaunch", graph, stream)
    call("cuCtxSynchronize")
    assert to_host(x, 400) == [4] * 100
    assert to_host(pool, 400) == [3] * 100


@case
def overrun_in_a_graph():
    stream, pool = side_stream(), block()

    def step():
        launch("fill", 101, tensor(pool, 400, zeroed=False), stream=stream)  # out-of-bounds
        free(pool)

    call("cuGraphLaunch", captured(stream, step), stream)


@case
def input_of_a_graph_is_freed():
    stream, x = side_stream(), tensor(block(), 400)
    call("cuCtxSynchronize")
    graph = captured(stream, lambda: launch("fill", 100, x, stream=stream))  # use-after-free
    free(x)  # use-after-free
    call("cuGraphLaunch", graph, stream)


@case
def spare_threads_read_what_the_first_overwrite():
    launch("in_place", 128, tensor(block(), 128))


@case
def other_threads_use_what_the_first_overwrite():
    x = tensor(block(), 128)  # global-race
    launch("in_place_and_out", 128, x, tensor(x + 512, 512))  # global-race


@case
def ranges_that_make_no_sense_are_ignored():
    x = block()
    for address, size in ((0, 16), (x, 0), (x + 4000, 1 << 63), (1 << 63, 8)):
        tensor(address, size, zeroed=False)
        free(address)
    launch("fill", 1024, x)
    call("cuMemFree_v2", x)


@case
def memory_outside_any_pool_still_leaks():
    block()  # leak


run_cases(Fault)
