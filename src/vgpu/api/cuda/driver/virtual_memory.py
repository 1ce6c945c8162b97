"""Virtual memory management."""

from typing import Annotated

from vgpu.api.cuda.abi import AccessDescription, MemoryLocation
from vgpu.api.cuda.choices import NoWideFlags
from vgpu.api.cuda.driver.abi import AllocationFlags, AllocationProperties
from vgpu.api.cuda.driver.library import driver
from vgpu.api.cuda.locations import (
    ACCESS,
    ALLOCATION_TYPE,
    DEVICE,
    FABRIC,
    HANDLE_TYPES,
    HOST,
    NODE,
    PINNED,
    HandleType,
    gpu_or_host,
    locate,
    require_descriptor,
)
from vgpu.device.memory import Kind
from vgpu.device.memory.virtual_memory import GRANULARITY, NO_ACCESS, Physical
from vgpu.device.status import Status, require
from vgpu.server.accepted import Choice, numbers
from vgpu.server.handles import Handles
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref, Size, ULong, handle

Granularity = Annotated[int, Choice("granularity", numbers(range(2)))]  # the least and the best are the same
COMPRESSION = Choice("type of compression", numbers(range(2)))
_KNOWN_HANDLE_TYPES = 0xF

memories: Handles[Physical] = Handles("memory handle", Status.INVALID_VALUE)
PhysicalHandle = Annotated[Physical, handle(memories.find)]


def _handle_of(thread: Thread, physical: Physical) -> int:
    if physical.handle not in memories.of(thread):
        physical.handle = memories.add(thread, physical)
    return physical.handle


@driver.entry
def cuMemGetAllocationGranularity(
    thread: Thread, granularity: Out[Size], properties: Ref[AllocationProperties], option: Granularity
) -> None:
    properties.get()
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
    location = locate(thread, given.location, DEVICE, HOST, NODE)
    require(ALLOCATION_TYPE(thread, given.type) == PINNED, "only pinned memory can be made")
    require(not given.win32HandleMetaData, "the metadata is for Windows")
    require(not given.requestedHandleTypes or location.type != HOST, "shared memory of the host's must name a node")
    handle_types = HANDLE_TYPES(thread, given.requestedHandleTypes & _KNOWN_HANDLE_TYPES)
    require(not handle_types & FABRIC, "this machine has no channel to a fabric", Status.NOT_PERMITTED)
    hints = AllocationFlags(
        compressionType=COMPRESSION(thread, given.allocFlags.compressionType),
        gpuDirectRDMACapable=bool(given.allocFlags.gpuDirectRDMACapable),
    )
    physical = thread.system.virtual_memory.create(location.gpu or thread.gpu, size, on_host=not location.gpu)
    place = MemoryLocation(type=DEVICE if location.gpu else NODE, id=location.id)
    physical.description = bytes(
        AllocationProperties(
            type=PINNED, requestedHandleTypes=handle_types, location=place, win32HandleMetaData=0, allocFlags=hints
        )
    )
    created.set(_handle_of(thread, physical))


@driver.entry
def cuMemRelease(thread: Thread, physical: PhysicalHandle) -> None:
    thread.system.virtual_memory.release(physical)
    if not physical.handles:
        memories.remove(thread, physical.handle)


@driver.entry
def cuMemRetainAllocationHandle(thread: Thread, retained: Out[ULong], address: Pointer) -> None:
    retained.set(_handle_of(thread, thread.system.virtual_memory.retain(address)))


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
    access = {
        gpu_or_host(thread, change.location, Status.INVALID_VALUE, Status.INVALID_VALUE): ACCESS(thread, change.flags)
        for change in changes.get_many(count)
    }
    thread.system.virtual_memory.set_access(address, size, access)


@driver.entry
def cuMemGetAccess(thread: Thread, flags: Out[ULong], location: Ref[MemoryLocation], address: Pointer) -> None:
    require(address, "the address is null")
    user = gpu_or_host(thread, location.get(), Status.INVALID_DEVICE, Status.INVALID_DEVICE)
    flags.set(NO_ACCESS)
    found = thread.system.memory.find(address)
    if not found or found.kind is Kind.MAPPED:
        flags.set(thread.system.virtual_memory.mapping_at(address).access.get(user, NO_ACCESS))


@driver.entry
def cuMemExportToShareableHandle(
    thread: Thread, descriptor: Out[Int], physical: PhysicalHandle, kind: HandleType, flags: NoWideFlags
) -> None:
    requested = AllocationProperties.from_buffer_copy(physical.description).requestedHandleTypes
    require(kind & requested, "that type of handle was not asked for when the memory was made")
    descriptor.set(thread.client.send_descriptor(physical.backing.descriptor))


@driver.entry
def cuMemImportFromShareableHandle(thread: Thread, imported: Out[ULong], descriptor: Int, kind: HandleType) -> None:
    require_descriptor(kind)
    physical = thread.system.virtual_memory.adopt(thread.client.receive_descriptor(descriptor))
    location = (NODE, 0) if physical.on_host else (DEVICE, physical.gpu.ordinal)
    physical.description = bytes(AllocationProperties(type=PINNED, requestedHandleTypes=0, location=location))
    imported.set(_handle_of(thread, physical))
