"""Kernels' attributes, occupancy and launches."""

from typing import Annotated

from vgpu.api.cuda import functions, launches
from vgpu.api.cuda.abi import LaunchConfiguration
from vgpu.api.cuda.choices import CacheConfig
from vgpu.api.cuda.devices import Device
from vgpu.api.cuda.driver.abi import DriverLaunchConfiguration
from vgpu.api.cuda.driver.library import driver
from vgpu.api.cuda.functions import OccupancyFlags, Setter
from vgpu.device.context import Context, whole_context
from vgpu.device.gpu import Gpu
from vgpu.device.status import Status, require
from vgpu.device.work import occupancy
from vgpu.device.work.kernels import Shape
from vgpu.device.work.modules import Function
from vgpu.ir.module import Signature
from vgpu.server import registry
from vgpu.server.accepted import Choice
from vgpu.server.handles import StreamHandle, find_stream
from vgpu.server.launching import launch, read_parameters
from vgpu.server.registry import FunctionHandle, function_in
from vgpu.server.thread import Thread
from vgpu.server.types import Int, KernelArguments, Out, Pointer, Ref, Size, UInt, handle

END, BUFFER, BUFFER_SIZE = range(3)
LOADED = 1
HIP_END = 3
MOST_PARAMETER_BYTES = 32764

# The field of the runtime's structure for each of the driver's attributes, in their order.
ATTRIBUTES = (
    *("maxThreadsPerBlock", "sharedSizeBytes", "constSizeBytes", "localSizeBytes", "numRegs", "ptxVersion"),
    *("binaryVersion", "cacheModeCA", "maxDynamicSharedSizeBytes", "preferredShmemCarveout", "clusterDimMustBeSet"),
    *("requiredClusterWidth", "requiredClusterHeight", "requiredClusterDepth", "nonPortableClusterSizeAllowed"),
    "clusterSchedulingPolicyPreference",
)
Field = Annotated[str, Choice("attribute of a kernel", dict(enumerate(ATTRIBUTES)))]


def _context_on(thread: Thread, gpu: Gpu) -> Context:
    """Where the settings of a library's kernel for a GPU are kept."""
    context = thread.current if thread.current and thread.current.gpu is gpu else thread.system.primaries[gpu]
    context.activate()
    return context


def _function(thread: Thread, key: int) -> Function:
    """For the calls to which null is a bad value, not a bad handle."""
    require(key, "the function is null")
    return registry.find_function(thread, key)


def _signature(thread: Thread, key: int) -> Signature:
    """A library's kernel has one without any context."""
    table = registry.kernels.of(thread)
    if key not in table:
        return _function(thread, key).signature
    return table[key].binary.image(thread).code.signature(registry.symbol_name(thread, table, key))


GivenFunction = Annotated[Function, handle(_function)]
SignatureOfKernel = Annotated[Signature, handle(_signature)]

driver.share(functions.set_attribute, "cuFuncSetAttribute")
driver.share(functions.cudaFuncSetCacheConfig, "cuFuncSetCacheConfig")
driver.share(functions.cudaFuncSetSharedMemConfig, "cuFuncSetSharedMemConfig")
driver.share(functions.cudaOccupancyMaxActiveBlocksPerMultiprocessor, "cuOccupancyMaxActiveBlocksPerMultiprocessor")
driver.share(
    functions.cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
    "cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
)
driver.share(functions.cudaOccupancyAvailableDynamicSMemPerBlock, "cuOccupancyAvailableDynamicSMemPerBlock")


@driver.entry
def cuFuncGetName(thread: Thread, name: Out[Pointer], function: Pointer) -> None:
    require(
        function not in registry.kernels.of(thread), "a library's kernel takes cuKernelGetName", Status.INVALID_HANDLE
    )
    cuKernelGetName(thread, name, _signature(thread, function))


@driver.entry
def cuKernelGetName(thread: Thread, name: Out[Pointer], signature: SignatureOfKernel) -> None:
    name.set(thread.client.intern(signature.name))


@driver.entry("cuFuncGetParamInfo", "cuKernelGetParamInfo")
def cuFuncGetParamInfo(
    thread: Thread, signature: SignatureOfKernel, index: Size, offset: Out[Size], size: Ref[Size]
) -> None:
    functions.tell_parameter(signature, index, offset, size)


@driver.entry
def cuFuncGetAttribute(thread: Thread, value: Out[Int], attribute: Field, function: FunctionHandle) -> None:
    attributes = functions.attributes_of(function)
    attributes.nonPortableClusterSizeAllowed = bool(function.any_cluster_size)
    value.set(getattr(attributes, attribute))


@driver.entry
def cuKernelGetAttribute(thread: Thread, value: Out[Int], attribute: Field, kernel: Pointer, gpu: Device) -> None:
    cuFuncGetAttribute(thread, value, attribute, function_in(thread, _context_on(thread, gpu), kernel).library_kernel)


@driver.entry
def cuKernelSetAttribute(thread: Thread, attribute: Setter, value: Int, kernel: Pointer, gpu: Device) -> None:
    for context in {_context_on(thread, gpu), *(active for active in thread.system.contexts if active.gpu is gpu)}:
        functions.set_on_library_kernel(thread, function_in(thread, context, kernel), attribute, value)


@driver.entry
def cuKernelSetCacheConfig(thread: Thread, kernel: Pointer, preference: CacheConfig, gpu: Device) -> None:
    cuKernelSetAttribute(thread, functions.set_cache_preference, preference, kernel, gpu)


@driver.entry
def cuFuncIsLoaded(thread: Thread, state: Out[Int], _function: FunctionHandle) -> None:
    state.set(LOADED)


@driver.entry
def cuFuncLoad(thread: Thread, _function: FunctionHandle) -> None:
    """Finding the function has loaded it."""


