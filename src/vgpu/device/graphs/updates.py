"""Which of an executable's steps an update gives new work, and which changes a card refuses."""

from __future__ import annotations

import copy
import enum
from collections.abc import Iterator

from vgpu.device.graphs.conditions import Branching, Conditional
from vgpu.device.graphs.graph import Node
from vgpu.device.graphs.plan import Plan, Step
from vgpu.device.memory import Kind
from vgpu.device.status import DeviceError, Status
from vgpu.device.work.copies import Copy, Fill
from vgpu.device.work.kernels import KernelWork, LaunchAttributeId, is_made_of
from vgpu.device.work.memory_operations import MemoryOperations
from vgpu.device.work.streams import Stream, Work
from vgpu.messages import say_once


class Mismatch(enum.IntEnum):
    TOPOLOGY = 2
    NODE_TYPE = 3
    PARAMETERS = 5
    NOT_SUPPORTED = 6
    ATTRIBUTES = 8


class UpdateError(DeviceError):
    def __init__(self, mismatch: Mismatch, node: Node | None = None, dependency: Node | None = None) -> None:
        super().__init__(Status.GRAPH_UPDATE_FAILURE, f"the graphs differ in {mismatch.name.lower().replace('_', ' ')}")
        self.mismatch = mismatch
        self.node = node
        self.dependency = dependency


def _exits(plan: Plan) -> list[Step]:
    needed = {place for step in plan for place in step.dependencies}
    return sorted((step for place, step in enumerate(plan) if place not in needed), key=lambda step: step.age)


def _matched(old: Plan, new: Plan) -> dict[Step, Step]:
    """The last nodes pair in the order of their making, and each pair's dependencies in the order of their edges."""
    if len(old) != len(new):
        raise UpdateError(Mismatch.TOPOLOGY)
    old_exits, new_exits = _exits(old), _exits(new)
    if len(old_exits) != len(new_exits):
        raise UpdateError(Mismatch.TOPOLOGY, new_exits[-1].node)
    partners = dict(zip(old_exits, new_exits, strict=True))
    taken, pending = set(new_exits), old_exits
    for before in pending:
        after = partners[before]
        if len(before.dependencies) != len(after.dependencies):
            raise UpdateError(Mismatch.TOPOLOGY, after.node)
        for first, second in zip(before.dependencies, after.dependencies, strict=True):
            if old[first] not in partners and new[second] not in taken:
                partners[old[first]] = new[second]
                taken.add(new[second])
                pending.append(old[first])
            if partners.get(old[first]) is not new[second] or before.dependencies[first] != after.dependencies[second]:
                raise UpdateError(Mismatch.TOPOLOGY, after.node, new[second].node)
    return partners


def _branching(step: Step) -> tuple[Branching, int] | None:
    return (step.work.branching, len(step.bodies)) if isinstance(step.work, Conditional) else None


def pairs(old: Plan, new: Plan) -> Iterator[tuple[Step, Step]]:
    for before, after in _matched(old, new).items():
        if before.node.type is not after.node.type:
            raise UpdateError(Mismatch.NODE_TYPE, after.node)
        if _branching(before) != _branching(after):
            raise UpdateError(Mismatch.NOT_SUPPORTED, after.node)
        yield before, after
        for bodies in zip(before.bodies, after.bodies, strict=True):
            yield from pairs(*bodies)


def _is_linear(work: Copy | Fill) -> bool:
    return work.extent.height == work.extent.depth == 1


def _fixed_part(work: Work | None) -> object:
    """What a card sets up once, when it instantiates the node."""
    if isinstance(work, Copy):
        return work.direction, _is_linear(work) or (work.extent, work.source.region, work.destination.region)
    if isinstance(work, Fill):
        return _is_linear(work) or (work.extent, work.destination.region.pitch, len(work.pattern))
    if isinstance(work, MemoryOperations):
        return [(each.size, each.test is None) for each in work.operations]
    return None


def check_change(node: Node, old: Work | None, new: Work | None, by_priority: bool) -> None:
    """Raises for what NVIDIA's cards refuse."""
    if _fixed_part(old) != _fixed_part(new):
        raise UpdateError(Mismatch.PARAMETERS, node)
    if isinstance(old, KernelWork) and isinstance(new, KernelWork):
        first, second = (each.shape.attribute(LaunchAttributeId.PRIORITY) for each in (old, new))
        if old.shape.cooperative != new.shape.cooperative or (by_priority and first != second):
            raise UpdateError(Mismatch.ATTRIBUTES, node)


class _Unreachable(Work):
    def run(self, stream: Stream) -> None:
        raise DeviceError(
            Status.ILLEGAL_ADDRESS,
            "an update gave pageable memory to a graph's copy that was instantiated for the GPU's memory. "
            "Instantiate the graph again, or use pinned memory.",
        )


def as_updated(step: Step, new: Work | None) -> Work | None:
    """What a card runs after it has taken new work for a step."""
    old = step.work
    if isinstance(old, KernelWork) and isinstance(new, KernelWork) and old.shape.cluster and not new.shape.cluster:
        new = copy.copy(new)
        new.shape = new.shape._replace(cluster=old.shape.cluster)
        if not is_made_of(new.shape.grid, old.shape.cluster):
            say_once(
                f"an updated graph keeps its node's clusters of {old.shape.cluster}, so of the grid {new.shape.grid} "
                "only the whole clusters run, as on a card. Instantiate the graph again to drop them."
            )
    if isinstance(step.first_work, Copy) and isinstance(new, Copy):
        sides = (step.first_work.source, new.source), (step.first_work.destination, new.destination)
        if any(before.kind in (Kind.DEVICE, Kind.MANAGED) and after.kind is None for before, after in sides):
            return _Unreachable(new.site)
    return new
