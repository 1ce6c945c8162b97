"""Comparisons and selections."""

from __future__ import annotations

from vgpu.ir.attributes import FloatRelation
from vgpu.ir.demands import Category
from vgpu.ir.numerics.floats import flush_subnormal
from vgpu.ir.numerics.formats import BFLOAT, HALF, widen
from vgpu.ir.ops import FCMP
from vgpu.ir.values import PRED, U16, U32, Value, join, select
from vgpu.ptx.operands import Instruction
from vgpu.ptx.patterns import BITS, INTEGERS, LOGIC, SIGNED, UNSIGNED, Handler, formula

ORDERINGS = "eq ne lt le gt ge"
_UNSIGNED_SPELLINGS = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
_FLOAT_TESTS = {
    **{test: FloatRelation(f"o{test}") for test in ORDERINGS.split()},
    **{f"{test}u": FloatRelation(f"u{test}") for test in ORDERINGS.split()},
    "num": FloatRelation.ORD,
    "nan": FloatRelation.UNO,
}
_ALL_FLOAT_TESTS = " ".join(_FLOAT_TESTS)
_COMBINATIONS = "and or xor"
_SELECTABLE = f"{BITS} {INTEGERS} f32 f64"
# The types that compare, with their tests, and whether they take .ftz.
_SCALARS = (
    (BITS, "eq ne", ""),
    (SIGNED, ORDERINGS, ""),
    (UNSIGNED, f"{ORDERINGS} lo ls hi hs", ""),
    ("f32 f16", _ALL_FLOAT_TESTS, "{.ftz}"),
    ("f64 bf16", _ALL_FLOAT_TESTS, ""),
)
_PAIRS = (("f16x2", _ALL_FLOAT_TESTS, "{.ftz}"), ("bf16x2", _ALL_FLOAT_TESTS, ""))
_ONE = {"f32": 0x3F800000, "f16": 0x3C00, "bf16": 0x3F80}


def holds(test: str, a: Value, b: Value) -> Value:
    if a.type.floating:
        return a.apply(FCMP, b, attr=_FLOAT_TESTS[test], result=PRED)
    return a.compare(_UNSIGNED_SPELLINGS.get(test, test), b)


def _comparable(op: Instruction, operand: Value) -> list[Value]:
    if "f16" not in op["type"]:
        return [flush_subnormal(operand) if op["ftz"] and operand.type.floating and operand.bits == 32 else operand]
    format = BFLOAT if op["type"].startswith("b") else HALF
    return [widen(format.flush(half) if op["ftz"] else half, format) for half in operand.split(U16)]


def _outcomes(op: Instruction, a: Value, b: Value) -> list[Value]:
    """One for each packed element."""
    return [holds(op["test"], x, y) for x, y in zip(_comparable(op, a), _comparable(op, b), strict=True)]


def _combined(op: Instruction, outcome: Value, other: Value | None) -> Value:
    return outcome if other is None else outcome.apply(LOGIC[op["combine"]], other)


def _declare(handler: Handler, syntax: str, result: str, /, **choices: str) -> None:
    """With and without a predicate to combine with."""
    formula(syntax, f"{result} = type, type", **choices)(handler)
    combining = syntax.replace(".test", ".test.combine")
    formula(combining, f"{result} = type, type, pred", combine=_COMBINATIONS, **choices)(handler)


def set_predicate(op: Instruction, a: Value, b: Value, other: Value | None = None) -> list[Value]:
    outcomes = _outcomes(op, a, b)
    if len(outcomes) == 1 and op.keeps_pair:
        outcomes.append(~outcomes[0])
    return [_combined(op, outcome, other) for outcome in outcomes]


def set_value(op: Instruction, a: Value, b: Value, other: Value | None = None) -> Value:
    outcomes = [_combined(op, outcome, other) for outcome in _outcomes(op, a, b)]
    element = U32 if op.type("result").bits == 32 * len(outcomes) else U16
    true = op.builder.constant(_ONE.get(op["result"].removesuffix("x2"), -1), element)
    return join(*(select(outcome, true, 0) for outcome in outcomes))


for _types, _tests, _ftz in _SCALARS + _PAIRS:
    _declare(set_predicate, f"setp.test{_ftz}.type", "pred|pred", test=_tests, type=_types)
for _types, _tests, _ftz in _SCALARS:
    _results = "u16 s16 u32 s32 f16 bf16 f32"
    _declare(set_value, f"set.test{_ftz}.result.type", "result", test=_tests, result=_results, type=_types)
for _types, _tests, _ftz in _PAIRS:
    _results = f"u32 s32 {_types}"
    _declare(set_value, f"set.test{_ftz}.result.type", "result", test=_tests, result=_results, type=_types)


@formula("selp.type", "type = type, type, pred", Category.SELECT, type=_SELECTABLE)
def select_by_predicate(op: Instruction, a: Value, b: Value, condition: Value) -> Value:
    return select(condition, a, b)


@formula("slct.type.by", "type = type, type, by", type=_SELECTABLE, by="s32")
@formula("slct{.ftz}.type.by", "type = type, type, by", type=_SELECTABLE, by="f32")
def select_by_sign(op: Instruction, a: Value, b: Value, c: Value) -> Value:
    return select((flush_subnormal(c) if op["ftz"] else c) >= 0, a, b)
