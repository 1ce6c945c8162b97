"""Turning each kind of node's parameters into work, and work back into parameters."""

import ctypes
import struct
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from vgpu.api.cuda.abi import AccessDescription, LocationType, MemoryLocation, PoolProperties
from vgpu.api.cuda.choices import NO_FLAGS
from vgpu.api.cuda.driver.abi import MemoryOperation
from vgpu.api.cuda.driver.contexts import context_handle
from vgpu.api.cuda.driver.stream_values import batch_of
from vgpu.api.cuda.graphs import abi, copy_nodes, kernel_nodes
from vgpu.api.cuda.graphs.handles import graph_handle, graphs, work_of
from vgpu.device.graphs.conditions import Branching, Conditional
from vgpu.device.graphs.graph import Nested, Node, NodeType
from vgpu.device.graphs.memory import BlockWork, free_work
from vgpu.device.status import DeviceError, Status, require
from vgpu.device.work.events import EventWork
from vgpu.device.work.memory_operations import MemoryOperations
from vgpu.device.work.streams import Work
from vgpu.device.work.tasks import HostFunction
from vgpu.errors import Unsupported
from vgpu.server.accepted import Choice
from vgpu.server.handles import events
from vgpu.server.thread import Thread

POSIX_DESCRIPTOR = 1
ALLOCATION_TYPE = Choice("type of allocation", {1: "pinned"})
BRANCHING = Choice("type of conditional node", {int(each): each for each in Branching})
ACCESS = Choice("kind of access", {0: "none", 1: "read", 3: "read and write"})


class Codec(NamedTuple):
    """`read` takes what the call was given: a structure's address, a handle or a pointer."""

    read: Callable[[Thread, int], Work | None]
    describe: Callable[[Thread, Node], bytes]


def _read_host(thread: Thread, address: int) -> Work:
    given = thread.reference(abi.HostParameters, address).get()
    require(given.fn, "the function is null")
    return HostFunction(thread.site, given.fn, given.userData)


def _describe_host(thread: Thread, node: Node) -> bytes:
    work = work_of(node, HostFunction)
    return bytes(abi.HostParameters(fn=work.function, userData=work.data))


def _read_allocation(thread: Thread, address: int) -> Work:
    parameters = thread.reference(abi.AllocationParameters, address)
    given = parameters.get()
    pool = PoolProperties.from_buffer_copy(given.poolProps)
    ALLOCATION_TYPE(thread, pool.allocType)
    require(pool.handleTypes in (0, POSIX_DESCRIPTOR), "there is no such type of handle")
    require(pool.location.type != LocationType.HOST, "a graph allocates on a GPU", Status.NOT_SUPPORTED)
    require(not pool.handleTypes, "a graph's memory cannot be shared", Status.NOT_SUPPORTED)
    require(pool.location.type == LocationType.DEVICE, "a graph allocates on a GPU")
    require(0 <= pool.location.id < len(thread.system.gpus), f"there is no GPU {pool.location.id}")
    access = thread.reference(AccessDescription, given.accessDescs).get_many(given.accessDescCount)
    for each in access:
        require(each.location.type == LocationType.DEVICE, "only a GPU can be given access")
        whole = ACCESS(thread, each.flags) == "read and write"
        require(whole, "a graph's memory is open to reading and writing", Status.NOT_SUPPORTED)
    granted_to = [thread.system.gpu(each.location.id) for each in access]
    block = thread.system.graph_memory[thread.system.gpu(pool.location.id)].create(
        given.bytesize, thread.site, granted_to
    )
    given.dptr = block.allocation.address
    parameters.set(given)
    return BlockWork(thread.site, block)


