"""The operations. Front ends reach them through `builder.py` and `values.py`, and `verify.py` holds them to this.

Every operation is defined for every input, so that a lane which is switched off can compute on garbage.
"""

from __future__ import annotations

from vgpu.ir.addressing import Addressing, BoundsCheck, MemoryAttribute, Placement
from vgpu.ir.asynchrony import BarrierEvent, Commit, Multiplied, TensorUse, Touched, Wait
from vgpu.ir.attributes import (
    Access,
    ArrayInSpace,
    Atomic,
    BarrierKind,
    ClockUnit,
    Fence,
    FloatRelation,
    LaneComparison,
    Meeting,
    NativeCall,
    Relation,
    Remark,
    Rounding,
    Trap,
)
from vgpu.ir.linear import SerialLoop
from vgpu.ir.nodes import Function
from vgpu.ir.opcodes import Attributed, Opcode, OpSignature, Plain, Width
from vgpu.ir.specials import Special

_ANY, _FLOAT, _WORD, _MASK, _FREE = Width.ANY, Width.FLOAT, Width.WORD, Width.MASK, Width.FREE
_UNARY, _BINARY = OpSignature((_ANY,), (_ANY,)), OpSignature((_ANY, _ANY), (_ANY,))
_FLOAT_UNARY, _FLOAT_BINARY = OpSignature((_FLOAT,), (_FLOAT,)), OpSignature((_FLOAT, _FLOAT), (_FLOAT,))

# Integers

ADD, SUB, MUL = Plain("add", _BINARY), Plain("sub", _BINARY), Plain("mul", _BINARY)
UMULHI, SMULHI = Plain("umulhi", _BINARY), Plain("smulhi", _BINARY)  # the high half of the product
# Division by zero gives all ones, and the remainder is then the dividend. The lowest number over -1 wraps.
UDIV, SDIV = Plain("udiv", _BINARY), Plain("sdiv", _BINARY)
UREM, SREM = Plain("urem", _BINARY), Plain("srem", _BINARY)
AND, OR, XOR = Plain("and", _BINARY), Plain("or", _BINARY), Plain("xor", _BINARY)
# Shifts by the width or more give 0, or the sign for ashr.
SHL, LSHR, ASHR = Plain("shl", _BINARY), Plain("lshr", _BINARY), Plain("ashr", _BINARY)
UMIN, UMAX = Plain("umin", _BINARY), Plain("umax", _BINARY)
SMIN, SMAX = Plain("smin", _BINARY), Plain("smax", _BINARY)
POPCOUNT, BITREVERSE = Plain("popcount", _UNARY), Plain("bitreverse", _UNARY)
CLZ = Plain("clz", _UNARY)  # of 0, the width

ICMP = Attributed("icmp", Relation, OpSignature((_ANY, _ANY), (1,)))
SELECT = Plain("select", OpSignature((1, _ANY, _ANY), (_ANY,)))  # condition, then, otherwise
ZEXT = Plain("zext", OpSignature((_ANY,), (Width.WIDER,)))
SEXT = Plain("sext", OpSignature((_ANY,), (Width.WIDER,)))
TRUNC = Plain("trunc", OpSignature((Width.WIDER,), (_ANY,)))

# Floats: IEEE 754, subnormals included. The bits of a NaN result are the host's, so wrap it in `canonical` or
# `pick_nan` where they matter.

FADD, FSUB = Attributed("fadd", Rounding, _FLOAT_BINARY), Attributed("fsub", Rounding, _FLOAT_BINARY)
FMUL, FDIV = Attributed("fmul", Rounding, _FLOAT_BINARY), Attributed("fdiv", Rounding, _FLOAT_BINARY)
FSQRT = Attributed("fsqrt", Rounding, _FLOAT_UNARY)
FMA = Attributed("fma", Rounding, OpSignature((_FLOAT, _FLOAT, _FLOAT), (_FLOAT,)))
FMIN, FMAX = Plain("fmin", _FLOAT_BINARY), Plain("fmax", _FLOAT_BINARY)  # ignore a NaN operand, and put -0 below +0
FROUND = Attributed("fround", Rounding, _FLOAT_UNARY)  # to a whole number
FCONVERT = Attributed(
    "fconvert", Rounding, *(OpSignature((a,), (b,)) for a, b in ((16, 32), (32, 16), (32, 64), (64, 32)))
)
# The attribute says whether the integer is signed.
ITOF = Attributed("itof", bool, OpSignature((_WORD,), (_FLOAT,)))  # to nearest
FTOI = Attributed("ftoi", bool, OpSignature((_FLOAT,), (_WORD,)))  # toward zero, saturating, NaN to 0
FCMP = Attributed("fcmp", FloatRelation, OpSignature((_FLOAT, _FLOAT), (1,)))
# Replaces any NaN with the attribute. Float operations look through it, so it is nearly free.
CANONICAL = Attributed("canonical", int, _FLOAT_UNARY)
# result, operands: replaces a NaN with the first operand that is one, made quiet, or else with the attribute.
PICK_NAN = Attributed("pick_nan", int, OpSignature((_FLOAT,), (_FLOAT,), more_operands=_FLOAT))

