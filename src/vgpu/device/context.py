"""A program's state on one GPU. A kernel's fault stays with it."""

from __future__ import annotations

import enum
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from vgpu.device.host import CALLBACK_THREAD
from vgpu.device.memory import GRANTED_KINDS
from vgpu.device.memory.address_space import round_up
from vgpu.device.status import DeviceError, Status, require
from vgpu.device.work.streams import Mark, Stream, Work
from vgpu.findings.records import Cause
from vgpu.messages import say
from vgpu.profiles.cuda_attributes import default_limits

if TYPE_CHECKING:
    from vgpu.device.gpu import Gpu
    from vgpu.device.host import CallSite
    from vgpu.device.work.events import Wait
    from vgpu.device.work.modules import Module

STACK_ALIGNMENT = 16
L2_SET_ASIDE_STEPS = 16
LARGEST_L2_FETCH = 128
FEWEST_PENDING_LAUNCHES, MOST_PENDING_LAUNCHES = 32, 599_186
HEAP_STEP, SMALLEST_HEAP = 1 << 16, 4 << 20
PRINTF_BUFFER_STEP, SMALLEST_PRINTF_BUFFER, LARGEST_PRINTF_BUFFER = 256, 1 << 19, 1 << 31


class Limit(enum.IntEnum):
    STACK = 0
    PRINTF_BUFFER = 1
    HEAP = 2
    SYNC_DEPTH = 3
    PENDING_LAUNCHES = 4
    L2_FETCH_GRANULARITY = 5
    PERSISTING_L2 = 6
    SHARED_MEMORY = 7
    SHARED_WITH_GRAPHICS = 8
    GRAPHICS_FALLBACK = 9


class CachePreference(enum.IntEnum):
    NONE = 0
    SHARED = 1
    L1 = 2
    EQUAL = 3


