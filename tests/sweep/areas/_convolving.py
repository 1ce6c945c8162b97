"""A convolution's operands, and its three passes."""

from typing import NamedTuple

import numpy as np

from sweep.areas._dnn import TYPES, Filter, Tensor, descriptor, dnn, handle, scalars
from sweep.areas._outcomes import WORK_BYTES, work
from sweep.calling import must

ALGORITHMS = {"Forward": 8, "BackwardData": 6, "BackwardFilter": 7}


class Shape(NamedTuple):
    x: tuple = (2, 2, 5, 4)
    w: tuple = (2, 2, 3, 3)
    pad: int = 1
    stride: int = 1
    dilation: int = 1
    groups: int = 1

    @property
    def y(self):
        spans = zip(self.x[2:], self.w[2:], strict=True)
        sizes = ((size + 2 * self.pad - (span - 1) * self.dilation - 1) // self.stride + 1 for size, span in spans)
        return self.x[0], self.w[0], *sizes


class Convolution:
    """`types` names those of x, w, y and the arithmetic, and `layouts` those of x, w and y."""

    def __init__(self, shape, types="f4 f4 f4 f4", layouts="nchw nchw nchw", mode=1, math=0, **values):
        *self.types, compute = types.split()
        kinds = zip("xwy", (Tensor, Filter, Tensor), self.types, layouts.split(), strict=True)
        self.x, self.w, self.y = (kind(values.get(key, getattr(shape, key)), *how) for key, kind, *how in kinds)
        self.how = descriptor("Convolution")
        steps = [np.full(3, each, "i4") for each in (shape.pad, shape.stride, shape.dilation)]
        must(dnn.cudnnSetConvolutionNdDescriptor(self.how, len(shape.x) - 2, *steps, mode, TYPES[compute]))
        must(dnn.cudnnSetConvolutionGroupCount(self.how, shape.groups))
        must(dnn.cudnnSetConvolutionMathType(self.how, math))

    def operands(self, way):
        """The two inputs and the output."""
        x, w, y = self.x, self.w, self.y
        return {"Forward": (x, w, y), "BackwardData": (w, y, x), "BackwardFilter": (x, y, w)}[way]

    def descriptors(self, way):
        first, second, output = self.operands(way)
        return handle(), first.descriptor, second.descriptor, self.how, output.descriptor

    def work_size(self, way, algorithm):
        size = np.zeros((), "u8")
        return dnn[f"cudnnGetConvolution{way}WorkspaceSize"](*self.descriptors(way), algorithm, size), int(size)

    def run(self, way, algorithm, factors=(1, 0), room=WORK_BYTES):
        (first, second, output), (alpha, beta) = self.operands(way), scalars(factors, self.types[2])
        arguments = *first, *second, self.how, algorithm, work() if room else None, room, beta, *output
        return dnn[f"cudnnConvolution{way}"](handle(), alpha, *arguments), output
