"""tcgen05.mma. It is worked out a band at a time: 16 rows, by all the columns or by the part that the band holds."""

from __future__ import annotations

from typing import Annotated

from vgpu.native.functions import inlined, native, vectorized
from vgpu.native.intrinsics import (
    float_bits,
    float_from_bits,
    half_bits,
    half_from_bits,
    lanes,
    stack_array,
    trailing_zeros,
)
from vgpu.native.types import F32, F64, I32, I64, U32, U64, Ptr, Struct
from vgpu.native.vectors import Doubles, Floats, Ints, as_floats
from vgpu.runtime.state import Action, Strand, ThreadBlock
from vgpu.runtime.tensor_memory.columns import lacks_peer, member, use_in_pipeline
from vgpu.runtime.tensor_memory.copies import shift_rows
from vgpu.runtime.tensor_memory.descriptors import DEEPER, DEEPER_SHIFT, KINDS, Product, read_descriptor
from vgpu.runtime.tensor_memory.operands import check_descriptor, gather, gather_from_lanes, gather_selectors
from vgpu.runtime.tensor_memory.state import ALL_BANDS, BAND, LANE_SHIFT, QUARTER, column_of, words_at
from vgpu.runtime.units.block_scales import MOST_SCALES, scale_of, scaled_column
from vgpu.runtime.units.fragments import ABSENT, decode, right_index, spread_out
from vgpu.runtime.units.journal import Refusal, open_journal
from vgpu.runtime.units.tensor_cores import HALF_FRACTION, float_column, integer_column

_WIDEST = 256
_EVEN_BANDS = 0x55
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


_REQUEST_ROWS = Request.sizeof() // 8


class Band(Struct):
    """Which part of the result lies in some 16 lanes."""

    block: ThreadBlock
    lane: I64
    row: I64  # among those of the block
    column: I64
    columns: I64
    disabled: I64


@inlined
def _decode_as(values: Ptr[Ints], exponents: Ptr[Ints], count: int, type: int, *, kind: str, number: int) -> None:
    """Turns codes into values, in place. It tries the kind's types from `number` on."""
    if KINDS[kind].inputs[number:]:
        if KINDS[kind].inputs[number]:  # noqa: SIM102 (only the outer test is a constant)
            if type == number:
                for index in range(count):
                    decode(values[index], 0, values, exponents, index, kind=KINDS[kind].inputs[number])
        _decode_as(values, exponents, count, type, kind=kind, number=number + 1)


@native
def _is_zeroed(descriptor: int, part: int, column: int) -> bool:
    """A part's columns are zeroed and used in alternating runs."""
    zeroed, used = (descriptor >> 40 & 255) + 1, (descriptor >> 48 & 255) + 1
    place = (column + (descriptor >> 8 * part & 255)) % (zeroed + used)
    return place < zeroed if descriptor >> 32 + part & 1 else place >= used


