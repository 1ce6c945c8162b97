"""Vector comparisons, whose results are masks, and the scalar unit's comparisons of floats."""

from __future__ import annotations

from vgpu.amdgpu.definitions import formula, instruction, types_in
from vgpu.amdgpu.instructions.arithmetic import RELATIONS
from vgpu.amdgpu.operands import Operation
from vgpu.ir.attributes import FloatRelation
from vgpu.ir.demands import Category
from vgpu.ir.ops import FCMP
from vgpu.ir.values import PRED, U16, U32, Type, Value, select

_FLOAT_PREDICATES = {
    "lt": "olt", "eq": "oeq", "le": "ole", "gt": "ogt", "lg": "one", "ge": "oge", "o": "ord",
    "u": "uno", "nge": "ult", "nlg": "ueq", "ngt": "ule", "nle": "ugt", "neq": "une", "nlt": "uge",
}  # fmt: skip
_MANTISSA_BITS = {16: 10, 32: 23, 64: 52}


def _write_mask(op: Operation, result: Value) -> None:
    mask, wave = op.ballot(result), op.wave
    if op.words[1] == "cmp" or not wave.isa.is_rdna:
        wave.write(op.i.sdst, mask)
    if op.words[1] == "cmpx":
        wave.exec = mask


@formula("v_{cmp,cmpx}_{lt,eq,le,gt,ne,ge}_{i,u}{16,32,64}", "T T")
def compare_integers(op: Operation, a: Value, b: Value) -> None:
    _write_mask(op, RELATIONS[op.words[2]](a, b))


def _holds(op: Operation, a: Value, b: Value) -> Value:
    return a.apply(FCMP, b, attr=FloatRelation(_FLOAT_PREDICATES[op.words[2]]), result=PRED)


@formula(f"v_{{cmp,cmpx}}_{{{','.join(_FLOAT_PREDICATES)}}}_f{{16,32,64}}", "T T")
def compare_floats(op: Operation, a: Value, b: Value) -> None:
    _write_mask(op, _holds(op, a, b))


@formula(f"s_cmp_{{{','.join(_FLOAT_PREDICATES)}}}_f{{16,32}}", "T T", Category.SCALAR)
def compare_scalar_floats(op: Operation, a: Value, b: Value) -> None:
    op.wave.scc = _holds(op, a, b)


@instruction("v_{cmp,cmpx}_{f,t,tru}_{i,u,f}{16,32,64}", Category.SIMPLE)
def constant(op: Operation) -> None:
    _write_mask(op, op.builder.constant(op.words[2] != "f", PRED))


@instruction("v_{cmp,cmpx}_class_{f16,f32,f64}", Category.SIMPLE)
def classify(op: Operation) -> None:
    """The mask's bits: signalling NaN, quiet NaN, then from minus infinity up to plus infinity."""
    type = types_in(op.name)[0]
    bits, mantissa_bits = op.source_bits(0, type), _MANTISSA_BITS[type.bits]
    classes = op.source(1, U16 if type.bits == 16 else U32).to(U32)
    sign = 1 << (type.bits - 1)
    size, infinity = bits & (sign - 1), sign - (1 << mantissa_bits)
    rank = size.ne(0).to(U32) + (size >= 1 << mantissa_bits).to(U32) + size.eq(infinity).to(U32)
    number = select(bits.view(Type("s", type.bits)) < 0, 5 - rank, 6 + rank)
    position = select(size > infinity, ((size >> (mantissa_bits - 1)) & 1).to(U32), number)
    _write_mask(op, ((classes >> position) & 1).ne(0))
