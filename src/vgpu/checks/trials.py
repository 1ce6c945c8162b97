"""Tries a large launch on every core. A trial never reports: it passes, or it is undone."""

from __future__ import annotations

import ctypes
import functools
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from vgpu.checks.runtime.codes import Outcome, Problem
from vgpu.checks.runtime.state import LEASE_SHIFT, Event, Trial
from vgpu.checks.runtime.trials.drafts import before_bulk_store
from vgpu.checks.runtime.trials.shares import begin_share, begin_trial, end_share
from vgpu.checks.runtime.trials.verdicts import judge
from vgpu.checks.shadow import ArenaMemory, RunMemory, ShadowMemory
from vgpu.compiler.jit import shared_jit
from vgpu.engine.held_output import Printer, Write
from vgpu.engine.launch import KernelFault
from vgpu.engine.threads import Helpers
from vgpu.errors import VgpuError
from vgpu.native.functions import Function, NativeFunction
from vgpu.native.types import Ptr
from vgpu.runtime.codes import FaultKind
from vgpu.runtime.state import Status, Worker

if TYPE_CHECKING:
    from vgpu.checks.passes.probes import Probes

_SELECTIVE_ATTEMPTS = 4  # after which every place gets the full checks
_PATIENCE = 256  # slices, of a few milliseconds each, between looks at a trial that may not end
_WORTH_SHARING = 400  # pages of a share, from which they are judged on a thread of their own
_MOST_PRINTED = 1 << 16  # calls of printf that are held back; a kernel that makes more may never end
_CORE_BYTES, _TRIAL_BYTES, _KEPT_BYTES = 1 << 37, 8 << 30, 512 << 20


class _Core:
    """What one worker of a trial has to itself."""

    def __init__(self) -> None:
        self.shadow = ShadowMemory(_CORE_BYTES)
        self.share = RunMemory()
        self.events: list[Event] = []
        self.slices = self._epoch = 0

    def begin(self, trial: Trial) -> None:
        shadow = self.shadow.state
        if self.share.state.work != trial.run.work:  # all that it holds of another launch is dropped before use
            shadow.now = 1 << LEASE_SHIFT
        self.share.reset(shadow, trial.run.work, {}, 0, shadow.now)
        self.shadow.compiled(begin_share)(self.share.address, trial.address)
        self.events, self.slices, self._epoch = [], 0, 0

    def stands_still(self) -> bool:
        """Whether no warp has started, and no wait has ended, since it was last asked."""
        before, self._epoch = self._epoch, self.share.state.epoch
        return before == self._epoch


