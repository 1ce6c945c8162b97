"""The checks as the engine sees them: a pass over each kernel, and a supervisor of each launch."""

from __future__ import annotations

import ctypes
import math
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from vgpu.checks.deadlocks import Watchdog
from vgpu.checks.passes.probes import Probes
from vgpu.checks.runtime import access
from vgpu.checks.runtime.codes import Manner
from vgpu.checks.runtime.trials import entries
from vgpu.checks.trials import Trials
from vgpu.compiler.jit import shared_jit
from vgpu.ir.attributes import MemoryScope
from vgpu.ir.notes import Notes
from vgpu.native.functions import NativeFunction
from vgpu.native.types import Ptr
from vgpu.runtime.state import Action, Grid, Status, Worker
from vgpu.runtime.tool_slots import ToolSlot

if TYPE_CHECKING:
    from vgpu.checks.observer import WorkChecks
    from vgpu.checks.shadow import Author, RunMemory
    from vgpu.engine.held_output import Printer
    from vgpu.engine.launch import Launch
    from vgpu.ir.nodes import Kernel

_FEWEST_TRIED_BLOCKS, _FEWEST_TRIED_THREADS = 8, 2048
_FEWEST_TRIED_PROBES = 1 << 20  # for all threads together; fewer take less than a millisecond on one core


def _is_large(launch: Launch, probes: Probes) -> bool:
    """Not by any timing, which would let the machine's load decide what a finding says."""
    blocks = math.prod(launch.grid)
    threads = blocks * math.prod(launch.block)
    may_take_long = probes.has_loops or threads * len(probes.spots) >= _FEWEST_TRIED_PROBES
    return blocks >= _FEWEST_TRIED_BLOCKS and threads >= _FEWEST_TRIED_THREADS and may_take_long


def _compile_ahead(width: int) -> None:
    """With an empty cache this takes seconds, which a program that times a kernel out would count against it."""
    jit = shared_jit()
    for function in (entries.before_global_load, entries.before_global_store):
        jit.native_address(NativeFunction.of(function, size=4, width=width))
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
        self._launches = threading.local()  # but for its trial, a launch stays on the thread that began it
        self.marks_arrays = "out-of-bounds" in work.kinds
        self._pedantic = work.system.settings.pedantic
        self.key = repr((sorted(work.kinds), self._pauses, self._pedantic))
        self._tries = os.environ.get("VGPU_TRIALS")
        self._trials = Trials(work.shadow, self._pedantic, bool({"global-race", "stream-race"} & work.kinds))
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

    def try_out(self, attempt: Callable[[Printer], None]) -> bool:
        checked: _Checked = self._launches.stack[-1]
        probes, explainer = checked.probes, self._work.explainer
        with self._work.shadow.lock:
            events = self._trials.run(checked.run, probes, attempt)
            for event in events or ():
                explainer.explain(event, checked.author, probes.spots, probes.shared_arrays)
            explainer.finish(checked.author)  # before another trial reuses the events' memory
        return events is not None

    def wants_trial(self, launch: Launch) -> bool:
        checked: _Checked = self._launches.stack[-1]
        scopes = checked.probes.atomic_scopes
        if self._tries == "never" or not (self._tries == "always" or _is_large(launch, checked.probes)):
            return False
        # To undo an update would also undo those that the host or another process had made meanwhile.
        if MemoryScope.SYSTEM in scopes or (scopes and self._work.shares_memory):
            return False
        return not self._pauses and not launch.cooperative and checked.probes not in self._trials.failed

    def supervise(self, run_slice: Callable[..., int], worker: int, grid: int, quota: int) -> int:
        tried = self._trials.tried
        if tried and tried == (Grid(grid) or Worker(worker).grid).tools[self.slot]:
            return self._trials.supervise(run_slice, worker, grid, quota)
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