# Inputs: one value for the whole warp, fixed while a function runs.

SPECIAL = Attributed("special", Special, shaped_by=lambda special: OpSignature((), (special.bits,)))
PARAMETER = Attributed("parameter", int, OpSignature((), (_ANY,)))  # the kernel's parameter bytes at an offset
SYMBOL = Attributed("symbol", str, OpSignature((), (64,)))  # the address of a module's variable
ARRAY = Attributed("array", ArrayInSpace, _UNARY)  # its operand, the address of a variable. Only the checks see it
CLOCK = Attributed("clock", ClockUnit, OpSignature((), (64,)))

# Across lanes

PACK = Plain("pack", OpSignature((1,), (_MASK,)))  # a predicate's lanes as bits, those of idle lanes being garbage
UNPACK = Plain("unpack", OpSignature((_MASK,), (1,)))  # the reverse, from an integer that is the same in every lane
# value, lane: each lane reads the value in the lane that it names, modulo the warp size.
PERMUTE = Plain("permute", OpSignature((_ANY, 32), (_ANY,)))
ACTIVE = Plain("active", OpSignature((), (_MASK,)))  # the running lanes
FIRST = Plain("first", _UNARY)  # the value in the lowest running lane

# Memory. The operands are a guard predicate, the address, and then any values.


def _guard_and_address(attribute: MemoryAttribute) -> tuple[int | Width, ...]:
    if isinstance(attribute, Access):
        return 1, attribute.space.address_bits
    if isinstance(attribute, Placement):
        return 1, 64, *[_FREE] * attribute.address_operands
    bases = [attribute.access.space.address_bits] * max(attribute.groups, 1)
    return 1, *bases, *[32] * (attribute.groups if attribute.wrap else 0)


def access_of(attribute: MemoryAttribute) -> Access:
    return attribute if isinstance(attribute, Access) else attribute.access


def _load(attribute: MemoryAttribute) -> OpSignature:
    access = access_of(attribute)
    return OpSignature(_guard_and_address(attribute), (access.bits,) * access.count)


def _store(attribute: MemoryAttribute) -> OpSignature:
    access = access_of(attribute)
    return OpSignature(_guard_and_address(attribute) + (access.bits,) * access.count)


def _atomic(attribute: MemoryAttribute) -> OpSignature:
    """It gives the old value. A compare-and-swap takes the expected value, then the new one."""
    access = access_of(attribute)
    operands = (access.bits,) * (2 if access.operation is Atomic.CAS else 1)
    return OpSignature(_guard_and_address(attribute) + operands, (access.bits,))


MEMORY_ATTRIBUTES = (Access, Addressing, Placement)
LOAD: Attributed[MemoryAttribute] = Attributed("load", MEMORY_ATTRIBUTES, shaped_by=_load)
STORE: Attributed[MemoryAttribute] = Attributed("store", MEMORY_ATTRIBUTES, shaped_by=_store)
ATOMIC: Attributed[MemoryAttribute] = Attributed("atomic", MEMORY_ATTRIBUTES, shaped_by=_atomic)
FENCE = Attributed("fence", Fence, OpSignature())

# Waiting and calling


def _call(callee: Function) -> OpSignature:
    if not callee.is_finished:
        return OpSignature(more_operands=_FREE, more_results=_FREE)
    parameters = tuple(node.bits for node in callee.parameters)
    if callee.returns is None:
        return OpSignature(parameters, more_results=_FREE)
    return OpSignature(parameters, tuple(node.bits for node in callee.returns.ops[-1].args))


def _native(call: NativeCall) -> OpSignature:
    operands: list[int | Width] = [1]
    for rows in call.rows:
        operands += [64] if rows == 0 else [_FREE] * max(rows, 0)
    returned = (64,) if call.function.returns_value() else ()
    return OpSignature(tuple(operands), (*[_FREE] * call.result_rows, *returned))


