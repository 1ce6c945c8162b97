"""Where memory is, or should be: on a GPU, on the host, or on one of the host's NUMA nodes."""

import os
from typing import Annotated, NamedTuple

from vgpu.api.cuda.abi import LocationType, MemoryLocation
from vgpu.device.gpu import Gpu
from vgpu.device.memory.virtual_memory import NO_ACCESS, READ, READ_WRITE
from vgpu.device.status import Status, require
from vgpu.server.accepted import Choice, Flags, numbers
from vgpu.server.thread import Thread

DEVICE, HOST, NODE, THIS_NODE = list(LocationType)[1:]
NOWHERE = LocationType.NONE
LOCATION_TYPE = Choice("type of location", numbers(LocationType))

PINNED, MANAGED = 1, 2
ALLOCATION_TYPE = Choice("type of allocation", numbers([PINNED, MANAGED]))
ACCESS = Choice("access", numbers([NO_ACCESS, READ, READ_WRITE]))

# How memory is shared with other processes. The rest are for Windows.
FILE_DESCRIPTOR, FABRIC = 1, 8
HANDLE_TYPES = Flags("types of handle", {FILE_DESCRIPTOR: "PosixFileDescriptor"}, {FABRIC: "Fabric"})
HandleType = Annotated[int, Choice("type of handle", numbers([FILE_DESCRIPTOR]), {FABRIC: "Fabric"})]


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
    return Location(NODE if given.type == THIS_NODE else given.type)