@driver.entry
def cuOccupancyMaxPotentialBlockSize(
    thread: Thread,
    grid: Out[Int],
    block: Out[Int],
    function: FunctionHandle,
    shared_for_block: Pointer,
    shared: Size,
    limit: Int,
) -> None:
    require(limit >= 0, "the limit is negative")
    profile = thread.context.gpu.profile
    largest = min(occupancy.largest_block(function), limit or profile.threads_per_block)
    best_size = best_blocks = 0
    for size in (largest, *range((largest - 1) // profile.warp_size * profile.warp_size, 0, -profile.warp_size)):
        dynamic = thread.client.call_here(shared_for_block, size) if shared_for_block else shared
        blocks = occupancy.resident_blocks(function, size, dynamic)
        if size * blocks > best_size * best_blocks:
            best_size, best_blocks = size, blocks
        if best_size * best_blocks == profile.threads_per_multiprocessor:
            break
    grid.set(best_blocks * profile.multiprocessors)
    block.set(best_size)


@driver.entry
def cuOccupancyMaxPotentialBlockSizeWithFlags(
    thread: Thread,
    grid: Out[Int],
    block: Out[Int],
    function: FunctionHandle,
    shared_for_block: Pointer,
    shared: Size,
    limit: Int,
    _flags: OccupancyFlags,
) -> None:
    cuOccupancyMaxPotentialBlockSize(thread, grid, block, function, shared_for_block, shared, limit)


def _as_the_runtime_has_it(given: DriverLaunchConfiguration) -> LaunchConfiguration:
    grid, block = (given.gridDimX, given.gridDimY, given.gridDimZ), (given.blockDimX, given.blockDimY, given.blockDimZ)
    return LaunchConfiguration(
        gridDim=grid,
        blockDim=block,
        dynamicSmemBytes=given.sharedMemBytes,
        stream=given.hStream,
        attrs=given.attrs,
        numAttrs=given.numAttrs,
    )


@driver.entry
def cuOccupancyMaxPotentialClusterSize(
    thread: Thread, size: Out[Int], function: FunctionHandle, given: Ref[DriverLaunchConfiguration]
) -> None:
    size.set(functions.largest_fitting_cluster(thread, function, _as_the_runtime_has_it(given.get())))


@driver.entry
def cuOccupancyMaxActiveClusters(
    thread: Thread, clusters: Out[Int], function: GivenFunction, given: Ref[DriverLaunchConfiguration]
) -> None:
    clusters.set(functions.resident_clusters(thread, function, _as_the_runtime_has_it(given.get())))


def arguments_of(thread: Thread, function: Function, pointers: int, extra: int) -> int | bytes:
    """A launch gives its arguments either as a `void **` or, through `extra`, already packed."""
    end = HIP_END if thread.binding.entry.library.vendor == "amd" else END
    if not extra:
        return pointers
    entries = {}
    while (key := thread.client.read_pointer(extra)) != end:
        require(key in (BUFFER, BUFFER_SIZE), f"there is no launch parameter {key}")
        entries[key], extra = thread.client.read_pointer(extra + 8), extra + 16
    if BUFFER_SIZE not in entries:
        return read_parameters(thread, function, pointers)  # so no permit: the list may hold more next time
    require(BUFFER in entries and not pointers, "a size needs a buffer, and the arguments must be given in one way")
    size, needed = thread.client.read_pointer(entries[BUFFER_SIZE]), function.signature.parameter_bytes
    require(size <= MOST_PARAMETER_BYTES, "the buffer is too large")
    fits = size <= needed or end == HIP_END
    require(fits, f"the kernel takes only {needed} bytes", Status.LAUNCH_OUT_OF_RESOURCES)
    return thread.client.read(entries[BUFFER], size).ljust(needed, b"\0")


@driver.entry
def cuLaunchKernel(
    thread: Thread,
    function: FunctionHandle,
    grid_x: UInt,
    grid_y: UInt,
    grid_z: UInt,
    block_x: UInt,
    block_y: UInt,
    block_z: UInt,
    shared: UInt,
    stream: StreamHandle,
    arguments: KernelArguments,
    extra: Pointer,
) -> None:
    shape = Shape((grid_x, grid_y, grid_z), (block_x, block_y, block_z), shared)
    launch(thread, function, stream, shape, arguments_of(thread, function, arguments, extra))


@driver.entry
def cuLaunchCooperativeKernel(
    thread: Thread,
    function: FunctionHandle,
    grid_x: UInt,
    grid_y: UInt,
    grid_z: UInt,
    block_x: UInt,
    block_y: UInt,
    block_z: UInt,
    shared: UInt,
    stream: StreamHandle,
    arguments: KernelArguments,
) -> None:
    shape = Shape((grid_x, grid_y, grid_z), (block_x, block_y, block_z), shared, cooperative=True)
    launch(thread, function, stream, shape, arguments)


@driver.entry(traced=True)
def cuLaunchKernelEx(
    thread: Thread, given: Ref[DriverLaunchConfiguration], kernel: Pointer, arguments: Pointer, extra: Pointer
) -> None:
    configuration = _as_the_runtime_has_it(given.get())
    function = function_in(thread, whole_context(find_stream(thread, configuration.stream).context), kernel)
    launches.launch_configured(thread, configuration, function, arguments_of(thread, function, arguments, extra))


@driver.entry
def cuFuncSetBlockShape(thread: Thread, function: FunctionHandle, x: Int, y: Int, z: Int) -> None:
    """PyCUDA calls it before each cuLaunchKernel. Only cuLaunchGrid, which vgpu lacks, would use the shape."""
    require(min(x, y, z) > 0, "a size of the block is not positive")
