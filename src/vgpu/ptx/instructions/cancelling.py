"""clusterlaunchcontrol. `vgpu.runtime.units.cancelling` says what a response holds."""

from __future__ import annotations

from vgpu.ir.asynchrony import Touched
from vgpu.ir.demands import Category
from vgpu.ir.values import U32, U64, Value
from vgpu.native.functions import NativeFunction
from vgpu.ptx.instructions.async_copies import SIGNALLED, issue
from vgpu.ptx.instructions.mbarriers import shared_address
from vgpu.ptx.operands import Instruction
from vgpu.ptx.patterns import formula, instruction
from vgpu.ptx.syntax import Operand
from vgpu.runtime.units import cancelling
from vgpu.runtime.units.journal import Refusal

_AXES = [f"get_first_ctaid::{axis}" for axis in "xyz"]


@instruction(
    "clusterlaunchcontrol.try_cancel.async{.space}.signal{.multicast::cluster::all}.b128",
    "raw, raw",
    Category.MEMORY,
    space="shared::cta",
    signal=SIGNALLED,
)
def try_cancel(op: Instruction, response: Operand, barrier: Operand) -> None:
    function = NativeFunction.of(cancelling.try_cancel, tells_all=bool(op["multicast::cluster::all"]))
    issue(op, function, (shared_address(op, response), shared_address(op, barrier)), Touched(None), [Refusal.BARRIER])


def _words(op: Instruction, response: Operand) -> list[Value]:
    return [word for half in op.read_vector(response, U64, 2) for word in half.split(U32)]


@formula("clusterlaunchcontrol.query_cancel.is_canceled.pred.b128", "pred = raw")
def is_cancelled(op: Instruction, response: Operand) -> Value:
    return _words(op, response)[3].ne(0)


@formula("clusterlaunchcontrol.query_cancel.axis.b32.b128", "b32 = raw", axis=" ".join(_AXES))
def first_block_along(op: Instruction, response: Operand) -> Value:
    return _words(op, response)[_AXES.index(op["axis"])]


@formula("clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128", "raw, raw")
def first_block(op: Instruction, d: Operand, response: Operand) -> None:
    """The manual leaves the fourth element open."""
    op.write_vector(d, _words(op, response))
