"""For instructions that need a whole warp, or one lane of it at a time."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from vgpu.ir.attributes import Trap
from vgpu.ir.nodes import Block
from vgpu.ir.ops import ATOMIC, STORE, SUSPENDING, TRAP
from vgpu.ptx.operands import Instruction

_WHOLE_WARP = 0xFFFFFFFF
_APART = "needs all 32 threads of its warp, but some have exited, do not exist or run other code"


def _just_converged(block: Block) -> bool:
    for earlier in reversed(block.ops):
        if earlier.code is TRAP and earlier.attribute(Trap).message.endswith(_APART):
            return True
        if earlier.code in SUSPENDING or earlier.code in (STORE, ATOMIC):
            break
    return False


def converge(op: Instruction) -> None:
    """What `.sync.aligned` means. A run of such instructions waits once, since every wait adds code."""
    builder = op.builder
    if not _just_converged(builder.block):
        builder.sync(_WHOLE_WARP)
        builder.trap(f"{op.mnemonic} {_APART}", builder.active().ne(_WHOLE_WARP), illegal=True)


@contextmanager
def lane_by_lane(op: Instruction) -> Iterator[None]:
    """Runs the body in one lane at a time, lowest first."""
    builder, turn, done = op.builder, Block(), Block()
    builder.jump(turn)
    builder.enter(turn)
    mine = builder.lane().eq(builder.first(builder.lane()))
    with builder.when(mine):
        yield
    builder.branch(mine, done, turn)
    builder.enter(done)
