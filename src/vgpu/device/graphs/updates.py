"""Which of an executable's steps an update gives new work, and which changes a card refuses."""

from __future__ import annotations

import enum
from collections.abc import Iterator

from vgpu.device.graphs.graph import Node
from vgpu.device.graphs.plan import Plan, Step
from vgpu.device.status import DeviceError, Status


class Mismatch(enum.IntEnum):
    TOPOLOGY = 2
    NODE_TYPE = 3
    PARAMETERS = 5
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
            if partners.get(old[first]) is not new[second]:
                raise UpdateError(Mismatch.TOPOLOGY, after.node, new[second].node)
    return partners


def pairs(old: Plan, new: Plan) -> Iterator[tuple[Step, Step]]:
    for before, after in _matched(old, new).items():
        if before.node.type is not after.node.type:
            raise UpdateError(Mismatch.NODE_TYPE, after.node)
        if len(before.bodies) != len(after.bodies):
            raise UpdateError(Mismatch.PARAMETERS, after.node)
        yield before, after
        for bodies in zip(before.bodies, after.bodies, strict=True):
            yield from pairs(*bodies)
