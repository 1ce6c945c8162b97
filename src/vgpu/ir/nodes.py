"""The IR's data structures. `docs/ir.md` describes their meaning and `ops.py` lists the operations."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

from vgpu.ir.attributes import Access
from vgpu.ir.block_sets import NO_BLOCKS
from vgpu.ir.dominators import Dominated
from vgpu.ir.module import Sharing, Source
from vgpu.ir.notes import Notes
from vgpu.ir.opcodes import A, Opcode, wrong_attribute
from vgpu.ir.spaces import Array

MOST_WARPS = 32


class Node:
    """A value in every lane of a warp: bits with no sign or format. Operations say how to read them."""

    __slots__ = ("bits", "block", "constant", "op", "replacement", "slot", "uniform")

    def __init__(self, bits: int, op: Op | None = None, constant: int | tuple[int, ...] | None = None) -> None:
        self.bits = bits  # 1, 8, 16, 32 or 64
        self.op = op
        self.constant = constant  # unsigned; a tuple holds one value a lane
        self.block: Block | None = None  # where it is defined; None for a constant
        self.replacement: Node | None = None  # set by a pass that found it equal to another node
        self.uniform = type(constant) is int  # one scalar serves all lanes; set by `scalarize.py`
        self.slot = -1  # its offset in the frame; set by `compiler/frames.py`


def resolved(node: Node) -> Node:
    while node.replacement is not None:
        node = node.replacement
    return node


class Op:
    """The opcode says what type the attribute has. Read it through `attribute`, or `access` on memory."""

    __slots__ = ("args", "attr", "code", "results", "source")

    def __init__(self, code: Opcode, args: Sequence[Node], attr: Hashable = None, source: Source | None = None) -> None:
        self.code = code
        self.args = args
        self.attr = attr
        self.source = source
        self.results: Sequence[Node] = ()

    def apply_replacements(self) -> bool:
        """Says whether any operand had one."""
        for arg in self.args:
            if arg.replacement is not None:
                self.args = [resolved(each) for each in self.args]
                return True
        return False

    def attribute(self, kind: type[A]) -> A:
        if not isinstance(self.attr, kind):
            raise wrong_attribute(self.code, self.attr, kind)
        return self.attr

    @property
    def access(self) -> Access:
        """Of a load, store or atomic, until the pass `scalarize` replaces it."""
        if not isinstance(self.attr, Access):
            raise wrong_attribute(self.code, self.attr, Access)
        return self.attr


class Phi:
    """A value that depends on the edge by which a lane entered a block."""

    __slots__ = ("inputs", "result")

    def __init__(self, result: Node) -> None:
        self.result = result
        self.inputs: dict[Block, Node] = {}


class Block(Dominated):
    """Straight-line operations. Each lane then goes to the first target if `condition` holds, else to the last.

    A block with no target ends its lanes' threads, unless it is the function's `returns` block.
    """

    __slots__ = ("condition", "instructions", "loop", "ops", "phis", "predecessors", "source", "targets", "waiting")

    def __init__(self) -> None:
        super().__init__()  # its `index` is its place in the function's order
        self.phis: list[Phi] = []
        self.ops: list[Op] = []
        self.condition: Node | None = None
        self.targets: list[Block] = []
        self.source: Source | None = None  # of the branch
        self.instructions: list[Source] = []  # each one that the block stands for, those folded away included
        self.predecessors: list[Block] = []
        self.loop: Loop | None = None  # the innermost
        self.waiting = NO_BLOCKS  # those at which other lanes may wait while this one runs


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

    @property
    def is_finished(self) -> bool:
        """A function can be called before it is lowered."""
        return bool(self.blocks) and self.blocks[0].index == 0

    def operations(self) -> Iterator[Op]:
        for block in self.blocks:
            yield from block.ops


class Kernel:
    """An entry function and every function that it may call."""

    def __init__(self, name: str, warp_size: int) -> None:
        self.name = name
        self.warp_size = warp_size
        self.functions: list[Function] = []  # the entry comes first
        # A warp's lanes never run apart, so they need no barrier among themselves. All of them run, even those past
        # the end of the block, and guards say which act.
        self.lockstep = False
        self.threads = 0  # in a block, if the kernel is compiled for one size
        self.shared_start = 0  # the lowest valid shared address
        self.shared_end = 0  # where dynamic shared memory begins
        self.shared_arrays: list[Array] = []
        self.tensor_bytes = 0  # what a block needs to keep its tensor memory, if it uses any
        self.tracks_flight = False  # the pass `missing_waits` has added its calls
        self.sharing: Sharing | None = None  # set where its launches are to be sampled for races
        self.notes = Notes()

    @property
    def warps(self) -> int:
        """In a block, at most."""
        return -(-self.threads // self.warp_size) or MOST_WARPS

    @property
    def has_full_warps(self) -> bool:
        """Every lane of every warp starts to run."""
        return self.lockstep or (self.threads > 0 and self.threads % self.warp_size == 0)