class Context:
    def __init__(self, gpu: Gpu, flags: int = 0) -> None:
        self.gpu = gpu
        self.system = gpu.system
        self.flags = flags
        self.active = False  # it holds a place on the GPU: used since it was made or reset
        self.fatal_faults_before = 0  # those that struck the GPU before it was active
        self.destroyed = False
        self.users = 0  # those who have retained it, through the driver API
        self.handle = 0
        self.generation = 0  # counts resets
        self.ruined = False  # it cannot become active again
        self.lock = threading.RLock()
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.fault: Status | None = None
        self.limits = default_limits(profile := self.gpu.profile)
        if profile.vendor == "nvidia":  # these can only be read
            self.limits |= {Limit.SHARED_MEMORY: profile.shared_per_block_optin, Limit.SHARED_WITH_GRAPHICS: 0}
        self.persisting_resets = 0  # times that the program has made its persisting L2 lines normal
        self.held_by_runtime = False  # so releasing it through the driver API does not end it
        self.cache_preference = CachePreference.NONE
        self.shared_bank_setting = 1
        self.profiling: bool | None = None  # None until the program starts or stops the profiler
        self.heap_used: int | None = None  # None until a kernel first calls malloc
        self.modules: dict[object, Module] = {}  # those that load on first use, by what they are loaded from
        self.legacy_stream = Stream(self)
        self.streams: tuple[Stream, ...] = (self.legacy_stream,)  # replaced, never changed, so reading needs no lock
        self._entry_waits: list[Wait] = []  # which even streams that are made later start with
        self._blocking: list[Stream] = []  # the others that are ordered with the legacy stream

    def activate(self) -> None:
        with self.lock:
            require(not self.destroyed, "the context has been destroyed", Status.CONTEXT_DESTROYED)
            if not self.active:
                require(
                    not self.ruined,
                    "a reset does not undo a kernel's fault; restart the process",
                    Status.DEVICE_UNAVAILABLE,
                )
                self.fatal_faults_before = self.gpu.health.faults.fatal_count
                self.gpu.add_context(self)
                self.active = True

    def check(self) -> None:
        self.gpu.health.check(self)
        if self.fault:
            self.system.host.flush_output()
            raise DeviceError(self.fault, "an earlier kernel failed")

    def fail(self, work: Work, error: Exception) -> None:
        from vgpu.device.diagnostics import explain_failure

        with self.lock:
            if not self.fault:
                self.fault = explain_failure(self, work, error)
                self.system.host.revoke_tickets()
                self.gpu.health.log_failure(self.fault)

    def abort(self, status: Status, reason: str, cause: Cause | None = None) -> None:
        """Fails the context for a reason outside the program. A `cause` says that no card would have."""
        with self.lock:
            if not self.fault:
                if cause:
                    self.system.findings.add_not_run(cause, reason)
                else:
                    say(reason)
                self.fault = status
                self.system.host.revoke_tickets()

    def set_limit(self, limit: Limit, value: int) -> None:
        profile = self.gpu.profile
        require(limit < Limit.SHARED_MEMORY, "that limit can only be read", Status.NOT_PERMITTED)
        if limit is Limit.PENDING_LAUNCHES:
            value = min(max(value, FEWEST_PENDING_LAUNCHES), MOST_PENDING_LAUNCHES)
        elif limit is Limit.STACK:
            require(value <= profile.local_bytes_per_thread, "a thread cannot have that much local memory")
            value = round_up(value, STACK_ALIGNMENT)
        elif limit is Limit.HEAP:
            require(self.heap_used is None, "a kernel has already used the heap")
            value = max(round_up(value, HEAP_STEP), SMALLEST_HEAP)
        elif limit is Limit.PRINTF_BUFFER:
            value = min(max(round_up(value, PRINTF_BUFFER_STEP), SMALLEST_PRINTF_BUFFER), LARGEST_PRINTF_BUFFER)
        elif limit is Limit.L2_FETCH_GRANULARITY:
            require(value <= LARGEST_L2_FETCH, f"the most is {LARGEST_L2_FETCH} bytes")
        elif limit is Limit.PERSISTING_L2:
            require(profile.persisting_l2_bytes, "this GPU has no persisting L2", Status.UNSUPPORTED_LIMIT)
            require(value <= profile.persisting_l2_bytes, f"the most is {profile.persisting_l2_bytes} bytes")
            value = min(round_up(value, profile.l2_bytes // L2_SET_ASIDE_STEPS), profile.persisting_l2_bytes)
        self.limits[limit] = value

    def create_stream(self, blocking: bool = True, priority: int = 0) -> Stream:
        stream = Stream(self, blocking, priority)
        with self.lock:
            self.streams = (*(old for old in self.streams if old.backlog or not old.closed), stream)
            self._blocking = [other for other in self.streams[1:] if other.blocking]
            for wait in self._entry_waits:
                stream.submit(wait)
        return stream

    def hold(self, wait: Wait) -> None:
        """Makes all later work wait."""
        with self.lock:
            self._entry_waits = [each for each in (*self._entry_waits, wait) if not each.record.mark.reached]
            for stream in self.streams:
                if not stream.closed:
                    stream.submit(wait)

    def implied_waits(self, stream: Stream) -> list[Mark]:
        """The legacy stream waits for every blocking stream, and they wait for it."""
        legacy = self.legacy_stream
        if stream is not legacy:
            return [legacy.mark] if stream.blocking and legacy.backlog else []
        if not self._blocking:
            return []
        self.guard_legacy_stream()
        return [other.mark for other in self._blocking if other.backlog]

    def guard_legacy_stream(self) -> None:
        for other in self.streams if self.system.captures else ():
            if other.blocking and other.capture:
                other.capture.refuse("the legacy stream would depend on a captured stream", Status.CAPTURE_IMPLICIT)

    def wait_on_host(self, site: CallSite, marks: Sequence[Mark]) -> None:
        if site.thread == CALLBACK_THREAD and not all(mark.reached for mark in marks):
            raise DeviceError(Status.NOT_PERMITTED, "a host callback may not wait for the GPU.", tell_user=True)
        with self.system.host_waiting():
            for mark in marks:
                mark.wait()
        self.check()
        self.system.host.flush_output()
        for observer in self.system.observers:
            for mark in marks:
                observer.host_waited(site, *mark)
        for pool in self.gpu.pools:
            pool.release_unused()

    def query(self, site: CallSite, marks: Sequence[Mark]) -> None:
        self.check()
        if not all(mark.reached for mark in marks):
            with self.system.host_waiting():
                raise DeviceError(Status.NOT_READY)
        self.wait_on_host(site, marks)

    def synchronize(self, site: CallSite) -> None:
        for stream in self.streams:
            if stream.capture:
                stream.capture.refuse("the host cannot wait for a GPU while one of its streams is being captured")
        self.wait_on_host(site, [stream.mark for stream in self.streams])

    def reset(self) -> None:
        """Waits for its work, then drops everything that it owns."""
        for stream in self.streams:
            with self.system.host_waiting():
                stream.mark.wait()
            stream.close()
        self.system.host.flush_output()
        if self.active:
            for observer in self.system.observers:
                observer.context_ending(self)
            for allocation in self.system.memory.allocations():
                outlives = allocation.pool or allocation.kind in GRANTED_KINDS or allocation.is_managed_variable
                if allocation.context is self and not outlives:
                    self.system.memory.free(allocation)
            self.gpu.remove_context(self)
        self.active = False
        self.generation += 1
        self._start_afresh()
