"""A HIP program in ctypes, for tests that have no compiler. usage: host.py CODE_OBJECT SCENE"""

import ctypes
import sys
from ctypes import byref, c_float, c_int, c_size_t, c_void_p

hip = ctypes.CDLL("libamdhip64.so.6")
hip.hipGetErrorName.restype = ctypes.c_char_p
TO_DEVICE, TO_HOST = 1, 2


def call(name, *args):
    if status := getattr(hip, name)(*args):
        print(name, hip.hipGetErrorName(status).decode())
        sys.exit()


def made_by(name, *args):
    handle = c_void_p()
    call(name, byref(handle), *args)
    return handle


def on_device(kind, values):
    array = (kind * len(values))(*values)
    pointer = made_by("hipMalloc", c_size_t(ctypes.sizeof(array)))
    call("hipMemcpy", pointer, array, c_size_t(ctypes.sizeof(array)), TO_DEVICE)
    return pointer


def first(kind, pointer):
    value = kind()
    call("hipMemcpy", byref(value), pointer, c_size_t(ctypes.sizeof(value)), TO_HOST)
    return value.value


def launch(name, threads, *values, stream=None):
    arguments = (c_void_p * len(values))(*map(ctypes.addressof, values))
    function = made_by("hipModuleGetFunction", module, name)
    call("hipModuleLaunchKernel", function, 1, 1, 1, threads, 1, 1, 0, stream, arguments, None)


def report(value=1):
    call("hipMemcpyHtoD", made_by("hipModuleGetGlobal", None, module, b"total"), byref(c_int(3)), c_size_t(4))
    launch(b"report", 2, on_device(c_int, [value]))


def failed_assertion():
    report(-1)


def graph():
    out, x, stream, captured = on_device(c_float, [1]), on_device(c_float, [5]), made_by("hipStreamCreate"), c_void_p()
    call("hipStreamBeginCapture", stream, 0)
    launch(b"saxpy", 64, out, x, c_float(2), c_int(1), stream=stream)
    call("hipStreamEndCapture", stream, byref(captured))
    executable = made_by("hipGraphInstantiate", captured, None, None, c_size_t(0))
    for _ in range(3):
        call("hipGraphLaunch", executable, stream)
    print(first(c_float, out))


def device_of_streams():
    print(hip.hipGetStreamDeviceId(None), hip.hipGetStreamDeviceId(ctypes.c_void_p(0x1230)))


def look_up():
    """What a name gives: its status, the outcome, and the first of these symbols that has the address."""
    symbols = ("hipGetDeviceProperties", "hipGetDevicePropertiesR0600", "hipMemcpy", "hipMemcpy_spt")
    newest = ctypes.CDLL("libamdhip64.so.7")
    names = {ctypes.cast(newest[name], c_void_p).value: name for name in reversed(symbols)}
    for name, version, flags in ((symbols[0], 507, 0), (symbols[0], 60400000, 2), (symbols[2], 600, 2), ("no", 600, 0)):
        address, outcome = c_void_p(1), c_int(9)
        status = hip.hipGetProcAddress(name.encode(), byref(address), version, c_size_t(flags), byref(outcome))
        print(status, outcome.value, names.get(address.value, address.value))


def overrun():
    launch(b"saxpy", 64, on_device(c_float, [1] * 9), on_device(c_float, [1] * 64), c_float(2), c_int(10))


def race():
    """Only the second launch races: the first is one wave, and the third has a barrier."""
    for threads, waits in ((32, 0), (128, 0), (128, 1)):
        launch(b"reverse", threads, on_device(c_int, range(128)), c_int(waits))


def one_wave():
    launch(b"reverse", 32, on_device(c_int, range(128)), c_int(0))


def coarse_grained():
    """In CUDA the flag 8 would make the memory read-only."""
    out = (c_float * 1)(1)
    call("hipHostRegister", out, c_size_t(4), 8)
    launch(b"saxpy", 64, c_void_p(ctypes.addressof(out)), on_device(c_float, [5]), c_float(2), c_int(1))
    call("hipDeviceSynchronize")
    managed, modes = made_by("hipMallocManaged", c_size_t(8192), 1), []
    for advice, size in ((100, 4096), (100, 8192), (101, 8192)):
        call("hipMemAdvise", managed, c_size_t(size), advice, 0)
        call("hipMemRangeGetAttribute", byref(mode := c_int()), c_size_t(4), 100, managed, c_size_t(8192))
        modes.append(mode.value)
    print(out[0], modes)


def calls_of_hip_7():
    """Each block of memory has 64 floats, filled as 2 rows of 32."""
    global hip
    hip = ctypes.CDLL("libamdhip64.so.7")
    hip.hipGetErrorName.restype = ctypes.c_char_p
    out, x = made_by("hipMalloc", c_size_t(256)), made_by("hipMalloc", c_size_t(256))
    call("hipMemsetD2D32", x, c_size_t(128), 0x40A00000, c_size_t(32), c_size_t(2))  # 5.0
    in_order, once = (c_int * 6)(1), c_size_t(1)
    call(
        "hipMemcpyBatchAsync",
        byref(out),
        byref(x),
        byref(c_size_t(256)),
        once,
        in_order,
        byref(c_size_t()),
        once,
        None,
        None,
    )
    library = made_by("hipLibraryLoadFromFile", sys.argv[1].encode(), None, None, 0, None, None, 0)
    kernel = made_by("hipLibraryGetKernel", library, b"saxpy")
    values = out, x, c_float(2), c_int(64)
    shape = (c_int * 14)(1, 1, 1, 64, 1, 1)
    call("hipDrvLaunchKernelEx", shape, kernel, (c_void_p * 4)(*map(ctypes.addressof, values)), None)
    print(first(c_float, c_void_p(out.value + 252)), ctypes.string_at(made_by("hipKernelGetName", kernel)).decode())


def texture():
    call("hipCreateTextureObject", None, None, None, None)


module = made_by("hipModuleLoad", sys.argv[1].encode())
globals()[sys.argv[2]]()
call("hipDeviceSynchronize")
