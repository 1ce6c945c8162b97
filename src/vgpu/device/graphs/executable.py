"""A graph that is ready to launch: a snapshot of its nodes, which only an update changes."""

from __future__ import annotations

import enum
import threading
from collections import Counter
from typing import TYPE_CHECKING

from vgpu.device.graphs.conditions import BODY_TYPES, Conditional
from vgpu.device.graphs.graph import MEMORY_TYPES, Graph, InstantiationError, Nested, Node, NodeType, Outcome
from vgpu.device.graphs.memory import BlockWork
from vgpu.device.graphs.plan import Plan, Step, all_steps, plan_of
from vgpu.device.graphs.updates import UpdateError, as_updated, check_change, pairs
from vgpu.device.memory.graph_memory import Block
from vgpu.device.status import DeviceError, Status, require
from vgpu.device.work.events import EventWork, Record, Wait, recorded
from vgpu.device.work.frees import BlockAllocation, BlockRelease
from vgpu.device.work.streams import Stream, Work
from vgpu.device.work.tasks import Task

if TYPE_CHECKING:
    from vgpu.device.graphs.user_objects import UserObject
    from vgpu.device.host import CallSite

MOST_BRANCHES = 32
DEVICE_LAUNCH_TYPES = (NodeType.KERNEL, NodeType.COPY, NodeType.FILL, NodeType.CHILD)


class Option(enum.IntFlag):
    AUTO_FREE = 1
    UPLOAD = 2
    DEVICE_LAUNCH = 4
    NODE_PRIORITY = 8


def _flattened(plan: Plan) -> list[Work]:
    """The body of a conditional node, as it is now."""
    items: list[Work] = []
    for step in plan:
        if isinstance(step.work, Conditional):
            items.append(Branch(step.work, step.bodies))
        elif step.bodies:
            items += _flattened(step.bodies[0])
        elif step.work and step.enabled:
            items.append(step.work)
    return items


class Branch(Work):
    """One launch of a conditional node."""

    computes = runs_kernels = True

    def __init__(self, conditional: Conditional, bodies: list[Plan]) -> None:
        super().__init__(conditional.site)
        self._conditional = conditional
        self._bodies = [_flattened(body) for body in bodies]

    def run(self, stream: Stream) -> None:
        for choice in self._conditional.choices():
            for work in self._bodies[choice]:
                stream.context.check()  # a child kernel's fault raises nothing here, and a loop would go on for ever
                stream.execute(work)

    def writes(self) -> tuple[()]:
        return ()


def _check_for_device_launch(graph: Graph) -> None:
    require(graph.nodes, "a graph that a kernel can launch needs a node")
    for node in (node for each in graph.graphs() for node in each.nodes):
        if node.type not in DEVICE_LAUNCH_TYPES:
            reason = f"a graph that a kernel can launch cannot have a node of type {node.type.name.lower()}"
            raise InstantiationError(Outcome.NODE_NOT_SUPPORTED, reason, node)


