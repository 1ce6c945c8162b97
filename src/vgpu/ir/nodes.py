"""The IR's data structures. `docs/ir.md` describes their meaning and `ops.py` lists the operations."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from vgpu.ir.module import Source


class Stop(enum.Enum):
    """Why a `trap` operation ends its kernel."""

    TRAP = enum.auto()
    ILLEGAL = enum.auto()
    UNSUPPORTED = enum.auto()


class Meeting(enum.Enum):
    """When a `meet` operation takes effect. Each value names the worker's count of those still to be held."""

    ALWAYS = "meetings"
    WHEN_LIGHT = "light_meetings"  # the launch leaves a card's multiprocessors room to keep its warps in step


class Space(enum.IntEnum):
    GENERIC = 0
    GLOBAL = 1
    CONSTANT = 2  # addressed like global memory
    SHARED = 3
    LOCAL = 4
    PARAMETER = 5
    INTERLEAVED = 6  # the engine's own: the local memory of a whole warp, with its lanes side by side


# A generic address is a global address, or one of these plus an offset. Each window is 4 GiB.
# AMD's code can name a window by its top 16 bits alone.
WINDOWS = {Space.SHARED: 1 << 48, Space.LOCAL: 2 << 48, Space.PARAMETER: 3 << 48}
WINDOW_BYTES = 1 << 32
# Bits of a shared address from here up hold 0 for the block's own memory, or 1 + a rank in its cluster.
CLUSTER_SHIFT = 24


class Access(NamedTuple):
    """The attribute of a load, store or atomic."""

    space: Space
    bits: int  # of one element
    count: int = 1  # type: ignore[assignment]  # elements, side by side
    order: str = "weak"  # weak, volatile, relaxed, acquire, release, acq_rel or seq_cst
    scope: str = "gpu"  # warp, block, cluster, gpu or system
    proxy: str = "generic"  # generic, async, tensormap or alias
    hint: str = ""  # a cache operator: ca, cg, cs, lu, cv, nc, wb, wt, evict_first ...
    operation: str = ""  # of an atomic: see `ops.ATOMICS`
    alignment: int = 0  # 0 is the natural one, the size of the whole access

    @property
    def size(self) -> int:
        return self.bits // 8 * self.count


class Node:
    """A value in every lane of a warp: bits with no sign or format. Operations say how to read them."""

    __slots__ = ("bits", "block", "constant", "op", "replacement", "shape", "slot", "uniform")

    def __init__(self, bits: int, op: Op | None = None, constant: int | tuple[int, ...] | None = None) -> None:
        self.bits = bits  # 1, 8, 16, 32 or 64
        self.op = op
        self.constant = constant  # unsigned; a tuple holds one value a lane
        self.block: Block | None = None  # where it is defined; None for a constant
        self.replacement: Node | None = None  # set by a pass that found it equal to another node
        self.shape: Any = None  # see `shapes.py`
        self.uniform = type(constant) is int  # one scalar serves all lanes; set by `scalarize.py`
        self.slot = -1  # its offset in the frame; set by the engine


def resolved(node: Node) -> Node:
    while node.replacement is not None:
        node = node.replacement
    return node


class Op:
    __slots__ = ("args", "attr", "code", "results", "source")

    def __init__(self, code: str, args: Sequence[Node], attr: Any = None, source: Source | None = None) -> None:
        self.code = code
        self.args = args
        self.attr = attr
        self.source = source
        self.results: Sequence[Node] = ()


class Phi:
    """A value that depends on the edge by which a lane entered a block."""

    __slots__ = ("inputs", "result")

    def __init__(self, result: Node) -> None:
        self.result = result
        self.inputs: dict[Block, Node] = {}


class Block:
    """Straight-line operations. Each lane then goes to the first target if `condition` holds, else to the last.

    A block with no target ends its lanes' threads, unless it is the function's `returns` block.
    """

    __slots__ = (
        "condition", "dominator", "index", "instructions", "loop", "ops", "phis", "predecessors", "source",
        "targets", "waiting",
    )  # fmt: skip

    def __init__(self) -> None:
        self.phis: list[Phi] = []
        self.ops: list[Op] = []
        self.condition: Node | None = None
        self.targets: list[Block] = []
        self.source: Source | None = None  # of the branch
        self.instructions: list[Source] = []  # each one that the block stands for, those folded away included
        self.predecessors: list[Block] = []
        self.index = -1  # in the function's order
        self.loop: Loop | None = None  # the innermost
        self.dominator: Block | None = None
        self.waiting = 0  # a bit for each block at which other lanes may wait while this one runs


class Loop:
    """The blocks from `header` to `latch` in the function's order. Only the latch jumps back."""

    __slots__ = ("header", "latch", "parent")

    def __init__(self, header: Block, latch: Block, parent: Loop | None) -> None:
        self.header = header
        self.latch = latch
        self.parent = parent

    def __contains__(self, block: Block) -> bool:
        return self.header.index <= block.index <= self.latch.index


class Function:
    """In SSA form, with its blocks in the order in which they run. A value leaves a loop only through a phi."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.blocks: list[Block] = []
        self.parameters: list[Node] = []
        self.returns: Block | None = None  # the last block; its last operation is `return`
        self.local_bytes = 0

    def operations(self) -> Iterator[Op]:
        for block in self.blocks:
            yield from block.ops


class Array(NamedTuple):
    """A variable in shared or local memory, for diagnostics. Dynamic shared memory has the size 0."""

    name: str
    offset: int
    size: int


class Kernel:
    """An entry function and every function that it may call."""

    def __init__(self, name: str, warp_size: int) -> None:
        self.name = name
        self.warp_size = warp_size
        self.functions: list[Function] = []  # the entry comes first
        # A warp's lanes never run apart, so they need no barrier among themselves. All of them run, even those past
        # the end of the block, and guards say which act.
        self.lockstep = False
        self.shared_start = 0  # the lowest valid shared address
        self.shared_end = 0  # where dynamic shared memory begins
        self.shared_arrays: list[Array] = []
        self.notes: dict[str, Any] = {}  # a pass leaves what it will need at run time here; it is pickled
