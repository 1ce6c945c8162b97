"""Virtual memory management."""

from typing import Annotated

from vgpu.api.cuda.abi import AccessDescription, LocationType, MemoryLocation
from vgpu.api.cuda.choices import NoWideFlags
from vgpu.api.cuda.driver.abi import AllocationProperties
from vgpu.api.cuda.driver.library import driver
from vgpu.api.cuda.locations import (
    ACCESS,
    ALLOCATION_TYPE,
    DEVICE,
    HANDLE_TYPES,
    HOST,
    NODE,
    PINNED,
    HandleType,
    locate,
)
from vgpu.device.gpu import Gpu
from vgpu.device.memory.virtual_memory import GRANULARITY, NO_ACCESS, Physical
from vgpu.device.status import Status, require
from vgpu.server.accepted import Choice, numbers
from vgpu.server.handles import Handles
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref, Size, ULong, handle

Granularity = Annotated[int, Choice("granularity", numbers(range(2)))]  # the least and the best are the same

memories: Handles[Physical] = Handles("memory handle", Status.INVALID_VALUE)
PhysicalHandle = Annotated[Physical, handle(memories.find)]


def _handle_of(physical: Physical) -> int:
    if physical.handle not in memories.objects:
        physical.handle = memories.add(physical)
    return physical.handle


def _gpu_at(thread: Thread, location: MemoryLocation) -> Gpu | None:
    """None for the host."""
    return locate(thread, location, DEVICE, HOST, NODE).gpu


@driver.entry
def cuMemGetAllocationGranularity(
    thread: Thread, granularity: Out[Size], properties: Ref[AllocationProperties], option: Granularity
) -> None:
    _gpu_at(thread, properties.get().location)
    granularity.set(GRANULARITY)


@driver.entry
def cuMemAddressReserve(
    thread: Thread, address: Out[Pointer], size: Size, alignment: Size, wanted: Pointer, flags: NoWideFlags
) -> None:
    """The address that the program wants is only a hint."""
    require(wanted % GRANULARITY == 0, "the address is not aligned")
    address.set(thread.system.virtual_memory.reserve(size, alignment))


@driver.entry
def cuMemAddressFree(thread: Thread, address: Pointer, size: Size) -> None:
    thread.system.virtual_memory.free_addresses(address, size)


@driver.entry
def cuMemCreate(
    thread: Thread, created: Out[ULong], size: Size, properties: Ref[AllocationProperties], flags: NoWideFlags
) -> None:
    given = properties.get()
    require(ALLOCATION_TYPE(thread, given.type) == PINNED, "only pinned memory can be made")
    HANDLE_TYPES(thread, given.requestedHandleTypes)
    gpu = _gpu_at(thread, given.location)
    physical = thread.system.virtual_memory.create(gpu or thread.gpu, size, on_host=not gpu)
    physical.description = bytes(given)
    created.set(_handle_of(physical))


@driver.entry
def cuMemRelease(thread: Thread, physical: PhysicalHandle) -> None:
    thread.system.virtual_memory.release(physical)
    if not physical.handles:
        memories.remove(physical.handle)


@driver.entry
def cuMemRetainAllocationHandle(thread: Thread, retained: Out[ULong], address: Pointer) -> None:
    retained.set(_handle_of(thread.system.virtual_memory.retain(address)))


@driver.entry
def cuMemGetAllocationPropertiesFromHandle(thread: Thread, properties: Pointer, physical: PhysicalHandle) -> None:
    thread.client.write(properties, physical.description)


@driver.entry(traced=True)
def cuMemMap(
    thread: Thread, address: Pointer, size: Size, offset: Size, physical: PhysicalHandle, flags: NoWideFlags
) -> None:
    thread.system.virtual_memory.map(address, size, physical, offset, thread.site)


@driver.entry(traced=True)
def cuMemUnmap(thread: Thread, address: Pointer, size: Size) -> None:
    thread.system.virtual_memory.unmap(address, size, thread.site)


@driver.entry
def cuMemSetAccess(thread: Thread, address: Pointer, size: Size, changes: Ref[AccessDescription], count: Size) -> None:
    require(count, "no access is described")
    access = {_gpu_at(thread, change.location): ACCESS(thread, change.flags) for change in changes.get_many(count)}
    thread.system.virtual_memory.set_access(address, size, access)


@driver.entry
def cuMemGetAccess(thread: Thread, flags: Out[ULong], location: Ref[MemoryLocation], address: Pointer) -> None:
    flags.set(thread.system.virtual_memory.mapping_at(address).access.get(_gpu_at(thread, location.get()), NO_ACCESS))


@driver.entry
def cuMemExportToShareableHandle(
    thread: Thread, descriptor: Out[Int], physical: PhysicalHandle, kind: HandleType, flags: NoWideFlags
) -> None:
    requested = AllocationProperties.from_buffer_copy(physical.description).requestedHandleTypes
    require(kind & requested, "that type of handle was not asked for when the memory was made")
    descriptor.set(thread.client.send_descriptor(physical.backing.descriptor))


@driver.entry
def cuMemImportFromShareableHandle(thread: Thread, imported: Out[ULong], descriptor: Int, kind: HandleType) -> None:
    physical = thread.system.virtual_memory.adopt(thread.client.receive_descriptor(descriptor))
    location = MemoryLocation(LocationType.HOST, 0) if physical.on_host else (LocationType.DEVICE, physical.gpu.ordinal)
    physical.description = bytes(AllocationProperties(PINNED, kind, location))
    imported.set(_handle_of(physical))
