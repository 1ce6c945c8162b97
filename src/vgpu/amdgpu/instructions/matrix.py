"""Matrix products: CDNA's MFMA and RDNA3's WMMA. Both ignore EXEC.

The layouts are those of the ISA manuals. Products are added to the accumulator one at a time, each with one rounding;
the manuals do not give the hardware's order.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from vgpu.amdgpu.definitions import instruction, type_named
from vgpu.amdgpu.instructions.convert import from_byte_float
from vgpu.amdgpu.instructions.packed import integer_fields
from vgpu.amdgpu.isa import CDNA3
from vgpu.amdgpu.operands import Operation, half, with_half
from vgpu.ir.demands import Category, Demand, MatrixProduct
from vgpu.ir.numerics.formats import BFLOAT, HALF, narrow, widen
from vgpu.ir.numerics.integers import saturate
from vgpu.ir.values import F32, F64, PRED, S32, S64, U8, U16, U32, Type, Value

_MFMA = re.compile(r"v_mfma_(\w32|f64)_(\d+)x\d+x(\d+)_?(?:\d+b_)?([a-z]+\d+)(?:_(fp8|bf8))?")
_WAVE = 64
_ELEMENT_BITS = {
    "f64": 64,
    "f32": 32,
    "xf32": 32,
    "f16": 16,
    "bf16": 16,
    "i8": 8,
    "iu8": 8,
    "fp8": 8,
    "bf8": 8,
    "iu4": 4,
}


def _elements(op: Operation, index: int, kind: str, count: int, signed: bool = True) -> list[Value]:
    """A lane's elements of a source, widened for the arithmetic."""
    operand, bits = op.i.sources[index], _ELEMENT_BITS[kind]
    constant = op.constant(operand, F64 if kind == "f64" else F32)
    if kind == "f64":
        return [(op.wave.pair(operand + 2 * n) if constant is None else constant).view(F64) for n in range(count)]
    words = op.wave.words(operand, count * bits // 32) if constant is None else [constant] * (count * bits // 32)
    if kind.endswith("f32"):
        return [(word & ~0x1FFF if kind == "xf32" else word).view(F32) for word in words]
    if bits == 16:
        return [widen(part, HALF if kind == "f16" else BFLOAT) for word in words for part in word.split(U16)]
    if kind in ("fp8", "bf8"):
        return [from_byte_float(part, kind) for word in words for part in word.split(U8)]
    return [field for word in words for field in integer_fields(word, bits, signed)]


def _from_lanes(op: Operation, value: Value, lanes: Sequence[int]) -> Value:
    return op.builder.permute(value, op.builder.by_lane(lanes, U32))


def _accumulate(total: Value, a: Value, b: Value) -> Value:
    return a.fma(b, total) if total.type.floating else total + (a * b).to(total.type)


def _write(op: Operation, results: list[Value]) -> None:
    words = [word for result in results for word in result.split(U32)]
    op.wave.write_words(op.i.dst, words, op.builder.constant(1, PRED))


class Layout(NamedTuple):
    """Several products of size x depth by depth x size, side by side."""

    size: int
    depth: int
    blocks: int
    run: int  # rows of the result that lie in consecutive registers

    @property
    def results(self) -> int:
        return self.blocks * self.size * self.size // _WAVE

    @property
    def inputs(self) -> int:
        return self.depth * self.size * self.blocks // _WAVE

    def input_lane(self, block: int, position: int, k: int) -> int:
        """Of row `position` of A, or of that column of B. The element is number `k % inputs` there."""
        return position + self.size * (block + self.blocks * (k // self.inputs))

    def result_place(self, item: int, lane: int) -> tuple[int, int]:
        """The block and the row. The column is `lane % size`."""
        group = lane // self.size
        if self.size == 4:
            return (group, item) if self.run == 4 else (group % 4, group // 4)
        block, item = divmod(item, self.size * self.size // _WAVE)
        return block, item % self.run + self.run * (group + _WAVE // self.size * (item // self.run))


def _layout(size: int, depth: int, kind: str, name: str) -> Layout:
    if kind == "f64":
        return Layout(size, depth, blocks=4 if size == 4 else 1, run=1)
    in_a_lane = {"f32": 1, "xf32": 2, "bf16": 4 if name.endswith(("_1k", "_bf16")) else 2}.get(kind, 4)
    return Layout(size, depth, blocks=max(_WAVE * in_a_lane // (size * depth), 1), run=4)


class _MfmaForm(NamedTuple):
    """What the name says."""

    result: Type
    left: str
    right: str
    layout: Layout


def _mfma_form(name: str) -> _MfmaForm:
    match = _MFMA.match(name)
    assert match
    result, size, depth, left, right = match.groups()
    return _MfmaForm(type_named(result), left, right or left, _layout(int(size), int(depth), left, name))


def _swizzled(pattern: int, lane: int) -> int:
    """BLGP: the lane whose elements of B a lane uses."""
    if pattern >= 4:
        return lane % 16 + 16 * (pattern - 4)
    return (lane, lane % 32, lane % 32 + 32, (lane + 16) % 64)[pattern]


def _demand(multiply_adds: int, kind: str) -> Demand:
    return Demand(Category.MATRIX, product=MatrixProduct(multiply_adds, _ELEMENT_BITS[kind]), is_machine_code=True)


def _mfma_demand(name: str) -> Demand:
    form = _mfma_form(name)
    size, depth, blocks, _ = form.layout
    return _demand(blocks * size * size * depth, form.left)


def _wmma_demand(name: str) -> Demand:
    return _demand(16 * 16 * 16, name.split("_")[-1])


@instruction("v_mfma_*", _mfma_demand)
def mfma(op: Operation) -> None:
    type, left_kind, right_kind, layout = _mfma_form(op.name)
    i = op.i
    a, b = _elements(op, 0, left_kind, layout.inputs), _elements(op, 1, right_kind, layout.inputs)
    c = [each.view(type) for each in _elements(op, 2, "f64" if type == F64 else "f32", layout.results)]
    broadcast, swizzle = (1 << i.cbsz) - 1, i.blgp
    if type == F64:
        negated = i.blgp if op.wave.isa is CDNA3 else 0  # there the field has a bit for each source
        broadcast = swizzle = 0
        a, b, c = ([-each if (negated >> bit) & 1 else each for each in source] for bit, source in enumerate((a, b, c)))
    for item in range(layout.results):
        places = [layout.result_place(item, lane) for lane in range(_WAVE)]
        for k in range(layout.depth):
            rows = [layout.input_lane((block & ~broadcast) | (i.abid & broadcast), row, k) for block, row in places]
            columns = [layout.input_lane(block, lane % layout.size, k) for lane, (block, _) in enumerate(places)]
            left = _from_lanes(op, a[k % layout.inputs], rows)
            right = _from_lanes(op, b[k % layout.inputs], [_swizzled(swizzle, lane) for lane in columns])
            c[item] = _accumulate(c[item], left, right)
    _write(op, c)


def _with_signs(op: Operation, source: int, elements: list[Value]) -> list[Value]:
    """One modifier negates a source's even elements, and another its odd ones."""
    negates = [(modifier >> source) & 1 for modifier in (op.i.neg, op.i.neg_hi)]
    return [-each if negates[index % 2] else each for index, each in enumerate(elements)]


@instruction("v_wmma_*", _wmma_demand)
def wmma(op: Operation) -> None:
    """Each group of 16 lanes holds all of A by rows and all of B by columns, and computes its own rows."""
    i, size, result_kind, kind = op.i, op.wave.size, op.words[2], op.words[4]
    groups, upper = size // 16, (i.opsel >> 2) & 1
    a, b = (_elements(op, index, kind, 16, bool((i.neg >> index) & 1)) for index in (0, 1))
    c = _elements(op, 2, "f32", 16 // groups)
    format = {"f16": HALF, "bf16": BFLOAT}.get(result_kind)
    if result_kind == "i32":
        c = [each.view(S32).to(S64 if op.clamps else S32) for each in c]
    else:
        c = [widen(half(each, upper), format) for each in c] if format else c
        a, b = _with_signs(op, 0, a), _with_signs(op, 1, b)
        c = [abs(each) if i.neg_hi & 4 else each for each in c]
        c = [-each if i.neg & 4 else each for each in c]
    for item in range(len(c)):
        rows = [(lane & -16) | (item * groups + lane // 16) for lane in range(size)]
        for k in range(16):
            c[item] = _accumulate(c[item], _from_lanes(op, a[k], rows), b[k])
    if format:
        c = [with_half(op.wave.word(i.dst + n), upper, narrow(each, format)) for n, each in enumerate(c)]
    _write(op, [saturate(each, Type("s", 32)) if result_kind == "i32" else each for each in c])
