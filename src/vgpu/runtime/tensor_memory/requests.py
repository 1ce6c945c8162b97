"""What one tcgen05.mma is given, and the tensor memory that it may use."""

from __future__ import annotations

from typing import Annotated

from vgpu.native.functions import native
from vgpu.native.types import I64, Ptr, Struct
from vgpu.runtime.state import Action, Strand, ThreadBlock
from vgpu.runtime.tensor_memory.columns import use_in_pipeline
from vgpu.runtime.tensor_memory.descriptors import Product
from vgpu.runtime.tensor_memory.operands import check_descriptor
from vgpu.runtime.tensor_memory.state import ALL_BANDS, BAND, LANE_SHIFT, QUARTER, column_of
from vgpu.runtime.units.journal import Refusal

_SCALE_ADDRESS = (1 << 30) - 1  # CuTe keeps the number of a byte in the two bits above


class Request(Struct):
    """The operands and modifiers of the instruction. A kernel passes one row for each, in this order."""

    sums: I64
    left: I64  # a descriptor, or an address in tensor memory
    right: I64
    descriptor: I64
    metadata: I64
    left_scales: I64
    right_scales: I64
    accumulates: I64
    halvings: I64  # of the sums so far
    zeroed_columns: I64
    blocks: I64
    scales: I64  # that each row has, at the usual depth
    is_stationary: I64
    has_left_in_lanes: I64
    shifts_left: I64
    disabled: Annotated[Ptr[I64], 8]  # a bit for each lane that keeps its sums, 32 in each


class Band(Struct):
    """Which part of the result lies in some 16 lanes."""

    block: ThreadBlock
    lane: I64
    row: I64  # among those of the block
    column: I64
    columns: I64
    disabled: I64


@native
def check_places(request: Request, product: Product, parts: int, *, sparse: int, room: int) -> int:
    """Gives a `Refusal`. A product that fills half of each quarter can start in either half."""
    lane = request.sums >> LANE_SHIFT
    if lane and (lane != BAND or parts):
        return Refusal.FIRST_LANE
    if request.has_left_in_lanes and request.left >> LANE_SHIFT != lane:
        return Refusal.FIRST_LANE
    if (sparse and request.metadata >> LANE_SHIFT != lane) or (request.shifts_left and not parts):
        return Refusal.FIRST_LANE
    if ((request.left_scales | request.right_scales) & _SCALE_ADDRESS) >> LANE_SHIFT:
        return Refusal.FIRST_LANE
    if sparse and product.selector > (1 if room >= 16 else 0):
        return Refusal.SPARSITY
    left, right = product.sides[0], product.sides[1]
    refusal = check_descriptor(request.right, right.is_flipped, right.bits)
    if request.has_left_in_lanes:
        return Refusal.TYPES if left.is_flipped else refusal
    return refusal if refusal else check_descriptor(request.left, left.is_flipped, left.bits)


@native
def scale_columns(count: int) -> int:
    """From a row's first four scales to its next."""
    return (count + 127) // 128 * 4


@native
def _use_scales(strand: Strand, product: Product, block: ThreadBlock, address: int, count: int, side: int) -> None:
    for word in range((product.sides[side].scale_byte + product.scales + 3) // 4):
        first = column_of(address) + word * scale_columns(count)
        use_in_pipeline(strand, block, first, (count + QUARTER - 1) // QUARTER, ALL_BANDS, Action.READ)


@native
def use_columns(
    strand: Strand, request: Request, product: Product, band: Band, bands: int, *, sparse: int, room: int, stored: int
) -> bool:
    """Says whether they are all allocated. After a fault, no later use is allowed either."""
    block = band.block
    if request.has_left_in_lanes:
        use_in_pipeline(strand, block, column_of(request.left), stored * room // 32, bands, Action.READ)
    if sparse:
        first = column_of(request.metadata) + product.selector
        use_in_pipeline(strand, block, first, 1 if room >= 16 else 2, bands, Action.READ)
    if product.scales:
        _use_scales(strand, product, block, request.left_scales, product.rows // request.blocks, 0)
        _use_scales(strand, product, block, request.right_scales, band.columns, 1)
    action = Action.ATOMIC if request.accumulates else Action.WRITE
    return use_in_pipeline(strand, block, column_of(request.sums), band.columns, bands, action)
