"""A pool's accounts, and which GPUs it is open to.

A pool keeps a card's accounts but not its memory: every allocation gets fresh addresses, so that a use after a
stream-ordered free is caught.
"""

from __future__ import annotations

import threading
from collections.abc import Hashable
from typing import TYPE_CHECKING, Protocol

from vgpu.alignment import align_up
from vgpu.device.memory.kinds import Kind
from vgpu.device.status import Status, require

if TYPE_CHECKING:
    from vgpu.device.gpu import Gpu

GROWTH_BYTES = 32 << 20


class Moment(Protocol):
    """A point in a stream."""

    @property
    def stream(self) -> Hashable: ...

    @property
    def reached(self) -> bool: ...

    def wait(self) -> None: ...


class MemoryPool:
    def __init__(self, gpu: Gpu, kind: Kind = Kind.DEVICE, max_size: int = 0, identity: int = 0) -> None:
        self.gpu = gpu
        self.kind = kind
        self.max_size = max_size
        self.identity = identity  # the same in each process that shares the pool; 0 if it cannot be shared
        self.handle = 0
        self.imported = self.exported = self.wants_fabric = False
        self.open_to_host = kind is Kind.PINNED
        self.release_threshold = 0
        self.follows_events = self.reuses_opportunistically = self.adds_dependencies = True
        self.used = self.used_high = self.reserved = self.reserved_high = 0
        self.granted_to: frozenset[Gpu] = frozenset()
        self._pending_frees: dict[Hashable, Moment] = {}
        self._lock = threading.Lock()

    def require_room(self, size: int) -> None:
        require(not self.imported, "only the process that made a pool can allocate from it")
        fits = not self.max_size or self.used + size <= align_up(self.max_size, GROWTH_BYTES)
        require(fits, "the pool is at its largest size", Status.OUT_OF_MEMORY)

    def wait_for_frees(self) -> None:
        for moment in list(self._pending_frees.values()):
            moment.wait()

    def take(self, size: int) -> None:
        with self._lock:
            self.used += size
            self.reserved = max(self.reserved, align_up(self.used, GROWTH_BYTES))
            self.used_high = max(self.used_high, self.used)
            self.reserved_high = max(self.reserved_high, self.reserved)

    def take_back(self, size: int, when: Moment | None = None) -> None:
        with self._lock:
            self.used -= size
            if when:
                waiting = {stream: mark for stream, mark in self._pending_frees.items() if not mark.reached}
                self._pending_frees = {**waiting, when.stream: when}

    def trim(self, keep: int) -> None:
        with self._lock:
            wanted = align_up(keep, GROWTH_BYTES) % 2**64  # it wraps, as on a card
            self.reserved = min(self.reserved, max(wanted, align_up(self.used, GROWTH_BYTES)))

    def release_unused(self) -> None:
        """Whenever the host waits."""
        self.trim(self.release_threshold - self.release_threshold % GROWTH_BYTES)

    def is_open_to(self, gpu: Gpu | None) -> bool:
        """None is the host."""
        if gpu is None:
            return self.open_to_host
        return gpu in self.granted_to or (gpu is self.gpu and self.kind is Kind.DEVICE)

    def set_access(self, gpu: Gpu | None, allowed: bool) -> None:
        if gpu is None:
            require(allowed or self.kind is Kind.MANAGED, "the host always has access", Status.NOT_SUPPORTED)
            self.open_to_host = allowed
            return
        if self.kind is Kind.DEVICE:
            if gpu is self.gpu:
                return require(allowed, "a pool's own GPU always has access", Status.INVALID_DEVICE)
            require(gpu.can_access(self.gpu), "the GPUs are not peers", Status.INVALID_DEVICE)
        self.granted_to = self.granted_to | {gpu} if allowed else self.granted_to - {gpu}
