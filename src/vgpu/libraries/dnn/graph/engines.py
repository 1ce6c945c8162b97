"""The descriptors that lead from a graph to a plan: heuristics, engines and their configurations.

A card has dozens of engines, which differ in speed. Here there are two, which differ in rounding.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated

from vgpu.device.status import Status, require
from vgpu.errors import Unsupported
from vgpu.libraries.blas.rounding import has_tf32
from vgpu.libraries.dnn.graph.attributes import BOOLEAN, CHARACTER, DESCRIPTOR, HANDLE, INT32, INT64, Attribute, Element
from vgpu.libraries.dnn.graph.descriptors import Described, Descriptor, answer, assembled, described
from vgpu.libraries.dnn.graph.evaluation import Kernel
from vgpu.libraries.dnn.graph.graphs import Graph
from vgpu.libraries.dnn.graph.operations.convolutions import ConvolutionPass
from vgpu.libraries.dnn.graph.operations.operation import Operation
from vgpu.libraries.dnn.graph.operations.products import Product
from vgpu.libraries.dnn.graph.serialization import serialized
from vgpu.libraries.dnn.graph.support import obstacle
from vgpu.libraries.dnn.library import note_error
from vgpu.libraries.dnn.tensors import DOUBLE, FLOAT
from vgpu.server.accepted import Choice, numbers
from vgpu.server.thread import Thread

PLAIN, TENSOR_CORES = ENGINES = range(2)
_TENSOR_CORE_NOTE = 0
_KNOB_TYPE, _NUMERICAL_NOTE, _BEHAVIOUR_NOTE = Element(9), Element(11), Element(19)
_HEURISTIC_MODE = Element(8, "i", Choice("mode of heuristics", numbers(range(4))))


@described(15)
class OperationGraph(Described):
    handle: Annotated[int, Attribute(800, HANDLE)] = 0
    operations: Annotated[tuple[Operation, ...], Attribute(801, kind=Operation, many=True)]
    dynamic_shapes: Annotated[bool, Attribute(803, BOOLEAN)] = False  # lets a card share kernels between graphs

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.operations)

    def check(self, thread: Thread) -> None:
        _ = self.graph

    @answer(802, INT64)
    def engine_count(self, thread: Thread, own: Descriptor) -> Sequence[int]:
        return [len(ENGINES)]

    def engines(self, thread: Thread) -> list[int]:
        """Those that take the graph, with a card's choice first."""
        if obstacle(thread, self.graph):
            return []
        graph = self.graph
        if graph.kernel is Kernel.ATTENTION or (graph.kernel is Kernel.OTHER and graph.of_kind(Product)):
            return [TENSOR_CORES]
        for convolution in graph.of_kind(ConvolutionPass):
            dtype = convolution.inputs()[0].dtype
            if dtype != DOUBLE and (dtype != FLOAT or has_tf32(thread)) and convolution.suits_tensor_cores:
                return [TENSOR_CORES, PLAIN]
        return [PLAIN]


@described(38)
class DeviceProperties(Described):
    """It lets a program plan for a GPU that it does not have. Our plans suit every GPU."""

    device: Annotated[int, Attribute(2700, INT32)] = 0
    handle: Annotated[int, Attribute(2701, HANDLE)] = 0
    text: Annotated[tuple[int, ...], Attribute(2702, CHARACTER, many=True)] = ()

    @answer(2702, CHARACTER)
    def as_text(self, thread: Thread, own: Descriptor) -> Sequence[int]:
        return self.text or serialized(own)


@described(2)
class Engine(Described):
    operation_graph: Annotated[OperationGraph, Attribute(1300, kind=OperationGraph)]
    index: Annotated[int, Attribute(1301, INT64)]
    multiprocessors: Annotated[int, Attribute(1306, INT32)] = 0
    device: Annotated[DeviceProperties | None, Attribute(1307, kind=DeviceProperties)] = None

    def check(self, thread: Thread) -> None:
        require(self.index >= 0, "the engine's number is negative")
        if self.index not in ENGINES:
            raise Unsupported(f"a card's engine {self.index} is not supported; take an engine that the heuristics list")
        reason = obstacle(thread, self.operation_graph.graph) or "this engine does not take the graph"
        require(self.index in self.operation_graph.engines(thread), reason, Status.NOT_SUPPORTED)

    @answer(1302, DESCRIPTOR)
    def knobs(self, thread: Thread, own: Descriptor) -> Sequence[Descriptor]:
        return []

    @answer(1303, _NUMERICAL_NOTE)
    def numerical_notes(self, thread: Thread, own: Descriptor) -> Sequence[int]:
        return [_TENSOR_CORE_NOTE] if self.index == TENSOR_CORES else []

    @answer(1304, DESCRIPTOR)
    def layouts(self, thread: Thread, own: Descriptor) -> Sequence[Descriptor]:
        return []

    @answer(1305, _BEHAVIOUR_NOTE)
    def behaviour_notes(self, thread: Thread, own: Descriptor) -> Sequence[int]:
        return []


@described(7)
class KnobChoice(Described):
    knob: Annotated[int, Attribute(600, _KNOB_TYPE)]
    value: Annotated[int, Attribute(601, INT64)]


@described(8)
class KnobInformation(Described):
    """Programs make these to be filled in, but our engines have no knobs."""


@described(9)
class LayoutInformation(Described):
    """Nor do they prefer a layout."""


@described(3)
class Configuration(Described):
    engine: Annotated[Engine, Attribute(300, kind=Engine)]
    knobs: Annotated[tuple[KnobChoice, ...], Attribute(302, kind=KnobChoice, many=True)] = ()

    def check(self, thread: Thread) -> None:
        if self.knobs:
            raise Unsupported(
                "the knobs of a card's engines are not supported; take an engine that the heuristics list"
            )

    @answer(301, DESCRIPTOR)
    def intermediates(self, thread: Thread, own: Descriptor) -> Sequence[Descriptor]:
        return []

    @answer(303, INT64)
    def work_size(self, thread: Thread, own: Descriptor) -> Sequence[int]:
        return [0]

    @answer(304, INT32)
    def shared_memory(self, thread: Thread, own: Descriptor) -> Sequence[int]:
        return [0]


@described(4)
class Heuristics(Described):
    mode: Annotated[int, Attribute(200, _HEURISTIC_MODE)]
    operation_graph: Annotated[OperationGraph, Attribute(201, kind=OperationGraph)]
    multiprocessors: Annotated[int, Attribute(203, INT32)] = 0
    device: Annotated[DeviceProperties | None, Attribute(204, kind=DeviceProperties)] = None

    @answer(202, DESCRIPTOR)
    def results(self, thread: Thread, own: Descriptor) -> Sequence[Descriptor]:
        if reason := obstacle(thread, self.operation_graph.graph):
            note_error(thread, f"no engine takes the graph: {reason}")
        graph = own.part("operation_graph")
        indices = self.operation_graph.engines(thread)
        engines = [assembled(thread, Engine, operation_graph=graph, index=index) for index in indices]
        return [assembled(thread, Configuration, engine=engine) for engine in engines]
