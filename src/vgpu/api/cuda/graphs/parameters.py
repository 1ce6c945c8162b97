"""Turning each kind of node's parameters into work, and work back into parameters."""

import ctypes
import struct
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from vgpu.api.cuda import copies
from vgpu.api.cuda.abi import AccessDescription, Copy3D, Direction, LocationType, PitchedPointer, PoolProperties
from vgpu.api.cuda.driver import copies as driver_copies
from vgpu.api.cuda.driver.abi import DriverCopy3D, MemoryOperation, MemoryType
from vgpu.api.cuda.driver.contexts import context_handle, context_or_current
from vgpu.api.cuda.driver.functions import arguments_of
from vgpu.api.cuda.driver.library import called_driver
from vgpu.api.cuda.driver.streams import batch_of
from vgpu.api.cuda.fills import make_fill
from vgpu.api.cuda.graphs import abi
from vgpu.api.cuda.graphs.handles import graph_handle, graphs
from vgpu.api.cuda.launches import bad_shape_status
from vgpu.api.handles import events
from vgpu.api.launching import read_parameters
from vgpu.api.registry import function_handle, function_in
from vgpu.api.thread import Thread
from vgpu.device.copies import Copy, Extent, Fill, Place
from vgpu.device.graphs.capture import EventWork
from vgpu.device.graphs.conditions import Branching, Condition, Conditional
from vgpu.device.graphs.graph import Nested, Node, NodeType
from vgpu.device.graphs.memory import BlockWork, free_work
from vgpu.device.kernels import KernelWork, Shape, validate
from vgpu.device.status import DeviceError, Status, require
from vgpu.device.streams import HostFunction, Work
from vgpu.errors import Unsupported

T = TypeVar("T")
KERNEL_BYTES = ctypes.sizeof(abi.KernelParameters)


class Codec(NamedTuple):
    """`read` takes what the call was given: a structure's address, a handle or a pointer."""

    read: Callable[[Thread, int], Work | None]
    describe: Callable[[Thread, Node], bytes]


def work_of(node: Node, kind: type[T]) -> T:
    if not isinstance(node.work, kind):
        raise Unsupported("the node has no such parameters: it is empty, or holds a library's work or an array's copy.")
    return node.work


def _has_library_kernel(thread: Thread) -> bool:
    name = thread.binding.name
    return called_driver(thread) and (name.endswith("_v2") or "Kernel" not in name)


def _read_kernel(thread: Thread, address: int) -> Work:
    given, context = thread.reference(thread.layout(abi.KernelParameters), address).get(), 0
    if not given.func and _has_library_kernel(thread):
        given.func, context = struct.unpack("<2Q", thread.client.read(address + KERNEL_BYTES, 16))
    function = function_in(thread, context_or_current(thread, context) if context else thread.context, given.func)
    shape = Shape(tuple(given.gridDim), tuple(given.blockDim), given.sharedMemBytes)
    arguments = arguments_of(thread, function, given.kernelParams, given.extra)
    parameters = arguments if isinstance(arguments, bytes) else read_parameters(thread, function, arguments)
    return KernelWork(thread.site, function, validate(function, shape, bad_shape_status(thread)), parameters)


def _describe_kernel(thread: Thread, node: Node) -> bytes:
    work = work_of(node, KernelWork)
    function, shape = work.function, work.shape
    values = node.lent_arguments = node.lent_arguments or thread.client.allocate(work.parameters or b"\0")
    pointers = b"".join(struct.pack("<Q", values + offset) for offset, _ in function.signature.parameters)
    kernel = function_handle(function) if called_driver(thread) or not function.key else function.key
    described = thread.layout(abi.KernelParameters)(func=kernel, gridDim=shape.grid, blockDim=shape.block)
    described.sharedMemBytes = shape.dynamic_shared
    described.kernelParams = thread.client.allocate(pointers) if pointers else 0
    tail = struct.pack("<2Q", function.key, context_handle(function.module.context))
    return bytes(described) + (tail if _has_library_kernel(thread) else b"")


def _read_copy(thread: Thread, address: int) -> Work | None:
    if called_driver(thread):
        return driver_copies.copy_3d(thread, thread.reference(DriverCopy3D, address).get())
    return copies.copy_3d(thread, thread.reference(Copy3D, address).get())


