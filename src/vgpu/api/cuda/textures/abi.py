"""The structures and formats of arrays and textures. A test compares each structure with the type `C_NAME`."""

import enum
from ctypes import Structure, c_float, c_int, c_size_t, c_uint
from typing import Any

from vgpu.api.cuda.abi import c_pointer
from vgpu.device.status import Status, require
from vgpu.device.work.arrays import Format
from vgpu.errors import Unsupported
from vgpu.ir.images import Numeric
from vgpu.server.accepted import Choice, numbers

CHANNEL_COUNTS = (1, 2, 4)
# By CUarray_format
_PLAIN = {
    1: (Numeric.UNSIGNED, 8), 2: (Numeric.UNSIGNED, 16), 3: (Numeric.UNSIGNED, 32),
    8: (Numeric.SIGNED, 8), 9: (Numeric.SIGNED, 16), 10: (Numeric.SIGNED, 32),
    0x10: (Numeric.FLOAT, 16), 0x20: (Numeric.FLOAT, 32),
}  # fmt: skip
# In the order of both APIs, from their first numbers
_NORMALIZED = [
    Format(numeric, bits, channels)
    for numeric in (Numeric.UNSIGNED_NORMALIZED, Numeric.SIGNED_NORMALIZED)
    for bits in (8, 16)
    for channels in CHANNEL_COUNTS
]
_FIRST_NORMALIZED_KIND, _FIRST_NORMALIZED_FORMAT = 5, 0xC0
_OTHER_KINDS, _OTHER_FORMATS = (4, *range(17, 32)), (0x50, *range(0x91, 0xB6))
FORMAT_CODE = Choice("format", numbers([*_PLAIN, *range(0xC0, 0xCC), *_OTHER_FORMATS]))
_OTHER_VIEWS = range(0x19, 0x23)
_VIEWS = [Format(*_PLAIN[code], channels) for code in (1, 8, 2, 9, 3, 10, 0x10, 0x20) for channels in CHANNEL_COUNTS]


class ResourceType(enum.IntEnum):
    ARRAY = 0
    MIPMAP = 1
    LINEAR = 2
    PITCHED = 3


def _refuse_packed(packed: bool) -> None:
    if packed:
        raise Unsupported("block-compressed, video and 10-bit formats are not supported.")


class Channels(Structure):
    C_NAME = "cudaChannelFormatDesc"
    _fields_ = tuple((name, c_int) for name in "xyzwf")

    @classmethod
    def of(cls, format: Format) -> "Channels":
        kind = _FIRST_NORMALIZED_KIND + _NORMALIZED.index(format) if format in _NORMALIZED else format.numeric
        return cls(*(format.bits * (channel < format.channels) for channel in range(4)), kind)

    def decode(self) -> Format:
        _refuse_packed(self.f in _OTHER_KINDS)
        known = [Format(*plain, channels) for plain in _PLAIN.values() for channels in CHANNEL_COUNTS] + _NORMALIZED
        found = [format for format in known if bytes(Channels.of(format)) == bytes(self)]
        require(found, "arrays have 1, 2 or 4 like channels of 8, 16 or 32 bits", Status.INVALID_CHANNELS)
        return found[0]


class DriverChannels(Structure):
    _fields_ = (("format", c_int), ("channels", c_uint))

    @classmethod
    def of(cls, format: Format) -> "DriverChannels":
        if format in _NORMALIZED:
            return cls(_FIRST_NORMALIZED_FORMAT + _NORMALIZED.index(format), format.channels)
        return cls(next(code for code, plain in _PLAIN.items() if plain == format[:2]), format.channels)

    def decode(self) -> Format:
        _refuse_packed(self.format in _OTHER_FORMATS)
        if 0 <= self.format - _FIRST_NORMALIZED_FORMAT < len(_NORMALIZED):
            return _NORMALIZED[self.format - _FIRST_NORMALIZED_FORMAT]
        require(self.format in _PLAIN and self.channels in CHANNEL_COUNTS, "there is no such format")
        return Format(*_PLAIN[self.format], self.channels)


def view_format(code: int) -> Format | None:
    _refuse_packed(code in _OTHER_VIEWS)
    require(0 <= code <= len(_VIEWS), "there is no such view format")
    return _VIEWS[code - 1] if code else None


def _resource_fields(channels: Any) -> tuple[tuple[str, Any], ...]:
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


_LEVELS: tuple[tuple[str, Any], ...] = (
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
