"""Conditional nodes, and the values that kernels set to steer them."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import TYPE_CHECKING

from vgpu.device.conditions import Condition
from vgpu.device.graphs.graph import Graph, Nested, NodeType
from vgpu.device.status import require

if TYPE_CHECKING:
    from vgpu.device.host import CallSite

BODY_TYPES = (NodeType.KERNEL, NodeType.COPY, NodeType.FILL, NodeType.CHILD, NodeType.EMPTY, NodeType.CONDITIONAL)


class Branching(enum.IntEnum):
    IF = 0
    WHILE = 1
    SWITCH = 2


class Conditional(Nested):
    def __init__(self, site: CallSite, condition: Condition, branching: Branching, size: int) -> None:
        most = {Branching.IF: 2, Branching.WHILE: 1, Branching.SWITCH: 1 << 16}[branching]
        require(0 < size <= most, f"this kind of conditional node has from 1 to {most} bodies")
        super().__init__(site, *(Graph() for _ in range(size)))
        self.condition = condition
        self.branching = branching

    def enter(self, graph: Graph, kind: NodeType) -> None:
        require(not self.condition.has_node, "the handle belongs to another conditional node")
        require(any(self.condition in each.conditions for each in graph.enclosing()), "the handle is another graph's")
        self.condition.has_node = True

    def choices(self) -> Iterator[int]:
        """The bodies to run. Each is chosen once the one before has run."""
        if self.branching is Branching.WHILE:
            while self.condition.value:
                yield 0
        else:
            choice = self.condition.value if self.branching is Branching.SWITCH else int(not self.condition.value)
            if choice < len(self.bodies):
                yield choice
