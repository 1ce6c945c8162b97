"""The parameters and attributes of kernel nodes."""

import copy
import ctypes
import struct

from vgpu.api.cuda.driver.contexts import context_handle, context_or_current
from vgpu.api.cuda.driver.functions import BUFFER, BUFFER_SIZE, END, arguments_of
from vgpu.api.cuda.driver.library import called_driver, driver
from vgpu.api.cuda.graphs import abi
from vgpu.api.cuda.graphs.handles import NodeHandle, work_of
from vgpu.api.cuda.launch_attributes import NodeAttribute, NodeSetting, with_attribute
from vgpu.api.cuda.launches import bad_shape_status
from vgpu.api.cuda.runtime import runtime
from vgpu.device.graphs.graph import Node, NodeType
from vgpu.device.status import Status, require
from vgpu.device.work.kernels import KernelWork, LaunchAttributeId, Shape, validate
from vgpu.server.launching import read_parameters
from vgpu.server.registry import function_handle, function_in, has_stub
from vgpu.server.thread import Thread
from vgpu.server.types import Pointer

KERNEL_BYTES = ctypes.sizeof(abi.KernelParameters)


def read(thread: Thread, address: int, first_form: bool = False) -> KernelWork:
    """The driver's structure ends with a library's kernel and a context, except in its first form."""
    given, context = thread.reference(thread.layout(abi.KernelParameters), address).get(), 0
    if not given.func and called_driver(thread) and not first_form:
        given.func, context = struct.unpack("<2Q", thread.client.read(address + KERNEL_BYTES, 16))
    function = function_in(thread, context_or_current(thread, context) if context else thread.context, given.func)
    shape = Shape(tuple(given.gridDim), tuple(given.blockDim), given.sharedMemBytes)
    arguments = arguments_of(thread, function, given.kernelParams, given.extra)
    parameters = arguments if isinstance(arguments, bytes) else read_parameters(thread, function, arguments)
    work = KernelWork(thread.site, function, validate(function, shape, bad_shape_status(thread)), parameters, shape)
    work.given = bytes(given)
    return work


def require_own_context(thread: Thread, address: int) -> None:
    """Where the driver's parameters name both a function and a context, the function must be that context's."""
    key = thread.reference(abi.KernelParameters, address).get().func
    _, named = struct.unpack("<2Q", thread.client.read(address + KERNEL_BYTES, 16))
    if key and named:
        context = context_or_current(thread, named)
        owner = function_in(thread, context, key).module.context
        require(owner is context, "the function was loaded into another context", Status.INVALID_CONTEXT)


def _on_heap(thread: Thread, *words: int) -> int:
    return thread.client.allocate(struct.pack(f"<{len(words)}Q", *words)) if words else 0


def describe(thread: Thread, node: Node, first_form: bool = False) -> bytes:
    if thread.on_nvidia and not called_driver(thread):
        own = isinstance(node.work, KernelWork) and has_stub(thread, node.work.function)
        require(own, "the kernel is not the program's own; the driver API can describe it", Status.INVALID_FUNCTION)
    work = work_of(node, KernelWork)
    function, shape = work.function, work.asked
    values = node.lent_arguments = node.lent_arguments or thread.client.allocate(work.parameters or b"\0")
    kernel = function_handle(thread, function) if called_driver(thread) or not function.key else function.key
    described = thread.layout(abi.KernelParameters)(func=kernel, gridDim=shape.grid, blockDim=shape.block)
    described.sharedMemBytes = shape.dynamic_shared
    if (
        thread.on_nvidia
        and hasattr(work, "given")
        and not abi.KernelParameters.from_buffer_copy(work.given).kernelParams
    ):
        described.extra = _on_heap(thread, BUFFER, values, BUFFER_SIZE, _on_heap(thread, len(work.parameters)), END)
    else:
        described.kernelParams = _on_heap(thread, *(values + offset for offset, _ in function.signature.parameters))
    tail = struct.pack("<2Q", function.key, context_handle(thread, function.module.context))
    return bytes(described) + (tail if called_driver(thread) and not first_form else b"")


def _reshaped(work: KernelWork, asked: Shape) -> KernelWork:
    changed = copy.copy(work)
    changed.asked, changed.shape = asked, validate(work.function, asked)
    return changed


def with_attributes_of(work: KernelWork, other: KernelWork, cluster: bool = True) -> KernelWork:
    """A kernel that has a cluster size of its own keeps that."""
    taken = other.asked.cluster if cluster and not work.function.signature.required_cluster else None
    asked = work.asked._replace(cluster=taken, cooperative=other.asked.cooperative, attributes=other.asked.attributes)
    return _reshaped(work, asked)


def _kernel_of(node: Node) -> KernelWork:
    require(node.type is NodeType.KERNEL, "the node is of another type")
    return work_of(node, KernelWork)


@runtime.entry("cudaGraphKernelNodeGetAttribute")
def get_attribute(thread: Thread, node: NodeHandle, attribute: NodeAttribute, value: Pointer) -> None:
    shape = _kernel_of(node).asked
    values = {
        LaunchAttributeId.COOPERATIVE: struct.pack("i", shape.cooperative),
        **(shape.attributes or {}),
        LaunchAttributeId.CLUSTER_DIMENSION: struct.pack("3I", *shape.cluster or (0, 0, 0)),
    }
    thread.client.write(value, values.get(attribute.number, attribute.default))


@runtime.entry("cudaGraphKernelNodeSetAttribute")
def set_attribute(thread: Thread, node: NodeHandle, attribute: NodeSetting, value: Pointer) -> None:
    work = _kernel_of(node)
    asked = with_attribute(work.asked, attribute.number, attribute.read(thread, value))
    node.set_work(_reshaped(work, asked), node.lent_arguments)


@runtime.entry("cudaGraphKernelNodeCopyAttributes")
def copy_attributes(thread: Thread, destination: NodeHandle, source: NodeHandle) -> None:
    destination.set_work(with_attributes_of(_kernel_of(destination), _kernel_of(source)), destination.lent_arguments)


driver.share(get_attribute, "cuGraphKernelNodeGetAttribute")
driver.share(set_attribute, "cuGraphKernelNodeSetAttribute")
driver.share(copy_attributes, "cuGraphKernelNodeCopyAttributes")
