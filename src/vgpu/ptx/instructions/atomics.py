"""atom and red."""

from __future__ import annotations

from collections.abc import Callable

from vgpu.ir.attributes import Access, Atomic, MemoryOrder
from vgpu.ir.demands import Category
from vgpu.ir.nodes import Block
from vgpu.ir.numerics.formats import narrow, widen
from vgpu.ir.spaces import Space
from vgpu.ir.values import U16, U64, Value, join, select
from vgpu.ptx.instructions.convergence import lane_by_lane
from vgpu.ptx.instructions.convert import format_of
from vgpu.ptx.instructions.memory import SCOPES, SHARED_SPACES, element_count, element_type
from vgpu.ptx.operands import SINK, SPACES, Instruction
from vgpu.ptx.patterns import Handler, Result, guarded, instruction
from vgpu.ptx.syntax import Operand

_COMMON = {"order": "relaxed acquire release acq_rel", "scope": " ".join(SCOPES), "space": f"global {SHARED_SPACES}"}
_PREFIX = "{.order}{.scope}{.space}.operation{.L2::cache_hint}"
_HALVES = "f16 bf16 f16x2 bf16x2"


def _access(op: Instruction, operation: Atomic) -> Access:
    order, scope = MemoryOrder(op["order"] or "relaxed"), SCOPES[op["scope"] or "gpu"]
    return Access(SPACES[op["space"]], element_type(op).bits, 1, order, scope, operation=operation)


def _atom_and_red(
    declare: Callable[..., Callable[[Callable[..., Result]], object]], suffix: str, **choices: str
) -> Callable[[Handler], Handler]:
    """Declares both; red is atom with nowhere to put the old value."""

    def register(handler: Handler) -> Handler:
        declare(f"atom{_PREFIX}{suffix}", "raw, raw, raw, b64?", Category.MEMORY, **_COMMON, **choices)(handler)
        declare(f"red{_PREFIX}{suffix}", "raw, raw, b64?", Category.MEMORY, **_COMMON, **choices)(
            lambda op, *operands: handler(op, SINK, *operands)
        )
        return handler

    return register


@_atom_and_red(guarded, ".type", operation="and or xor", type="b32 b64")
@_atom_and_red(guarded, ".type", operation="add min max", type="u32 s32 u64 s64")
@_atom_and_red(guarded, ".type", operation="inc dec", type="u32")
@guarded(f"atom{_PREFIX}.type", "raw, raw, raw, b64?", Category.MEMORY, operation="exch", type="b32 b64", **_COMMON)
def integer_atomic(op: Instruction, d: Operand, target: Operand, b: Operand, cache_policy: Value | None) -> None:
    operation = op["operation"]
    access = _access(op, Atomic(op.type().kind + operation if operation in ("min", "max") else operation))
    op.write(d, op.builder.atomic(access, op.address(target, access.space), [op.read(b, op.type())], op.guard))


@guarded(
    f"atom{_PREFIX}.type", "type = raw, type, type", Category.MEMORY, operation="cas", type="b16 b32 b64", **_COMMON
)
def compare_and_swap(op: Instruction, target: Operand, expected: Value, new: Value) -> Value:
    access = _access(op, Atomic.CAS)
    return op.builder.atomic(access, op.address(target, access.space), [expected, new], op.guard)


def add_float(op: Instruction, access: Access, address: Value, value: Value) -> Value:
    """The card's adder for global memory flushes subnormal floats; in shared memory they are kept."""
    builder, guard = op.builder, op.guard
    exact, flushing = access._replace(operation=Atomic.FADD), access._replace(operation=Atomic.FADD_FTZ)
    if value.bits == 64 or access.space is not Space.GENERIC:
        chosen = flushing if value.bits == 32 and access.space is Space.GLOBAL else exact
        return builder.atomic(chosen, address, [value], guard)
    shared = builder.is_in(Space.SHARED, address)
    running = shared.like(1 if guard is None else guard)
    in_shared = builder.atomic(exact, address, [value], running & shared)
    return select(shared, in_shared, builder.atomic(flushing, address, [value], running & ~shared))


