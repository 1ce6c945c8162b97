"""Orders a function's blocks so that lanes reconverge: each loop is contiguous, with one header and one latch."""

from __future__ import annotations

import functools
import heapq
from collections.abc import Callable

from vgpu.errors import Unsupported
from vgpu.ir.components import strong_components
from vgpu.ir.dominators import common_dominator
from vgpu.ir.nodes import Block, Function, Loop, Node

MAX_LOOP_DEPTH = 64

# A loop with several entries gets one header, which sends each lane on by a variable set on the way in.
Choose = Callable[[Block, Block, int], None]
Chosen = Callable[[Block, Block, int], Node]


def arrange(function: Function, choose: Choose, chosen: Chosen) -> None:
    """Drops unreachable blocks, and sets the order, loops, predecessors and dominators."""
    for index, block in enumerate(function.blocks):
        block.index = index
    blocks = _reachable(function.blocks[0])
    for block in blocks:
        for target in block.targets:
            target.predecessors.append(block)
    function.blocks = _Arranger(choose, chosen).order(blocks, None, 0)
    if function.returns in blocks:
        function.blocks.remove(function.returns)
        function.blocks.append(function.returns)
    else:
        function.returns = None
    renumber(function)


def renumber(function: Function) -> None:
    """Refreshes indices, predecessors and dominators after a change that kept the order valid."""
    for index, block in enumerate(function.blocks):
        block.index, block.predecessors = index, []
    for block in function.blocks:
        earlier = block.predecessors  # the later ones are yet to be added
        block.set_dominator(functools.reduce(common_dominator, earlier) if earlier else None)
        for target in block.targets:
            target.predecessors.append(block)


def _reachable(entry: Block) -> list[Block]:
    found, seen = [entry], {entry}
    for block in found:
        for target in block.targets:
            if target not in seen:
                seen.add(target)
                found.append(target)
    return found


def _redirect(sources: list[Block], old: Block, new: Block) -> None:
    for source in sources:
        source.targets = [new if target is old else target for target in source.targets]
    moved = set(sources)
    old.predecessors = [block for block in old.predecessors if block not in moved]
    new.predecessors += sources


def _block_before(target: Block, index: int) -> Block:
    block = Block()
    block.index, block.targets = index, [target]
    target.predecessors.append(block)
    return block


class _Arranger:
    def __init__(self, choose: Choose, chosen: Chosen) -> None:
        self._choose = choose
        self._chosen = chosen

    def order(self, blocks: list[Block], loop: Loop | None, depth: int) -> list[Block]:
        """Orders the blocks of one loop, or of the function, as close to the source's order as can be."""
        if depth > MAX_LOOP_DEPTH:
            raise Unsupported(f"loops are nested more than {MAX_LOOP_DEPTH} deep")
        inside = set(blocks)
        header = loop.header if loop else None

        def successors(block: Block) -> list[Block]:
            return [target for target in block.targets if target in inside and target is not header]

        def is_loop(component: list[Block]) -> bool:
            return len(component) > 1 or component[0] in successors(component[0])

        components = strong_components(blocks, successors)
        added = [block for component in components if is_loop(component) for block in self._give_one_entry(component)]
        if added:
            return self.order(blocks + added, loop, depth)

        owner = {block: number for number, component in enumerate(components) for block in component}
        later = [
            [owner[target] for block in component for target in successors(block) if owner[target] != number]
            for number, component in enumerate(components)
        ]
        unmet = [0] * len(components)
        for numbers in later:
            for number in numbers:
                unmet[number] += 1
        keys = [(min(block.index for block in component), number) for number, component in enumerate(components)]
        ready = sorted(key for key in keys if not unmet[key[1]])
        ordered: list[Block] = []
        while ready:
            number = heapq.heappop(ready)[1]
            first = components[number][0]
            if is_loop(components[number]):
                ordered += self._order_loop(components[number], loop, depth)
            else:
                first.loop = loop
                ordered.append(first)
            for follower in later[number]:
                unmet[follower] -= 1
                if not unmet[follower]:
                    heapq.heappush(ready, keys[follower])
        return ordered

    def _order_loop(self, blocks: list[Block], parent: Loop | None, depth: int) -> list[Block]:
        (header,) = _entries(blocks)
        inside = set(blocks)
        returning = [block for block in header.predecessors if block in inside]
        latch = _block_before(header, max(block.index for block in blocks))
        latch.source = returning[-1].source
        _redirect(returning, header, latch)
        return self.order([*blocks, latch], Loop(header, latch, parent), depth + 1)

    def _give_one_entry(self, blocks: list[Block]) -> list[Block]:
        """Gives the blocks that it made, if any were needed."""
        entries = _entries(blocks)
        if len(entries) == 1:
            return _one_way_in(entries[0], set(blocks))
        tests = [Block() for _ in entries[1:]]
        setters = []
        for choice, entry in enumerate(entries):
            for source in list(entry.predecessors):
                setter = _block_before(tests[0], source.index)
                _redirect([source], entry, setter)
                self._choose(setter, tests[0], choice)
                setters.append(setter)
        for choice, (test, otherwise) in enumerate(zip(tests, [*tests[1:], entries[-1]], strict=True)):
            test.index = entries[0].index
            test.condition = self._chosen(test, tests[0], choice)
            test.targets = [entries[choice], otherwise]
            for target in test.targets:
                target.predecessors.append(test)
        return tests + setters


def _one_way_in(header: Block, inside: set[Block]) -> list[Block]:
    """Lanes meet before a loop and not at its header, where they would make its counters look divergent."""
    outside = [block for block in header.predecessors if block not in inside]
    if len(outside) == 1:
        return []
    before = _block_before(header, header.index)
    _redirect(outside, header, before)
    return [before]


def _entries(blocks: list[Block]) -> list[Block]:
    inside = set(blocks)
    entered = [block for block in blocks if any(source not in inside for source in block.predecessors)]
    return sorted(entered, key=lambda block: block.index)
