"""What a case calls NVIDIA's libraries with, the same way on a card and under `vgpu run`. It needs only NumPy."""

import contextlib
import ctypes
from functools import cached_property

import numpy as np

TO_DEVICE, TO_HOST = 1, 2
called = set()  # the names of the entry points that have been called
after_case = contextlib.ExitStack()  # `after_case.callback(...)` undoes what a case has made
rng = np.random.default_rng(0)  # in the same state at the start of every case


def _argument(value):
    """An integer of 64 bits serves for a narrower one too."""
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    if isinstance(value, np.float32):
        return ctypes.c_float(value)
    if isinstance(value, float):
        return ctypes.c_double(value)
    return ctypes.c_uint64(int(value)) if isinstance(value, int | np.integer) else value


class Library:
    """`library.name(...)` and `library["name"](...)` give the status. An array is passed as a pointer to it."""

    def __init__(self, file):
        self._file = file

    @cached_property
    def _loaded(self):
        return ctypes.CDLL(self._file)

    def function(self, name, result=ctypes.c_int):
        def call(*arguments):
            called.add(name)
            function = self._loaded[name]
            function.restype = result
            return function(*map(_argument, arguments))

        return call

    __getitem__ = __getattr__ = function


runtime = Library("libcudart.so.13")


def must(status):
    """For the calls that prepare a case."""
    assert status == 0, f"a call that prepares the case gave {status}"


def made(create, *arguments, destroy=None):
    """The handle that a call gives through its first parameter. `destroy` gets it when the case ends."""
    handle = ctypes.c_void_p()
    must(create(ctypes.byref(handle), *arguments))
    if destroy:
        after_case.callback(destroy, handle.value)
    return handle.value


class Device:
    """A copy of an array in device memory, until the case ends. `get` gives what is there now."""

    def __init__(self, array):
        self.array = np.array(array, order="C")
        self.address = made(runtime.cudaMalloc, max(self.array.nbytes, 1), destroy=runtime.cudaFree)
        self._as_parameter_ = ctypes.c_void_p(self.address)
        must(runtime.cudaMemcpy(self, self.array, self.array.nbytes, TO_DEVICE))

    def get(self):
        """After a fault it gives the status instead."""
        return runtime.cudaMemcpy(self.array, self, self.array.nbytes, TO_HOST) or self.array.copy()


def numbers(dtype, *shape):
    """Small multiples of 1/8, which every floating type of 16 bits or more holds exactly."""
    real, imaginary = rng.integers(-16, 17, (2, *shape)) / 8
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)
