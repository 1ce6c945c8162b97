"""The product of a matrix of 16 rows and tiles of 8 columns, rounded as tensor cores round.

Products are exact. A group of them and the sum so far are aligned to the largest exponent among them and cut toward
zero, then added exactly, and the total is rounded once. `fragments.py` describes the operands. The sums of a tile are
four registers: the pair with the even columns, then the pair with the odd ones.
"""

from __future__ import annotations

from vgpu.native.functions import cold, inlined, vectorized
from vgpu.native.intrinsics import fill_bytes, rarely, stack_array
from vgpu.native.types import F32, I32, U32, Ptr
from vgpu.native.vectors import (
    Doubles,
    Floats,
    Ints,
    any_lane,
    as_floats,
    as_ints,
    count_bits,
    keep_bits,
    larger,
    power_of_two,
    rounded,
    transpose,
    where,
)
from vgpu.runtime.state import Strand
from vgpu.runtime.units.fragments import (
    ABSENT,
    DEEPEST,
    INPUTS,
    SPECIAL,
    ZERO,
    by_word,
    right_index,
    unpack_left,
    unpack_right,
)

HALF_FRACTION = 10
NAN = 0x7FFFFFFF
_TILE_BYTES = 512
_EXPONENT_FIELD = 0x7FF << 52
_LOWEST_ALIGNMENT = -133
_SAFE = 90  # between these powers of two, and their inverses, float arithmetic is exact enough


@inlined
def _exponent_of(sum: Floats, *, fraction: int) -> Ints:
    size = as_ints(sum) & 0x7FFFFFFF
    exponent = larger((size >> 23) - 127, Ints(-14 if fraction == HALF_FRACTION else -126))
    return where(size == 0, ZERO, where(exponent == 128, SPECIAL, exponent))


@inlined
def round_sum(total: Doubles, *, fraction: int) -> Floats:
    """To a half, to nearest; or to more bits, toward zero."""
    if fraction == HALF_FRACTION:
        power = keep_bits(total, mask=_EXPONENT_FIELD)
        shifter = where(power < 2.0**-14, 2.0**-14, power) * (1.5 * 2.0 ** (52 - HALF_FRACTION))
        result = Floats(total + shifter - shifter)
        return where(as_floats(as_ints(result) & 0x7FFFFFFF) > 65504.0, result * 2.0**127, result)
    else:
        return Floats(keep_bits(total, mask=-1 << 52 - fraction))


@cold
def _add_group_in_doubles(
    sums: Ptr[Floats], a: Ptr[Floats], a_exponents: Ptr[Ints], b: Ptr[F32], b_exponents: Ptr[I32],
    *, group: int, kept: int, fraction: int,
) -> None:  # fmt: skip
    """`_add_group` for any exponents, infinities and NaNs."""
    top, plain = _exponent_of(sums[0], fraction=fraction), Doubles(sums[0])
    for slot in range(group):
        present = a_exponents[slot] != ABSENT
        top = where(present, larger(top, a_exponents[slot] + b_exponents[right_index(slot, 0)]), top)
        plain = where(present, plain + Doubles(a[slot]) * b[right_index(slot, 0)], plain)
    special = top > SPECIAL + ZERO - 1000
    top = where(special, 0, larger(top, Ints(_LOWEST_ALIGNMENT)))
    scale = power_of_two(kept - top)
    total = rounded(Doubles(sums[0]) * scale, function="trunc") + 0.0
    for slot in range(group):
        term = rounded(Doubles(a[slot]) * b[right_index(slot, 0)] * scale, function="trunc")
        total = where(a_exponents[slot] != ABSENT, total + term, total)
    total *= power_of_two(top - kept)
    if fraction != HALF_FRACTION:
        total = rounded(total * 2.0 ** (126 + fraction), function="trunc") * 2.0 ** -(126 + fraction) + 0.0
    result = where(special, Floats(plain), round_sum(total, fraction=fraction))
    sums[0] = as_floats(where(result != result, NAN, as_ints(result)))


