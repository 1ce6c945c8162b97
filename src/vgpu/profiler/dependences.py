"""Where a warp waits for its loads, and how long its chains of dependent instructions are.

An assembler issues loads as early as it can and uses them as late as it can. So the accesses of straight-line code
fall into rounds: a round holds all those that need nothing from a later one, and the warp waits between rounds.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from vgpu.ir.attributes import CacheHint, Proxy
from vgpu.ir.nodes import Block, Node, Op
from vgpu.ir.ops import LOAD, STORE
from vgpu.ir.spaces import Space

CACHED_SPACES = (Space.GLOBAL, Space.GENERIC, Space.LOCAL)


class LoadsInFlight:
    """Follows a function's blocks in their order."""

    def __init__(self) -> None:
        self._pending: set[Node] = set()  # the values that need a load which has not been waited for
        self.needed = False  # something has used one

    def enter(self, block: Block) -> None:
        for phi in block.phis:
            for source, value in phi.inputs.items():
                prefetched = source.index >= block.index and value.op is not None and value.op.code is LOAD
                if prefetched or value in self._pending:
                    self._pending.add(phi.result)

    def holds_up(self, node: Node | None) -> bool:
        return node in self._pending

    def wait(self) -> None:
        self._pending, self.needed = set(), False

    def rounds(self, ops: Sequence[Op], accesses: Collection[Op]) -> list[list[Op]]:
        """Sorts the accesses that go through the caches."""
        after: dict[Node, int] = {}  # the first round in which a value is there
        rounds: list[list[Op]] = [[]]
        stored = latest_use = 0
        for op in ops:
            earliest = max((after.get(arg, arg in self._pending) for arg in op.args), default=0)
            is_cached = op in accesses and op.access.space in CACHED_SPACES
            latest_use = max(latest_use, earliest)
            if is_cached:
                # It may not pass a store that could be to its address.
                if op.code is not LOAD or op.access.hint is not CacheHint.NC:
                    earliest = max(earliest, stored)
                if op.code is not LOAD:
                    stored = earliest
                rounds += [[] for _ in range(earliest + 1 - len(rounds))]
                rounds[earliest].append(op)
            for result in op.results:
                after[result] = earliest + (is_cached and op.access.proxy is not Proxy.ASYNC)
        if len(rounds) > 1:
            self.wait()
        self._pending.update(node for node, first in after.items() if first >= len(rounds))
        self.needed |= latest_use >= len(rounds)
        return rounds


def critical_path(ops: Sequence[Op], latency_of: Callable[[Op], float]) -> float:
    """The operations that one instruction lowers to take its latency once between them."""
    done: dict[Node, float] = {}
    longest = stored = 0.0
    for op in ops:
        latency = latency_of(op)
        inputs = (
            done[arg] - (latency if arg.op and arg.op.source is op.source else 0) for arg in op.args if arg in done
        )
        start = max(inputs, default=0.0)
        if op.code is STORE and op.access.space is Space.SHARED:
            stored, latency = max(stored, start), 0.0
        elif op.code is LOAD and op.access.space is Space.SHARED:
            start = max(start, stored)
        done.update(dict.fromkeys(op.results, start + latency))
        longest = max(longest, start + latency)
    return longest
