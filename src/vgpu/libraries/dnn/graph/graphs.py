"""A graph of operations, which its tensors' ids connect."""

from __future__ import annotations

import graphlib
import math
from collections.abc import Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from vgpu.device.status import DeviceError, Status, require
from vgpu.libraries.dnn.graph.evaluation import Evaluation, Kernel
from vgpu.libraries.dnn.graph.operations.attention import Attention
from vgpu.libraries.dnn.graph.operations.operation import Operation
from vgpu.libraries.dnn.graph.operations.pointwise import ADD, GELU, IDENTITY, RELU, Mode, Pointwise, Reduction
from vgpu.libraries.dnn.graph.operations.products import Product
from vgpu.libraries.dnn.graph.tensors import Tensor

Kind = TypeVar("Kind", bound=Operation)
_BLAS_EPILOGUES: list[list[Mode]] = [[], [ADD], [RELU], [GELU], [ADD, RELU], [ADD, GELU]]


class Graph:
    def __init__(self, operations: Sequence[Operation]) -> None:
        require(operations, "the graph has no operations")
        self.producers: dict[int, Operation] = {}
        for operation in operations:
            for tensor in operation.outputs():
                require(tensor.uid not in self.producers, f"two operations write the tensor {tensor.uid}")
                self.producers[tensor.uid] = operation
        before = {each: self._producers_for(each) for each in operations}
        try:
            self.operations = list(graphlib.TopologicalSorter(before).static_order())
        except graphlib.CycleError:
            raise DeviceError(Status.INVALID_VALUE, "the operations form a circle") from None
        self.tensors: dict[int, Tensor] = {}
        for operation in self.operations:
            for tensor in (*operation.inputs(), *operation.outputs()):
                self._add(tensor)

    def _producers_for(self, operation: Operation) -> list[Operation]:
        """An operation may update a tensor in place."""
        found = (self.producers.get(tensor.uid) for tensor in operation.inputs())
        return [each for each in found if each and each is not operation]

    def _add(self, tensor: Tensor) -> None:
        first = self.tensors.setdefault(tensor.uid, tensor)
        require(first.shape == tensor.shape, f"tensors of two shapes have the id {tensor.uid}")
        require(not tensor.virtual or tensor.uid in self.producers, f"nothing computes the virtual tensor {tensor.uid}")
        if tensor.offsets:
            self._add(tensor.offsets)

    def of_kind(self, kind: type[Kind]) -> list[Kind]:
        return [each for each in self.operations if isinstance(each, kind)]

    def modes_after(self, kind: type[Operation]) -> list[Mode] | None:
        """If the graph is one such operation and then only pointwise ones, their modes."""
        first, *others = self.operations
        modes = [each.how.mode for each in others if isinstance(each, Pointwise)]
        return modes if isinstance(first, kind) and len(modes) == len(others) else None

    @cached_property
    def kernel(self) -> Kernel:
        if self.of_kind(Attention) or len(self.of_kind(Product)) > 1:
            return Kernel.ATTENTION
        if all(isinstance(each, Pointwise | Reduction) for each in self.operations):
            return Kernel.POINTWISE
        by_column = all(math.prod(each.b.shape[:-1]) == 1 for each in self.of_kind(Pointwise) if each.b)
        one_batch = len({each.shape[0] for each in self.tensors.values()}) == 1
        suits_blas = self.modes_after(Product) in _BLAS_EPILOGUES and by_column and one_batch
        return Kernel.BLAS if suits_blas else Kernel.OTHER

    @cached_property
    def lengths(self) -> dict[int, Tensor]:
        """Those of the ragged tensors' sequences, by the id of their offsets."""
        pairs = (pair for operation in self.operations for pair in operation.lengths())
        return {tensor.offsets.uid: lengths for tensor, lengths in pairs if tensor.offsets and lengths}

    def compute(self, run: Evaluation) -> None:
        last_readers = {tensor.uid: operation for operation in self.operations for tensor in operation.inputs()}
        for operation in self.operations:
            operation.compute(run)
            for tensor in operation.inputs():
                if tensor.virtual and last_readers[tensor.uid] is operation:
                    run.forget(tensor.uid)  # attention's are large
        run.finish(self._without_keys(run))

    def _without_keys(self, run: Evaluation) -> dict[int, set[int]]:
        """A card's attention writes nothing for a sequence that has no keys, but for a gradient that it copies last."""
        given = [each.kv_lengths for each in self.of_kind(Attention)] + [each.n for each in self.of_kind(Product)]
        lengths = next(filter(None, given), None)
        if not lengths or self.kernel is not Kernel.ATTENTION:
            return {}
        empty = set(np.flatnonzero(run.load(lengths) == 0).tolist())
        copies = [each for each in self.of_kind(Pointwise) if each.how.mode is IDENTITY]
        results = (tensor for each in self.operations if each not in copies for tensor in each.outputs())
        return {tensor.uid: empty for tensor in results if tensor.shape[0] == lengths.shape[0]}
