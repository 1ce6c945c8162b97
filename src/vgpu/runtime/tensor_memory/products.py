"""tcgen05.mma. It is worked out a band at a time: 16 rows, by all the columns or by the part that the band holds."""

from __future__ import annotations

from vgpu.native.functions import inlined, vectorized
from vgpu.native.intrinsics import (
    float_bits,
    float_from_bits,
    half_bits,
    half_from_bits,
    lanes,
    stack_array,
    trailing_zeros,
)
from vgpu.native.types import F32, F64, I32, U32, U64, Ptr
from vgpu.native.vectors import Doubles, Floats, Ints, as_floats
from vgpu.runtime.state import Strand
from vgpu.runtime.tensor_memory.columns import begin_uses, lacks_peer, member
from vgpu.runtime.tensor_memory.copies import shift_rows
from vgpu.runtime.tensor_memory.descriptors import DEEPER, DEEPER_SHIFT, KINDS, Product, read_descriptor
from vgpu.runtime.tensor_memory.factors import read_left, read_right, read_scales
from vgpu.runtime.tensor_memory.requests import Band, Request, check_places, use_columns
from vgpu.runtime.tensor_memory.state import ALL_BANDS, BAND, EVEN_BANDS, LANE_SHIFT, column_of, words_at
from vgpu.runtime.units.block_scales import MOST_SCALES, scaled_column
from vgpu.runtime.units.fragments import right_index
from vgpu.runtime.units.journal import Refusal
from vgpu.runtime.units.tensor_cores import HALF_FRACTION, float_column, integer_column

_WIDEST = 256
_REQUEST_ROWS = Request.sizeof() // 8


@inlined
def _load_sums(request: Request, product: Product, words: Ptr[U32], sums: Ptr[Ints]) -> None:
    sums[0] = Ptr[Ints](words.address)[0] if request.accumulates else Ints(0)
    for row in range(BAND if product.sums_halves else 0):
        Ptr[U32](sums.address)[row] = float_bits(half_from_bits(Ptr[U32](sums.address)[row] & 0xFFFF))
    if request.halvings:
        Ptr[Floats](sums.address)[0] = as_floats(sums[0]) * as_floats(Ints(127 - request.halvings << 23))


@inlined
def _store_sums(product: Product, band: Band, words: Ptr[U32], sums: Ptr[Ints]) -> None:
    if not product.sums_halves and not band.disabled:
        Ptr[Ints](words.address)[0] = sums[0]
        return
    for row in lanes(~band.disabled & 0xFFFF):
        bits = Ptr[U32](sums.address)[row]
        words[row] = half_bits(float_from_bits(bits)) if product.sums_halves else bits


@inlined
def _multiply_band(
    request: Request, product: Product, band: Band, a: Ptr[Ints], a_exponents: Ptr[Ints], b: int, b_exponents: int,
    *, kind: str, depth: int, group: int, kept: int,
) -> None:  # fmt: skip
    sums, a_scales, b_scales = stack_array(Ints, 1), stack_array(Doubles, MOST_SCALES), stack_array(F64, MOST_SCALES)
    for row in range(0 if KINDS[kind].sums else BAND):
        read_scales(product, band, request.left_scales, band.row + row, Ptr[F64](a_scales.address)[row:], side=0)
    for index in range(band.columns):
        words, column = words_at(band.block, column_of(request.sums) + index, band.lane), band.column + index
        offset = 4 * ((column >> 3) * depth * 8 + right_index(0, column & 7))
        _load_sums(request, product, words, sums)
        if kind == "i8":
            if product.saturates:
                sums[0] = integer_column(sums[0], a, Ptr[I32](b + offset), depth=depth, operation="saturate")
            else:
                sums[0] = integer_column(sums[0], a, Ptr[I32](b + offset), depth=depth, operation="add")
        elif not KINDS[kind].sums:
            read_scales(product, band, request.right_scales, index, b_scales, side=1)
            scaled_column(
                Ptr[Floats](sums.address), Ptr[Floats](a.address), a_exponents, Ptr[F32](b + offset),
                a_scales, b_scales, product.scales, depth=depth, per_word=32 // KINDS[kind].room,
            )  # fmt: skip
        elif kind != "tf32" and product.sums_halves:
            float_column(
                sums.address, a.address, a_exponents.address, b + offset, b_exponents + offset,
                depth=depth, group=group, kept=kept, fraction=HALF_FRACTION,
            )  # fmt: skip
        else:
            float_column(
                sums.address, a.address, a_exponents.address, b + offset, b_exponents + offset,
                depth=depth, group=group, kept=kept, fraction=23,
            )  # fmt: skip
        _store_sums(product, band, words, sums)


