"""CDNA's matrix products: dense, sparse and scaled. The layouts are those of the ISA manuals."""

from __future__ import annotations

import re
from typing import NamedTuple

from vgpu.amdgpu import products
from vgpu.amdgpu.definitions import instruction
from vgpu.amdgpu.instructions import matrices
from vgpu.amdgpu.instructions.matrices import BITS
from vgpu.amdgpu.isa import VECTOR
from vgpu.amdgpu.operands import FLOAT_CONSTANTS, Operation
from vgpu.amdgpu.products import Factor
from vgpu.errors import Unsupported
from vgpu.ir.demands import Category, Demand
from vgpu.ir.numerics.formats import from_scale
from vgpu.ir.values import F32, U32, Value

_NAME = re.compile(r"v_(mfma|smfmac)(?:_scale)?_(\w32|f64)_(\d+)x\d+x(\d+)_?(?:\d+b_)?([a-z]+\d+)(?:_(fp8|bf8))?")
_WAVE = 64
_MIXED = "f8"  # how f8f6f4 starts, whose modifiers choose the formats
_MIXED_KINDS = ("fp8", "bf8", "fp6", "bf6", "fp4")
_LONGEST_STRETCH = 128  # bits of a lane that are neighbours along the depth, with elements of a byte or more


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

    def places(self, kind: str) -> list[tuple[int, int]]:
        """See `Factor`. Stretches of the depth are dealt to the groups of lanes in turn."""
        stretch = self.inputs if BITS[kind] < 8 else min(self.inputs, _LONGEST_STRETCH // BITS[kind])
        lanes = self.size * self.blocks
        dealt = (divmod(k // stretch, _WAVE // lanes) for k in range(self.depth))
        return [(turn * stretch + k % stretch, group * lanes) for k, (turn, group) in enumerate(dealt)]

    def result_place(self, item: int, lane: int) -> tuple[int, int]:
        """The block and the row. The column is `lane % size`."""
        group = lane // self.size
        if self.size == 4:
            return (group, item) if self.run == 4 else (group % 4, group // 4)
        block, item = divmod(item, self.size * self.size // _WAVE)
        return block, item % self.run + self.run * (group + _WAVE // self.size * (item // self.run))

    def first_lanes(self, broadcast: int = 0, chosen_block: int = 0) -> tuple[list[list[int]], list[list[int]]]:
        """Of the rows, then of the columns. The bits in `broadcast` of a row's block are those of the chosen one."""
        places = [[self.result_place(item, lane) for lane in range(_WAVE)] for item in range(self.results)]
        fixed = chosen_block & broadcast
        rows = [[row + self.size * ((block & ~broadcast) | fixed) for block, row in each] for each in places]
        columns = [[lane % self.size + self.size * block for lane, (block, _) in enumerate(each)] for each in places]
        return rows, columns


def _layout(size: int, depth: int, kind: str, name: str) -> Layout:
    if kind == "f64":
        return Layout(size, depth, blocks=4 if size == 4 else 1, run=1)
    in_a_lane = {"f32": 1, "xf32": 2, "bf16": 4 if name.endswith(("_1k", "_bf16")) else 2}.get(kind, 4)
    return Layout(size, depth, blocks=max(_WAVE * in_a_lane // (size * depth), 1), run=4)


class Form(NamedTuple):
    """What the name says."""

    result: str
    left: str
    right: str
    layout: Layout
    sparse: bool


def form_of(name: str) -> Form:
    match = _NAME.match(name)
    assert match
    family, result, size, depth, left, right = match.groups()
    left = "fp8" if left == _MIXED else left
    return Form(result, left, right or left, _layout(int(size), int(depth), left, name), family == "smfmac")


def _demand(name: str) -> Demand:
    form = form_of(name)
    size, depth, blocks, _ = form.layout
    return matrices.demand(blocks * size * size * depth, form.left, form.sparse)


def _factor(op: Operation, operand: int, kind: str, layout: Layout, first_lanes: list[list[int]]) -> Factor:
    return Factor(matrices.elements(op, operand, kind, layout.inputs), layout.places(kind), first_lanes)


def _swizzled(pattern: int, lane: int) -> int:
    """BLGP: the lane whose elements of B a lane uses."""
    if pattern >= 4:
        return lane % 16 + 16 * (pattern - 4)
    return (lane, lane % 32, lane % 32 + 32, (lane + 16) % 64)[pattern]


@instruction("v_mfma_*", _demand)
def dense(op: Operation) -> None:
    if op.name.endswith("f8f6f4"):
        return _mixed(op)
    result, left, right, layout, _ = form_of(op.name)
    i, builder = op.i, op.builder
    rows, columns = layout.first_lanes(0 if result == "f64" else (1 << i.cbsz) - 1, i.abid)
    if max(map(max, rows)) >= layout.size * layout.blocks:
        raise Unsupported("a broadcast from a block that it does not have")
    a, b = _factor(op, i.src0, left, layout, rows), _factor(op, i.src1, right, layout, columns)
    c = matrices.elements(op, i.src2, result, layout.results)
    if result == "f64":
        negated = i.blgp if op.wave.isa.extends_cdna3 else 0  # there the field has a bit for each source
        for bit, source in enumerate((a.elements, b.elements, c)):
            source[:] = [-each if (negated >> bit) & 1 else each for each in source]
    elif i.blgp:
        lanes = builder.by_lane([_swizzled(i.blgp, lane) for lane in range(_WAVE)], U32)
        b.elements[:] = [builder.permute(each, lanes) for each in b.elements]
    is_shallow = layout.size == 4 or BITS[left] >= 32
    sums = products.add_fused(builder, a, b, c) if is_shallow else products.add_exact(builder, a, b, c, layout.size)
    matrices.write(op, sums)


def _scale(op: Operation, index: int) -> Value | None:
    if (scales := op.i.scales) is None:
        return None
    operand = scales.sources[index]
    if operand in FLOAT_CONSTANTS:
        return from_scale((op.plain(operand, F32) >> 23) & 255)
    if operand < VECTOR:
        raise Unsupported("a scale that is neither a vector register nor a float")
    byte = ((scales.opsel >> index) & 1) | (((scales.opsel_hi >> index) & 1) << 1)
    return from_scale((op.wave.word(operand) >> (8 * byte)) & 255)


def _mixed(op: Operation) -> None:
    i, layout = op.i, form_of(op.name).layout
    if max(i.cbsz, i.blgp) >= len(_MIXED_KINDS):
        raise Unsupported("a format that is reserved")
    rows, columns = layout.first_lanes()
    a = _factor(op, i.src0, _MIXED_KINDS[i.cbsz], layout, rows)._replace(scale=_scale(op, 0))
    b = _factor(op, i.src1, _MIXED_KINDS[i.blgp], layout, columns)._replace(scale=_scale(op, 1))
    c = matrices.elements(op, i.src2, "f32", layout.results)
    matrices.write(op, products.add_exact(op.builder, a, b, c, layout.size))


@instruction("v_mfma_ld_scale_b32", Category.CONTROL)
def load_scales(op: Operation) -> None:
    """It is no product, whatever its name. The decoder joins it to the one that follows."""
    raise Unsupported("")


@instruction("v_smfmac_*", _demand)
def sparse(op: Operation) -> None:
    result, left, right, layout, _ = form_of(op.name)
    i, stored = op.i, layout._replace(depth=layout.depth // 2)
    rows, columns = layout.first_lanes()
    selectors = matrices.selectors(op, stored.inputs, 0 if i.cbsz & 3 else i.abid)
    a = _factor(op, i.src0, left, stored, rows)._replace(selectors=selectors)
    b = _factor(op, i.src1, right, layout, columns)
    c = matrices.elements(op, i.dst, result, layout.results)
    matrices.write(op, products.add_exact(op.builder, a, b, c, layout.size))