def _pitched(place: Place, extent: Extent) -> PitchedPointer:
    address, pitch, slice_pitch = place.region
    return PitchedPointer(address, pitch, pitch and extent.width, slice_pitch // pitch if pitch else 0)


def _describe_copy(thread: Thread, node: Node) -> bytes:
    work = work_of(node, Copy)
    extent, sides = work.extent, {"src": work.source, "dst": work.destination}
    if not called_driver(thread):
        direction = Direction.DEFAULT if work.direction is None else work.direction
        pointers = {f"{side}Ptr": _pitched(place, extent) for side, place in sides.items()}
        return bytes(Copy3D(extent=tuple(extent), kind=direction, **pointers))
    fields = {"WidthInBytes": extent.width, "Height": extent.height, "Depth": extent.depth}
    for side, place in sides.items():
        pointer = _pitched(place, extent)
        fields[f"{side}MemoryType"] = MemoryType.HOST if place.on_host else MemoryType.DEVICE
        fields[f"{side}Host" if place.on_host else f"{side}Device"] = pointer.ptr
        fields[f"{side}Pitch"], fields[f"{side}Height"] = pointer.pitch, pointer.ysize
    return bytes(DriverCopy3D(**fields))


def _read_fill(thread: Thread, address: int) -> Work | None:
    given = thread.reference(thread.layout(abi.FillParameters), address).get()
    require(given.width and given.height, "the width or the height is 0")
    return make_fill(thread, given.dst, given.pitch, given.value, given.elementSize, given.width, given.height)


def _describe_fill(thread: Thread, node: Node) -> bytes:
    work = work_of(node, Fill)
    region, size, value = work.destination.region, len(work.pattern), int.from_bytes(work.pattern, "little")
    width, height = work.extent.width // size, work.extent.height * work.extent.depth
    layout = thread.layout(abi.FillParameters)
    return bytes(
        layout(dst=region.address, pitch=region.pitch, value=value, elementSize=size, width=width, height=height)
    )


def _read_host(thread: Thread, address: int) -> Work:
    given = thread.reference(abi.HostParameters, address).get()
    require(given.fn, "the function is null")
    return HostFunction(thread.site, given.fn, given.userData)


def _describe_host(thread: Thread, node: Node) -> bytes:
    work = work_of(node, HostFunction)
    return bytes(abi.HostParameters(work.function, work.data))


def _read_allocation(thread: Thread, address: int) -> Work:
    parameters = thread.reference(abi.AllocationParameters, address)
    given = parameters.get()
    pool = PoolProperties.from_buffer_copy(given.poolProps)
    require(pool.location.type == LocationType.DEVICE and not pool.handleTypes, "a graph allocates on a GPU, unshared")
    access = thread.reference(AccessDescription, given.accessDescs).get_many(given.accessDescCount)
    guests = [thread.system.gpu(each.location.id) for each in access if each.flags]
    block = thread.system.gpu(pool.location.id).graph_memory.create(given.bytesize, thread.site, guests)
    given.dptr = block.allocation.address
    parameters.set(given)
    return BlockWork(thread.site, block)


def _describe_allocation(thread: Thread, node: Node) -> bytes:
    allocation = work_of(node, BlockWork).block.allocation
    pool = bytes(PoolProperties(1, 0, (LocationType.DEVICE, allocation.context.gpu.ordinal)))
    access = b"".join(bytes(AccessDescription((LocationType.DEVICE, gpu.ordinal), 3)) for gpu in allocation.guests)
    listed = thread.client.allocate(access) if access else 0
    return bytes(
        abi.AllocationParameters(tuple(pool), listed, len(allocation.guests), allocation.size, allocation.address)
    )


def _read_batch(thread: Thread, address: int) -> Work:
    given = thread.reference(abi.BatchParameters, address).get()
    return batch_of(thread, thread.reference(MemoryOperation, given.paramArray), given.count, given.flags)


def _read_conditional(thread: Thread, address: int) -> Work:
    parameters = thread.reference(abi.ConditionalParameters, address)
    given = parameters.get()
    condition = Condition.by_handle.get(given.handle)
    if not condition or given.type not in set(Branching):
        raise DeviceError(Status.INVALID_VALUE, "the handle or the type is not valid")
    work = Conditional(thread.site, condition, Branching(given.type), given.size)
    given.phGraph_out = thread.client.allocate(b"".join(_word(graph_handle(body)) for body in work.bodies))
    parameters.set(given)
    return work


def _undescribed(thread: Thread, node: Node) -> bytes:
    raise Unsupported("the parameters of this kind of node cannot be read back.")


def _word(value: int) -> bytes:
    return struct.pack("<Q", value)


_EVENT = Codec(
    lambda thread, value: EventWork(thread.site, events.get(value)),
    lambda _, node: _word(work_of(node, EventWork).event.handle),
)
CODECS = {
    NodeType.KERNEL: Codec(_read_kernel, _describe_kernel),
    NodeType.COPY: Codec(_read_copy, _describe_copy),
    NodeType.FILL: Codec(_read_fill, _describe_fill),
    NodeType.HOST: Codec(_read_host, _describe_host),
    NodeType.CHILD: Codec(
        lambda thread, value: Nested(thread.site, graphs.get(value).clone()),
        lambda _, node: _word(graph_handle(node.bodies[0])),
    ),
    NodeType.EMPTY: Codec(lambda thread, value: None, _undescribed),
    NodeType.WAIT_EVENT: _EVENT,
    NodeType.RECORD_EVENT: _EVENT,
    NodeType.ALLOCATE: Codec(_read_allocation, _describe_allocation),
    NodeType.FREE: Codec(
        lambda thread, value: free_work(thread.system, thread.site, value),
        lambda _, node: _word(work_of(node, BlockWork).block.allocation.address),
    ),
    NodeType.MEMORY_OPERATIONS: Codec(_read_batch, _undescribed),
    NodeType.CONDITIONAL: Codec(_read_conditional, _undescribed),
}
