"""Kernels' attributes and occupancy."""

import math
from collections.abc import Callable
from functools import partial
from typing import Annotated

from vgpu.api.cuda.abi import FunctionAttributes, LaunchConfiguration
from vgpu.api.cuda.choices import CLUSTER_POLICY, BankSize, CacheConfig
from vgpu.api.cuda.devices import Device
from vgpu.api.cuda.launches import configured_shape
from vgpu.api.cuda.runtime import runtime
from vgpu.device.limits import CachePreference
from vgpu.device.status import Status, require
from vgpu.device.work import kernels, occupancy
from vgpu.device.work.kernels import Shape
from vgpu.device.work.lookahead import compiling_meanwhile
from vgpu.device.work.modules import Function
from vgpu.ir.module import Signature
from vgpu.server.accepted import Choice, Flags, numbers
from vgpu.server.registry import FunctionHandle, find_function, function_in, functions
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref, Size

CARVEOUT = Choice("carve-out, which is a percentage or -1", numbers(range(-1, 101)))
# Every GPU that vgpu has can cache global memory in L1 at any occupancy, so the flag changes no answer.
OccupancyFlags = Annotated[int, Flags("occupancy flags", {1: "cudaOccupancyDisableCachingOverride"})]


def attributes_of(function: Function) -> FunctionAttributes:
    module = function.module
    width, height, depth = function.required_cluster
    return FunctionAttributes(
        sharedSizeBytes=function.signature.shared_bytes,
        constSizeBytes=module.constant_bytes,
        localSizeBytes=function.resources.local_bytes,
        maxThreadsPerBlock=occupancy.largest_block(function),
        numRegs=function.resources.registers,
        ptxVersion=module.image.architecture,
        binaryVersion=module.context.gpu.profile.capability,
        maxDynamicSharedSizeBytes=function.max_dynamic_shared,
        preferredShmemCarveout=function.shared_carveout,
        clusterDimMustBeSet=function.signature.needs_cluster,
        requiredClusterWidth=width,
        requiredClusterHeight=height,
        requiredClusterDepth=depth,
        clusterSchedulingPolicyPreference=function.cluster_policy,
        nonPortableClusterSizeAllowed=function.any_cluster_size,
    )


@runtime.entry
def cudaFuncGetAttributes(thread: Thread, attributes: Pointer, function: FunctionHandle) -> None:
    size = FunctionAttributes.clusterDimMustBeSet.offset if thread.version == 11 else None
    thread.client.write(attributes, bytes(attributes_of(function))[:size])


def _set_dynamic_shared(thread: Thread, function: Function, value: int) -> None:
    most = function.module.context.gpu.profile.shared_per_block_optin - function.signature.shared_bytes
    require(0 <= value <= most, f"this GPU gives the kernel at most {most} bytes of dynamic shared memory")
    function.max_dynamic_shared = value


def _set_carveout(thread: Thread, function: Function, value: int) -> None:
    function.shared_carveout = CARVEOUT(thread, value)


def _set_cluster_side(axis: int, thread: Thread, function: Function, value: int) -> None:
    compiled, most = function.signature.required_cluster, function.signature.max_cluster
    require(not compiled or compiled[axis] == value, f"the kernel was compiled for clusters of {compiled}")
    require(0 <= value <= (most or value), "the side is negative, or more than the kernel allows")
    sides = list(function.required_cluster)
    sides[axis] = value
    function.required_cluster = sides[0], sides[1], sides[2]


def _allow_any_cluster(thread: Thread, function: Function, value: int) -> None:
    function.any_cluster_size = value


def _set_cluster_policy(thread: Thread, function: Function, value: int) -> None:
    function.cluster_policy = CLUSTER_POLICY(thread, value)


def set_cache_preference(thread: Thread, function: Function, value: int) -> None:
    function.cache_preference = CachePreference(value)


Set = Callable[[Thread, Function, int], None]
_SETTERS: dict[int, Set] = {
    8: _set_dynamic_shared,
    9: _set_carveout,
    **{11 + axis: partial(_set_cluster_side, axis) for axis in range(3)},
    14: _allow_any_cluster,
    15: _set_cluster_policy,
}
Setter = Annotated[Set, Choice("attribute that a kernel can be given", _SETTERS)]


def set_attribute(thread: Thread, function: FunctionHandle, setter: Setter, value: Int) -> None:
    setter(thread, function, value)
    function.set_directly.add(setter)
    thread.client.revoke_permits()


def set_on_library_kernel(thread: Thread, function: Function, setter: Set, value: int) -> None:
    """What was set on the function itself stays, whether that came earlier or comes later."""
    setter(thread, function.library_kernel, value)
    if setter not in function.set_directly:
        setter(thread, function, value)
    thread.client.revoke_permits()


