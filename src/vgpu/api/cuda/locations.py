"""Where memory is, or should be: on a GPU, on the host, or on one of the host's NUMA nodes."""

import os
from typing import Annotated, NamedTuple

from vgpu.api.cuda.abi import LocationType, MemoryLocation
from vgpu.device.gpu import Gpu
from vgpu.device.memory.virtual_memory import NO_ACCESS, READ, READ_WRITE
from vgpu.device.status import Status, require
from vgpu.errors import Unsupported
from vgpu.server.accepted import Choice, Flags, numbers
from vgpu.server.thread import Thread

DEVICE, HOST = LocationType.DEVICE, LocationType.HOST
NODE, THIS_NODE = LocationType.HOST_NUMA, LocationType.HOST_NUMA_CURRENT
NOWHERE = LocationType.NONE
LOCATION_TYPE = Choice("type of location", numbers(LocationType))

PINNED, MANAGED = 1, 2
ALLOCATION_TYPE = Choice("type of allocation", numbers([PINNED, MANAGED]))
ACCESS = Choice("access", numbers([NO_ACCESS, READ, READ_WRITE]))

# How memory is shared with other processes
FILE_DESCRIPTOR, WIN32, WIN32_KMT, FABRIC = 1, 2, 4, 8
HANDLE_TYPES = Flags("types of handle", {FILE_DESCRIPTOR: "PosixFileDescriptor", FABRIC: "Fabric"})
HandleType = Annotated[int, Choice("type of handle", numbers([FILE_DESCRIPTOR, WIN32, WIN32_KMT, FABRIC]))]


class Location(NamedTuple):
    type: int
    id: int = 0
    gpu: Gpu | None = None


def locate(
    thread: Thread, given: MemoryLocation, *types: LocationType, no_such_gpu: Status = Status.INVALID_DEVICE
) -> Location:
    """Checks a location, which must be of one of these types."""
    require(LOCATION_TYPE(thread, given.type) in types, "the call does not take this type of location")
    if given.type == DEVICE:
        require(0 <= given.id < len(thread.system.gpus), f"there is no GPU {given.id}", no_such_gpu)
        return Location(DEVICE, given.id, thread.system.gpu(given.id))
    if given.type == NODE:
        require(not given.id or os.path.isdir(f"/sys/devices/system/node/node{given.id}"), "there is no such NUMA node")
        return Location(NODE, given.id)
    return Location(given.type)


def gpu_or_host(thread: Thread, given: MemoryLocation, status: Status, no_such_gpu: Status) -> Gpu | None:
    """Who is given access. None is the host, of which any node will do."""
    require(given.type in (DEVICE, HOST, NODE), "access is for a GPU or for the host", status)
    return locate(thread, given, DEVICE, no_such_gpu=no_such_gpu).gpu if given.type == DEVICE else None


def require_descriptor(kind: int) -> None:
    if kind == FABRIC:
        raise Unsupported("memory can be shared only through file descriptors.")
    require(kind == FILE_DESCRIPTOR, "that type of handle is for Windows", Status.NOT_SUPPORTED)
