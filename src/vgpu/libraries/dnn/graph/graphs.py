"""A graph of operations, which its tensors' ids connect."""

from __future__ import annotations

import graphlib
from collections.abc import Sequence
from functools import cached_property
from typing import TypeVar

from vgpu.device.status import DeviceError, Status, require
from vgpu.libraries.dnn.graph.evaluation import Evaluation
from vgpu.libraries.dnn.graph.operations.attention import Attention
from vgpu.libraries.dnn.graph.operations.operation import Operation
from vgpu.libraries.dnn.graph.operations.products import Product
from vgpu.libraries.dnn.graph.tensors import Tensor

Kind = TypeVar("Kind", bound=Operation)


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

    @cached_property
    def is_attention(self) -> bool:
        return bool(self.of_kind(Attention)) or len(self.of_kind(Product)) > 1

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
        run.finish()