def _describe_allocation(thread: Thread, node: Node) -> bytes:
    allocation = work_of(node, BlockWork).block.allocation
    pool = bytes(
        PoolProperties(
            allocType=1,
            handleTypes=0,
            location=MemoryLocation(type=LocationType.DEVICE, id=allocation.context.gpu.ordinal),
        )
    )
    access = b"".join(
        bytes(AccessDescription(location=MemoryLocation(type=LocationType.DEVICE, id=gpu.ordinal), flags=3))
        for gpu in allocation.granted_to
    )
    listed = thread.client.allocate(access) if access else 0
    return bytes(
        abi.AllocationParameters(
            poolProps=tuple(pool),
            accessDescs=listed,
            accessDescCount=len(allocation.granted_to),
            bytesize=allocation.size,
            dptr=allocation.address,
        )
    )


def _read_batch(thread: Thread, address: int) -> Work:
    given = thread.reference(abi.BatchParameters, address).get()
    NO_FLAGS(thread, given.flags)
    return batch_of(thread, thread.reference(MemoryOperation, given.paramArray), given.count)


def _describe_batch(thread: Thread, node: Node) -> bytes:
    listed = work_of(node, MemoryOperations).given
    count = len(listed) // ctypes.sizeof(MemoryOperation)
    return bytes(
        abi.BatchParameters(
            ctx=context_handle(thread, thread.context), count=count, paramArray=thread.client.allocate(listed or b"\0")
        )
    )


def _read_semaphores(thread: Thread, address: int) -> None:
    if thread.reference(abi.SemaphoreParameters, address).get().numExtSems:
        raise Unsupported("external semaphores are not supported.")


def _read_event(thread: Thread, value: int) -> Work:
    require(value, "the event is null")
    return EventWork(thread.site, events.find(thread, value))


def _read_conditional(thread: Thread, address: int) -> Work:
    parameters = thread.reference(abi.ConditionalParameters, address)
    given = parameters.get()
    condition = thread.system.conditions.find(given.handle)
    if not condition:
        raise DeviceError(Status.INVALID_VALUE, "the conditional handle is not valid")
    work = Conditional(thread.site, condition, BRANCHING(thread, given.type), given.size)
    given.phGraph_out = thread.client.allocate(b"".join(_word(graph_handle(thread, body)) for body in work.bodies))
    parameters.set(given)
    return work


def _undescribed(thread: Thread, node: Node) -> bytes:
    raise Unsupported("the parameters of this kind of node cannot be read back.")


def _word(value: int) -> bytes:
    return struct.pack("<Q", value)


_EVENT = Codec(
    _read_event,
    lambda _, node: _word(work_of(node, EventWork).event.handle),
)
FIRST_KERNEL_CODEC = Codec(partial(kernel_nodes.read, first_form=True), partial(kernel_nodes.describe, first_form=True))
CODECS = {
    NodeType.KERNEL: Codec(kernel_nodes.read, kernel_nodes.describe),
    NodeType.COPY: Codec(copy_nodes.read_copy, copy_nodes.describe_copy),
    NodeType.FILL: Codec(copy_nodes.read_fill, copy_nodes.describe_fill),
    NodeType.HOST: Codec(_read_host, _describe_host),
    NodeType.CHILD: Codec(
        lambda thread, value: Nested(thread.site, graphs.find(thread, value).clone()),
        lambda thread, node: _word(graph_handle(thread, node.bodies[0])),
    ),
    NodeType.EMPTY: Codec(lambda thread, value: None, _undescribed),
    NodeType.WAIT_EVENT: _EVENT,
    NodeType.RECORD_EVENT: _EVENT,
    NodeType.ALLOCATE: Codec(_read_allocation, _describe_allocation),
    NodeType.FREE: Codec(
        lambda thread, value: free_work(thread.system, thread.site, value),
        lambda _, node: _word(work_of(node, BlockWork).block.allocation.address),
    ),
    NodeType.MEMORY_OPERATIONS: Codec(_read_batch, _describe_batch),
    NodeType.SIGNAL_SEMAPHORES: Codec(_read_semaphores, _undescribed),
    NodeType.WAIT_SEMAPHORES: Codec(_read_semaphores, _undescribed),
    NodeType.CONDITIONAL: Codec(_read_conditional, _undescribed),
}