@runtime.entry(clears_last_error=True)
def cudaFuncSetAttribute(thread: Thread, kernel: Pointer, setter: Setter, value: Int) -> None:
    require(kernel not in functions.of(thread), "a module's function takes cuFuncSetAttribute", Status.INVALID_HANDLE)
    set_attribute(thread, find_function(thread, kernel), setter, value)


@runtime.entry
def cudaKernelSetAttributeForDevice(
    thread: Thread, kernel: Pointer, attribute: Setter, value: Int, gpu: Device
) -> None:
    thread.system.primaries[gpu].activate()
    set_on_library_kernel(thread, function_in(thread, thread.system.primaries[gpu], kernel), attribute, value)


@runtime.entry
def cudaFuncSetCacheConfig(thread: Thread, function: FunctionHandle, preference: CacheConfig) -> None:
    set_attribute(thread, function, set_cache_preference, preference)


@runtime.entry
def cudaFuncSetSharedMemConfig(thread: Thread, _function: FunctionHandle, _bank_size: BankSize) -> None:
    """As on every card since Maxwell, the banks stay four bytes wide."""


@runtime.entry
def cudaFuncGetName(thread: Thread, name: Out[Pointer], function: FunctionHandle) -> None:
    name.set(thread.client.intern(function.name))


@runtime.entry(clears_last_error=True)
def cudaFuncGetParamInfo(
    thread: Thread, function: FunctionHandle, index: Size, offset: Out[Size], size: Ref[Size]
) -> None:
    tell_parameter(function.signature, index, offset, size)


def tell_parameter(signature: Signature, index: int, offset: Ref[int], size: Ref[int]) -> None:
    require(index < len(signature.parameters), "the kernel has no such parameter")
    offset.set(signature.parameters[index].offset)
    size.set_if_given(signature.parameters[index].size)


@runtime.entry
def cudaOccupancyMaxActiveBlocksPerMultiprocessor(
    thread: Thread, blocks: Out[Int], function: FunctionHandle, threads: Int, shared: Size
) -> None:
    thread.context.check()
    require(threads > 0, "a block needs threads")
    with compiling_meanwhile(function, (threads, 1, 1)):
        blocks.set(occupancy.resident_blocks(function, threads, shared % (1 << 32)))  # a card drops the high bits


@runtime.entry
def cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    thread: Thread, blocks: Out[Int], function: FunctionHandle, threads: Int, shared: Size, _flags: OccupancyFlags
) -> None:
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(thread, blocks, function, threads, shared)


@runtime.entry
def cudaOccupancyAvailableDynamicSMemPerBlock(
    thread: Thread, shared: Out[Size], function: FunctionHandle, blocks: Int, threads: Int
) -> None:
    thread.context.check()
    require(threads > 0 and 0 < blocks <= occupancy.resident_blocks(function, threads, 0), "that many blocks never fit")
    shared.set(occupancy.shared_to_spare(function, blocks))


@runtime.entry
def cudaOccupancyMaxPotentialClusterSize(
    thread: Thread, size: Out[Int], function: FunctionHandle, configuration: Ref[LaunchConfiguration]
) -> None:
    size.set(largest_fitting_cluster(thread, function, configuration.get()))


def _asked_about(thread: Thread, function: Function, configuration: LaunchConfiguration) -> Shape:
    shape = configured_shape(thread, configuration)
    require(all(shape.grid + shape.block), "the grid or the block is empty")
    return kernels.with_cluster(function, shape)


def largest_fitting_cluster(thread: Thread, function: Function, configuration: LaunchConfiguration) -> int:
    shape = _asked_about(thread, function, configuration)
    fits = occupancy.resident_blocks(function, math.prod(shape.block), shape.dynamic_shared)
    return occupancy.largest_cluster(function) if fits else 0


@runtime.entry
def cudaOccupancyMaxActiveClusters(
    thread: Thread, clusters: Out[Int], function: FunctionHandle, configuration: Ref[LaunchConfiguration]
) -> None:
    clusters.set(resident_clusters(thread, function, configuration.get()))


def resident_clusters(thread: Thread, function: Function, configuration: LaunchConfiguration) -> int:
    shape = _asked_about(thread, function, configuration)
    kernels.require_cluster(function, shape)
    if not shape.cluster:
        return 0
    threads, size = math.prod(shape.block), math.prod(shape.cluster)
    with compiling_meanwhile(function, shape.block):
        return occupancy.resident_clusters(function, threads, shape.dynamic_shared, size)
