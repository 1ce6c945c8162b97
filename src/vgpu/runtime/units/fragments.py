"""Unpacks the registers of a matrix product.

A register holds 8 rows of 4 words: lane `4 * row + word`. Words run along the depth, the dimension that is summed.
The left matrix has 16 rows and becomes one vector for each *slot*, a place along the depth. It comes as pairs of
registers, for rows 0 to 7 and 8 to 15. The right matrix comes in tiles of 8 columns, a column being a register's row.
Slots go by register, then by part of a word, then by word.
"""

from __future__ import annotations

from typing import NamedTuple

from vgpu.ir.numerics.formats import BFLOAT, E2M1, E2M3, E3M2, E4M3, E5M2, HALF, TENSOR_FLOAT, Format
from vgpu.native.functions import inlined, native
from vgpu.native.intrinsics import stack_array
from vgpu.native.types import Ptr
from vgpu.native.vectors import Floats, Ints, as_floats, as_ints, larger, transpose, where


class Input(NamedTuple):
    bits: int
    format: Format = Format(1, 0)  # integers have none
    floating: bool = False
    padding: int = 0  # the bits above its sign

    @property
    def per_word(self) -> int:
        return 32 // self.bits


INPUTS = {
    "f16": Input(16, HALF, True), "bf16": Input(16, BFLOAT, True), "tf32": Input(32, TENSOR_FLOAT, True),
    "e4m3": Input(8, E4M3, True), "e5m2": Input(8, E5M2, True),
    "e3m2": Input(8, E3M2, True, 2), "e2m3": Input(8, E2M3, True, 2), "e2m1": Input(8, E2M1, True, 2),
    "e2m1x2": Input(4, E2M1, True),  # two in each byte
    "u8": Input(8), "s8": Input(8), "u4": Input(4), "s4": Input(4),
    "b1": Input(32),  # taken a word at a time
}  # fmt: skip
DEEPEST = 128  # slots, as in a sparse product of 4-bit integers

# Exponents that stand for no number. That of a product with an infinity or a NaN in it is always far above the rest.
ZERO, ABSENT, SPECIAL = -4000, -4001, 10000


@inlined
def _decode_float(
    words: Ints, part: int, values: Ptr[Ints], exponents: Ptr[Ints], index: int, *, kind: str, fraction: int, bias: int
) -> None:
    """Gives a float's bits, and the exponent that the tensor core sees, for which subnormals are not normalised."""
    code = words << 32 - (part + 1) * INPUTS[kind].bits + INPUTS[kind].padding
    size = (code & 0x7FFFFFFF) >> 31 - INPUTS[kind].format.exponent_bits - fraction
    exponent = larger(size >> fraction, Ints(1)) - bias
    special = size > INPUTS[kind].format.largest_finite
    if bias == 127:
        magnitude = size << 23 - fraction
    else:
        significand = size - (exponent + bias - 1 << fraction)
        magnitude = as_ints(Floats(significand) * as_floats(exponent + 127 - fraction << 23))
        magnitude = where(special, size << 23 - fraction | 0x7F800000, magnitude)
    values[index] = magnitude | code & -0x80000000
    exponents[index] = where(special, SPECIAL, where(size == 0, ZERO, exponent))


@inlined
def decode(words: Ints, part: int, values: Ptr[Ints], exponents: Ptr[Ints], index: int, *, kind: str) -> None:
    if INPUTS[kind].floating:
        _decode_float(
            words, part, values, exponents, index,
            kind=kind, fraction=INPUTS[kind].format.mantissa_bits, bias=INPUTS[kind].format.bias,
        )  # fmt: skip
    elif kind[0] == "u":
        values[index] = words >> part * INPUTS[kind].bits & (1 << INPUTS[kind].bits) - 1
    else:
        values[index] = words << 32 - (part + 1) * INPUTS[kind].bits >> 32 - INPUTS[kind].bits


@inlined
def by_word(target: Ptr[Ints], pair: int) -> None:
    """A pair of registers as four vectors over the 16 rows."""
    transpose(target.address, pair, rows=16, columns=4, bits=32)


@inlined
def slot_of(place: int, *, per_word: int) -> int:
    return place // (4 * per_word) * 4 * per_word + place % per_word * 4 + place // per_word % 4


@native
def spread_out(slots: Ptr[Ints], selectors: Ptr[Ints], absent: int, *, per_word: int, depth: int) -> None:
    """Moves a sparse matrix's elements to their places. Four bits say which two quarters of a chunk are stored."""
    stored = stack_array(Ints, DEEPEST // 2)
    for place in range(depth // 2):
        stored[place] = slots[slot_of(place, per_word=per_word)]
    unit = max(per_word // 4, 1)  # elements in a quarter; a 32-bit element fills two
    for place in range(depth):
        chunk = place // (2 if per_word == 1 else 4 * unit)
        chosen = selectors[chunk // 4] >> chunk % 4 * 4
        if per_word == 1:
            element = where(chosen & 2 == place % 2 * 2, stored[chunk], Ints(absent))
        else:
            first, quarter = chunk * 2 * unit + place % unit, place // unit % 4
            element = where(chosen >> 2 & 3 == quarter, stored[first + unit], Ints(absent))
            element = where(chosen & 3 == quarter, stored[first], element)
        slots[slot_of(place, per_word=per_word)] = element


@inlined
def unpack_left(
    registers: int, metadata: int, values: Ptr[Ints], exponents: Ptr[Ints], *, kind: str, depth: int, sparse: int
) -> None:
    """The metadata is a pair of registers in which each word holds the selectors of four chunks."""
    words = stack_array(Ints, 4)
    for pair in range(depth // INPUTS[kind].per_word // (8 if sparse else 4)):
        by_word(words, registers + pair * 256)
        for part in range(INPUTS[kind].per_word):
            for word in range(4):
                decode(
                    words[word], part, values, exponents, (pair * INPUTS[kind].per_word + part) * 4 + word, kind=kind
                )
    if sparse:
        by_word(words, metadata)
        spread_out(values, words, 0, per_word=INPUTS[kind].per_word, depth=depth)
        if INPUTS[kind].floating:
            spread_out(exponents, words, ABSENT, per_word=INPUTS[kind].per_word, depth=depth)


@inlined
def unpack_right(registers: int, values: Ptr[Ints], exponents: Ptr[Ints], *, kind: str, depth: int) -> None:
    """One tile. `right_index` finds an element in the result."""
    for register in range(depth // INPUTS[kind].per_word // 4):
        for part in range(INPUTS[kind].per_word):
            for half in range(2):
                index = (register * INPUTS[kind].per_word + part) * 2 + half
                decode(Ptr[Ints](registers)[register * 2 + half], part, values, exponents, index, kind=kind)


@inlined
def right_index(slot: int, column: int) -> int:
    return (slot >> 2) * 32 + column * 4 + (slot & 3)
