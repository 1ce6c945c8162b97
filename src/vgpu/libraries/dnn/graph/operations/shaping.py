"""Operations that only move values."""

from __future__ import annotations

import math
from typing import Annotated

import numpy as np

from vgpu.device.status import require
from vgpu.libraries.dnn.graph.attributes import INT64, Attribute, Element
from vgpu.libraries.dnn.graph.descriptors import described
from vgpu.libraries.dnn.graph.evaluation import Evaluation
from vgpu.libraries.dnn.graph.operations.operation import Operation
from vgpu.libraries.dnn.graph.tensors import Tensor, reads, writes
from vgpu.server.accepted import Choice
from vgpu.server.thread import Thread


@described(31)
class Reshape(Operation):
    """Another view of the same memory, so strides can make it a transposition. A logical one ignores them."""

    x: Annotated[Tensor, reads(2200)]
    y: Annotated[Tensor, writes(2201)]
    # Newer than the release that we stand for, but some frontends set it whatever the release.
    logical: Annotated[bool, Attribute(2202, Element(31, "i", Choice("reshape mode", {0: False, 1: True})))] = False

    def check(self, thread: Thread) -> None:
        require(math.prod(self.x.shape) == math.prod(self.y.shape), "the tensors differ in their number of elements")

    def compute(self, run: Evaluation) -> None:
        if self.logical:
            run.store(self.y, run.load(self.x).reshape(self.y.shape))
            return
        order = self.y.memory_order
        stored = run.load(self.x).transpose(self.x.memory_order).reshape([self.y.shape[axis] for axis in order])
        run.store(self.y, stored.transpose(np.argsort(order)))


@described(27)
class Concatenation(Operation):
    axis: Annotated[int, Attribute(1800, INT64)]
    parts: Annotated[tuple[Tensor, ...], reads(1801, many=True)]
    in_place: Annotated[int, Attribute(1802, INT64)] = -1
    y: Annotated[Tensor, writes(1803)]

    def check(self, thread: Thread) -> None:
        axis, whole = self.axis, self.y.shape
        require(self.parts and 0 <= axis < len(whole), "there are no inputs, or they have no such axis")
        others = {(len(each.shape), each.shape[:axis], each.shape[axis + 1 :]) for each in (*self.parts, self.y)}
        fits = len(others) == 1 and sum(each.shape[axis] for each in self.parts) == whole[axis]
        require(fits, f"the inputs do not make up a tensor of {whole}")

    def compute(self, run: Evaluation) -> None:
        run.store(self.y, np.concatenate([run.load(each) for each in self.parts], self.axis))