def _each_element(op: Instruction, d: Operand, target: Operand, b: Operand, update: Callable[..., Value]) -> None:
    """A vector is atomic element by element."""
    access = _access(op, Atomic.NONE)
    address = op.address(target, access.space)
    values = op.read_vector(b, op.type(), element_count(op))
    whole = access._replace(alignment=access.size * len(values) if len(values) > 1 else 0)
    olds = [
        update(op, access if index else whole, address + index * access.size, value)
        for index, value in enumerate(values)
    ]
    op.write_vector(d, olds)


@_atom_and_red(guarded, ".type", operation="add", type="f32 f64")
@_atom_and_red(guarded, ".vector.type", operation="add", vector="v2 v4", type="f32")
def float_atomic(op: Instruction, d: Operand, target: Operand, b: Operand, cache_policy: Value | None) -> None:
    _each_element(op, d, target, b, add_float)


def update_in_loop(op: Instruction, access: Access, address: Value, compute: Callable[[Value], Value]) -> Value:
    """Any atomic update, by compare-and-swap. It cannot honour `op.guard`. Gives the old value."""
    builder, seen = op.builder, object()
    (first,) = builder.load(access._replace(order=MemoryOrder.RELAXED, operation=Atomic.NONE), address)
    builder.write(seen, first)
    retry, done = Block(), Block()
    builder.jump(retry)
    builder.enter(retry)
    expected = builder.read(seen, first.type)
    found = builder.atomic(access._replace(operation=Atomic.CAS), address, [expected, compute(expected)])
    builder.write(seen, found)
    builder.branch(found.eq(expected), done, retry)
    builder.enter(done)
    return builder.read(seen, first.type)


def combine_halves(operation: str, type_name: str, old: Value, value: Value) -> Value:
    """add, min or max on each packed half or bfloat."""
    format, combine = format_of(type_name), {"add": Value.__add__, "min": Value.min, "max": Value.max}[operation]
    pairs = zip(old.split(U16), value.split(U16), strict=True)
    return join(*(narrow(combine(widen(x, format), widen(y, format)), format) for x, y in pairs))


def _update_halves(op: Instruction, access: Access, address: Value, value: Value) -> Value:
    return update_in_loop(op, access, address, lambda old: combine_halves(op["operation"], op["type"], old, value))


@_atom_and_red(instruction, ".noftz.type", operation="add", type=_HALVES)
@_atom_and_red(instruction, ".noftz.vector.type", operation="add min max", vector="v2 v4 v8", type=_HALVES)
def half_atomic(op: Instruction, d: Operand, target: Operand, b: Operand, cache_policy: Value | None) -> None:
    _each_element(op, d, target, b, _update_halves)


@instruction(f"atom{_PREFIX}.type", "raw, raw, raw, raw?", Category.MEMORY, operation="exch", type="b128", **_COMMON)
@instruction(f"atom{_PREFIX}.type", "raw, raw, raw, raw", Category.MEMORY, operation="cas", type="b128", **_COMMON)
def wide_atomic(op: Instruction, d: Operand, target: Operand, b: Operand, c: Operand | None) -> None:
    """Two 64-bit atomics with no suspension between them, in one lane at a time."""
    builder, access = op.builder, _access(op, Atomic.OR)
    address = op.address(target, access.space)
    operands = (b, c) if c and op["operation"] == "cas" else (b,)  # the last operand of an exchange is a cache policy
    *expected, new = (op.read_vector(operand, U64, 2) for operand in operands)
    halves = (access._replace(alignment=16), address), (access, address + 8)
    with lane_by_lane(op):
        old = [builder.atomic(each, place, [new[0].like(0)]) for each, place in halves]
        replaces = old[0].eq(expected[0][0]) & old[1].eq(expected[0][1]) if expected else None
        for (each, place), value in zip(halves, new, strict=True):
            builder.atomic(each._replace(operation=Atomic.EXCH), place, [value], replaces)
        op.write_vector(d, old)


@guarded(
    "red.async{.mmio}.order.scope{.space}.operation.type",
    "raw, raw", Category.MEMORY,
    order="release", scope="gpu sys", space="global", operation="add", type="u32 s32 u64 s64",
)  # fmt: skip
def add_asynchronously(op: Instruction, target: Operand, b: Operand) -> None:
    integer_atomic(op, SINK, target, b, None)
