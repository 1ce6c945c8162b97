"""The checks as the engine sees them: a pass over each kernel, and a supervisor of each launch."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from vgpu.checks.deadlocks import Watchdog
from vgpu.checks.passes.probes import Probes
from vgpu.checks.runtime import access
from vgpu.checks.runtime.fast_paths import dispatch
from vgpu.checks.runtime.state import Manner
from vgpu.compiler.jit import shared_jit
from vgpu.ir.notes import Notes
from vgpu.native.functions import NativeFunction
from vgpu.native.types import Ptr
from vgpu.runtime.state import Action, Status, Worker
from vgpu.runtime.tool_slots import ToolSlot

if TYPE_CHECKING:
    from vgpu.checks.observer import WorkChecks
    from vgpu.checks.shadow import Author, RunMemory
    from vgpu.engine.launch import Launch
    from vgpu.ir.nodes import Kernel


def _compile_ahead(width: int) -> None:
    """With an empty cache this takes seconds, which a program that times a kernel out would count against it."""
    jit = shared_jit()
    for function in (dispatch.before_load, dispatch.before_store):
        jit.native_address(NativeFunction.of(function, width=width))
    jit.native_address(NativeFunction.of(access.check_read, action=Action.ATOMIC))


class _Checked:
    """A launch in progress."""

    def __init__(self, run: RunMemory, author: Author, probes: Probes) -> None:
        self.run = run
        self.author = author
        self.probes = probes
        self.manners = ctypes.create_string_buffer(bytes(probes.manners))
        self.watchdog: Watchdog | None = None


class KernelChecks:
    name = "checks"
    slot = ToolSlot.CHECKS
    ordered = True

    def __init__(self, work: WorkChecks) -> None:
        self._work = work
        self._kinds = work.kinds
        self._pauses = work.system.settings.scheduler != "deterministic"
        self._launches = threading.local()  # a launch that is `ordered` stays on the thread that began it
        self.marks_arrays = "out-of-bounds" in work.kinds
        self._pedantic = work.system.settings.pedantic
        self.key = repr((sorted(work.kinds), self._pauses, self._pedantic))
        if "deadlock" in work.kinds:
            _compile_ahead(work.system.profile.warp_size)

    def apply(self, kernel: Kernel) -> None:
        from vgpu.checks.passes.instrumenting import instrument

        instrument(kernel, self._kinds, self._pauses, self._pedantic)

    def begin(self, launch: Launch, notes: Notes) -> int:
        probes = notes.get(Probes)
        with self._work.shadow.lock:
            table, first_origin = self._work.origins.add_kernel(probes, launch.kernel.name)
            run, author = self._work.begin_run(probes.places, launch)
        run.use_probes(table)
        run.state.first_origin, run.state.tracks_definedness = first_origin, "uninitialized" in self._kinds
        run.state.piece_version = author.number << 32 if launch.pieces else 0
        checked = _Checked(run, author, probes)
        run.state.manners = Ptr(ctypes.addressof(checked.manners))
        run.state.has_volatile_data = Manner.DATA in probes.manners or Manner.TESTING in probes.manners
        self._launches.__dict__.setdefault("stack", []).append(checked)
        return run.address

    def supervise(self, run_slice: Callable[..., int], worker: int, grid: int, quota: int) -> int:
        checked: _Checked = self._launches.stack[-1]
        with self._work.shadow.lock:
            status = run_slice(worker, grid, quota)
        for event in checked.run.new_events():
            self._work.explainer.explain(event, checked.author, checked.probes.spots, checked.probes.shared_arrays)
        self._work.explainer.report_overdue(checked.author)
        if status in (Status.PAUSED, Status.FAULTED) and "deadlock" in self._kinds:
            checked.watchdog = checked.watchdog or Watchdog(
                self._work.other_writers, checked.run.state, checked.author, checked.probes, Worker(worker)
            )
            checked.watchdog.look()
        return status

    def end(self, launch: Launch, state: int) -> None:
        checked: _Checked = self._launches.stack.pop()
        self._work.explainer.finish(checked.author)
        self._work.end_run(checked.run, checked.author)
