"""The driver's structures, where they differ from the runtime's. A test compares each with the type `C_NAME`."""

import enum
from ctypes import Structure, c_int, c_size_t, c_ubyte, c_uint, c_uint64, c_ushort

from vgpu.api.cuda.abi import MemoryLocation, c_pointer
from vgpu.server.types import CType


class MemoryType(enum.IntEnum):
    HOST = 1
    DEVICE = 2
    ARRAY = 3
    UNIFIED = 4


def _both_sides(*fields: tuple[str, CType]) -> list[tuple[str, CType]]:
    return [(side + name, kind) for side in ("src", "dst") for name, kind in fields]


_PLACE = (("MemoryType", c_int), ("Host", c_pointer), ("Device", c_pointer), ("Array", c_pointer))


class DriverCopy2D(Structure):
    C_NAME = "CUDA_MEMCPY2D"
    _fields_ = (
        *_both_sides(("XInBytes", c_size_t), ("Y", c_size_t), *_PLACE, ("Pitch", c_size_t)),
        ("WidthInBytes", c_size_t),
        ("Height", c_size_t),
    )


class DriverCopy3D(Structure):
    """CUDA_MEMCPY3D is the same, with the contexts reserved."""

    C_NAME = "CUDA_MEMCPY3D_PEER"
    _fields_ = (
        *_both_sides(
            *((name, c_size_t) for name in ("XInBytes", "Y", "Z", "LOD")),
            *_PLACE,
            ("Context", c_pointer),
            ("Pitch", c_size_t),
            ("Height", c_size_t),
        ),
        ("WidthInBytes", c_size_t),
        ("Height", c_size_t),
        ("Depth", c_size_t),
    )


class DriverLaunchConfiguration(Structure):
    C_NAME = "CUlaunchConfig"
    _fields_ = (
        *((f"{part}Dim{axis}", c_uint) for part in ("grid", "block") for axis in "XYZ"),
        ("sharedMemBytes", c_uint),
        ("hStream", c_pointer),
        ("attrs", c_pointer),
        ("numAttrs", c_uint),
    )


class AllocationFlags(Structure):
    _fields_ = (
        ("compressionType", c_ubyte),
        ("gpuDirectRDMACapable", c_ubyte),
        ("usage", c_ushort),
        ("reserved", c_ubyte * 4),
    )


class AllocationProperties(Structure):
    C_NAME = "CUmemAllocationProp"
    _fields_ = (
        ("type", c_int),
        ("requestedHandleTypes", c_int),
        ("location", MemoryLocation),
        ("win32HandleMetaData", c_pointer),
        ("allocFlags", AllocationFlags),
    )


class ContextParameters(Structure):
    C_NAME = "CUctxCreateParams"
    _fields_ = (("execAffinityParams", c_pointer), ("numExecAffinityParams", c_int), ("cigParams", c_pointer))


class MemoryOperation(Structure):
    """The wait and the write of CUstreamBatchMemOpParams."""

    _fields_ = (
        ("operation", c_int),
        ("address", c_pointer),
        ("value", c_uint64),
        ("flags", c_uint),
        ("rest", c_uint64 * 2),
    )
