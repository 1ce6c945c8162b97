"""The sums of a matrix product, once an instruction has said in which register and lane each element lies.

Products are added to the accumulator one at a time, each with one rounding. The manuals do not give a card's order.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from vgpu.ir.builder import Builder, Results
from vgpu.ir.values import U32, Value
from vgpu.native.functions import NativeFunction, vectorized
from vgpu.native.types import F32, I32, Ptr
from vgpu.native.vectors import WIDTH, Doubles, Floats, Ints
from vgpu.runtime.state import Strand

SCALED_BLOCK = 32  # places along the depth that share a scale


class Factor(NamedTuple):
    """The left matrix by rows, or the right one by columns."""

    elements: list[Value]  # each lane's
    places: list[tuple[int, int]]  # along the depth: which element, and how many lanes after the first
    first_lanes: list[list[int]]  # of the row or column that each sum uses, by its register and lane
    selectors: Sequence[Value] = ()  # of a sparse matrix: for each element, its place among four
    scale: Value | None = None  # a row's blocks have theirs in consecutive groups of lanes


def add_fused(builder: Builder, left: Factor, right: Factor, sums: list[Value]) -> list[Value]:
    """For shallow products, of any type and shape."""

    def element(factor: Factor, item: int, k: int) -> Value:
        index, step = factor.places[k]
        lanes = [lane + step for lane in factor.first_lanes[item]]
        return builder.permute(factor.elements[index], builder.by_lane(lanes, U32))

    totals = []
    for item, total in enumerate(sums):
        for k in range(len(left.places)):
            a, b = element(left, item, k), element(right, item, k)
            total = a.fma(b, total) if total.type.floating else total + a * b
        totals.append(total)
    return totals


def add_exact(builder: Builder, left: Factor, right: Factor, sums: list[Value], size: int) -> list[Value]:
    """For elements whose products fit in 32 bits, in matrices of `size` rows, a multiple of 16. It is one call."""
    wave = builder.warp_size

    def table(factor: Factor) -> list[Value]:
        numbers = [lane for lanes in factor.first_lanes for lane in lanes[::WIDTH]]
        numbers += [index * wave + step for index, step in factor.places]
        numbers += [0] * (-len(numbers) % wave)
        return [builder.by_lane(numbers[start : start + wave], U32) for start in range(0, len(numbers), wave)]

    runs, depth = len(sums) * wave // WIDTH, len(left.places)
    if left.scale is not None and right.scale is not None:
        function, extras = (
            NativeFunction.of(_add_scaled, runs=runs, depth=depth, size=size),
            [[left.scale], [right.scale]],
        )
    else:
        floating, sparse = sums[0].type.floating, bool(left.selectors)
        function = NativeFunction.of(_add, runs=runs, depth=depth, floating=floating, sparse=sparse)
        extras = [list(left.selectors) or sums[:1]]
    operands = left.elements, table(left), right.elements, table(right), *extras, sums
    return builder.native(function, *operands, Results(sums[0].type, len(sums)))


# A run is 16 lanes of one register of sums, which lie in one row. A table says where each run's row or columns start
# among the elements, and then what each place along the depth adds to that.


@vectorized
def _add(
    strand: Strand, mask: int, a: Ptr[I32], a_table: Ptr[I32], b: Ptr[I32], b_table: Ptr[I32], selectors: Ptr[I32],
    c: Ptr[I32], d: Ptr[I32], *, runs: int, depth: int, floating: int, sparse: int,
) -> None:  # fmt: skip
    for run in range(runs):
        whole, total = Ptr[Ints](c.address)[run], Ptr[Floats](c.address)[run]
        for k in range(depth):
            left, place = a_table[run] + a_table[runs + k], k
            if sparse:
                place = k // 2 * 4 + selectors[left]
            right = b[b_table[run] + b_table[runs + place] :].address
            if floating:
                total += Ptr[Floats](right)[0] * Ptr[F32](a.address)[left]
            else:
                whole += Ptr[Ints](right)[0] * a[left]
        if floating:
            Ptr[Floats](d.address)[run] = total
        else:
            Ptr[Ints](d.address)[run] = whole


@vectorized
def _add_scaled(
    strand: Strand, mask: int, a: Ptr[F32], a_table: Ptr[I32], b: Ptr[F32], b_table: Ptr[I32], a_scales: Ptr[F32],
    b_scales: Ptr[F32], c: Ptr[F32], d: Ptr[F32], *, runs: int, depth: int, size: int,
) -> None:  # fmt: skip
    """Each block is summed by itself, then scaled, then added."""
    for run in range(runs):
        row, columns, total = a_table[run], b_table[run], Ptr[Floats](c.address)[run]
        for block in range(depth // SCALED_BLOCK):
            part = Floats(0.0)
            for k in range(runs + block * SCALED_BLOCK, runs + (block + 1) * SCALED_BLOCK):
                part += Ptr[Floats](b[columns + b_table[k] :].address)[0] * a[row + a_table[k]]
            scales = Doubles(Ptr[Floats](b_scales[columns + block * size :].address)[0]) * a_scales[row + block * size]
            total = Floats(Doubles(total) + Doubles(part) * scales)
        Ptr[Floats](d.address)[run] = total