# members[, value]: waits for the lanes named; gives those present[, and the value in all of them].
SYNC = Plain("sync", OpSignature((_MASK,), (_MASK,)), OpSignature((_MASK, _ANY), (_MASK, _ANY)))
# number, threads (0 for the block), votes: gives the sums of votes and of threads.
BARRIER = Attributed("barrier", BarrierKind, OpSignature((32, 32, 32), (32, 32)))
PAUSE = Plain("pause", OpSignature())  # lets other warps run
HOST = Attributed("host", str, OpSignature((), (64,), more_operands=64))  # calls the named `Service` in each lane
CALL = Attributed("call", Function, shaped_by=_call)
RETURN = Plain("return", OpSignature(more_operands=_FREE))  # the last operation of a called function
# guard, operands: calls a `vgpu.native` function once for the warp.
NATIVE = Attributed("native", NativeCall, shaped_by=_native)
TRAP = Attributed("trap", Trap, OpSignature((1,)))  # ends the kernel if its predicate holds in a running lane
COUNT = Plain("count", OpSignature((1, 64)))  # guard, index: adds the lanes to one of its worker's counters
# Does nothing, and tells passes what the source did: the completion of asynchronous copies, say.
Note = Commit | Wait | BarrierEvent | Touched | TensorUse | Multiplied | Remark
NOTE: Attributed[Note] = Attributed(
    "note", (Commit, Wait, BarrierEvent, Touched, TensorUse, Multiplied, Remark), OpSignature(more_operands=_FREE)
)

# Made by the compiler's own passes


def _serial(loop: SerialLoop) -> OpSignature:
    return OpSignature(tuple(operand.bits for operand in loop.inputs), (1, *[_FREE] * (len(loop.uniform) - 1)))


def _range(check: BoundsCheck) -> OpSignature:
    groups = len(check.lowest)
    return OpSignature((64, _WORD, *[_WORD] * groups), (64,) * groups, more_operands=32)


MEET = Attributed("meet", Meeting, OpSignature())  # the block's other warps take a turn
SERIAL = Attributed("serial", SerialLoop, shaped_by=_serial)  # tries to run a loop one lane after another
# base, limit: packs `base + offset RELATION limit`.
COMPARE_LANES = Attributed("compare_lanes", LaneComparison, OpSignature((_ANY, _ANY), (_MASK,)))
# cache, offset, bases, rooms: gives a pointer for each base. The first is 0 unless every lane is in bounds.
RANGE = Attributed("range", BoundsCheck, shaped_by=_range)

# Groups

Opcodes = frozenset[Opcode]
INTEGER = Opcodes({
    ADD, SUB, MUL, UMULHI, SMULHI, UDIV, SDIV, UREM, SREM, AND, OR, XOR,
    SHL, LSHR, ASHR, UMIN, UMAX, SMIN, SMAX, POPCOUNT, CLZ, BITREVERSE,
})  # fmt: skip
SHIFTS = Opcodes({SHL, LSHR, ASHR})
DIVISIONS = Opcodes({UDIV, SDIV, UREM, SREM})
RESIZES = Opcodes({ZEXT, SEXT, TRUNC})
FLOAT_ARITHMETIC = Opcodes({FADD, FSUB, FMUL, FDIV, FSQRT, FMA})
FLOAT = FLOAT_ARITHMETIC | {FMIN, FMAX, FROUND, FCONVERT, ITOF, FTOI, FCMP, CANONICAL, PICK_NAN}
ELEMENTWISE = INTEGER | FLOAT | RESIZES | {ICMP, SELECT}  # a lane's result depends on that lane's operands alone
INPUTS = Opcodes({SPECIAL, PARAMETER, SYMBOL})
PURE = ELEMENTWISE | INPUTS | {PACK, UNPACK, PERMUTE, ARRAY, COMPARE_LANES}  # equal operands give equal results
REMOVABLE = PURE | {ACTIVE, FIRST, CLOCK}  # where the result is unused
MEMORY = Opcodes({LOAD, STORE, ATOMIC})
SUSPENDING = Opcodes({SYNC, BARRIER, PAUSE, MEET, HOST, CALL})  # a warp may stop at these, and at a loop's end
EFFECTS = MEMORY | SUSPENDING | {FENCE, TRAP, COUNT, NATIVE, NOTE, SERIAL, RANGE, RETURN}
