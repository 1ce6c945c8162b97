"""wmma. The language leaves the layout of its fragments open; these are the card's, from Turing on."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from vgpu.ir.attributes import Access
from vgpu.ir.demands import Category
from vgpu.ir.values import F64, S32, U32, U64, Type, Value, join
from vgpu.ptx.instructions import products
from vgpu.ptx.instructions.convergence import converge
from vgpu.ptx.instructions.mma import load_core_matrices
from vgpu.ptx.instructions.products import BITS, Shape, arithmetic, pack_sums, product_demand, shape_of, unpack_sums
from vgpu.ptx.operands import SPACES, Instruction
from vgpu.ptx.patterns import ROUNDINGS, Handler, instruction
from vgpu.ptx.syntax import Operand
from vgpu.ptx.tokens import Malformed

_USUAL, _FLOATS, _LAYOUTS = "m16n16k16 m8n32k16 m32n8k16", "f16 f32", "row col"
# Shapes, with the types of their inputs and of their sums
_FAMILIES = (
    (_USUAL, "f16 bf16 u8 s8", "f16 f32 s32"), ("m16n16k8", "tf32", "f32"), ("m8n8k4", "f64", "f64"),
    ("m8n8k32", "u4 s4", "s32"), ("m8n8k128", "b1", "s32"),
)  # fmt: skip
_HALF_REGISTERS = 8  # a fragment of halves always has so many, and repeats itself to fill them
Place = tuple[int, int]


def _transfers(syntax: str, operands: str, of_inputs: bool, **choices: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        for shapes, inputs, sums in _FAMILIES:
            instruction(
                f"wmma.{syntax}.sync{{.aligned}}.layout.shape{{.space}}.element", operands, Category.MEMORY,
                layout=_LAYOUTS, shape=shapes, space="global shared shared::cta",
                element=inputs if of_inputs else sums, **choices,
            )(handler)  # fmt: skip
        return handler

    return register


def _is_swapped(shape: Shape) -> bool:
    """The card multiplies the transposes, so that the left one has 16 rows."""
    return shape.m < shape.n


def _input_tiles(shape: Shape, matrix: str, bits: int) -> list[Place]:
    """For each register, which 8 rows of A or columns of B it holds, and which 16 bytes of the depth."""
    tiles, steps = (shape.m if matrix == "a" else shape.n) // 8, range(shape.k * bits // 128)
    if (matrix == "a") == _is_swapped(shape) or tiles == 1:
        return [(tile, step) for tile in range(tiles) for step in steps]
    return [(tile + half, step) for tile in range(0, tiles, 2) for step in steps for half in range(2)]


def _sum_place(shape: Shape, lane: int, index: int) -> Place:
    """The row and column of an element of C or D."""
    row, column = lane // 4 + (index & 2) * 4, lane % 4 * 2 + (index & 1)
    if shape.m == shape.n:
        return row, column + (index & 4) * 2
    row += (index & 4) * 4
    return (column, row) if _is_swapped(shape) else (row, column)


class _Matrix:
    """In memory. A place is a line, of which there is one for each stride, and a number of bytes along it."""

    def __init__(self, op: Instruction, start: Operand, stride: Value | None, line_length: int) -> None:
        converge(op)
        self._builder, self.space = op.builder, SPACES[op["space"]]
        self._start = op.address(start, self.space)
        elements = op.builder.constant(line_length, S32) if stride is None else stride
        self._pitch = elements.to(self._start.type) * BITS[op["element"]] >> 3

    def addresses(self, places: Sequence[Place]) -> Value:
        lines, offsets = (self._builder.by_lane(each, self._start.type) for each in zip(*places, strict=True))
        return self._start + lines * self._pitch + offsets


def _load_by_rows(op: Instruction, matrix: _Matrix, tiles: Sequence[Place], flipped: bool) -> list[Value]:
    registers = []
    for first in range(0, len(tiles), 4):
        some = [(step, tile) if flipped else (tile, step) for tile, step in tiles[first : first + 4]]
        rows = [(down * 8 + row, across * 16) for down, across in (some * 4)[:4] for row in range(8)]
        access = Access(matrix.space, 32, 4, alignment=4)
        registers += load_core_matrices(op, access, matrix.addresses(rows), len(some), flipped)
    return registers


def _load_by_elements(op: Instruction, matrix: _Matrix, tile: int, step: int, bits: int) -> Value:
    """One register of a matrix whose lines cross the depth."""
    count, parts = 32 // bits, []
    for part in range(count):
        places = [((step * 4 + lane % 4) * count + part, (tile * 8 + lane // 4) * bits // 8) for lane in range(32)]
        parts += op.builder.load(Access(matrix.space, bits), matrix.addresses(places))
    return join(*parts)


@_transfers("load.matrix", "raw, raw, s32?", of_inputs=True, matrix="a b")
def load_input(op: Instruction, d: Operand, source: Operand, stride: Value | None) -> None:
    shape, bits = shape_of(op), BITS[op["element"]]
    along_depth = (op["matrix"] == "a") == (op["layout"] == "row")
    matrix = _Matrix(op, source, stride, shape.k if along_depth else shape.m if op["matrix"] == "a" else shape.n)
    tiles = _input_tiles(shape, op["matrix"], bits)
    if bits == 64:
        places = [(lane // 4, lane % 4 * 8) if along_depth else (lane % 4, lane // 4 * 8) for lane in range(32)]
        registers = op.builder.load(Access(matrix.space, 64), matrix.addresses(places))
    elif along_depth or bits == 16:
        registers = _load_by_rows(op, matrix, tiles, not along_depth)
    elif bits >= 8:
        registers = [_load_by_elements(op, matrix, tile, step, bits) for tile, step in tiles]
    else:
        raise Malformed("with elements smaller than a byte, A must be in rows and B in columns")
    op.write_vector(d, registers * (_HALF_REGISTERS // len(registers) if op["element"] == "f16" else 1))


def _sum_accesses(op: Instruction, start: Operand, stride: Value | None) -> list[tuple[Access, Value]]:
    """Elements go in twos where they are neighbours."""
    shape, bits, by_rows = shape_of(op), BITS[op["element"]], op["layout"] == "row"
    matrix = _Matrix(op, start, stride, shape.n if by_rows else shape.m)
    access = Access(matrix.space, bits, 2 if by_rows != _is_swapped(shape) else 1, alignment=bits // 8)
    accesses = []
    for index in range(0, shape.m * shape.n // 32, access.count):
        places = [_sum_place(shape, lane, index) for lane in range(32)]
        if not by_rows:
            places = [(column, row) for row, column in places]
        accesses.append((access, matrix.addresses([(line, along * bits // 8) for line, along in places])))
    return accesses


@_transfers("load.c", "raw, raw, s32?", of_inputs=False)
def load_sums(op: Instruction, d: Operand, source: Operand, stride: Value | None) -> None:
    elements = [each for access in _sum_accesses(op, source, stride) for each in op.builder.load(*access)]
    if op["element"] == "f16":
        elements = [join(*elements[index : index + 2]) for index in range(0, len(elements), 2)]
    op.write_vector(d, elements)


@_transfers("store.d", "raw, raw, s32?", of_inputs=False)
def store_sums(op: Instruction, target: Operand, d: Operand, stride: Value | None) -> None:
    shape, bits = shape_of(op), BITS[op["element"]]
    register = U64 if bits == 64 else U32
    registers = op.read_vector(d, register, shape.m * shape.n * bits // 32 // register.bits)
    elements = [part for each in registers for part in each.split(Type("u", bits))]
    for index, (access, address) in enumerate(_sum_accesses(op, target, stride)):
        op.builder.store(access, address, elements[index * access.count : (index + 1) * access.count])


def _product(types: str, **choices: str) -> Callable[[Handler], Handler]:
    syntax = f"wmma.mma.sync{{.aligned}}.a_layout.b_layout.shape{types}"
    return instruction(syntax, "raw, raw, raw, raw", product_demand, a_layout=_LAYOUTS, b_layout=_LAYOUTS, **choices)


@_product(".d.c", shape=_USUAL, d=_FLOATS, c=_FLOATS)
@_product(".d.a.b.c", shape=_USUAL, d="f32", a="bf16", b="bf16", c="f32")
@_product(".d.a.b.c", shape="m16n16k8", d="f32", a="tf32", b="tf32", c="f32")
@_product(".d.a.b.c{.satfinite}", shape=_USUAL, d="s32", a="u8 s8", b="u8 s8", c="s32")
@_product(".d.a.b.c{.satfinite}", shape="m8n8k32", d="s32", a="u4 s4", b="u4 s4", c="s32")
@_product(".operation.popc.d.a.b.c", shape="m8n8k128", operation="and xor", d="s32", a="b1", b="b1", c="s32")
def multiply(op: Instruction, d: Operand, a: Operand, b: Operand, c: Operand) -> None:
    converge(op)
    shape, sides = shape_of(op), []
    for matrix, operand in (("a", a), ("b", b)):
        kind = op[matrix] or "f16"
        count = len(_input_tiles(shape, matrix, BITS[kind]))
        sides.append((kind, op.read_vector(operand, U32, _HALF_REGISTERS if kind == "f16" else count)[:count]))
    (left_kind, left), (right_kind, right) = reversed(sides) if _is_swapped(shape) else sides
    sums = unpack_sums(op.read_vector(c, U32, shape.m * shape.n * BITS[op["c"]] // 1024), op["c"])
    constants = arithmetic(op, left_kind, right_kind, "f32" if op["c"] == "f32" else op["d"], shape.k)
    if left_kind == "tf32":
        constants["group"] = 4  # the card takes two steps of m16n8k4
    if shape.m != shape.n:
        half = len(left) // 2
        upper = products.multiply(op, constants, left[:half], right, sums[:4])
        sums = upper + products.multiply(op, constants, left[half:], right, sums[4:])
    else:
        sums = (products.multiply_eight_rows if shape.m == 8 else products.multiply)(op, constants, left, right, sums)
    op.write_vector(d, pack_sums(sums, op["d"]))


@_product("{.rounding}.d.a.b.c", shape="m8n8k4", rounding=ROUNDINGS, **dict.fromkeys("dabc", "f64"))
def multiply_doubles(op: Instruction, d: Operand, a: Operand, b: Operand, c: Operand) -> None:
    converge(op)
    (left,), (right,) = op.read_vector(a, F64, 1), op.read_vector(b, F64, 1)
    op.write_vector(d, products.multiply_doubles(op, left, right, op.read_vector(c, F64, 2)))
