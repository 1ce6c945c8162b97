"""Stops a kernel, with a message, when a native operation says that it cannot be done."""

from __future__ import annotations

from collections.abc import Sequence

from vgpu.ir.values import Value
from vgpu.ptx.operands import Instruction
from vgpu.runtime.units.journal import Refusal

_ILLEGAL = {
    Refusal.SIZE: "the size of a bulk copy must be a multiple of 16 bytes",
    Refusal.BARRIER: "the mbarrier that is to count the bytes has not been initialised",
    Refusal.RANKS: "the multicast mask must name at least one block, and only blocks of the cluster",
    Refusal.MAP: "the operand is not a valid tensor map; make one with cuTensorMapEncodeTiled",
    Refusal.MAP_RANK: "the tensor map has another number of dimensions than the instruction",
    Refusal.MAP_MODE: "the tensor map and the instruction must both be tiled, or both im2col",
    Refusal.ELEMENT: "this reduction does not take the tensor map's element type",
    Refusal.CORNER: "a box must start at a multiple of 16 bytes along the tensor's innermost dimension",
    Refusal.NEGATIVE: "a box that is stored cannot start at a negative coordinate",
    Refusal.PACKED: "this copy does not take the tensor map's packed elements, or its box does not suit them",
    Refusal.GATHER: "a gather or a scatter needs a tensor map whose box has one row, and that is not interleaved",
    Refusal.NO_PEER: ".cta_group::2 needs a cluster with an even number of blocks",
    Refusal.COLUMN_COUNT: "tensor memory is allocated and freed in 32, 64, 128, 256 or 512 columns",
    Refusal.RELINQUISHED: "the block allocates tensor memory after tcgen05.relinquish_alloc_permit",
    Refusal.NO_COLUMNS: "the block's own allocations leave too few of tensor memory's 512 columns for this one",
    Refusal.NOT_ALLOCATED: "the columns of tensor memory that are freed are not allocated",
    Refusal.OTHER_LANES: "warp n can reach only the 32 lanes of tensor memory from 32 * (n % 4) on, or either half",
    Refusal.FIRST_LANE: "an address in tensor memory names a lane at which this shape cannot start",
    Refusal.MATRIX_DESCRIPTOR: "a matrix descriptor has a swizzle that its matrix cannot have",
    Refusal.SHAPE: "the instruction descriptor has an M, an N or a K that this product cannot have",
    Refusal.TYPES: "the instruction descriptor has types, a negation or a transposition that this product cannot have",
    Refusal.SPARSITY: "the instruction descriptor's sparsity bit or selector does not suit the instruction",
    Refusal.SCALES: "the instruction descriptor's type or byte of scales does not suit the instruction",
}
_UNSUPPORTED = {
    Refusal.INTERLEAVED: "vgpu does not implement interleaving with im2col, packed elements or a stride in dimension 0",
    Refusal.ATOMS: "vgpu does not implement the swizzle that flips 8 bytes, or that of 96 bytes",
    Refusal.SHIFTED_LANE: "vgpu does not implement tcgen05.shift from another lane than 0",
}


def refuse(op: Instruction, refusal: Value, possible: Sequence[Refusal]) -> None:
    with op.builder.when(refusal.ne(Refusal.NONE)):
        for code in possible:
            if code in _UNSUPPORTED:
                op.builder.unsupported(_UNSUPPORTED[code], refusal.eq(code))
            else:
                op.builder.trap(_ILLEGAL[code], refusal.eq(code), illegal=True)
