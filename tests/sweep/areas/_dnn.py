"""cuDNN's handle and descriptors, for its areas."""

from functools import cache

import numpy as np

from sweep.areas._outcomes import dtype_named, integers
from sweep.calling import Device, Library, made, must, numbers, runtime

dnn = Library("libcudnn.so.9")
TYPES = {"f4": 0, "f8": 1, "f2": 2, "bf16": 9, "i1": 3}
FLOATS = ["f4", "f8", "f2", "bf16"]
LAYOUTS = ["nchw", "nhwc", "gaps"]
FACTORS = {"1,0": (1, 0), "1.5,0.5": (1.5, 0.5), "0,1": (0, 1), "0,0": (0, 0), "-2,0": (-2, 0)}


@cache
def handle():
    return made(dnn.cudnnCreate)


def descriptor(kind):
    return made(dnn[f"cudnnCreate{kind}Descriptor"], destroy=dnn[f"cudnnDestroy{kind}Descriptor"])


def scalars(factors, t):
    return [np.array(each, "f8" if t == "f8" else "f4") for each in factors]


def strides_of(shape, layout):
    order = {"nhwc": [0, *range(2, len(shape)), 1], "cnhw": [1, 0, *range(2, len(shape))]}.get(
        layout, range(len(shape))
    )
    strides, step = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis] = step
        step = step * shape[axis] + (layout == "gaps")
    return strides


class Tensor:
    """Unpacks to its descriptor and its data. `values` may be a shape, for any numbers."""

    def __init__(self, values, t="f4", layout="nchw"):
        values = numbers("f8", *values) if isinstance(values, tuple) else values
        self.shape, self.strides = values.shape, strides_of(values.shape, layout)
        memory = np.zeros(max(np.multiply(self.shape, self.strides)) + 256, dtype_named(t))
        self._view(memory)[...] = values
        self.data, self.descriptor = Device(memory), self._described(TYPES[t], layout)

    def _described(self, kind, layout):
        result, shape = descriptor("Tensor"), integers(*self.shape)
        must(dnn.cudnnSetTensorNdDescriptor(result, kind, len(shape), shape, integers(*self.strides)))
        return result

    def _view(self, memory):
        return np.ndarray(self.shape, memory.dtype, memory.view("u1"), 0, np.array(self.strides) * memory.itemsize)

    def get(self):
        memory = self.data.get()
        return memory if isinstance(memory, int) else self._view(memory)

    def __iter__(self):
        return iter((self.descriptor, self.data))


class Filter(Tensor):
    def _described(self, kind, layout):
        result, shape = descriptor("Filter"), integers(*self.shape)
        must(dnn.cudnnSetFilterNdDescriptor(result, kind, layout == "nhwc", len(shape), shape))
        return result


def activation(mode, nans=0, coefficient=1.25):
    result = descriptor("Activation")
    must(dnn.cudnnSetActivationDescriptor(result, mode, nans, coefficient))
    return result


@cache
def dropout_states():
    """Their address and size."""
    size = np.zeros((), "u8")
    must(dnn.cudnnDropoutGetStatesSize(handle(), size))
    return made(runtime.cudaMalloc, size[()]), int(size)


def dropout(probability, seed=7):
    result, states = descriptor("Dropout"), dropout_states() if probability else (None, 0)
    must(dnn.cudnnSetDropoutDescriptor(result, handle(), np.float32(probability), *states, seed))
    return result