class Trials:
    """One trial runs at a time, under the shadow's lock from start to end."""

    def __init__(self, shadow: ShadowMemory, pedantic: bool, keeps_footprints: bool) -> None:
        self._shadow = shadow
        self._pedantic = pedantic
        self._trial = Trial.new()
        self._memory = ArenaMemory(_TRIAL_BYTES, _KEPT_BYTES)
        self._trial.arena, self._trial.keeps_footprints = self._memory.arena, keeps_footprints
        self._careful: dict[Probes, ctypes.Array[ctypes.c_char]] = {}
        self.failed: set[Probes] = set()  # the kernels that are not tried again
        self.tried = 0  # the address of the `Run` that is on trial
        self._may_wait = self._changes_host = False
        self._printed: list[Write] = []
        self._cores: dict[int, _Core] = {}  # by the addresses of their workers
        self._idle: list[_Core] = []
        self._joining = threading.Lock()
        self._helpers = Helpers()

    @functools.cached_property
    def _before_bulk_store(self) -> int:
        return shared_jit().native_address(NativeFunction.of(before_bulk_store))

    def run(self, run: RunMemory, probes: Probes, attempt: Callable[[Printer], None]) -> Sequence[Event] | None:
        """Gives the races that were let through, or None if the trial failed. The caller holds the shadow's lock."""
        trial = self._trial
        if probes not in self._careful:
            self._careful[probes] = ctypes.create_string_buffer(len(probes.places))
        careful = self._careful[probes]
        trial.run, trial.careful = run.state, Ptr(ctypes.addressof(careful))
        self._may_wait, self._changes_host = probes.may_wait, probes.changes_host
        for number in range(_SELECTIVE_ATTEMPTS + 1):
            if number == _SELECTIVE_ATTEMPTS:
                careful.raw = b"\1" * len(careful)
            careful_now = ctypes.create_string_buffer(careful.raw)
            trial.careful_now = Ptr(ctypes.addressof(careful_now))
            events = self._attempt(attempt)
            if trial.outcome == Outcome.CLEAN:
                for write in self._printed:
                    write()
                return events
            if trial.outcome == Outcome.FAILED:
                break
        self.failed.add(probes)
        return None

    def _attempt(self, attempt: Callable[[Printer], None]) -> list[Event]:
        trial = self._trial
        self._memory.empty()
        self._printed.clear()
        self._shadow.compiled(begin_trial)(trial.address)
        self.tried = trial.run.address
        try:
            attempt(self._hold_back)
            self._on_each_core(judge)
        except KernelFault:
            trial.outcome = trial.outcome or Outcome.FAILED
        except BaseException:
            trial.outcome = Outcome.FAILED
            raise
        finally:
            self._on_each_core(end_share)
            cores, self._cores, self.tried = self._cores.values(), {}, 0
            self._idle += cores
        return [event for core in cores for event in core.events]

    def _hold_back(self, write: Write) -> None:
        self._printed.append(write)
        if len(self._printed) > _MOST_PRINTED:
            self._trial.outcome = Outcome.FAILED

    def _on_each_core(self, function: Function) -> None:
        compiled, shares = self._shadow.compiled(function), [core.share for core in self._cores.values()]
        addresses = iter([share.address for share in shares])

        def work() -> None:
            for address in addresses:
                compiled(address)

        wait = self._helpers.start(work, sum(share.state.draft_count > _WORTH_SHARING for share in shares) - 1)
        try:
            work()
        finally:
            wait()

    def _core_of(self, worker: int) -> _Core:
        if worker not in self._cores:
            with self._joining:
                core = self._idle.pop() if self._idle else _Core()
                core.begin(self._trial)
                self._cores[worker] = core
        return self._cores[worker]

    def supervise(self, run_slice: Callable[..., int], worker: int, grid: int, quota: int) -> int:
        """A fault ends the attempt. A helper joins with a quota of 0, and may not raise one then."""
        try:
            core = self._core_of(worker)
        except VgpuError:  # there is no address space for it
            if quota:
                raise KernelFault(FaultKind.CANCELLED) from None
            return Status.DONE
        state, trial = Worker(worker), self._trial
        state.trial, state.before_bulk_store = core.share.address, self._before_bulk_store
        status = run_slice(worker, grid, quota)
        state.trial = 0
        core.slices += 1
        events = core.share.new_events()
        core.events += events
        is_full = core.share.overflowed or core.shadow.overflowed or self._shadow.overflowed
        if is_full or (status == Status.HOST and self._changes_host) or not all(map(self._is_let_through, events)):
            trial.outcome = Outcome.FAILED
        elif status == Status.PAUSED and core.slices % _PATIENCE == 1:
            self._look_back(core)
        if trial.outcome and quota:
            raise KernelFault(FaultKind.CANCELLED)
        return status

    def _is_let_through(self, event: Event) -> bool:
        return event.problem == Problem.RACE and event.idiom != 0 and not self._pedantic

    def _look_back(self, core: _Core) -> None:
        """Ends an attempt early that is bound to fail. A race, or work that is kept from the lock, may stall it.

        What an endless kernel has printed must come out too.
        """
        self._shadow.compiled(judge)(core.share.address)
        cannot_wait = self._may_wait or self._printed or self._shadow.lock.is_wanted
        if core.stands_still() and core.slices > 1 and cannot_wait:
            self._trial.outcome = Outcome.FAILED
