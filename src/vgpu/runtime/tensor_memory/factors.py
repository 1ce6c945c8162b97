"""Reads the two matrices of a tcgen05.mma as numbers, with their sparsity and their scales."""

from __future__ import annotations

from vgpu.native.functions import inlined, native
from vgpu.native.intrinsics import (
    stack_array,
)
from vgpu.native.types import F64, U32, Ptr
from vgpu.native.vectors import Ints
from vgpu.runtime.state import Strand
from vgpu.runtime.tensor_memory.columns import member
from vgpu.runtime.tensor_memory.descriptors import KINDS, Product
from vgpu.runtime.tensor_memory.operands import gather, gather_from_lanes, gather_selectors
from vgpu.runtime.tensor_memory.requests import Band, Request, scale_columns
from vgpu.runtime.tensor_memory.state import BAND, QUARTER, column_of, words_at
from vgpu.runtime.units.block_scales import scale_of
from vgpu.runtime.units.fragments import ABSENT, decode, right_index, spread_out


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
def read_right(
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
def read_left(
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
def read_scales(product: Product, band: Band, address: int, index: int, scales: Ptr[F64], *, side: int) -> None:
    """Of a row or a column. Every quarter has a copy of them, in which 32 rows share a column of words."""
    column, lane = column_of(address) + index // QUARTER, (band.lane & -QUARTER) + index % QUARTER
    for number in range(product.scales):
        byte = product.sides[side].scale_byte + number
        word = words_at(band.block, column + byte // 4 * scale_columns(band.columns if side else 1), lane)[0]
        scales[number if side else number * BAND] = scale_of(word >> byte % 4 * 8 & 255, product.scales_are_powers)