class Executable:
    def __init__(self, graph: Graph, options: Option, on_nvidia: bool) -> None:
        require(not graph.is_child, "the graph is a child of another", Status.NOT_SUPPORTED)
        require(not graph.is_being_captured, "the graph is still being captured", Status.CAPTURE_UNSUPPORTED)
        if Option.DEVICE_LAUNCH in options:
            _check_for_device_launch(graph)
        single = graph.contains(*MEMORY_TYPES, NodeType.CONDITIONAL)
        require(not (single and graph.executables), "such a graph has one executable at a time", Status.NOT_SUPPORTED)
        self.options = options
        self._on_nvidia = on_nvidia
        self.graph = graph
        self._plan = plan_of(graph)
        self._steps = {step.node: step for step in all_steps(self._plan)}
        for step in self._steps.values():
            if step.node.type is NodeType.CONDITIONAL:
                inner = (each.node.type for body in step.bodies for each in all_steps(body))
                require(all(kind in BODY_TYPES for kind in inner), "a conditional's body has a node that it may not")
        self._latest: Record | None = None
        self._branches: list[Stream] = []
        self._lock = threading.Lock()
        self._user_objects: Counter[UserObject] = Counter()
        self._adopt(graph)
        graph.executables += 1

    def _adopt(self, graph: Graph) -> None:
        self._conditions = [condition for each in graph.graphs() for condition in each.conditions]
        if not all(condition.has_node for condition in self._conditions):
            raise InstantiationError(Outcome.UNUSED_CONDITION, "a conditional handle has no node")
        held = Counter({user_object: 1 for each in graph.graphs() for user_object in each.user_objects})
        for user_object in held:
            user_object.retain(1)
        self._release_user_objects()
        self._user_objects = held

    def _release_user_objects(self) -> None:
        held, latest = self._user_objects, self._latest

        def release() -> None:
            if latest:
                latest.mark.wait()
            for user_object, count in held.items():
                user_object.release(count)

        if held:
            threading.Thread(target=release, daemon=True).start()

    def destroy(self) -> None:
        self.graph.executables -= 1
        self._release_user_objects()
        for stream in self._branches:
            stream.close()

    def step(self, node: Node) -> Step:
        require(node in self._steps, "the node was not in the graph that was instantiated")
        return self._steps[node]

    def work_by_node(self) -> list[tuple[Node, Work]]:
        return [(node, step.work) for node, step in self._steps.items() if step.work]

    def set_work(self, node: Node, work: Work | None) -> None:
        step = self.step(node)
        if isinstance(work, Nested):
            return self._take_plan(step.bodies[0], plan_of(work.bodies[0]))
        try:
            self._take_work([(step, node, work)])
        except UpdateError as error:
            raise DeviceError(Status.INVALID_VALUE, str(error)) from None

    def update(self, graph: Graph) -> None:
        self._take_plan(self._plan, plan_of(graph))
        self._adopt(graph)

    def _take_plan(self, old: Plan, new: Plan) -> None:
        self._take_work([(before, after.node, after.work) for before, after in pairs(old, new)])

    def _take_work(self, changes: list[tuple[Step, Node, Work | None]]) -> None:
        """All of it or none."""
        for step, node, work in changes if self._on_nvidia else ():
            check_change(node, step.first_work, work, Option.NODE_PRIORITY in self.options)
        for step, _, work in changes:
            step.work = as_updated(step, work) if self._on_nvidia else work

    def launch(self, stream: Stream, site: CallSite) -> None:
        if stream.capture:
            stream.capture.refuse("a graph cannot be launched into a stream that is being captured")
        stream.wait_for_room()
        with self._lock:
            self._check_memory()
            if self._latest and self._latest.mark.stream is not stream:  # its launches never overlap
                stream.submit(Wait(site, self._latest))
            if self._conditions:
                stream.submit(Task(site, self._reset_conditions, written=()))
            self._submit_plan(self._plan, stream, site)
            self._latest = recorded(stream, site)

    def _reset_conditions(self) -> None:
        for condition in self._conditions:
            if condition.default is not None:
                condition.value = condition.default

    def _check_memory(self) -> None:
        allocated: set[Block] = set()
        for step in self._steps.values():
            if isinstance(step.work, BlockWork):
                block = step.work.block
                if step.node.type is NodeType.ALLOCATE:
                    require(
                        Option.AUTO_FREE in self.options or not block.held,
                        "the last launch's allocation has not been freed",
                    )
                    allocated.add(block)
                else:
                    require(block in allocated or block.held, "the graph frees memory that is not allocated")

    def _submit_plan(self, plan: Plan, stream: Stream, site: CallSite) -> None:
        """One node after another is a valid order, and the fastest. But the checks must see which are unordered,
        and a node that waits for a value may need another to run."""
        waits = any(step.node.type is NodeType.MEMORY_OPERATIONS for step in plan)
        if plan is self._plan and (waits or stream.context.all_streams.observers):
            self._submit_branches(stream, site)
        else:
            for step in plan:
                self._submit_step(step, stream, site)

    def _submit_branches(self, stream: Stream, site: CallSite) -> None:
        self._branches = [branch for branch in self._branches if not branch.closed]
        start, done = recorded(stream, site), list[Record]()
        tails: dict[Stream, int] = {}  # the place of the last step in each stream
        for place, step in enumerate(self._plan):
            branch = next((each for each, tail in tails.items() if tail in step.dependencies), None)
            if not branch:
                branch = self._branch(stream, len(tails) % MOST_BRANCHES)
                branch.submit(Wait(site, start))
            for earlier in step.dependencies:
                if done[earlier].mark.stream is not branch:
                    branch.submit(Wait(site, done[earlier]))
            self._submit_step(step, branch, site)
            done.append(recorded(branch, site))
            tails[branch] = place
        for tail in tails.values():
            stream.submit(Wait(site, done[tail]))

    def _branch(self, stream: Stream, index: int) -> Stream:
        if index > len(self._branches):
            self._branches.append(stream.context.create_stream(blocking=False))
        return self._branches[index - 1] if index else stream

    def _submit_step(self, step: Step, stream: Stream, site: CallSite) -> None:
        work, kind = step.work, step.node.type
        if isinstance(work, Conditional):
            stream.submit(Branch(work, step.bodies))
        elif isinstance(work, Nested):
            self._submit_plan(step.bodies[0], stream, site)
        elif isinstance(work, EventWork):
            (work.event.hold if kind is NodeType.WAIT_EVENT else work.event.record_anywhere)(stream, site)
        elif isinstance(work, BlockWork):
            stream.submit((BlockAllocation if kind is NodeType.ALLOCATE else BlockRelease)(work.site, work.block))
        elif work and step.enabled:
            stream.submit(work)
