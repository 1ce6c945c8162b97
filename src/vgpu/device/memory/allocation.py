"""One allocation, and which GPUs may use it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

from vgpu.device.memory.kinds import GRANTED_KINDS, HOST_KINDS, HOST_VISIBLE_KINDS, Kind

if TYPE_CHECKING:
    from collections.abc import Callable

    from vgpu.device.gpu import Gpu
    from vgpu.device.host import CallSite, Span
    from vgpu.device.memory.address_space import Backing
    from vgpu.device.memory.pools import MemoryPool
    from vgpu.device.status import Status


class Owner(Protocol):
    """A context, as memory sees it."""

    gpu: Gpu
    fault: Status | None


class Primary(Owner, Protocol):
    """A GPU's primary context. It stands as the owner of memory that belongs to no context."""

    def activate(self) -> None: ...


class Allocation:
    """Addresses that kernels and copies may use. The bytes are at `local` in this process."""

    # Most allocations keep these defaults.
    name = ""  # a variable's
    flags = 0  # as the API got them
    writable = True
    open_to_owner = True  # otherwise even its own GPU must be granted access
    charged = 0  # bytes taken from the GPU's budget
    backing: Backing | None = None  # None for the memory that came with the reservation
    reservation: Span | None = None  # the one that it is mapped into
    imported = False  # another process owns the memory
    open_handles = 0  # times that the program has opened it, if it is imported
    release: Callable[[Allocation], None] | None = None  # takes the place of `Memory.free`
    pool: MemoryPool | None = None
    granted_to: frozenset[Gpu] = frozenset()  # other GPUs that were given access to this very allocation
    readers: frozenset[Gpu] = frozenset()  # those among them that may not write
    dormant = False  # a graph's memory, outside the time from an allocation node's run to the free
    free_site: CallSite | None = None  # set from the call on, though a stream-ordered free happens later

    def __init__(
        self, kind: Kind, address: int, size: int, local: int, context: Owner, site: CallSite | None, serial: int
    ):
        self.kind = kind
        self.address = address
        self.size = size
        self.local = local
        self.context = context
        self.site = site
        self.on_host = kind in HOST_KINDS
        self.synchronous = kind is Kind.MANAGED  # whether the program has asked for copies that wait
        self.serial = serial

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def is_managed_variable(self) -> bool:
        return self.kind is Kind.MANAGED and bool(self.name)

    def is_writable_by(self, gpu: Gpu) -> bool:
        return self.writable and gpu not in self.readers

    def is_visible_to(self, gpu: Gpu) -> bool:
        owner = self.context.gpu
        if gpu in self.granted_to or (self.open_to_owner and (gpu is owner or self.kind in HOST_VISIBLE_KINDS)):
            return True
        return owner in gpu.peers and self.pool is None and self.kind not in GRANTED_KINDS
