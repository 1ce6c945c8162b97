"""mma, and the instructions that move its fragments: ldmatrix, stmatrix and movmatrix."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from vgpu.ir.attributes import Access
from vgpu.ir.builder import Results
from vgpu.ir.demands import Category, Demand, MatrixProduct
from vgpu.ir.numerics.formats import widen
from vgpu.ir.spaces import Space
from vgpu.ir.values import F16, F32, F64, U8, U16, U32, Value, join, select
from vgpu.native.functions import NativeFunction
from vgpu.ptx.instructions import products
from vgpu.ptx.instructions.convergence import converge
from vgpu.ptx.instructions.floats import FLOAT_NAN
from vgpu.ptx.instructions.products import BITS, arithmetic, pack_sums, product_demand, shape_of, unpack_sums
from vgpu.ptx.operands import SPACES, Instruction
from vgpu.ptx.patterns import ROUNDINGS, Handler, instruction
from vgpu.ptx.syntax import Operand
from vgpu.runtime.units import core_matrices
from vgpu.runtime.units.fragments import INPUTS

_FLOATS, _BYTES, _NIBBLES, _FP8 = "f16 f32", "u8 s8", "u4 s4", "e4m3 e5m2"
# The inputs, the sums, and the dense and sparse shapes
_FAMILIES = (
    ("f16", _FLOATS, "m16n8k8 m16n8k16", "m16n8k16 m16n8k32"),
    ("bf16", "f32", "m16n8k8 m16n8k16", "m16n8k16 m16n8k32"),
    ("tf32", "f32", "m16n8k4 m16n8k8", "m16n8k8 m16n8k16"),
    (_FP8, _FLOATS, "m16n8k16 m16n8k32", "m16n8k64"),
    (_BYTES, "s32", "m8n8k16 m16n8k16 m16n8k32", "m16n8k32 m16n8k64"),
    (_NIBBLES, "s32", "m8n8k32 m16n8k32 m16n8k64", "m16n8k64 m16n8k128"),
)
_OPERANDS = "raw, raw, raw, raw"


def _four_products(modifiers: dict[str, str]) -> Demand:
    return Demand(Category.MATRIX, product=MatrixProduct(4 * 8 * 8 * 4, input_bits=16))


def _families(handler: Handler) -> Handler:
    for inputs, sums, dense, sparse in _FAMILIES:
        types = {"d": sums, "a": inputs, "b": inputs, "c": sums}
        rest = ".sync.aligned.shape.row.col" + "{.satfinite}" * (sums == "s32") + ".d.a.b.c"
        instruction(f"mma{rest}", _OPERANDS, product_demand, shape=dense, **types)(handler)
        instruction(
            f"mma.sp{rest}",
            f"{_OPERANDS}, b32, u32",
            product_demand,
            shape=sparse,
            sp="sp sp::ordered_metadata",
            **types,
        )(handler)
    return handler


def _as_halves(word: Value, part: int, kind: str) -> Value:
    """Two of a word's four 8-bit floats."""
    return join(*(widen(code, INPUTS[kind].format).to(F16) for code in word.split(U8)[2 * part : 2 * part + 2]))


