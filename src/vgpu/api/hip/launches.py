"""Launching kernels, and asking about them."""

from vgpu.api.cuda import functions
from vgpu.api.cuda import launches as _launches  # noqa: F401
from vgpu.api.cuda.runtime import runtime
from vgpu.api.hip.abi import FunctionAttributes
from vgpu.api.hip.library import hip
from vgpu.device.status import Status
from vgpu.device.work.kernels import Shape
from vgpu.device.work.modules import Function
from vgpu.device.work.streams import Stream
from vgpu.server.handles import StreamHandle, events
from vgpu.server.launching import launch
from vgpu.server.registry import FunctionHandle
from vgpu.server.thread import Thread
from vgpu.server.types import Dim3, Out, Pointer, Size, Text, UInt

hip.share(runtime.function_of("cudaLaunchKernel"), "hipLaunchKernel")
hip.share(runtime.function_of("cudaLaunchKernelExC"), "hipLaunchKernelExC")
hip.share(functions.cudaOccupancyAvailableDynamicSMemPerBlock, "hipOccupancyAvailableDynamicSMemPerBlock")
hip.share(functions.cudaFuncSetCacheConfig, "hipFuncSetCacheConfig")
hip.share(functions.cudaFuncSetSharedMemConfig, "hipFuncSetSharedMemConfig")
hip.share(
    functions.cudaOccupancyMaxActiveBlocksPerMultiprocessor,
    "hipOccupancyMaxActiveBlocksPerMultiprocessor",
    "hipModuleOccupancyMaxActiveBlocksPerMultiprocessor",
)
hip.share(
    functions.cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
    "hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
    "hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
)
hip.share(functions.set_attribute, "hipFuncSetAttribute")


@hip.entry
def hipLaunchCooperativeKernel(
    thread: Thread,
    function: FunctionHandle,
    grid: Dim3,
    block: Dim3,
    arguments: Pointer,
    shared: UInt,
    stream: StreamHandle,
) -> None:
    launch(
        thread, function, stream, Shape(grid, block, shared, cooperative=True), arguments, Status.INVALID_CONFIGURATION
    )


def launch_between(
    thread: Thread, function: Function, stream: Stream, shape: Shape, arguments: int | bytes, start: int, stop: int
) -> None:
    """Records each of the two events that is given."""
    before, after = (events.find(thread, each) if each else None for each in (start, stop))
    if before:
        before.record(stream, thread.site)
    launch(thread, function, stream, shape, arguments, Status.INVALID_CONFIGURATION)
    if after:
        after.record(stream, thread.site)


@hip.entry(traced=True)
def hipExtLaunchKernel(
    thread: Thread,
    function: FunctionHandle,
    grid: Dim3,
    block: Dim3,
    arguments: Pointer,
    shared: Size,
    stream: StreamHandle,
    start: Pointer,
    stop: Pointer,
) -> None:
    """The flag that follows allows the kernel to run out of order, which it need not."""
    launch_between(thread, function, stream, Shape(grid, block, shared), arguments, start, stop)


@hip.entry
def hipFuncGetAttributes(thread: Thread, attributes: Out[FunctionAttributes], function: FunctionHandle) -> None:
    found = functions.attributes_of(function)
    attributes.set(FunctionAttributes(**{name: getattr(found, name) for name, *_ in FunctionAttributes._fields_}))


@hip.entry("hipKernelNameRef", "hipKernelNameRefByPtr")
def kernel_name(thread: Thread, function: FunctionHandle) -> Text:
    return function.name
