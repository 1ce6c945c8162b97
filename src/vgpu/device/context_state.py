"""A context's settings and its sticky fault: all that kernels' services and diagnostics need of it."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

from vgpu.device.limits import CachePreference, Limit, granted_limit
from vgpu.device.status import DeviceError, Status
from vgpu.findings.records import Cause
from vgpu.messages import say
from vgpu.profiles.cuda_attributes import default_limits

if TYPE_CHECKING:
    from vgpu.amdgpu.hostcall import Server
    from vgpu.device.gpu import Gpu
    from vgpu.device.host import CallSite
    from vgpu.device.system_state import SystemState


class ContextState:
    def __init__(self, system: SystemState, gpu: Gpu, flags: int) -> None:
        self.system = system
        self.gpu = gpu
        self._flags = flags
        self.active = False  # it holds a place on the GPU: used since it was made or reset
        self.fatal_faults_before = 0  # those that struck the GPU before it was active
        self.handle = 0
        self.generation = 0  # counts resets
        self.hostcall_server: Server | None = None  # made when an AMD kernel first asks for one
        self.lock = threading.RLock()
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.fault: Status | None = None
        profile = self.gpu.profile
        self.limits = default_limits(profile)
        if profile.vendor == "nvidia":  # these can only be read
            self.limits |= {Limit.SHARED_MEMORY: profile.shared_per_block_optin, Limit.SHARED_WITH_GRAPHICS: 0}
        self.persisting_resets = 0  # times that the program has made its persisting L2 lines normal
        self.held_by_runtime = False  # so releasing it through the driver API does not end it
        self.cache_preference = CachePreference.NONE
        self.shared_bank_setting = 1
        self.profiling: bool | None = None  # None until the program starts or stops the profiler
        self.heap_used: int | None = None  # None until a kernel first calls malloc
        self.error_texts: dict[str, int] = {}  # the address of each that a kernel has asked for

    @property
    def flags(self) -> int:
        return self._flags

    @flags.setter
    def flags(self, flags: int) -> None:
        self._flags = flags
        self.system.host.revoke_permits()  # the shim may be repeating the old ones

    def set_limit(self, limit: Limit, value: int) -> None:
        self.limits[limit] = granted_limit(self.gpu.profile, limit, value, heap_is_used=self.heap_used is not None)

    def check(self) -> None:
        """Raises if the context has failed, or was there when an injected fatal fault struck."""
        faults = self.gpu.injector.faults
        struck = faults.lost or (self.active and faults.fatal_count != self.fatal_faults_before)
        if struck and not self.fault:
            self.abort(*self.gpu.injector.describe_fatal(faults))
        if self.fault:
            self.system.host.flush_output()
            raise DeviceError(self.fault, "an earlier kernel failed")

    def require_allocated(self, site: CallSite, address: int, size: int, access: str) -> None:
        """For work that is about to run: its memory may have been freed since it was submitted, or put in a graph."""
        system = self.system
        is_gone = system.memory.locate(address, size) is None or system.memory.is_dormant(address)
        if is_gone and "use-after-free" in system.findings.kinds:
            from vgpu.device.diagnostics import explain_bad_range

            explain_bad_range(system, site, address, size, access)
            raise DeviceError(Status.ILLEGAL_ADDRESS, "its memory was freed before it ran")

    def fail_at(self, site: CallSite, kernel: str | None, error: Exception) -> None:
        """Fails the context for the error of the work that a call submitted. `kernel` is a symbol."""
        from vgpu.device.diagnostics import explain_failure

        with self.lock:
            if not self.fault:
                self.fault = explain_failure(self.system, self.gpu, site, kernel, error)
                self.system.host.revoke_permits()
                self.gpu.injector.log_failure(self.fault)

    def abort(self, status: Status, reason: str, cause: Cause | None = None) -> None:
        """Fails the context for a reason outside the program. A `cause` says that no card would have."""
        with self.lock:
            if not self.fault:
                if cause:
                    self.system.findings.add_not_run(cause, reason)
                else:
                    say(reason)
                self.fault = status
                self.system.host.revoke_permits()
