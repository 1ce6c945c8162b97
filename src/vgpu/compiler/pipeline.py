"""From a kernel's IR to its `Program`."""

from __future__ import annotations

import pickle
from array import array

from vgpu.compiler.frames import Layout, lay_out
from vgpu.compiler.linearize import Linearizer
from vgpu.compiler.passes.accesses import place_accesses
from vgpu.compiler.passes.interleave import interleave_locals
from vgpu.compiler.passes.meetings import add_meetings
from vgpu.compiler.passes.scalarize import scalarize
from vgpu.compiler.passes.serial_loops import add_serial_loops
from vgpu.compiler.program import Details, Program
from vgpu.compiler.tables import Tables
from vgpu.compiler.threaded import encode
from vgpu.errors import InvalidCode
from vgpu.ir.effects import depends_on_block_order, polling_loops
from vgpu.ir.nodes import Function, Kernel
from vgpu.ir.ops import BARRIER, CALL, PAUSE, SYNC
from vgpu.runtime.state import LiveSlot, Point

_MOST_LOCAL_BYTES = 512 << 10


def build_program(kernel: Kernel) -> Program:
    if max(function.local_bytes for function in kernel.functions) > _MOST_LOCAL_BYTES:
        raise InvalidCode(
            f"kernel {kernel.name} needs more than the {_MOST_LOCAL_BYTES} bytes of local memory that a thread can have"
        )
    ordered = depends_on_block_order(kernel)
    local_unit = interleave_locals(kernel)
    tables = Tables(kernel.warp_size, kernel.functions[0].local_bytes * kernel.warp_size)
    first_points = {function: tables.point(routine=function) for function in kernel.functions}
    routines, layouts = [], {}
    for function in kernel.functions:
        add_meetings(function, is_entry=not first_points[function])
        add_serial_loops(function, tables)
        scalarize(function, kernel.warp_size)
        polling = polling_loops(function)
        split_from = 0 if first_points[function] else _first_split(function, polling)
        place_accesses(function, tables)
        linearizer = Linearizer(function, tables, first_points, polling, split_from)
        linearizer.run()
        routine, layouts[function] = lay_out(linearizer, kernel.warp_size)
        routines.append(routine)
        for point, nodes in linearizer.live.items():
            slots = sorted((node.slot, node.bits, node.uniform) for node in nodes if node.constant is None)
            tables.points[point].update(live=len(tables.live), live_count=len(slots))
            tables.live += [LiveSlot.packer().pack(*slot) for slot in slots]

    points = []
    for fields in tables.points:
        function = fields.pop("routine")
        points.append(Point.pack(**fields, **layouts[function]._asdict(), local_bytes=function.local_bytes))
    threaded = encode(routines, len(points), kernel.warp_size)
    return Program(
        code={
            "site_count": len(tables.sites),
            "local_unit": local_unit,
            "warp_size": kernel.warp_size,
            "whole_warps": kernel.lockstep,
            "shared_start": kernel.shared_start,
            "shared_end": max(kernel.shared_end, kernel.shared_start),
            **_stack_needs(kernel, layouts),
        },
        points=b"".join(points),
        sites=b"".join(tables.sites),
        patterns=array("q", tables.patterns).tobytes(),
        live=b"".join(tables.live),
        symbols=tuple(tables.symbols),
        ordered=ordered,
        length=sum(len(routine.instructions) for routine in routines),
        threaded=threaded.code,
        handlers=tuple(threaded.recipes),
        handler_words=array("I", threaded.handler_words).tobytes(),
        entries=tuple(threaded.entries),
        handler_recipes=pickle.dumps(threaded.recipes),
        routines=pickle.dumps(routines),
        details=pickle.dumps(Details(list(tables.sources), kernel.notes)),
    )


def _first_split(function: Function, polling: set[int]) -> int:
    """Until lanes stop while others of their warp are elsewhere, a warp operation has nobody to wait for."""
    for block in function.blocks:
        codes = {op.code for op in block.ops}
        stops = block.index in polling or codes & {SYNC, BARRIER, PAUSE}
        if CALL in codes or (stops and block.waiting):
            loop = block.loop
            while loop is not None:
                block, loop = loop.header, loop.parent
            return block.index
    return len(function.blocks)


def _stack_needs(kernel: Kernel, layouts: dict[Function, Layout]) -> dict[str, int]:
    callees = {
        f: list(dict.fromkeys(op.attribute(Function) for op in f.operations() if op.code is CALL))
        for f in kernel.functions
    }
    frames: dict[Function, int] = {}  # of the deepest chain of calls from each, short of recursion
    local: dict[Function, int] = {}
    entry, recursive = kernel.functions[0], False
    path = {entry: iter(callees[entry])}
    while path:
        function = next(reversed(path))
        callee = next(path[function], None)
        if callee is None:
            del path[function]
            own_local = function.local_bytes + -function.local_bytes % 16
            frames[function] = layouts[function].extent + max((frames.get(c, 0) for c in callees[function]), default=0)
            local[function] = own_local + max((local.get(c, 0) for c in callees[function]), default=0)
        elif callee in path:
            recursive = True
        elif callee not in frames:
            path[callee] = iter(callees[callee])
    largest = max(layout.extent for layout in layouts.values())
    return {"frame_bytes": frames[entry], "local_bytes": local[entry], "recursion_bytes": largest if recursive else 0}
