"""Gives every value a slot in its function's frame. Both tiers use the same, so a warp can change tier at any stop."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable

from vgpu.alignment import align_up
from vgpu.compiler.linear_code import Layout, LinearCode, Step, vector_bytes
from vgpu.compiler.stored_routines import StoredRoutine, store_routine
from vgpu.ir.dominators import Dominated, common_dominator
from vgpu.ir.linear import JUMPS, LABEL, LEAVES, MOVE
from vgpu.ir.nodes import Node
from vgpu.ir.opcodes import WIDTHS
from vgpu.runtime.state import FRAME_HEADER, ROW_BYTES


def lay_out(code: LinearCode, lanes: int) -> tuple[StoredRoutine, Layout]:
    spans = _spans(code.steps, code.loops)
    kept = _kept_in_frame(code.steps, set(code.entries.values()))
    fixed = {node for node in spans if node.slot >= 0} | code.outgoing.keys() | set(code.masks)

    masks_offset = FRAME_HEADER + code.incoming_bytes
    end = masks_end = _pack(code.masks, spans, masks_offset, lanes)
    # What the second tier touches comes first, to fill few cache lines.
    movable = [node for node in spans if node not in fixed]
    for chosen in ([node for node in movable if node in kept], [node for node in movable if node not in kept]):
        end = _pack([node for node in chosen if node.uniform], spans, end, lanes)
        end = _pack([node for node in chosen if not node.uniform], spans, end, lanes)
    frame_bytes = align_up(end, 64)
    for node, offset in code.outgoing.items():
        node.slot = frame_bytes + offset
    # Room for two rows is always there, since a sync may be handed a value that it did not ask for.
    outgoing = max([FRAME_HEADER + ROW_BYTES, *code.outgoing.values()]) + ROW_BYTES if code.outgoing else 0

    # Right after the first label, no lane is waiting anywhere yet.
    masks, zero = [_word_at(slot) for slot in range(masks_offset, masks_end, 8)], Node(64, constant=0)
    steps = code.steps.copy()
    steps[1:1] = [(MOVE, None, (zero,), (mask,), -1) for mask in masks]
    layout = Layout(
        frame_bytes=frame_bytes,
        extent=frame_bytes + outgoing,
        masks_offset=masks_offset,
        masks=(masks_end - masks_offset) // 8,
    )
    return store_routine(steps, code.entries, [*spans, *masks], kept.union(fixed, masks)), layout


def _word_at(slot: int) -> Node:
    node = Node(64)
    node.slot, node.uniform = slot, True
    return node


def without_slots(code: LinearCode) -> StoredRoutine:
    """For printing and verifying. Only the fields of the frame's header, and arguments, have their places yet."""
    return store_routine(code.steps, code.entries, _spans(code.steps, []), in_frame=())


def _spans(steps: list[Step], loops: list[tuple[int, int]]) -> dict[Node, list[int]]:
    """From each node's first mention to its last, widened to any loop that it enters or leaves."""
    spans: dict[Node, list[int]] = {}
    for position, (_, _, args, results, _) in enumerate(steps):
        for node in (*args, *results):
            if span := spans.get(node):
                span[1] = position
            elif node.constant is None:
                spans[node] = [position, position]
    around: list[tuple[tuple[int, int], ...]] = [()] * len(steps)  # the loops that each step is in
    for start, end in sorted(loops, key=lambda loop: (loop[0], -loop[1])):
        around[start:end] = [(*around[start], (start, end))] * (end - start)
    for span in spans.values():
        first, last = around[span[0]], around[span[1]]
        if first is not last:
            span[0] = min([span[0], *(start for start, end in first if end <= span[1])])
            span[1] = max([span[1], *(end for start, end in last if start > span[0])])
    return spans


def _kept_in_frame(steps: list[Step], entries: set[int]) -> set[Node]:
    """The nodes that some path can reach a use of without passing their one definition since the last stop."""
    run = scheduler = Dominated(0)  # each other vertex is a straight run of steps
    reached_from: dict[int, Dominated] = {}

    def next_run(dominator: Dominated) -> Dominated:
        following = Dominated(run.index + 1)
        following.set_dominator(dominator)
        return following

    kept: set[Node] = set()
    defined: dict[Node, Dominated] = {}
    falls_through = False
    for code, _, args, results, target in steps:
        if code is LABEL:
            if target in entries:
                dominator = scheduler
            elif falls_through:
                dominator = common_dominator(reached_from.get(target, run), run)
            else:
                dominator = reached_from.get(target, scheduler)
            run = next_run(dominator)
        for node in args:
            if node.constant is None and node not in kept:
                origin = defined.get(node)
                if origin is None or (origin is not run and not origin.dominates(run)):
                    kept.add(node)
        for node in results:
            if node in defined:
                kept.add(node)
            defined[node] = run
        if code in JUMPS:
            reached_from[target] = common_dominator(reached_from.get(target, run), run)
            run = next_run(run)
        falls_through = code not in LEAVES
    return kept


def _pack(nodes: Iterable[Node], spans: dict[Node, list[int]], end: int, lanes: int) -> int:
    """Nodes whose spans do not meet share a slot. Gives the new end of the frame."""
    busy: list[tuple[int, int, int]] = []
    free: defaultdict[int, list[int]] = defaultdict(list)
    sizes = {bits: vector_bytes(bits, lanes) for bits in WIDTHS}
    for node in sorted(nodes, key=spans.__getitem__):
        first, last = spans[node]
        while busy and busy[0][0] < first:
            _, size, slot = heapq.heappop(busy)
            free[size].append(slot)
        size = 8 if node.uniform else sizes[node.bits]
        if free[size]:
            node.slot = free[size].pop()
        else:
            node.slot = align_up(end, min(size, 64))
            end = node.slot + size
        heapq.heappush(busy, (last, size, node.slot))
    return end
