"""hipDeviceProp_t, which HIP 6 rearranged, and the device attributes that repeat its fields."""

from __future__ import annotations

import ctypes
import functools
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from vgpu.machine import identity
from vgpu.server.state import PerProgram
from vgpu.server.types import CType

if TYPE_CHECKING:
    from vgpu.device.gpu import Gpu
    from vgpu.server.thread import Thread

# Fields in order. Each is an int, unless a mark says size_t or a pointer (*) or char (").
_UNMATCHED = " ".join(f"cooperativeMultiDeviceUnmatched{each}" for each in ("Func", "GridDim", "BlockDim", "SharedMem"))
_LAYOUTS = {
    5: f"""
        "name[256] *totalGlobalMem *sharedMemPerBlock regsPerBlock warpSize maxThreadsPerBlock maxThreadsDim[3]
        maxGridSize[3] clockRate memoryClockRate memoryBusWidth *totalConstMem major minor multiProcessorCount
        l2CacheSize maxThreadsPerMultiProcessor computeMode clockInstructionRate arch concurrentKernels pciDomainID
        pciBusID pciDeviceID *maxSharedMemoryPerMultiProcessor isMultiGpuBoard canMapHostMemory gcnArch
        "gcnArchName[256] integrated cooperativeLaunch cooperativeMultiDeviceLaunch maxTexture1DLinear maxTexture1D
        maxTexture2D[2] maxTexture3D[3] *hdpMemFlushCntl *hdpRegFlushCntl *memPitch *textureAlignment
        *texturePitchAlignment kernelExecTimeoutEnabled ECCEnabled tccDriver {_UNMATCHED} isLargeBar asicRevision
        managedMemory directManagedMemAccessFromHost concurrentManagedAccess pageableMemoryAccess
        pageableMemoryAccessUsesHostPageTables
    """,
    6: f"""
        "name[256] "uuid[16] "luid[8] luidDeviceNodeMask *totalGlobalMem *sharedMemPerBlock regsPerBlock warpSize
        *memPitch maxThreadsPerBlock maxThreadsDim[3] maxGridSize[3] clockRate *totalConstMem major minor
        *textureAlignment *texturePitchAlignment deviceOverlap multiProcessorCount kernelExecTimeoutEnabled integrated
        canMapHostMemory computeMode maxTexture1D maxTexture1DMipmap maxTexture1DLinear maxTexture2D[2]
        maxTexture2DMipmap[2] maxTexture2DLinear[3] maxTexture2DGather[2] maxTexture3D[3] maxTexture3DAlt[3]
        maxTextureCubemap maxTexture1DLayered[2] maxTexture2DLayered[3] maxTextureCubemapLayered[2] maxSurface1D
        maxSurface2D[2] maxSurface3D[3] maxSurface1DLayered[2] maxSurface2DLayered[3] maxSurfaceCubemap
        maxSurfaceCubemapLayered[2] *surfaceAlignment concurrentKernels ECCEnabled pciBusID pciDeviceID pciDomainID
        tccDriver asyncEngineCount unifiedAddressing memoryClockRate memoryBusWidth l2CacheSize
        persistingL2CacheMaxSize maxThreadsPerMultiProcessor streamPrioritiesSupported globalL1CacheSupported
        localL1CacheSupported *sharedMemPerMultiprocessor regsPerMultiprocessor managedMemory isMultiGpuBoard
        multiGpuBoardGroupID hostNativeAtomicSupported singleToDoublePrecisionPerfRatio pageableMemoryAccess
        concurrentManagedAccess computePreemptionSupported canUseHostPointerForRegisteredMem cooperativeLaunch
        cooperativeMultiDeviceLaunch *sharedMemPerBlockOptin pageableMemoryAccessUsesHostPageTables
        directManagedMemAccessFromHost maxBlocksPerMultiProcessor accessPolicyMaxWindowSize *reservedSharedMemPerBlock
        hostRegisterSupported sparseHipArraySupported hostRegisterReadOnlySupported timelineSemaphoreInteropSupported
        memoryPoolsSupported gpuDirectRDMASupported gpuDirectRDMAFlushWritesOptions gpuDirectRDMAWritesOrdering
        memoryPoolSupportedHandleTypes deferredMappingHipArraySupported ipcEventSupported clusterLaunch
        unifiedFunctionPointers reserved[63] hipReserved[32] "gcnArchName[256] *maxSharedMemoryPerMultiProcessor
        clockInstructionRate arch *hdpMemFlushCntl *hdpRegFlushCntl {_UNMATCHED} isLargeBar asicRevision
    """,
}
# The field behind each hipDeviceAttribute_t, from each starting number on. A dash is one that is no integer.
_ATTRIBUTES = {
    0: """
        ECCEnabled accessPolicyMaxWindowSize asyncEngineCount canMapHostMemory canUseHostPointerForRegisteredMem
        clockRate computeMode computePreemptionSupported concurrentKernels concurrentManagedAccess cooperativeLaunch
        cooperativeMultiDeviceLaunch deviceOverlap directManagedMemAccessFromHost globalL1CacheSupported
        hostNativeAtomicSupported integrated isMultiGpuBoard kernelExecTimeoutEnabled l2CacheSize localL1CacheSupported
        - luidDeviceNodeMask major managedMemory maxBlocksPerMultiProcessor maxThreadsDim[0] maxThreadsDim[1]
        maxThreadsDim[2] maxGridSize[0] maxGridSize[1] maxGridSize[2] maxSurface1D maxSurface1DLayered maxSurface2D
        maxSurface2DLayered maxSurface3D maxSurfaceCubemap maxSurfaceCubemapLayered maxTexture1D maxTexture1DLayered
        maxTexture1DLinear maxTexture1DMipmap maxTexture2D maxTexture2D maxTexture2DGather maxTexture2DLayered
        maxTexture2DLinear maxTexture2DMipmap maxTexture3D maxTexture3D maxTexture3D maxTexture3DAlt maxTextureCubemap
        maxTextureCubemapLayered maxThreadsDim[0] maxThreadsPerBlock maxThreadsPerMultiProcessor memPitch
        memoryBusWidth memoryClockRate minor multiGpuBoardGroupID multiProcessorCount - pageableMemoryAccess
        pageableMemoryAccessUsesHostPageTables pciBusID pciDeviceID pciDomainID persistingL2CacheMaxSize regsPerBlock
        regsPerMultiprocessor reservedSharedMemPerBlock sharedMemPerBlock sharedMemPerBlockOptin
        sharedMemPerMultiprocessor singleToDoublePrecisionPerfRatio streamPrioritiesSupported surfaceAlignment
        tccDriver textureAlignment texturePitchAlignment totalConstMem totalGlobalMem unifiedAddressing - warpSize
        memoryPoolsSupported virtualMemory hostRegisterSupported memoryPoolSupportedHandleTypes
    """,
    10000: f"""
        clockInstructionRate - maxSharedMemoryPerMultiProcessor gcnArch - - - {_UNMATCHED} isLargeBar asicRevision
        streamWaitValue imageSupport computeUnits fineGrainSupport wallClockRate
    """,
}
_FIELD = re.compile(r'([*"]?)(\w+)(?:\[(\d+)\])?')
_TYPES: dict[str, CType] = {"": ctypes.c_int, "*": ctypes.c_size_t, '"': ctypes.c_ubyte}
_SUPPORTED = """
    canMapHostMemory canUseHostPointerForRegisteredMem concurrentKernels concurrentManagedAccess cooperativeLaunch
    deviceOverlap fineGrainSupport globalL1CacheSupported hostNativeAtomicSupported hostRegisterSupported
    localL1CacheSupported managedMemory memoryPoolsSupported streamPrioritiesSupported streamWaitValue
    unifiedAddressing virtualMemory
"""
_LARGEST_INT = (1 << 31) - 1
_WALL_CLOCK_KHZ = 100_000
# hipDeviceArch_t: all but the funnel shift, the extended barriers, surfaces and dynamic parallelism.
_FEATURES = 0b0_1001_0111_1111_1111

