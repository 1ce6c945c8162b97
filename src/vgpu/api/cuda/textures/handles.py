"""The handles of arrays, which the runtime and the driver share."""

from typing import Annotated

from vgpu.device.status import Status, require
from vgpu.device.work.arrays import Array
from vgpu.server.handles import Handles
from vgpu.server.thread import Thread
from vgpu.server.types import handle

arrays: Handles[Array] = Handles("array")
mipmaps: Handles[list[Array]] = Handles("mipmapped array")


def find_array(thread: Thread, value: int) -> Array:
    array = arrays.find(thread, value)
    require(thread.system.memory.find(array.address), "the array went with its context", Status.INVALID_HANDLE)
    return array


ArrayHandle = Annotated[Array, handle(find_array)]
MipmapHandle = Annotated[list[Array], handle(mipmaps.find)]
