"""The program's frees: which are valid, and when they take effect."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from vgpu.device.memory import Allocation, Kind
from vgpu.device.status import DeviceError, Status
from vgpu.device.work.streams import Mark, Work

if TYPE_CHECKING:
    from vgpu.device.host import CallSite
    from vgpu.device.system_state import SystemState
    from vgpu.device.work.streams import Stream, StreamContext

DEVICE_KINDS = (Kind.DEVICE, Kind.MANAGED)


class Release(Work):
    __slots__ = ("allocation",)

    runs_inline = True
    survives_fault = True

    def __init__(self, site: CallSite, allocation: Allocation) -> None:
        super().__init__(site)
        self.allocation = allocation

    def run(self, stream: Stream) -> None:
        stream.context.system.memory.free(self.allocation)


def _claim(system: SystemState, site: CallSite, address: int, kinds: Collection[Kind]) -> Allocation:
    with system.memory.lock:
        found = system.memory.find(address)
        freeable = (
            found
            and (Kind.DEVICE in kinds if found.pool else found.kind in kinds and not found.imported)
            and not (found.name or found.free_site)
        )
        if found and freeable and found.address == address:
            found.free_site = site
            return found
    from vgpu.device.diagnostics import explain_bad_free

    explain_bad_free(system, site, address)
    raise DeviceError(Status.INVALID_VALUE, "the pointer is not one that this call can free")


def _free_graph_memory(system: SystemState, address: int) -> bool:
    found = system.memory.find(address)
    if not found or found.kind is not Kind.GRAPH:
        return False
    system.graph_memory[found.context.gpu].block_at(address).free()
    return True


def free(context: StreamContext, site: CallSite, address: int, kinds: Collection[Kind] = DEVICE_KINDS) -> None:
    """Waits first for the work that might use the memory, as a card does."""
    if not address:
        return
    context.system.guard_unsafe_call(site)
    if Kind.DEVICE in kinds and _free_graph_memory(context.system, address):
        return
    allocation = _claim(context.system, site, address, kinds)
    try:
        if not allocation.pool:
            context.wait_on_host(site, context.all_streams.marks_of_users(allocation))
    finally:
        context.system.memory.free(allocation)
    if allocation.pool:
        allocation.pool.take_back(allocation.size)


def free_in_stream(stream: Stream, site: CallSite, address: int) -> None:
    if not address:
        return
    if stream.capture:
        return stream.capture.free(stream, site, address)
    if _free_graph_memory(stream.context.system, address):
        return
    found = stream.context.system.memory.find(address)
    if found and found.kind is Kind.MANAGED and found.address == address and not found.pool:
        raise DeviceError(Status.NOT_SUPPORTED, "managed memory cannot be freed in stream order")
    allocation = _claim(stream.context.system, site, address, DEVICE_KINDS)
    position = stream.submit(Release(site, allocation))
    if allocation.pool:
        allocation.pool.take_back(allocation.size, Mark(stream, position))
