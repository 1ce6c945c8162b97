"""Launching kernels."""

from vgpu.api.cuda.abi import LaunchAttribute, LaunchConfiguration
from vgpu.api.cuda.launch_attributes import OF_LAUNCH, with_attribute
from vgpu.api.cuda.runtime import runtime
from vgpu.api.handles import StreamHandle, events, find_stream
from vgpu.api.launching import launch
from vgpu.api.registry import FunctionHandle
from vgpu.api.thread import Thread
from vgpu.api.types import Dim3, KernelArguments, Pointer, Ref, Size
from vgpu.device.kernels import LaunchAttributeId, Shape
from vgpu.device.modules import Function
from vgpu.device.status import Status

EVENT_ATTRIBUTES = (LaunchAttributeId.PROGRAMMATIC_EVENT, LaunchAttributeId.LAUNCH_COMPLETION_EVENT)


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
        shape = with_attribute(shape, attribute.number, attribute.accept(thread, bytes(given.val)))
    return shape


@runtime.entry(traced=True)
def cudaLaunchKernelExC(
    thread: Thread, configuration: Ref[LaunchConfiguration], function: FunctionHandle, arguments: Pointer
) -> None:
    launch_configured(thread, configuration.get(), function, arguments)


def launch_configured(thread: Thread, given: LaunchConfiguration, function: Function, arguments: int | bytes) -> None:
    stream, shape = find_stream(thread, given.stream), configured_shape(thread, given)
    values = (value for number, value in (shape.attributes or {}).items() if number in EVENT_ATTRIBUTES)
    triggered = [events.get(int.from_bytes(value[:8], "little")) for value in values]
    launch(thread, function, stream, shape, arguments, bad_shape_status(thread))
    for event in triggered:  # the kernel's end is the latest moment at which these may fire
        event.record(stream, thread.site)
