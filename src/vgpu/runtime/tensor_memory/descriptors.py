"""What the instruction descriptor of a tcgen05.mma says, and whether that is allowed."""

from __future__ import annotations

from typing import Annotated, NamedTuple

from vgpu.native.functions import native
from vgpu.native.types import I64, Ptr, Struct
from vgpu.runtime.units.journal import Refusal


class Kind(NamedTuple):
    inputs: tuple[str, ...]  # by their numbers in a descriptor; "" where a number stands for none
    room: int  # the bits that an element takes up, padding included
    sums: tuple[str, ...]  # none if it has block scales, whose sums are floats

    @property
    def depth(self) -> int:
        """Of a dense product, and of what a sparse one stores."""
        return 256 // self.room


_NARROW = ("e4m3", "e5m2", "", "e2m3", "e3m2", "e2m1")
KINDS = {
    "f16": Kind(("f16", "bf16"), 16, ("f16", "f32")),
    "tf32": Kind(("", "", "tf32"), 32, ("", "f32")),
    "f8f6f4": Kind(_NARROW, 8, ("f16", "f32")),
    "i8": Kind(("u8", "s8"), 8, ("", "", "s32")),
    "mxf8f6f4": Kind(_NARROW, 8, ()),
    "mxf4": Kind(("", "e2m1x2"), 4, ()),
    "mxf4nvf4": Kind(("", "e2m1x2"), 4, ()),
}
DEEPER, DEEPER_SHIFT = 96, 31  # the depth that sm_103a has for 4-bit elements, and the bit that asks for it
_FIRST_OF_SIX_BITS, _FOUR_BITS = _NARROW.index("e2m3"), _NARROW.index("e2m1")


class Side(Struct):
    """One of the two matrices that are multiplied."""

    type: I64
    bits: I64  # of an element in shared memory
    is_flipped: I64
    scale_byte: I64


class Product(Struct):
    rows: I64
    columns: I64
    sides: Annotated[Ptr[Side], 2]
    negates: I64
    saturates: I64
    sums_halves: I64
    selector: I64  # the column of sparsity metadata, from its address on
    scales: I64  # that each row has
    scales_are_powers: I64


def _numbers(names: tuple[str, ...]) -> int:
    """A bit for each that is valid."""
    return sum(1 << number for number, name in enumerate(names) if name)


@native
def _has_a_shape(product: Product, blocks: int, stationary: int, *, scaled: int) -> bool:
    rows, columns = product.rows // blocks, product.columns
    if stationary:
        return (rows == 32 or rows == 64 or rows == 128) and (columns == 64 or columns == 128 or columns == 256)
    has_rows = rows == 128 or (rows == 64 and (blocks == 2 or not scaled))
    return has_rows and 0 < columns <= 256 and columns % (8 * blocks) == 0


@native
def read_descriptor(
    product: Product, bits: int, blocks: int, stationary: int, scales: int, *, kind: str, sparse: int, stored: int
) -> int:
    """`scales` is how many each row has at the usual depth. Gives a `Refusal`."""
    product.scales = scales * stored // KINDS[kind].depth
    product.rows, product.columns = (bits >> 24 & 31) << 4, (bits >> 17 & 63) << 3
    product.negates, product.saturates = (bits >> 13 ^ bits >> 14) & 1, bits >> 3 & 1
    product.selector, product.scales_are_powers = bits & 3, bits >> 23 & 1
    product.sides[0].scale_byte, product.sides[1].scale_byte = bits >> 29 & 3, bits >> 4 & 3
    if bits >> 2 & 1 != sparse:
        return Refusal.SPARSITY
    if not _has_a_shape(product, blocks, stationary, scaled=not KINDS[kind].sums):
        return Refusal.SHAPE
    for index in range(2):
        side = product.sides[index]
        side.type, side.is_flipped, side.bits = bits >> 7 + 3 * index & 7, bits >> 15 + index & 1, KINDS[kind].room
        if not _numbers(KINDS[kind].inputs) >> side.type & 1 or (side.is_flipped and KINDS[kind].room == 4):
            return Refusal.TYPES
        if side.type >= _FIRST_OF_SIX_BITS:
            side.bits = 4 if side.type == _FOUR_BITS else 6
        if side.scale_byte & (product.scales & -product.scales) - 1 and scales:
            return Refusal.SCALES
    if KINDS[kind].sums:
        product.sums_halves = bits >> 4 & 3 == 0
        return _check_types(product, bits >> 4 & 3, kind=kind)
    product.sums_halves = 0
    if bits >> DEEPER_SHIFT and (stored != DEEPER or product.rows != 128 * blocks):
        return Refusal.SHAPE
    return Refusal.NONE if product.scales_are_powers or (kind == "mxf4nvf4" and scales == 4) else Refusal.SCALES


@native
def _check_types(product: Product, sums: int, *, kind: str) -> int:
    left, right = product.sides[0].type, product.sides[1].type
    if not _numbers(KINDS[kind].sums) >> sums & 1 or (kind == "i8" and product.negates):
        return Refusal.TYPES
    return Refusal.TYPES if kind == "f16" and (left != right or (left and product.sums_halves)) else Refusal.NONE