Values = dict[str, int | Sequence[int]]  # by field
_known_values: PerProgram[dict[Gpu, Values]] = PerProgram(dict)


@functools.cache
def layout(version: int) -> type[ctypes.Structure]:
    fields = [(name, _TYPES[mark] * int(count or 1)) for mark, name, count in _FIELD.findall(_LAYOUTS[version])]
    return type("DeviceProperties", (ctypes.Structure,), {"_fields_": fields, "C_NAME": "hipDeviceProp_t"})


def _values(thread: Thread, gpu: Gpu) -> Values:
    known = _known_values.of(thread)
    if gpu not in known:
        known[gpu] = _describe(gpu)
    return known[gpu]


def _describe(gpu: Gpu) -> Values:
    """What is not here is 0: the limits of textures, for one, since kernels cannot read any."""
    profile = gpu.profile
    return {
        **dict.fromkeys(_SUPPORTED.split(), 1),
        "name": profile.name.encode()[:255],
        "uuid": identity.amd_unique_id(profile, gpu.index).encode(),
        "gcnArchName": identity.amd_target_id(profile).encode(),
        "gcnArch": profile.major * 100 + int(profile.target[-2], 16) * 10 + int(profile.target[-1], 16),
        "major": profile.major,
        "minor": profile.minor,
        "arch": _FEATURES,
        "totalGlobalMem": profile.memory_bytes,
        "totalConstMem": profile.constant_bytes,
        "memPitch": _LARGEST_INT,
        "textureAlignment": 256,
        "texturePitchAlignment": 256,
        "sharedMemPerBlock": profile.shared_per_block,
        "sharedMemPerBlockOptin": profile.shared_per_block_optin,
        "sharedMemPerMultiprocessor": profile.shared_per_multiprocessor,
        "maxSharedMemoryPerMultiProcessor": profile.shared_per_multiprocessor,
        "regsPerBlock": profile.attributes["reported_registers"],
        "regsPerMultiprocessor": profile.attributes["reported_registers"],
        "warpSize": profile.warp_size,
        "maxThreadsPerBlock": profile.threads_per_block,
        "maxThreadsDim": profile.block_dimensions,
        "maxGridSize": profile.grid_dimensions,
        "maxThreadsPerMultiProcessor": profile.threads_per_multiprocessor,
        "maxBlocksPerMultiProcessor": profile.blocks_per_multiprocessor,
        "multiProcessorCount": profile.multiprocessors,
        "computeUnits": profile.multiprocessors,
        "clockRate": profile.clock_khz,
        "clockInstructionRate": profile.clock_khz,
        "wallClockRate": _WALL_CLOCK_KHZ,
        "memoryClockRate": profile.memory_clock_khz,
        "memoryBusWidth": profile.memory_bus_bits,
        "l2CacheSize": profile.l2_bytes,
        "ECCEnabled": profile.ecc,
        "integrated": profile.integrated,
        "asyncEngineCount": profile.copy_engines,
        "pciBusID": identity.pci_bus(gpu.index),
    }


def device_properties(thread: Thread, gpu: Gpu, version: int) -> bytes:
    properties = layout(version)()
    for name, value in _values(thread, gpu).items():
        if hasattr(properties, name):
            items = [value] if isinstance(value, int) else list(value)
            getattr(properties, name)[: len(items)] = items
    return bytes(properties)


def attribute(thread: Thread, gpu: Gpu, number: int) -> int | None:
    start = 10000 if number >= 10000 else 0
    fields = _ATTRIBUTES[start].split()
    match = _FIELD.fullmatch(fields[number - start]) if 0 <= number - start < len(fields) else None
    if not match:
        return None
    value = _values(thread, gpu).get(match[2], 0)
    items = [value] if isinstance(value, int) else value
    return min(items[int(match[3] or 0)], _LARGEST_INT)
