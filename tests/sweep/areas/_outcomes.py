"""What the areas of cuDNN, cuFFT, cuRAND, cuSOLVER and cuSPARSE share."""

import ctypes
from functools import cache

import ml_dtypes
import numpy as np

from sweep.calling import made, runtime
from sweep.results import near

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
WORK_BYTES = 1 << 27
CUDA_TYPES = {"f4": 0, "f8": 1, "f2": 2, "i1": 3, "c8": 4, "c16": 5, "i4": 10, "bf16": 14}


def dtype_named(name):
    return BFLOAT16 if name == "bf16" else np.dtype(name)


@cache
def work():
    """Enough for any call of these areas."""
    return made(runtime.cudaMalloc, WORK_BYTES)


def integers(*values, dtype="i4"):
    return np.array(values, dtype)


def shown(values):
    return near(values.astype("f4"), 2**-7) if getattr(values, "dtype", None) == BFLOAT16 else values


def outcome(status, *outputs):
    """A call that fails promises nothing about its outputs."""
    return status or (0, *(shown(each.get()) for each in outputs))


def answers(call, *arguments, kinds):
    """For a call that ends with pointers to its answers, whose NumPy types `kinds` lists."""
    places = [np.full((), 77, kind) for kind in kinds.split()]
    return call(*arguments, *places) or (0, *places)


def attempt(create, *arguments):
    """The status of a call that makes a handle, and the handle."""
    handle = ctypes.c_void_p()
    return create(ctypes.byref(handle), *arguments), handle.value


def stream_round_trip(set_stream, get_stream, handle):
    stream, got = made(runtime.cudaStreamCreate, destroy=runtime.cudaStreamDestroy), np.ones((), "u8")
    statuses = set_stream(handle, stream), get_stream(handle, got)
    return *statuses, int(got) == stream, set_stream(handle, 0)