@native
def _read_right(
    strand: Strand, request: Request, product: Product, values: Ptr[Ints], exponents: Ptr[Ints],
    *, kind: str, depth: int,
) -> None:  # fmt: skip
    """Each block of a pair has half of the columns."""
    side, share, codes = product.sides[1], product.columns // request.blocks, Ptr[U32](values.address)
    for index in range(request.blocks):
        gather(
            strand, member(strand, request.blocks, index), codes, request.right, side.is_flipped, side.bits,
            request.zeroed_columns >> 56 & 63, share, index * share, room=KINDS[kind].room, depth=depth, is_left=0,
        )  # fmt: skip
    width = product.columns * product.rows // 128
    for column in range(product.columns if request.zeroed_columns >> 39 & 1 else 0):
        for slot in range(depth if _is_zeroed(request.zeroed_columns, column // width, column % width) else 0):
            codes[(column >> 3) * depth * 8 + right_index(slot, column & 7)] = 0
    _decode_as(values, exponents, product.columns * depth // BAND, side.type, kind=kind, number=0)


@native
def _read_left(
    strand: Strand, request: Request, product: Product, band: Band, values: Ptr[Ints], exponents: Ptr[Ints],
    *, kind: str, sparse: int, stored: int,
) -> None:  # fmt: skip
    side, codes = product.sides[0], Ptr[U32](values.address)
    if request.has_left_in_lanes:
        column = column_of(request.left)
        gather_from_lanes(band.block, codes, column, band.lane, room=KINDS[kind].room, depth=stored)
    else:
        gather(
            strand, band.block, codes, request.left, side.is_flipped, side.bits, band.row, BAND, 0,
            room=KINDS[kind].room, depth=stored, is_left=1,
        )  # fmt: skip
    _decode_as(values, exponents, stored, side.type, kind=kind, number=0)
    for slot in range(stored if product.negates else 0):
        values[slot] ^= -0x80000000
    if sparse:
        selectors, column = stack_array(Ints, 4), column_of(request.metadata) + product.selector
        gather_selectors(band.block, Ptr[U32](selectors.address), column, band.lane, room=KINDS[kind].room)
        spread_out(values, selectors, 0, per_word=32 // KINDS[kind].room, depth=2 * stored)
        if kind != "i8":
            spread_out(exponents, selectors, ABSENT, per_word=32 // KINDS[kind].room, depth=2 * stored)


@native
def _scale_columns(count: int) -> int:
    """From a row's first four scales to its next."""
    return (count + 127) // 128 * 4


@native
def _read_scales(product: Product, band: Band, address: int, index: int, scales: Ptr[F64], *, side: int) -> None:
    """Of a row or a column. Every quarter has a copy of them, in which 32 rows share a column of words."""
    column, lane = column_of(address) + index // QUARTER, (band.lane & -QUARTER) + index % QUARTER
    for number in range(product.scales):
        byte = product.sides[side].scale_byte + number
        word = words_at(band.block, column + byte // 4 * _scale_columns(band.columns if side else 1), lane)[0]
        scales[number if side else number * BAND] = scale_of(word >> byte % 4 * 8 & 255, product.scales_are_powers)


@native
def _use_scales(strand: Strand, product: Product, block: ThreadBlock, address: int, count: int, side: int) -> None:
    for word in range((product.sides[side].scale_byte + product.scales + 3) // 4):
        first = column_of(address) + word * _scale_columns(count)
        use_in_pipeline(strand, block, first, (count + QUARTER - 1) // QUARTER, ALL_BANDS, Action.READ)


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
        _read_scales(product, band, request.left_scales, band.row + row, Ptr[F64](a_scales.address)[row:], side=0)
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
            _read_scales(product, band, request.right_scales, index, b_scales, side=1)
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


@native
def _check_places(request: Request, product: Product, parts: int, *, sparse: int, room: int) -> int:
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
def _use_columns(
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
    refusal = _check_places(request, product, parts, sparse=sparse, room=KINDS[kind].room)
    if refusal:
        return refusal
    bands = ALL_BANDS if parts else _EVEN_BANDS << (request.sums >> LANE_SHIFT) // BAND
    band.columns = product.columns // max(parts, 1)
    a, a_exponents = stack_array(Ints, stored << sparse), stack_array(Ints, stored << sparse)
    b = stack_array(Ints, _WIDEST // BAND * stored << sparse)
    b_exponents = stack_array(Ints, _WIDEST // BAND * stored << sparse)
    _read_right(strand, request, product, b, b_exponents, kind=kind, depth=stored << sparse)
    for index in range(blocks):
        band.block = member(strand, blocks, index)
        if not _use_columns(strand, request, product, band, bands, sparse=sparse, room=KINDS[kind].room, stored=stored):
            break
        for number in lanes(bands):
            band.lane, band.disabled = number * BAND, request.disabled[index * 4 + number // 2] >> number % 2 * BAND
            band.row = band.lane % rows if parts else number // 2 * BAND
            band.column = band.lane // rows * band.columns if parts else 0
            _read_left(strand, request, product, band, a, a_exponents, kind=kind, sparse=sparse, stored=stored)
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
    open_journal(strand)
    if may_be_deeper:  # noqa: SIM102 (only the outer test is a constant)
        if request.descriptor >> DEEPER_SHIFT:
            return _carry_out(strand, request, kind=kind, sparse=sparse, stored=DEEPER, group=group, kept=kept)
    return _carry_out(strand, request, kind=kind, sparse=sparse, stored=KINDS[kind].depth, group=group, kept=kept)
