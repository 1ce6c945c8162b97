"""A snapshot of a graph's nodes, in an order in which they can run."""

from __future__ import annotations

from collections.abc import Iterator

from vgpu.device.graphs.graph import Graph, Node


class Step:
    def __init__(self, node: Node, dependencies: dict[int, int], age: int) -> None:
        self.node = node
        self.dependencies = dependencies  # each edge's data, by the place in the plan that it comes from
        self.age = age  # the node's place in the order of their making
        self.enabled = True
        self.work = self.first_work = node.work
        self.bodies = [plan_of(body) for body in node.bodies]


Plan = list[Step]


def plan_of(graph: Graph) -> Plan:
    places = {node: place for place, node in enumerate(graph.in_order())}
    ages = {node: age for age, node in enumerate(graph.nodes)}
    return [
        Step(node, {places[earlier]: edge for earlier, edge in node.dependencies.items()}, ages[node])
        for node in places
    ]


def all_steps(plan: Plan) -> Iterator[Step]:
    for step in plan:
        yield step
        for body in step.bodies:
            yield from all_steps(body)
