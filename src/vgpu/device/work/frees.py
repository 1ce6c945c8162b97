"""The program's frees: which are valid, and when they take effect."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from vgpu.device.memory import Allocation, Kind
from vgpu.device.status import DeviceError, Status
from vgpu.device.work.streams import Mark, Work

if TYPE_CHECKING:
    from vgpu.device.host import CallSite
    from vgpu.device.memory.graph_memory import Block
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


class BlockAllocation(Work):
    """One launch of a graph's allocation node."""

    __slots__ = ("block", "life")

    runs_inline = True

    def __init__(self, site: CallSite, block: Block) -> None:
        super().__init__(site)
        block.accounts.take(block)
        self.block, self.life = block, block.lives

    def run(self, stream: Stream) -> None:
        self.block.accounts.begin_life(self.block, self.life)


class BlockRelease(Release):
    """Its memory keeps its address, for the next launch."""

    __slots__ = ("block", "life")

    def __init__(self, site: CallSite, block: Block) -> None:
        super().__init__(site, block.allocation)
        block.accounts.give_back(block)
        self.block, self.life = block, block.lives

    def run(self, stream: Stream) -> None:
        self.block.accounts.end_life(self.block, self.life, self.site)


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


def _graph_block(system: SystemState, address: int) -> Block | None:
    found = system.memory.find(address)
    return system.graph_memory[found.context.gpu].block_at(address) if found and found.kind is Kind.GRAPH else None


def free(context: StreamContext, site: CallSite, address: int, kinds: Collection[Kind] = DEVICE_KINDS) -> None:
    """Waits first for the work that might use the memory, as a card does."""
    if not address:
        return
    context.system.guard_unsafe_call(site)
    if Kind.DEVICE in kinds and (block := _graph_block(context.system, address)):
        release = BlockRelease(site, block)
        if all(mark.reached for mark in context.all_streams.marks_of_users(block.allocation)):  # it does not wait
            release.run(context.legacy_stream)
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
    if block := _graph_block(stream.context.system, address):
        stream.submit(BlockRelease(site, block))
        return
    found = stream.context.system.memory.find(address)
    if found and found.kind is Kind.MANAGED and found.address == address and not found.pool:
        raise DeviceError(Status.NOT_SUPPORTED, "managed memory cannot be freed in stream order")
    allocation = _claim(stream.context.system, site, address, DEVICE_KINDS)
    position = stream.submit(Release(site, allocation))
    if allocation.pool:
        allocation.pool.take_back(allocation.size, Mark(stream, position))
