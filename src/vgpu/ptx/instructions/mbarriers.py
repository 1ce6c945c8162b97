"""mbarrier: barriers in shared memory that count arrivals and bytes."""

from __future__ import annotations

from vgpu.ir.asynchrony import BarrierEvent, BarrierStep
from vgpu.ir.attributes import MemoryOrder
from vgpu.ir.builder import Results
from vgpu.ir.demands import Category
from vgpu.ir.spaces import Space
from vgpu.ir.values import U32, U64, Value
from vgpu.native.functions import NativeFunction
from vgpu.ptx.instructions.memory import SCOPES, SHARED_SPACES
from vgpu.ptx.operands import Instruction
from vgpu.ptx.patterns import formula, instruction
from vgpu.ptx.syntax import Operand
from vgpu.runtime.units import mbarriers
from vgpu.runtime.units.mbarriers import LARGEST_COUNT, PARITY_SHIFT, PENDING_SHIFT, Misuse

_OWN = "shared shared::cta"
_ARRIVAL = {"kind": "arrive arrive_drop", "order": "release relaxed", "scope": "cta cluster", "space": SHARED_SPACES}
_WAIT = {"kind": "test_wait try_wait", "order": "acquire relaxed", "scope": "cta cluster", "space": _OWN}
_MISUSES = {
    Misuse.UNINITIALISED: "the mbarrier has not been initialised, or expects no more arrivals",
    Misuse.SURPLUS: "more threads arrive at the mbarrier than its phase expects",
}


def shared_address(op: Instruction, operand: Operand, slot: str = "space") -> Value:
    """Of an operand that must lie in shared memory, and is generic unless the slot names a space."""
    if op[slot]:
        return op.address(operand, Space.SHARED)
    builder, address = op.builder, op.address(operand, Space.GENERIC)
    outside = ~builder.is_in(Space.SHARED, address)
    builder.trap(f"{op.mnemonic} was given an address that is not in shared memory", outside, illegal=True)
    return address.to(U32)


def _event(op: Instruction, kind: BarrierStep, order: MemoryOrder) -> BarrierEvent:
    return BarrierEvent(kind, MemoryOrder(op["order"] or order), SCOPES[op["scope"] or "cta"])


def _check_count(op: Instruction, count: Value) -> None:
    message = f"an mbarrier's count must be from 1 to {LARGEST_COUNT}"
    op.builder.trap(message, count - 1 >= LARGEST_COUNT, illegal=True)


def _update(op: Instruction, address: Value, arrivals: Value | int, size: Value | int) -> Value:
    """Gives the state before."""
    builder, zero = op.builder, op.builder.constant(0, U32)
    function = NativeFunction.of(mbarriers.arrive, drop=op["kind"] == "arrive_drop")
    state, misuse = builder.native(function, address, zero.like(arrivals), zero.like(size), Results(U64))
    for code, message in _MISUSES.items():
        builder.trap(message, misuse.eq(code), illegal=True)
    return state


def _parity(state: Value) -> Value:
    return (state >> PARITY_SHIFT).to(U32)


def arrive_once(op: Instruction, address: Value) -> Value:
    """Gives the parity of the phase that the arrival counts towards."""
    return _parity(_update(op, address, 1, 0))


@instruction("mbarrier.init{.space}.b64", "raw, u32", Category.SHARED_UNIT, space=_OWN)
@instruction("mbarrier.inval{.space}.b64", "raw", Category.SHARED_UNIT, space=_OWN)
def initialise(op: Instruction, barrier: Operand, count: Value | None = None) -> None:
    address = shared_address(op, barrier)
    if count is not None:
        _check_count(op, count)
    op.builder.native(NativeFunction.of(mbarriers.initialise), address, address.like(0 if count is None else count))
    op.builder.note(BarrierEvent(BarrierStep.INVALIDATE if count is None else BarrierStep.INIT), address)


@instruction(
    "mbarrier.kind{.noComplete}{.order}{.scope}{.space}.b64", "b64 = raw, u32?", Category.SHARED_UNIT, **_ARRIVAL
)
@instruction("mbarrier.kind.expect_tx{.order}{.scope}{.space}.b64", "b64 = raw, u32", Category.SHARED_UNIT, **_ARRIVAL)
def arrive(op: Instruction, barrier: Operand, number: Value | None) -> Value:
    address = shared_address(op, barrier)
    if number is None or op["expect_tx"]:
        state = _update(op, address, 1, 0 if number is None else number)
    else:
        state = _update(op, address, number, 0)
    op.builder.note(_event(op, BarrierStep.ARRIVE, MemoryOrder.RELEASE), address, _parity(state))
    return state


@instruction(
    "mbarrier.kind{.relaxed}{.scope}{.space}.b64",
    "raw, u32",
    Category.SHARED_UNIT,
    kind="expect_tx complete_tx",
    scope="cta cluster",
    space=SHARED_SPACES,
)
def count_bytes(op: Instruction, barrier: Operand, size: Value) -> None:
    _update(op, shared_address(op, barrier), 0, size if op["kind"] == "expect_tx" else -size)


@instruction("cp.async.mbarrier.arrive{.noinc}{.space}.b64", "raw", Category.MEMORY, space=_OWN)
def arrive_after_copies(op: Instruction, barrier: Operand) -> None:
    """The copies are done already. Without `.noinc` the arrival cancels one that the instruction itself adds."""
    address = shared_address(op, barrier)
    state = _update(op, address, 1 if op["noinc"] else 0, 0)
    op.builder.note(BarrierEvent(BarrierStep.COPIES), address, _parity(state))


def _has_passed(op: Instruction, barrier: Operand, parity: Value) -> Value:
    address = shared_address(op, barrier)
    (current,) = op.builder.native(NativeFunction.of(mbarriers.read_parity, polls=True), address, Results(U32))
    passed = current.ne(parity)
    op.builder.note(_event(op, BarrierStep.PASSED, MemoryOrder.ACQUIRE), address, parity, passed)
    return passed


@instruction("mbarrier.kind{.order}{.scope}{.space}.b64", "pred = raw, b64, u32?", Category.SHARED_UNIT, **_WAIT)
def wait_for_state(op: Instruction, barrier: Operand, state: Value, time_limit: Value | None) -> Value:
    return _has_passed(op, barrier, _parity(state))


@instruction("mbarrier.kind.parity{.order}{.scope}{.space}.b64", "pred = raw, u32, u32?", Category.SHARED_UNIT, **_WAIT)
def wait_for_parity(op: Instruction, barrier: Operand, parity: Value, time_limit: Value | None) -> Value:
    return _has_passed(op, barrier, parity & 1)


@formula("mbarrier.pending_count.b64", "u32 = b64")
def pending_count(op: Instruction, state: Value) -> Value:
    return (state >> PENDING_SHIFT & LARGEST_COUNT).to(U32)
