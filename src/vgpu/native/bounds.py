"""The bounds-checked mode, in which an access outside an array of known length stops the process.

A pointer's extent is the first address and the size in bytes of the array that it points into. It is one LLVM value,
which goes with the pointer through variables, calls and results.
"""

from __future__ import annotations

import ctypes
import os

from vgpu.native.types import Scalar
from vgpu.native.writing import Body, Typed

VARIABLE = "VGPU_NATIVE_BOUNDS"
STOP = "vgpu.native.bounds.stop"
EXTENT = "{i64, i64}"
UNLIMITED = "{i64 0, i64 -1}"

DEFINITIONS = f"""
declare void @{STOP}(ptr, i64, i64, i64) cold noreturn nounwind
define internal void @bounds.check({EXTENT} %extent, i64 %address, i64 %bytes, ptr %place) nounwind alwaysinline {{
  %start = extractvalue {EXTENT} %extent, 0
  %size = extractvalue {EXTENT} %extent, 1
  %offset = sub i64 %address, %start
  %room = sub i64 %size, %bytes
  %fits = icmp ule i64 %bytes, %size
  %within = icmp ule i64 %offset, %room
  %good = and i1 %fits, %within
  br i1 %good, label %inside, label %outside
inside:
  ret void
outside:
  call void @{STOP}(ptr %place, i64 %bytes, i64 %offset, i64 %size)
  unreachable
}}
"""

error_descriptor = 2  # whoever redirects standard error into a buffer changes this, since the buffer dies with us


def is_wanted() -> bool:
    return os.environ.get(VARIABLE) == "1"


def _stop(place: bytes, count: int, offset: int, size: int) -> None:
    message = (
        f"vgpu: internal error in {place.decode()} reaches {count} bytes at offset {offset} "
        f"of an array of {size} bytes.\n"
    )
    try:
        os.write(error_descriptor, message.encode())
    finally:
        os.abort()


_callback = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)(_stop)


def stop_address() -> int:
    """What the symbol `STOP` stands for."""
    return ctypes.c_size_t.from_buffer(_callback).value


class Bounds:
    """Writes the extents and the checks of one function. Sizes are LLVM operands, in bytes."""

    def __init__(self, body: Body, symbol: str) -> None:
        self._body = body
        self._symbol = symbol
        self._slots: set[str] = set()

    def _address(self, value: Typed) -> str:
        return value.text if isinstance(value.kind, Scalar) else self._body.compute(f"ptrtoint ptr {value.text} to i64")

    def limit(self, pointer: Typed, size: str) -> Typed:
        """The pointer, as the start of an array of this size."""
        half = self._body.compute(f"insertvalue {EXTENT} poison, i64 {self._address(pointer)}, 0")
        return pointer._replace(extent=self._body.compute(f"insertvalue {EXTENT} {half}, i64 {size}, 1"))

    def check(self, pointer: Typed, size: str, place: str) -> None:
        """Stops unless that many bytes from the pointer lie in its extent. `place` is for the message."""
        if not pointer.extent:
            return
        name, text = f'@"{self._symbol}.{self._body.fresh("place")}"', place.encode() + b"\0"
        escaped = "".join(f"\\{byte:02x}" for byte in text)
        self._body.globals.append(f'{name} = private constant [{len(text)} x i8] c"{escaped}"')
        arguments = f"{EXTENT} {pointer.extent}, i64 {self._address(pointer)}, i64 {size}, ptr {name}"
        self._body.lines.append(f"call void @bounds.check({arguments})")

    def slot(self, name: str) -> str:
        """Where the extent of a variable is kept."""
        if name not in self._slots:
            self._slots.add(name)
            self._body.allocations.append(f"%{name}.extent = alloca {EXTENT}")
        return f"%{name}.extent"

    def save(self, slot: str, pointer: Typed) -> None:
        self._body.lines.append(f"store {operand(pointer)}, ptr {slot}")

    def restore(self, slot: str, pointer: Typed) -> Typed:
        return pointer._replace(extent=self._body.compute(f"load {EXTENT}, ptr {slot}"))


def operand(pointer: Typed) -> str:
    """Its extent, with the type."""
    return f"{EXTENT} {pointer.extent or UNLIMITED}"
