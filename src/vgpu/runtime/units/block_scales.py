"""Products in which each run of a row, and of a column, has a scale of its own.

The scaled runs and the sum so far are added as doubles, and the total is cut toward zero.
"""

from __future__ import annotations

from vgpu.native.functions import inlined, native, vectorized
from vgpu.native.intrinsics import double_from_bits, stack_array
from vgpu.native.types import F32, F64, U32, Ptr
from vgpu.native.vectors import Doubles, Floats, Ints, as_floats, as_ints, where
from vgpu.runtime.state import Strand
from vgpu.runtime.units.fragments import ABSENT, DEEPEST, INPUTS, right_index, slot_of, unpack_left, unpack_right
from vgpu.runtime.units.tensor_cores import NAN, load_sums, place_of_column, round_sum, store_sums

MOST_SCALES = 6
_DOUBLE_NAN = 0x7FF8 << 48


@native
def scale_of(code: int, is_power: int) -> float:
    """A byte as a power of two (ue8m0), or else as an e4m3 with no sign."""
    if is_power:
        return double_from_bits(_DOUBLE_NAN if code == 255 else code - 127 + 1023 << 52)
    size = code & 127
    if size < 8:
        return size * 2.0**-9
    return double_from_bits(_DOUBLE_NAN if size == 127 else size + (1023 - 7 << 3) << 49)


@inlined
def scaled_column(
    sums: Ptr[Floats], a: Ptr[Floats], a_exponents: Ptr[Ints], b: Ptr[F32],
    a_scales: Ptr[Doubles], b_scales: Ptr[F64], count: int, *, depth: int, per_word: int,
) -> None:  # fmt: skip
    total, length = Doubles(sums[0]), depth // count
    for run in range(count):
        products = Doubles(0.0)
        for place in range(run * length, (run + 1) * length):
            slot = slot_of(place, per_word=per_word)
            products += Doubles(where(a_exponents[slot] == ABSENT, 0.0, a[slot] * b[right_index(slot, 0)]))
        total += products * a_scales[run] * b_scales[run]
    result = round_sum(total, fraction=23)
    sums[0] = as_floats(where(result != result, NAN, as_ints(result)))


@vectorized
def multiply(
    strand: Strand, mask: int, a: Ptr[U32], metadata: Ptr[U32], b: Ptr[U32], c: Ptr[U32], scales: Ptr[U32],
    d: Ptr[U32], count: int, are_powers: int, *, left: str, right: str, depth: int, sparse: int,
) -> None:  # fmt: skip
    """A warp's tile. In the rows of `scales`, lane n has the bytes for row n, and then those for column n."""
    a_values, a_exponents = stack_array(Ints, DEEPEST), stack_array(Ints, DEEPEST)
    b_values, b_exponents = stack_array(Ints, DEEPEST // 2), stack_array(Ints, DEEPEST // 2)
    sums, a_scales, b_scales = stack_array(Ints, 8), stack_array(Doubles, MOST_SCALES), stack_array(F64, MOST_SCALES)
    unpack_left(a.address, metadata.address, a_values, a_exponents, kind=left, depth=depth, sparse=sparse)
    unpack_right(b.address, b_values, b_exponents, kind=right, depth=depth)
    load_sums(sums, c, 0, 1)
    for run in range(count):
        for row in range(16):
            Ptr[F64](a_scales.address)[run * 16 + row] = scale_of(scales[row] >> 8 * run & 255, are_powers)
    for column in range(8):
        for run in range(count):
            b_scales[run] = scale_of(scales[32 + column] >> 8 * run & 255, are_powers)
        scaled_column(
            Ptr[Floats](sums.address)[place_of_column(column) :], Ptr[Floats](a_values.address), a_exponents,
            Ptr[F32](b_values.address)[right_index(0, column) :], a_scales, b_scales, count,
            depth=depth, per_word=INPUTS[left].per_word,
        )  # fmt: skip
    store_sums(d, sums, 0)
