"""RDNA's matrix products, of 16 rows and columns. The layouts are those of the ISA manuals."""

from __future__ import annotations

from typing import NamedTuple

from vgpu.amdgpu import products
from vgpu.amdgpu.definitions import instruction
from vgpu.amdgpu.instructions import matrices, small_floats
from vgpu.amdgpu.instructions.matrices import BITS
from vgpu.amdgpu.isa import RDNA3
from vgpu.amdgpu.operands import Operation, half, with_half
from vgpu.amdgpu.products import Factor
from vgpu.ir.demands import Demand
from vgpu.ir.numerics.integers import saturate
from vgpu.ir.values import F16, S32, S64, U32, Value

_SIDE = 16


class _Form(NamedTuple):
    """What the name says."""

    result: str
    kinds: tuple[str, str]
    depth: int
    sparse: bool


def _form_of(name: str) -> _Form:
    _, family, result, shape, *kinds = name.split("_")
    return _Form(result, (kinds[0], kinds[-1]), int(shape.split("x")[2]), family == "swmmac")


def _demand(name: str) -> Demand:
    form = _form_of(name)
    return matrices.demand(_SIDE * _SIDE * form.depth, form.kinds[0], form.sparse)


def _places(op: Operation, kind: str, depth: int) -> list[tuple[int, int]]:
    """See `Factor`. On RDNA3, each group of 16 lanes holds the whole matrix.

    On RDNA4, stretches of the depth are dealt to two groups in turn. In a wave of 64, each lane then hands the second
    half of its registers to the lane 32 further on.
    """
    if op.wave.isa is RDNA3:
        return [(k, 0) for k in range(depth)]
    stretch, kept = depth // (4 if BITS[kind] == 16 else 2), depth // 2
    if op.wave.size == 64 and kept * BITS[kind] > 32:
        kept //= 2
    places = []
    for k in range(depth):
        turn, group = divmod(k // stretch, 2)
        handed_on, index = divmod(turn * stretch + k % stretch, kept)
        places.append((index, _SIDE * group + 32 * handed_on))
    return places


def _first_lanes(op: Operation) -> tuple[list[list[int]], list[list[int]]]:
    """Of the rows, then of the columns."""
    lanes, groups = range(op.wave.size), op.wave.size // _SIDE
    items = range(_SIDE // groups)
    if op.wave.isa is RDNA3:
        rows = [[(lane & -_SIDE) | (item * groups + lane // _SIDE) for lane in lanes] for item in items]
        return rows, [list(lanes) for _ in items]
    rows = [[item + (lane & 16) // 2 + (lane & 32) // 8 for lane in lanes] for item in items]
    return rows, [[lane % _SIDE for lane in lanes] for _ in items]


def _factor(op: Operation, index: int, kind: str, depth: int) -> Factor:
    """For floats, one modifier negates the even elements and another the odd ones. For integers, it means signed."""
    places = _places(op, kind, depth)
    count = max(places)[0] + 1
    negates = [(modifier >> index) & 1 for modifier in (op.i.neg, op.i.neg_hi)]
    elements = matrices.elements(op, op.i.sources[index], kind, count, signed=bool(negates[0]))
    if elements[0].type.floating:
        elements = [-each if negates[number % 2] else each for number, each in enumerate(elements)]
    return Factor(elements, places, _first_lanes(op)[index])


def _upper_half(op: Operation) -> int:
    """RDNA3 keeps each 16-bit sum in this half of a register of its own."""
    return (op.i.opsel >> 2) & 1


def _read_sums(op: Operation, form: _Form) -> list[Value]:
    operand, count = op.i.dst if form.sparse else op.i.src2, _SIDE * _SIDE // op.wave.size
    if BITS[form.result] == 32:
        return matrices.elements(op, operand, form.result, count)
    constant = op.constant(operand, U32 if form.result == "bf16" else F16)
    if constant is not None:
        codes = [constant >> (16 if form.result == "bf16" else 0)] * count
    elif op.wave.isa is RDNA3:
        codes = [half(word, _upper_half(op)).to(U32) for word in op.wave.words(operand, count)]
    else:
        codes = small_floats.unpacked(op.wave.words(operand, count // 2), 16, count)
    return [small_floats.decoded(op, code, form.result) for code in codes]


def _write_floats(op: Operation, sums: list[Value], kind: str) -> None:
    codes = [small_floats.encoded(op, each, kind) for each in sums]
    if BITS[kind] == 16 and op.wave.isa is RDNA3:
        olds = op.wave.words(op.i.dst, len(codes))
        matrices.write(op, [with_half(old, _upper_half(op), code) for old, code in zip(olds, codes, strict=True)])
    else:
        matrices.write(op, small_floats.packed(codes, BITS[kind]))


@instruction("v_wmma_* v_swmmac_*", _demand)
def multiply(op: Operation) -> None:
    i, form = op.i, _form_of(op.name)
    a = _factor(op, 0, form.kinds[0], form.depth // 2 if form.sparse else form.depth)
    b, c = _factor(op, 1, form.kinds[1], form.depth), _read_sums(op, form)
    if form.sparse:
        a = a._replace(selectors=matrices.selectors(op, len(a.elements), i.opsel & 3))
    if form.result != "i32":
        c = [abs(each) if i.neg_hi & 4 else each for each in c]
        c = [-each if i.neg & 4 else each for each in c]
        _write_floats(op, products.add_exact(op.builder, a, b, c, _SIDE), form.result)
    elif op.clamps:
        added = products.add_exact(op.builder, a, b, [each.like(0) for each in c], _SIDE)
        matrices.write(op, [saturate(x.to(S64) + y.to(S64), S32) for x, y in zip(c, added, strict=True)])
    else:
        matrices.write(op, products.add_exact(op.builder, a, b, c, _SIDE))