@inlined
def _add_group(
    sums: Ptr[Floats], a: Ptr[Floats], a_exponents: Ptr[Ints], b: Ptr[F32], b_exponents: Ptr[I32],
    *, group: int, kept: int, fraction: int,
) -> None:  # fmt: skip
    """Adds a group of products to a column. `kept` bits survive below the largest exponent."""
    top = _exponent_of(sums[0], fraction=fraction)
    for slot in range(group):
        top = larger(top, a_exponents[slot] + b_exponents[right_index(slot, 0)])
    top = where(top < ZERO // 2, 0, top)
    if rarely(any_lane((top < -_SAFE) | (top > _SAFE))):
        _add_group_in_doubles(sums, a, a_exponents, b, b_exponents, group=group, kept=kept, fraction=fraction)
        return
    scale, products = as_floats(127 + kept - top << 23), Ints(0)
    for slot in range(group):
        products += Ints(a[slot] * b[right_index(slot, 0)] * scale)
    total = Doubles(products) + Doubles(Ints(sums[0] * scale))
    sums[0] = round_sum(total * Doubles(as_floats(top + 127 - kept << 23)), fraction=fraction)


@inlined
def load_sums(sums: Ptr[Ints], c: Ptr[U32], tile: int, accumulates: int) -> None:
    """Column `n` is vector `place_of_column(n)`."""
    if accumulates:
        by_word(sums, c.address + tile * _TILE_BYTES)
        by_word(Ptr[Ints](sums.address + 256), c.address + tile * _TILE_BYTES + 256)
    else:
        fill_bytes(sums.address, 0, _TILE_BYTES)


@inlined
def place_of_column(number: int) -> int:
    return (number & 1) * 4 + (number >> 1)


@inlined
def store_sums(d: Ptr[U32], sums: Ptr[Ints], tile: int) -> None:
    for pair in range(0, _TILE_BYTES, 256):
        transpose(d.address + tile * _TILE_BYTES + pair, sums.address + pair, rows=4, columns=16, bits=32)


@inlined
def float_column(
    sums: int, a: int, a_exponents: int, b: int, b_exponents: int, *, depth: int, group: int, kept: int, fraction: int
) -> None:
    for slot in range(0, depth, group):
        left, right = slot * 64, right_index(slot, 0) * 4
        _add_group(
            Ptr[Floats](sums), Ptr[Floats](a + left), Ptr[Ints](a_exponents + left),
            Ptr[F32](b + right), Ptr[I32](b_exponents + right), group=group, kept=kept, fraction=fraction,
        )  # fmt: skip


@inlined
def integer_column(sum: Ints, a: Ptr[Ints], b: Ptr[I32], *, depth: int, operation: str) -> Ints:
    products = Ints(0)
    for slot in range(depth):
        if operation == "and":
            products += count_bits(a[slot] & b[right_index(slot, 0)])
        elif operation == "xor":
            products += count_bits(a[slot] ^ b[right_index(slot, 0)])
        else:
            products += a[slot] * b[right_index(slot, 0)]
    total = sum + products
    if operation == "saturate":
        total = where((total ^ sum) & (total ^ products) < 0, sum >> 31 ^ 0x7FFFFFFF, total)
    return total


@vectorized
def multiply(
    strand: Strand, mask: int, a: Ptr[U32], metadata: Ptr[U32], b: Ptr[U32], c: Ptr[U32], d: Ptr[U32],
    tiles: int, accumulates: int, negates: int,
    *, left: str, right: str, depth: int, sparse: int, operation: str, group: int, kept: int, fraction: int,
) -> None:  # fmt: skip
    """Float sums travel as floats, whatever their `fraction`. The operation is add, saturate, or and or xor of bits."""
    a_values, a_exponents = stack_array(Ints, DEEPEST), stack_array(Ints, DEEPEST)
    b_values, b_exponents = stack_array(Ints, DEEPEST // 2), stack_array(Ints, DEEPEST // 2)
    sums = stack_array(Ints, 8)
    unpack_left(a.address, metadata.address, a_values, a_exponents, kind=left, depth=depth, sparse=sparse)
    if negates:
        for slot in range(depth):
            a_values[slot] ^= -0x80000000
    for tile in range(tiles):
        unpack_right(b.address + tile * depth * INPUTS[right].bits, b_values, b_exponents, kind=right, depth=depth)
        load_sums(sums, c, tile, accumulates)
        for column in range(8):
            place, offset = place_of_column(column), right_index(0, column) * 4
            if INPUTS[left].floating:
                float_column(
                    sums.address + place * 64, a_values.address, a_exponents.address,
                    b_values.address + offset, b_exponents.address + offset,
                    depth=depth, group=group, kept=kept, fraction=fraction,
                )  # fmt: skip
            else:
                elements = Ptr[I32](b_values.address + offset)
                sums[place] = integer_column(sums[place], a_values, elements, depth=depth, operation=operation)
        store_sums(d, sums, tile)
