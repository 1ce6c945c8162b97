"""The table of a kernel's instrumented operations, and what the passes share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from vgpu.checks.runtime.codes import Manner
from vgpu.checks.runtime.state import PLACES, Probe
from vgpu.ir.attributes import MemoryScope
from vgpu.ir.builder import Builder
from vgpu.ir.module import Source
from vgpu.ir.nodes import Block, Node, Phi
from vgpu.ir.spaces import Array
from vgpu.ir.values import Value
from vgpu.native.functions import NativeFunction

BRANCHED, WRITTEN = "used in a branch", "written"
SHUFFLED = "shuffled"  # the role of a probe whose undefined value comes from a lane, not from memory


class Spot(NamedTuple):
    """What a report says about a probe."""

    source: Source | None
    role: str
    size: int = 0
    array: Array | None = None


class Probes:
    """It is pickled with the kernel."""

    def __init__(self, shared_arrays: Sequence[Array]) -> None:
        self.shared_arrays = shared_arrays
        self.spots: list[Spot] = []
        self.places: list[Spot] = [Spot(None, "accessed")]  # fewer than the spots, so that a record can name one
        self.manners = bytearray([Manner.ATOMIC])  # of each place
        self.table = bytearray()
        self.has_loops = False
        self.may_wait = False  # in a loop, for another thread; known only with the check for deadlocks
        self.changes_host = False  # by a call that does more than print
        self.atomic_scopes: set[MemoryScope] = set()  # of those that may reach global memory
        self._place_numbers: dict[object, int] = {}

    def add(self, spot: Spot, **fields: int) -> int:
        self.spots.append(spot)
        self.table += Probe.pack(**fields)
        return len(self.spots) - 1

    def place(self, spot: Spot, manner: Manner = Manner.ATOMIC) -> int:
        key = where(spot.source), spot.role, manner
        if key not in self._place_numbers and len(self.places) < PLACES:
            self._place_numbers[key] = len(self.places)
            self.places.append(spot)
            self.manners.append(manner)
        return self._place_numbers.get(key, 0)


def where(source: Source | None) -> object:
    """Equal for the copies of one line that unrolling makes."""
    return source and (source.lines or source.code_line)


def call_seldom(builder: Builder, condition: Value, function: Callable[..., None], *args: Value | int) -> None:
    """Calls a native function for the lanes where a condition holds, and not at all if there are none."""
    if condition.known != 0:
        builder.native(NativeFunction.of(function)._replace(seldom=True), *args, guard=condition)


def recomputed(builder: Builder, node: Node) -> Node:
    """The same value where the builder is now, for one that is made of pure operations alone."""
    op = node.op
    return builder.pure(op.code, node.bits, [recomputed(builder, arg) for arg in op.args], op.attr) if op else node


def add_phi(block: Block, bits: int) -> Phi:
    phi = Phi(Node(bits))
    phi.result.block = block
    block.phis.append(phi)
    return phi
