"""The runtime's structures. A test compares each with the type in CUDA's headers that `C_NAME` gives."""

import enum
from ctypes import Structure, c_float, c_int, c_size_t, c_ubyte, c_uint, c_uint64, c_ushort

c_pointer = c_uint64


class Direction(enum.IntEnum):
    HOST_TO_HOST = 0
    HOST_TO_DEVICE = 1
    DEVICE_TO_HOST = 2
    DEVICE_TO_DEVICE = 3
    DEFAULT = 4


class LocationType(enum.IntEnum):
    NONE = 0
    DEVICE = 1
    HOST = 2
    HOST_NUMA = 3
    HOST_NUMA_CURRENT = 4


class Extent3D(Structure):
    C_NAME = "cudaExtent"
    _fields_ = (("width", c_size_t), ("height", c_size_t), ("depth", c_size_t))


class Position(Structure):
    C_NAME = "cudaPos"
    _fields_ = (("x", c_size_t), ("y", c_size_t), ("z", c_size_t))


class PitchedPointer(Structure):
    C_NAME = "cudaPitchedPtr"
    _fields_ = (("ptr", c_pointer), ("pitch", c_size_t), ("xsize", c_size_t), ("ysize", c_size_t))


class Copy3D(Structure):
    C_NAME = "cudaMemcpy3DParms"
    _fields_ = (
        ("srcArray", c_pointer),
        ("srcPos", Position),
        ("srcPtr", PitchedPointer),
        ("dstArray", c_pointer),
        ("dstPos", Position),
        ("dstPtr", PitchedPointer),
        ("extent", Extent3D),
        ("kind", c_int),
    )


class PeerCopy3D(Structure):
    C_NAME = "cudaMemcpy3DPeerParms"
    _fields_ = (
        ("srcArray", c_pointer),
        ("srcPos", Position),
        ("srcPtr", PitchedPointer),
        ("srcDevice", c_int),
        ("dstArray", c_pointer),
        ("dstPos", Position),
        ("dstPtr", PitchedPointer),
        ("dstDevice", c_int),
        ("extent", Extent3D),
    )


class PointerAttributes(Structure):
    """CUDA 13 adds reserved space at the end."""

    C_NAME = "cudaPointerAttributes"
    _fields_ = (("type", c_int), ("device", c_int), ("devicePointer", c_pointer), ("hostPointer", c_pointer))


class FunctionAttributes(Structure):
    """CUDA 11 ends before the cluster fields; later versions add reserved space after them."""

    C_NAME = "cudaFuncAttributes"
    _fields_ = (
        ("sharedSizeBytes", c_size_t),
        ("constSizeBytes", c_size_t),
        ("localSizeBytes", c_size_t),
        ("maxThreadsPerBlock", c_int),
        ("numRegs", c_int),
        ("ptxVersion", c_int),
        ("binaryVersion", c_int),
        ("cacheModeCA", c_int),
        ("maxDynamicSharedSizeBytes", c_int),
        ("preferredShmemCarveout", c_int),
        ("clusterDimMustBeSet", c_int),
        ("requiredClusterWidth", c_int),
        ("requiredClusterHeight", c_int),
        ("requiredClusterDepth", c_int),
        ("clusterSchedulingPolicyPreference", c_int),
        ("nonPortableClusterSizeAllowed", c_int),
    )


class MemoryLocation(Structure):
    C_NAME = "cudaMemLocation"
    _fields_ = (("type", c_int), ("id", c_int))


class AccessDescription(Structure):
    C_NAME = "cudaMemAccessDesc"
    _fields_ = (("location", MemoryLocation), ("flags", c_int))


class PoolProperties(Structure):
    C_NAME = "cudaMemPoolProps"
    _fields_ = (
        ("allocType", c_int),
        ("handleTypes", c_int),
        ("location", MemoryLocation),
        ("win32SecurityAttributes", c_pointer),
        ("maxSize", c_size_t),
        ("usage", c_ushort),
        ("reserved", c_ubyte * 54),
    )


class AccessPolicyWindow(Structure):
    C_NAME = "cudaAccessPolicyWindow"
    _fields_ = (
        ("base_ptr", c_pointer),
        ("num_bytes", c_size_t),
        ("hitRatio", c_float),
        ("hitProp", c_int),
        ("missProp", c_int),
    )


class LaunchAttribute(Structure):
    C_NAME = "cudaLaunchAttribute"
    _fields_ = (("id", c_int), ("pad", c_int), ("val", c_ubyte * 64))


class LaunchConfiguration(Structure):
    C_NAME = "cudaLaunchConfig_t"
    _fields_ = (
        ("gridDim", c_uint * 3),
        ("blockDim", c_uint * 3),
        ("dynamicSmemBytes", c_size_t),
        ("stream", c_pointer),
        ("attrs", c_pointer),
        ("numAttrs", c_uint),
    )


class IpcHandle(Structure):
    C_NAME = "cudaIpcMemHandle_t"
    _fields_ = (("reserved", c_ubyte * 64),)
