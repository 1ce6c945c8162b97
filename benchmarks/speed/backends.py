"""Four ways to run the cases. `python backends.py NAME FOLDER CASE...` prints one of them's timings as JSON."""

import ctypes
import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from cases import CASES, Case

HERE = Path(__file__).parent
SECONDS_EACH = 1.2  # long enough for a second tier that a worker process compiles
Prepared = tuple[Callable[[], object], Callable[[], Any]]  # run the kernel; fetch its output


class Dim3(ctypes.Structure):
    _fields_ = (("x", ctypes.c_uint), ("y", ctypes.c_uint), ("z", ctypes.c_uint))


def _pointer(array: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def loop(folder: Path, name: str, case: Case) -> Prepared:
    arrays, function = case.make(), getattr(ctypes.CDLL(str(folder / "loops.so")), name)
    return lambda: function(*map(_pointer, arrays), case.size), lambda: arrays[0]


def opencl(vendor: str, folder: Path, name: str, case: Case) -> Prepared:
    import pyopencl as cl

    platform = next(each for each in cl.get_platforms() if vendor in each.name)
    context = cl.Context(platform.get_devices()[:1])
    queue, arrays = cl.CommandQueue(context), case.make()
    kernel = getattr(cl.Program(context, (HERE / "kernels.cu").read_text()).build(), name)
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in arrays]
    threads = tuple(blocks * size for blocks, size in zip(case.grid, case.block, strict=True))

    def fetch() -> Any:
        cl.enqueue_copy(queue, arrays[0], buffers[0])
        return arrays[0]

    return lambda: kernel(queue, threads, case.block, *buffers, np.int32(case.size)).wait(), fetch


def vgpu(folder: Path, name: str, case: Case) -> Prepared:
    """This process is the CUDA program, so it runs under `vgpu run`."""
    cuda, arrays = ctypes.CDLL(str(folder / "kernels.so")), case.make()

    def call(function: str, *args: Any) -> None:
        if status := getattr(cuda, function)(*args):
            sys.exit(f"{function} gave CUDA error {status} in {name}")

    values = [ctypes.c_void_p() for _ in arrays]
    for pointer, array in zip(values, arrays, strict=True):
        call("cudaMalloc", ctypes.byref(pointer), ctypes.c_size_t(array.nbytes))
        call("cudaMemcpy", pointer, _pointer(array), ctypes.c_size_t(array.nbytes), 1)
    values.append(ctypes.c_void_p(case.size))
    parameters = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))

    def run() -> None:
        shape = Dim3(*case.grid, 1), Dim3(*case.block, 1)
        call("cudaLaunchKernel", getattr(cuda, name), *shape, parameters, ctypes.c_size_t(0), None)
        call("cudaDeviceSynchronize")

    def fetch() -> Any:
        call("cudaMemcpy", _pointer(arrays[0]), values[0], ctypes.c_size_t(arrays[0].nbytes), 2)
        for pointer in values[:-1]:
            call("cudaFree", pointer)
        return arrays[0]

    return run, fetch


def measure(run: Callable[[], object]) -> list[float]:
    times: list[float] = []
    while len(times) < 4 or sum(times[1:]) < SECONDS_EACH + times[0]:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return times


def main(backend: str, folder: str, *names: str) -> None:
    results = {}
    backends = {"loop": loop, "pocl": partial(opencl, "Portable"), "intel": partial(opencl, "Intel"), "vgpu": vgpu}
    for name in names:
        run, fetch = backends[backend](Path(folder), name, CASES[name])
        times = measure(run)
        np.save(Path(folder, f"{backend}.{name}.npy"), fetch())
        results[name] = {"first": times[0], "best": min(times)}
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
