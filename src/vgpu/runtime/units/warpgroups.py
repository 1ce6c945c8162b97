"""A warp's share of wgmma, whose operands lie in shared memory."""

from __future__ import annotations

from vgpu.native.functions import vectorized
from vgpu.native.intrinsics import stack_array
from vgpu.native.types import U32, Ptr
from vgpu.runtime.state import Strand
from vgpu.runtime.units.core_matrices import gather_left, gather_right
from vgpu.runtime.units.journal import open_journal
from vgpu.runtime.units.tensor_cores import multiply

WIDEST = 256
# The flags of a product
ACCUMULATES, NEGATES, FLIPS_LEFT, FLIPS_RIGHT, LEFT_IN_MEMORY = 1, 2, 4, 8, 16


@vectorized
def multiply_from_memory(
    strand: Strand, mask: int, a: Ptr[U32], metadata: Ptr[U32], c: Ptr[U32], d: Ptr[U32],
    a_descriptor: int, b_descriptor: int, tiles: int, flags: int,
    *, left: str, right: str, depth: int, sparse: int, operation: str, group: int, kept: int, fraction: int,
) -> None:  # fmt: skip
    b = stack_array(U32, WIDEST // 8 * 4 * 32)
    open_journal(strand)
    if flags & LEFT_IN_MEMORY:
        a = stack_array(U32, 4 * 32)
        gather_left(strand, a_descriptor, flags & FLIPS_LEFT, a.address)
    gather_right(strand, b_descriptor, flags & FLIPS_RIGHT, b.address, tiles, 4 if sparse else 2)
    multiply(
        strand, mask, a, metadata, b, c, d, tiles, flags & ACCUMULATES, flags & NEGATES,
        left=left, right=right, depth=depth, sparse=sparse, operation=operation, group=group, kept=kept,
        fraction=fraction,
    )  # fmt: skip