@inlined
def _carry_out(strand: Strand, request: Request, *, kind: str, sparse: int, stored: int, group: int, kept: int) -> int:
    """`stored` is how many elements a row of the left matrix has."""
    product, band = stack_array(Product, 1)[0], stack_array(Band, 1)[0]
    blocks, stationary = request.blocks, request.is_stationary
    if lacks_peer(strand, blocks):
        return Refusal.NO_PEER
    refusal = read_descriptor(
        product, request.descriptor, blocks, stationary, request.scales, kind=kind, sparse=sparse, stored=stored
    )
    if refusal:
        return refusal
    # Fewer rows than lanes either leave every other band empty, or share the columns out among `parts` of the lanes.
    rows = product.rows // blocks
    parts = 0 if rows == 64 and not stationary and (blocks == 1 or sparse) else 128 // rows
    refusal = check_places(request, product, parts, sparse=sparse, room=KINDS[kind].room)
    if refusal:
        return refusal
    bands = ALL_BANDS if parts else EVEN_BANDS << (request.sums >> LANE_SHIFT) // BAND
    band.columns = product.columns // max(parts, 1)
    a, a_exponents = stack_array(Ints, stored << sparse), stack_array(Ints, stored << sparse)
    b = stack_array(Ints, _WIDEST // BAND * stored << sparse)
    b_exponents = stack_array(Ints, _WIDEST // BAND * stored << sparse)
    read_right(strand, request, product, b, b_exponents, kind=kind, depth=stored << sparse)
    for index in range(blocks):
        band.block = member(strand, blocks, index)
        if not use_columns(strand, request, product, band, bands, sparse=sparse, room=KINDS[kind].room, stored=stored):
            break
        for number in lanes(bands):
            band.lane, band.disabled = number * BAND, request.disabled[index * 4 + number // 2] >> number % 2 * BAND
            band.row = band.lane % rows if parts else number // 2 * BAND
            band.column = band.lane // rows * band.columns if parts else 0
            read_left(strand, request, product, band, a, a_exponents, kind=kind, sparse=sparse, stored=stored)
            _multiply_band(
                request, product, band, a, a_exponents, b.address, b_exponents.address,
                kind=kind, depth=stored << sparse, group=group, kept=kept,
            )  # fmt: skip
        if request.shifts_left:
            shift_rows(strand, band.block, column_of(request.left))
    return Refusal.NONE


@vectorized
def multiply(
    strand: Strand, mask: int, operands: Ptr[U64], *, kind: str, sparse: int, may_be_deeper: int, group: int, kept: int
) -> int:
    """One lane runs, and gives a `Refusal`."""
    request = stack_array(Request, 1)[0]
    for index in range(_REQUEST_ROWS):
        Ptr[U64](request.address)[index] = operands[index * 32 + trailing_zeros(mask)]
    begin_uses(strand)
    if may_be_deeper:  # noqa: SIM102 (only the outer test is a constant)
        if request.descriptor >> DEEPER_SHIFT:
            return _carry_out(strand, request, kind=kind, sparse=sparse, stored=DEEPER, group=group, kept=kept)
    return _carry_out(strand, request, kind=kind, sparse=sparse, stored=KINDS[kind].depth, group=group, kept=kept)
