"""The structures of arrays and textures. A test compares each structure with the type `C_NAME`."""

import enum
from ctypes import Structure, c_float, c_int, c_size_t, c_uint

from vgpu.api.cuda.abi import c_pointer
from vgpu.api.cuda.textures.formats import Channels, DriverChannels
from vgpu.server.types import CType


class ResourceType(enum.IntEnum):
    ARRAY = 0
    MIPMAP = 1
    LINEAR = 2
    PITCHED = 3


def _resource_fields(channels: CType) -> tuple[tuple[str, CType], ...]:
    """Every kind of resource starts with a pointer. For linear memory the width is its size in bytes."""
    sizes = ((name, c_size_t) for name in ("width", "height", "pitch"))
    return (("resType", c_int), ("pointer", c_pointer), ("channels", channels), *sizes)


class ResourceDescription(Structure):
    """The start of cudaResourceDesc."""

    _fields_ = _resource_fields(Channels)


class DriverResourceDescription(Structure):
    """The start of CUDA_RESOURCE_DESC."""

    _fields_ = _resource_fields(DriverChannels)


class ViewDescription(Structure):
    """The start of cudaResourceViewDesc and of CUDA_RESOURCE_VIEW_DESC."""

    _fields_ = (
        ("format", c_int),
        *((name, c_size_t) for name in ("width", "height", "depth")),
        *((name, c_uint) for name in ("firstMipmapLevel", "lastMipmapLevel", "firstLayer", "lastLayer")),
    )


_LEVELS: tuple[tuple[str, CType], ...] = (
    ("maxAnisotropy", c_uint),
    ("mipmapFilterMode", c_int),
    *((name, c_float) for name in ("mipmapLevelBias", "minMipmapLevelClamp", "maxMipmapLevelClamp")),
)


class TextureDescription(Structure):
    C_NAME = "cudaTextureDesc"
    _fields_ = (
        ("addressMode", c_int * 3),
        *((name, c_int) for name in ("filterMode", "readMode", "sRGB")),
        ("borderColor", c_float * 4),
        ("normalizedCoords", c_int),
        *_LEVELS,
        ("disableTrilinearOptimization", c_int),
        ("seamlessCubemap", c_int),
    )


class DriverTextureDescription(Structure):
    C_NAME = "CUDA_TEXTURE_DESC"
    _fields_ = (
        ("addressMode", c_int * 3),
        ("filterMode", c_int),
        ("flags", c_uint),
        *_LEVELS,
        ("borderColor", c_float * 4),
        ("reserved", c_int * 12),
    )


class ArrayDescription(Structure):
    C_NAME = "CUDA_ARRAY_DESCRIPTOR"
    _fields_ = (("Width", c_size_t), ("Height", c_size_t), ("Format", c_int), ("NumChannels", c_uint))


class Array3DDescription(Structure):
    C_NAME = "CUDA_ARRAY3D_DESCRIPTOR"
    _fields_ = (
        *((name, c_size_t) for name in ("Width", "Height", "Depth")),
        ("Format", c_int),
        ("NumChannels", c_uint),
        ("Flags", c_uint),
    )
