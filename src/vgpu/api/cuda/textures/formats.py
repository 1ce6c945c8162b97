"""The formats of texels, as the runtime and the driver number them."""

from ctypes import Structure, c_int, c_uint
from typing import NamedTuple

from vgpu.device.status import DeviceError, Status, require
from vgpu.device.work.arrays import Format
from vgpu.ir.images import Numeric
from vgpu.server.accepted import Choice, numbers

CHANNEL_COUNTS = (1, 2, 4)
# By CUarray_format
_PLAIN = {
    1: (Numeric.UNSIGNED, 8), 2: (Numeric.UNSIGNED, 16), 3: (Numeric.UNSIGNED, 32),
    8: (Numeric.SIGNED, 8), 9: (Numeric.SIGNED, 16), 10: (Numeric.SIGNED, 32),
    0x10: (Numeric.FLOAT, 16), 0x20: (Numeric.FLOAT, 32),
}  # fmt: skip
_NORMALIZED = [
    Format(numeric, bits, channels)
    for numeric in (Numeric.UNSIGNED_NORMALIZED, Numeric.SIGNED_NORMALIZED)
    for bits in (8, 16)
    for channels in CHANNEL_COUNTS
]
# BC1 to BC7: the words of a block, and the bits that the runtime gives the channels.
_RGBA = (8, 8, 8, 8)
_COMPRESSED = [
    *[(2, _RGBA)] * 2, *[(4, _RGBA)] * 4, *[(2, (8, 0, 0, 0))] * 2, *[(4, (8, 8, 0, 0))] * 2,
    *[(4, (16, 16, 16, 0))] * 2, *[(4, _RGBA)] * 2,
]  # fmt: skip
_NV12, _VIDEO_CODES = (8, 8, 8, 0, 4), (0x9F, *range(0xA1, 0xAA), *range(0xB0, 0xB6))


class _Known(NamedTuple):
    format: Format
    bits: tuple[int, ...]
    kind: int  # the runtime's number
    code: int  # the driver's

    @property
    def for_runtime(self) -> tuple[int, ...]:
        return *self.bits, self.kind

    @property
    def for_driver(self) -> tuple[int, int]:
        return self.code, sum(map(bool, self.bits))


def _unpacked(format: Format, kind: int, code: int) -> _Known:
    return _Known(format, tuple(format.bits * (channel < format.channels) for channel in range(4)), kind, code)


_KNOWN = [
    *(_unpacked(Format(*plain, count), plain[0], code) for code, plain in _PLAIN.items() for count in CHANNEL_COUNTS),
    *(_unpacked(format, 5 + index, 0xC0 + index) for index, format in enumerate(_NORMALIZED)),
    *(
        _Known(Format(Numeric.UNSIGNED, 32, words, 0x91 + index, block=4), bits, 17 + index, 0x91 + index)
        for index, (words, bits) in enumerate(_COMPRESSED)
    ),
    _Known(Format(Numeric.UNSIGNED, 32, 1, 0x50), (10, 10, 10, 2), 31, 0x50),
]
_BY_FORMAT = {each.format: each for each in _KNOWN}
_BY_RUNTIME = {each.for_runtime: each.format for each in _KNOWN}
_BY_DRIVER = {each.for_driver: each.format for each in _KNOWN}
FORMAT_CODE = Choice("format", numbers([*(each.code for each in _KNOWN), *_VIDEO_CODES]))

_VIEWS = [Format(*_PLAIN[code], channels) for code in (1, 8, 2, 9, 3, 10, 0x10, 0x20) for channels in CHANNEL_COUNTS]
_COMPRESSED_VIEWS = [each.format for each in _KNOWN if each.kind in (17, 19, 21, *range(23, 30))]
VIEW_FORMAT = Choice("format of a view", dict(enumerate([*_VIEWS, *_COMPRESSED_VIEWS], start=1)))


def _refuse_video(is_video: bool) -> None:
    if is_video:  # as an H200 does
        raise DeviceError(Status.INVALID_VALUE, "arrays of video formats are not supported.", tell_user=True)


class Channels(Structure):
    C_NAME = "cudaChannelFormatDesc"
    _fields_ = tuple((name, c_int) for name in "xyzwf")

    @classmethod
    def of(cls, format: Format) -> "Channels":
        return cls(*_BY_FORMAT[format].for_runtime)

    def decode(self) -> Format:
        key = self.x, self.y, self.z, self.w, self.f
        _refuse_video(key == _NV12)
        require(key in _BY_RUNTIME, "no format of that kind has such channels", Status.INVALID_CHANNELS)
        return _BY_RUNTIME[key]


class DriverChannels(Structure):
    _fields_ = (("format", c_int), ("channels", c_uint))

    @classmethod
    def of(cls, format: Format) -> "DriverChannels":
        return cls(*_BY_FORMAT[format].for_driver)

    def decode(self) -> Format:
        _refuse_video(self.format in _VIDEO_CODES)
        require((self.format, self.channels) in _BY_DRIVER, "there is no such format with that many channels")
        return _BY_DRIVER[self.format, self.channels]
