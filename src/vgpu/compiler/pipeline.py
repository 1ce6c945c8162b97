"""From a kernel's IR to its `Program`: the passes, by name and in order."""

from __future__ import annotations

import pickle
from array import array

from vgpu.compiler.frames import lay_out, without_slots
from vgpu.compiler.linear_code import Layout, LinearCode
from vgpu.compiler.linearize import linearize
from vgpu.compiler.passes.accesses import place_accesses
from vgpu.compiler.passes.interleave import interleave_locals
from vgpu.compiler.passes.late_nans import delay_nans
from vgpu.compiler.passes.meetings import add_meetings
from vgpu.compiler.passes.narrow import narrow_values
from vgpu.compiler.passes.pointers import note_pointers
from vgpu.compiler.passes.ranges import fold_ranges
from vgpu.compiler.passes.scalarize import scalarize
from vgpu.compiler.passes.serial_loops import add_serial_loops
from vgpu.compiler.program import Details, Program
from vgpu.compiler.stack import stack_needs
from vgpu.compiler.stored_routines import StoredRoutine
from vgpu.compiler.tables import Tables
from vgpu.compiler.threaded import encode
from vgpu.errors import InvalidCode
from vgpu.ir.effects import block_order_of
from vgpu.ir.inspection import after_linear_pass, after_pass, is_inspected
from vgpu.ir.linear import Routine
from vgpu.ir.nodes import Function, Kernel
from vgpu.ir.passes import Pass

_MOST_LOCAL_BYTES = 512 << 10


class Compilation:
    """One function on its way through the passes. The last two leave it as it is, and make its linear form."""

    layout: Layout
    stored: StoredRoutine | None = None

    def __init__(self, kernel: Kernel, function: Function, tables: Tables) -> None:
        self.kernel = kernel
        self.function = function
        self.tables = tables
        self._linear: LinearCode | None = None

    def pointers(self) -> None:
        note_pointers(self.kernel, self.function)

    def interleave(self) -> None:
        self.tables.local_unit = interleave_locals(self.kernel)

    def meetings(self) -> None:
        add_meetings(self.function, is_entry=self.function is self.kernel.functions[0])

    def narrow(self) -> None:
        narrow_values(self.function, self.kernel.warp_size)

    def late_nans(self) -> None:
        delay_nans(self.function, self.kernel.warp_size)

    def ranges(self) -> None:
        fold_ranges(self.function, self.kernel.warps)

    def serial_loops(self) -> None:
        add_serial_loops(self.function, self.tables)

    def scalarize(self) -> None:
        scalarize(self.function, self.kernel.warp_size)

    def accesses(self) -> None:
        place_accesses(self.kernel, self.function, self.tables)

    def linearize(self) -> None:
        self._linear = linearize(self.function, self.tables)

    def frames(self) -> None:
        assert self._linear is not None
        self.stored, self.layout = lay_out(self._linear, self.kernel.warp_size)
        for point, nodes in self._linear.live.items():
            self.tables.note_live(point, nodes)

    def routine(self) -> Routine | None:
        """The linear form as it stands, once there is one."""
        return (self.stored or without_slots(self._linear)).routine() if self._linear else None


PASSES = (
    Pass("pointers", Compilation.pointers),
    Pass("interleave", Compilation.interleave),
    Pass("meetings", Compilation.meetings),
    Pass("narrow", Compilation.narrow),
    Pass("late_nans", Compilation.late_nans),
    Pass("ranges", Compilation.ranges),
    Pass("serial_loops", Compilation.serial_loops),
    Pass("scalarize", Compilation.scalarize),
    Pass("accesses", Compilation.accesses),
    Pass("linearize", Compilation.linearize),
    Pass("frames", Compilation.frames),
)


def build_program(kernel: Kernel) -> Program:
    if max(function.local_bytes for function in kernel.functions) > _MOST_LOCAL_BYTES:
        raise InvalidCode(
            f"kernel {kernel.name} needs more than the {_MOST_LOCAL_BYTES} bytes of local memory that a thread can have"
        )
    block_order, tables = block_order_of(kernel), Tables(kernel)
    routines, layouts = [], {}
    for function in kernel.functions:
        routine, layouts[function] = _run_passes(Compilation(kernel, function, tables))
        routines.append(routine)
    threaded = encode(routines, len(tables.points), kernel.warp_size)
    return Program(
        code={
            "site_count": len(tables.sites),
            "local_unit": tables.local_unit,
            "warp_size": kernel.warp_size,
            "whole_warps": kernel.lockstep,
            "tracks_flight": kernel.tracks_flight,
            "tensor_bytes": kernel.tensor_bytes,
            "shared_start": kernel.shared_start,
            "shared_end": max(kernel.shared_end, kernel.shared_start),
            **stack_needs(kernel, layouts)._asdict(),
        },
        points=b"".join(point.pack(layouts[point.function]) for point in tables.points),
        sites=b"".join(tables.sites),
        patterns=array("q", tables.patterns).tobytes(),
        live=b"".join(tables.live),
        symbols=tuple(tables.symbols),
        block_order=block_order,
        sharing=kernel.sharing,
        length=sum(len(routine.codes) for routine in routines),
        threaded=threaded.code,
        handlers=tuple(threaded.recipes),
        handler_words=array("I", threaded.handler_words).tobytes(),
        entries=tuple(threaded.entries),
        handler_recipes=pickle.dumps(threaded.recipes),
        routines=pickle.dumps(routines),
        details=pickle.dumps(Details(list(tables.sources), kernel.notes)),
    )


def _run_passes(compilation: Compilation) -> tuple[StoredRoutine, Layout]:
    kernel, function = compilation.kernel, compilation.function
    inspected = is_inspected(kernel)
    for name, run in PASSES:
        run(compilation)
        if not inspected:
            continue
        if routine := compilation.routine():
            after_linear_pass(name, kernel, function, routine)
        else:
            after_pass(name, kernel, function)
    assert compilation.stored is not None
    return compilation.stored, compilation.layout
