"""Launching kernels."""

import struct
from collections.abc import Iterator, Mapping

from vgpu.api.cuda.abi import LaunchAttribute, LaunchConfiguration
from vgpu.api.cuda.launch_attributes import OF_LAUNCH, refuse_updatable, with_attribute
from vgpu.api.cuda.runtime import runtime
from vgpu.device.graphs.edges import PROGRAMMATIC_EDGE, PROGRAMMATIC_START_EDGE, START_EDGE
from vgpu.device.status import Status, require
from vgpu.device.work.events import Event
from vgpu.device.work.kernels import LaunchAttributeId, Shape
from vgpu.device.work.modules import Function
from vgpu.server.handles import StreamHandle, events, find_stream
from vgpu.server.launching import launch
from vgpu.server.registry import FunctionHandle
from vgpu.server.thread import Thread
from vgpu.server.types import Dim3, KernelArguments, Pointer, Ref, Size

SIZES = (LaunchAttributeId.CLUSTER_DIMENSION, LaunchAttributeId.PREFERRED_CLUSTER_DIMENSION)  # all 0 is as if not given


def bad_shape_status(thread: Thread) -> Status:
    """CUDA 13 passes the driver's status on."""
    return Status.INVALID_VALUE if thread.version >= 13 else Status.INVALID_CONFIGURATION


def _declare_launch(*names: str, cooperative: bool) -> None:
    @runtime.entry(*names)
    def launch_kernel(
        thread: Thread,
        function: FunctionHandle,
        grid: Dim3,
        block: Dim3,
        arguments: KernelArguments,
        shared: Size,
        stream: StreamHandle,
    ) -> None:
        shape = Shape(grid, block, shared, cooperative=cooperative)
        launch(thread, function, stream, shape, arguments, bad_shape_status(thread))


_declare_launch("cudaLaunchKernel", "__cudaLaunchKernel", cooperative=False)
_declare_launch("cudaLaunchCooperativeKernel", cooperative=True)


def configured_shape(thread: Thread, configuration: LaunchConfiguration) -> Shape:
    shape = Shape(tuple(configuration.gridDim), tuple(configuration.blockDim), configuration.dynamicSmemBytes)
    for given in thread.reference(LaunchAttribute, configuration.attrs).get_many(configuration.numAttrs):
        attribute = OF_LAUNCH(thread, given.id)
        value = attribute.accept(thread, bytes(given.val))
        if any(value) or attribute.number not in SIZES:
            shape = with_attribute(shape, attribute.number, value)
    return shape


@runtime.entry(traced=True)
def cudaLaunchKernelExC(
    thread: Thread, configuration: Ref[LaunchConfiguration], function: FunctionHandle, arguments: Pointer
) -> None:
    launch_configured(thread, configuration.get(), function, arguments)


def _events_of(thread: Thread, attributes: Mapping[int, bytes]) -> Iterator[tuple[Event, bool, int]]:
    """Each that the launch records, whether it is external to a capture, and the edge that it makes in one."""
    if value := attributes.get(LaunchAttributeId.PROGRAMMATIC_EVENT):
        handle, external, at_start = struct.unpack("<QII", value)
        yield events.find(thread, handle), bool(external), PROGRAMMATIC_START_EDGE if at_start else PROGRAMMATIC_EDGE
    if value := attributes.get(LaunchAttributeId.LAUNCH_COMPLETION_EVENT):
        handle, external = struct.unpack("<QI", value)
        yield events.find(thread, handle), bool(external), START_EDGE


def launch_configured(thread: Thread, given: LaunchConfiguration, function: Function, arguments: int | bytes) -> None:
    stream, shape = find_stream(thread, given.stream), configured_shape(thread, given)
    attributes = shape.attributes or {}
    if updatable := attributes.get(LaunchAttributeId.DEVICE_UPDATABLE_KERNEL_NODE):
        require(stream.capture, "only a captured launch makes a node", Status.NOT_SUPPORTED)
        refuse_updatable(thread, updatable)
    recorded = list(_events_of(thread, attributes))
    status = Status.NOT_SUPPORTED if stream.capture else Status.ILLEGAL_STATE
    require(not any(external for _, external, _ in recorded), "a launch's event cannot be external", status)
    launch(thread, function, stream, shape, arguments, bad_shape_status(thread))
    for event, _, edge in recorded:  # the kernel's end is the latest moment at which these may fire
        event.record(stream, thread.site, edge=edge)
