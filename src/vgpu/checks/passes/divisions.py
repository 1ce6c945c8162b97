"""Instruments integer divisions and remainders."""

from __future__ import annotations

from vgpu.checks.passes.probes import Probes, Spot, call_seldom
from vgpu.checks.runtime.codes import Problem
from vgpu.checks.runtime.events import report_lanes
from vgpu.ir.builder import Builder
from vgpu.ir.nodes import Op
from vgpu.ir.values import U64, Value


def check_divisor(builder: Builder, probes: Probes, op: Op, guard: Value) -> None:
    dividend, divisor = map(builder.value, op.args)
    by_zero = divisor.eq(0) & guard
    if by_zero.known != 0:
        probe = probes.add(Spot(op.source, "divided"))
        call_seldom(builder, by_zero, report_lanes, Problem.DIVISION, probe, dividend.to(U64))