def _multiply_as_halves(
    op: Instruction, a: Sequence[Value], b: Sequence[Value], addends: Sequence[Value], metadata: Sequence[Value]
) -> list[Value]:
    """Hopper's mma has no 8-bit floats. It sums two products of halves from zero, and adds C by itself."""
    builder, lane = op.builder, op.builder.lane()
    constants = arithmetic(op, "f16", "f16", op["d"], shape_of(op).k // 2, bool(metadata))
    sums = [builder.constant(0, U32)] * 4
    for part in range(2):
        right = [_as_halves(word, part, op["b"]) for word in b]
        selectors = []
        if metadata:  # the even chunks go first, then the odd ones
            words = [builder.permute(word, lane & ~1 | part) for word in b]
            right = [
                select((lane & 1).eq(0), _as_halves(each, 0, op["b"]), _as_halves(each, 1, op["b"])) for each in words
            ]
            for row in metadata:
                low, high = (builder.permute(row, lane & ~3 | lane * 2 & 2 | odd) >> 4 * part for odd in range(2))
                selectors.append(low & 15 | low >> 4 & 0xF0 | (high & 15) << 8 | high << 4 & 0xF000)
        sums = products.multiply(op, constants, [_as_halves(word, part, op["a"]) for word in a], right, sums, selectors)
    return [
        (each.view(F32) + addend.view(F32)).canonical(FLOAT_NAN) for each, addend in zip(sums, addends, strict=True)
    ]


@_families
@instruction(
    "mma.sync.aligned.shape.row.col.d.a.b.c.operation.popc",
    _OPERANDS, product_demand,
    shape="m8n8k128 m16n8k128 m16n8k256",
    d="s32", a="b1", b="b1", c="s32",
    operation="and xor",
)  # fmt: skip
def multiply(op: Instruction, d: Operand, a: Operand, b: Operand, c: Operand, *sparsity: Value) -> None:
    converge(op)
    m, n, k = shape_of(op)
    bits = BITS[op["a"]]
    constants = arithmetic(op, op["a"], op["b"], op["d"], k, bool(sparsity))
    stored_depth = k // 2 if sparsity else k
    left = op.read_vector(a, U32, m * stored_depth * bits // 1024)
    right = op.read_vector(b, U32, n * k * bits // 1024)
    sums = unpack_sums(op.read_vector(c, U32, m * n * BITS[op["c"]] // 1024), op["c"])
    if m == 8:
        sums = products.multiply_eight_rows(op, constants, left, right, sums)
    else:
        metadata = sparsity and products.row_metadata(op, sparsity[0], op.constant(sparsity[1]), op["a"], k)
        if op["a"] in _FP8 and 90 <= op.target.capability < 100:
            sums = _multiply_as_halves(op, left, right, sums, metadata)
        else:
            sums = products.multiply(op, constants, left, right, sums, metadata)
    op.write_vector(d, pack_sums(sums, op["d"]))


@instruction(
    "mma.sync.aligned.shape.row.col{.rounding}.d.a.b.c",
    _OPERANDS,
    product_demand,
    shape="m8n8k4 m16n8k4 m16n8k8 m16n8k16",
    rounding=ROUNDINGS,
    **dict.fromkeys("dabc", "f64"),
)
def multiply_doubles(op: Instruction, d: Operand, a: Operand, b: Operand, c: Operand) -> None:
    converge(op)
    m, _, k = shape_of(op)
    left, right, sums = (
        op.read_vector(a, F64, m * k // 32),
        op.read_vector(b, F64, k // 4),
        op.read_vector(c, F64, m // 4),
    )
    for index, each in enumerate(left):
        step, half = divmod(index, m // 8)
        sums[2 * half : 2 * half + 2] = products.multiply_doubles(op, each, right[step], sums[2 * half : 2 * half + 2])
    op.write_vector(d, sums)


def _place_in_quad_pair(lane: int, index: int, type: str) -> tuple[int, int]:
    """The row and column of a sum of m8n8k4."""
    upper = lane // 16 * 4
    if type == "f16":
        return lane % 4 + upper, index
    return (lane & 1) + (index & 2) + upper, (index & 4) + (lane & 2) + (index & 1)


def _from_quad_pair(op: Instruction, values: Sequence[Value], source: Callable[[int], tuple[int, int]]) -> Value:
    """Each lane takes the element that `source` names: a row of the 8 that its quad pair has, and an index."""
    builder, places = op.builder, [source(lane) for lane in range(32)]
    lanes = builder.by_lane([lane & 12 | row % 4 | row // 4 * 16 for lane, (row, _) in enumerate(places)], U32)
    result = builder.constant(0, U32)
    for index in sorted({index for _, index in places}):
        chosen = builder.by_lane([0xFFFFFFFF * (each == index) for _, each in places], U32)
        result |= builder.permute(values[index], lanes) & chosen
    return result.view(F32)


@instruction(
    "mma.sync.aligned.m8n8k4.a_layout.b_layout.d.a.b.c",
    _OPERANDS, _four_products,
    a_layout="row col",
    b_layout="row col",
    d=_FLOATS, a="f16", b="f16", c=_FLOATS,
)  # fmt: skip
def multiply_in_quad_pairs(op: Instruction, d: Operand, a: Operand, b: Operand, c: Operand) -> None:
    """Volta's shape: four products of 8 by 8 by 4. Later cards work it out with float arithmetic."""
    converge(op)
    left, right = (unpack_sums(op.read_vector(each, U32, 2), "f16") for each in (a, b))
    addends = unpack_sums(op.read_vector(c, U32, BITS[op["c"]] // 4), op["c"])

    def element(values: Sequence[Value], along_depth: bool, outer: Sequence[int], step: int) -> Value:
        if along_depth:
            return _from_quad_pair(op, values, lambda lane: (outer[lane], step))
        return _from_quad_pair(op, values, lambda lane: (outer[lane] & 4 | step, outer[lane] % 4))

    sums = []
    for index in range(8):
        rows, columns = zip(*(_place_in_quad_pair(lane, index, op["d"]) for lane in range(32)), strict=True)
        addend = addends[index].view(F32)
        if op["c"] != op["d"]:
            addend = _from_quad_pair(op, addends, list(zip(rows, columns, strict=True)).__getitem__)
        total = addend.like(-0.0 if op["d"] == "f16" else 0.0)
        for step in range(4):
            factor = element(left, op["a_layout"] == "row", rows, step)
            total = factor.fma(element(right, op["b_layout"] == "col", columns, step), total)
        sums.append((total + addend).canonical(FLOAT_NAN))
    op.write_vector(d, pack_sums(sums, op["d"]))


def row_guard(op: Instruction, count: int) -> Value | None:
    return None if count == 4 else op.builder.lane() < 8 * count


def load_core_matrices(op: Instruction, access: Access, address: Value, count: int, flipped: bool) -> list[Value]:
    """Up to four. Each lane's address is that of a row."""
    words = op.builder.load(access, address, row_guard(op, count))
    registers = op.builder.native(NativeFunction.of(core_matrices.from_rows, flipped=flipped), words, Results(U32, 4))
    return registers[:count]


_MATRICES = {"number": "x1 x2 x4", "space": "shared shared::cta"}


def rows_of(op: Instruction, place: Operand) -> tuple[Access, Value, int]:
    """How the lanes reach their rows, and how many eights of rows there are."""
    converge(op)
    access = Access(SPACES[op["space"]], 32, 4)
    address, count = op.address(place, access.space), int(op["number"][1]) * (2 if op["m16n16"] else 1)
    if access.space is Space.GENERIC:
        outside = ~op.builder.is_in(Space.SHARED, address) & (op.builder.lane() < 8 * count)
        op.builder.trap(f"{op.mnemonic} was given an address that is not in shared memory", outside, illegal=True)
    return access._replace(space=Space.SHARED), address.to(U32), count


@instruction("ldmatrix.sync.aligned.m8n8.number{.trans}{.space}.b16", "raw, raw", Category.MEMORY, **_MATRICES)
def load_matrices(op: Instruction, d: Operand, source: Operand) -> None:
    op.write_vector(d, load_core_matrices(op, *rows_of(op, source), bool(op["trans"])))


@instruction("stmatrix.sync.aligned.m8n8.number{.trans}{.space}.b16", "raw, raw", Category.MEMORY, **_MATRICES)
def store_matrices(op: Instruction, target: Operand, a: Operand) -> None:
    store_rows(op, target, a, NativeFunction.of(core_matrices.to_rows, flipped=bool(op["trans"])))


def store_rows(op: Instruction, target: Operand, a: Operand, function: NativeFunction) -> None:
    """The function turns four registers into each lane's row."""
    access, address, count = rows_of(op, target)
    registers = op.read_vector(a, U32, count) * (4 // count)
    op.builder.store(access, address, op.builder.native(function, registers, Results(U32, 4)), row_guard(op, count))


@instruction("movmatrix.sync.aligned.m8n8.trans.b16", "b32 = b32", Category.SHUFFLE)
def move_matrix(op: Instruction, a: Value) -> Value:
    converge(op)
    builder, lane = op.builder, op.builder.lane()
    words = [builder.permute(a, (lane % 4 * 2 + odd) * 4 + lane / 8) for odd in range(2)]
    return join(*((word >> (lane & 4) * 4).to(U16) for word in words))
