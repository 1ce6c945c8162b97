"""A graph in Graphviz's language."""

from __future__ import annotations

import enum
import json

from vgpu.device.graphs.conditions import Conditional
from vgpu.device.graphs.graph import Graph, Node, NodeType
from vgpu.device.graphs.memory import BlockWork
from vgpu.device.work.copies import Copy, Fill
from vgpu.device.work.events import EventWork
from vgpu.device.work.kernels import KernelWork, LaunchAttributeId
from vgpu.device.work.memory_operations import MemoryOperations
from vgpu.device.work.tasks import HostFunction


class Detail(enum.IntFlag):
    EVERYTHING = 1
    KERNELS = 1 << 2
    COPIES = 1 << 3
    FILLS = 1 << 4
    HOST_FUNCTIONS = 1 << 5
    EVENTS = 1 << 6
    KERNEL_ATTRIBUTES = 1 << 9
    ALLOCATIONS = 1 << 11
    FREES = 1 << 12
    BATCHES = 1 << 13
    CONDITIONALS = 1 << 15


def _details(node: Node) -> dict[Detail, str]:
    match work := node.work:
        case KernelWork(shape=shape):
            priority = shape.attribute(LaunchAttributeId.PRIORITY)
            return {
                Detail.KERNELS: f"{shape.dynamic_shared} bytes shared, arguments {work.parameters.hex()}",
                Detail.KERNEL_ATTRIBUTES: f"{shape.cluster=}, {shape.cooperative=}, {priority=}",
            }
        case Copy(source=source, destination=target):
            return {
                Detail.COPIES: f"{tuple(work.extent)} from {source.region.address:#x} to {target.region.address:#x}"
            }
        case Fill(destination=target):
            return {Detail.FILLS: f"{tuple(work.extent)} at {target.region.address:#x} with {work.pattern.hex()}"}
        case HostFunction():
            return {Detail.HOST_FUNCTIONS: f"{work.function:#x}({work.data:#x})"}
        case EventWork():
            return {Detail.EVENTS: f"event {work.event.handle:#x}"}
        case BlockWork(block=block):
            detail = Detail.ALLOCATIONS if node.type is NodeType.ALLOCATE else Detail.FREES
            return {detail: f"{block.allocation.size} bytes at {block.allocation.address:#x}"}
        case MemoryOperations():
            return {Detail.BATCHES: f"{len(work.operations)} operations"}
        case Conditional():
            return {Detail.CONDITIONALS: f"{work.branching.name} on {work.condition.handle:#x}"}
    return {}


def _label(node: Node, wanted: Detail) -> str:
    work, title = node.work, node.type.name
    if isinstance(work, KernelWork):
        title = f"{work.function.name}\n{work.shape.grid} x {work.shape.block}"
    return "\n".join([title, *(text for each, text in _details(node).items() if wanted & (each | Detail.EVERYTHING))])


def as_dot(graph: Graph, wanted: Detail) -> str:
    names = {node: f"node{index}" for index, node in enumerate(node for each in graph.graphs() for node in each.nodes)}
    lines = ["digraph dot {"]
    for index, each in enumerate(graph.graphs()):
        lines.append(f"  subgraph cluster_{index} {{")
        lines += [f"    {names[node]} [label={json.dumps(_label(node, wanted))}];" for node in each.nodes]
        lines += [f"    {names[earlier]} -> {names[later]};" for earlier, later, _ in each.edges()]
        lines.append("  }")
        if each is not graph and each.parent:
            roots = (node for node in each.nodes if not node.dependencies)
            lines += [f"  {names[each.parent]} -> {names[root]} [style=dashed];" for root in roots]
    return "\n".join([*lines, "}\n"])
