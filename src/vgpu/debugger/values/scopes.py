"""The names that an expression can use in one frame."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from elftools.dwarf.die import DIE

from vgpu.debugger.messages import DebuggerError
from vgpu.debugger.recording.history import Numbers, Threads
from vgpu.debugger.recording.launches import Frame, Recording
from vgpu.debugger.recording.log import WARP_BITS
from vgpu.debugger.recording.sites import ENTERED
from vgpu.debugger.symbols.debug_info import Piece, variables_in
from vgpu.debugger.symbols.dwarf_types import name_of, type_of
from vgpu.debugger.symbols.types import (
    BOOL,
    CHAR,
    DOUBLE,
    FLOAT,
    INT,
    LONG,
    STANDARD_TYPES,
    UINT3,
    Form,
    Type,
    integer,
    pointer_to,
)
from vgpu.debugger.values.values import Held, Stored, Value, held, member_named, pointed_at
from vgpu.ir.module import Dim3
from vgpu.ir.spaces import WINDOWS, Space

_LARGEST_READ = 1 << 28  # bytes, for all threads together


def _position(numbers: Numbers, size: Dim3) -> Held:
    axes = [numbers // math.prod(size[:axis]) % size[axis] for axis in range(3)]
    return _triple(np.stack(axes, axis=1))


def _triple(rows: Numbers) -> Held:
    data = rows.astype(np.uint32).view(np.uint8)
    return Held(UINT3, data, np.broadcast_to(True, data.shape))


def _register_type(name: str, bits: int) -> Type:
    """PTX's registers have no sign or format, but nvcc names those that hold floats."""
    if name.startswith("%f") and bits >= 32:
        return FLOAT if bits == 32 else DOUBLE
    return BOOL if bits == 1 else integer(bits // 8)


class BlockScope:
    """What is known of some blocks before they run."""

    def __init__(self, recording: Recording, blocks: Numbers) -> None:
        self._recording = recording
        self._blocks = blocks

    def find(self, name: str) -> Value | None:
        launch = self._recording.launch
        if name == "blockIdx":
            return _position(self._blocks, launch.grid)
        if name in ("gridDim", "blockDim"):
            return _triple(np.array([launch.grid if name == "gridDim" else launch.block]))
        if name in ("true", "false"):
            return Held.of(BOOL, name == "true")
        constants = {"warpSize": self._recording.history.width, "nullptr": 0, "NULL": 0}
        return Held.of(INT, constants[name]) if name in constants else None

    def type_named(self, name: str) -> Type | None:
        return STANDARD_TYPES.get(name)

    def load(self, value: Stored) -> Held:
        return Held.unknown(value.type)


class FrameScope(BlockScope):
    """Threads that are all in one frame, each at its own time."""

    def __init__(self, recording: Recording, frame: Frame, threads: Threads) -> None:
        super().__init__(recording, threads.warps >> WARP_BITS)
        self._frame = frame
        self._threads = threads
        self._info = recording.code.info(frame.activation)
        self._slots = recording.code.table.activations[frame.activation].slots

    def find(self, name: str) -> Value | None:
        if name == "$shared":
            return Held.of(pointer_to(CHAR), WINDOWS[Space.SHARED] + self._recording.code.table.shared_start)
        if name == "$parameters":
            return Held.of(pointer_to(CHAR), WINDOWS[Space.PARAMETER])
        if name.startswith("$"):
            return self._register_named(name[1:])
        if local := next((entry for entry in self.variables() if name_of(entry) == name), None):
            return self.value_of(local)
        this = self.find("this") if name != "this" else None
        if this and (member := member_named(pointed_at(held(this, self)), name, self)):
            return member
        if name == "threadIdx":
            return _position(self._recording.numbers_in_block(self._threads), self._recording.launch.block)
        return super().find(name) or self._global(name)

    def _global(self, name: str) -> Value | None:
        namespaces = self._frame.call.function.partition("<")[0].split("::")[:-1]
        for depth in range(len(namespaces), -1, -1) if self._info else ():
            assert self._info
            qualified = "::".join([*namespaces[:depth], name])
            if qualified in self._info.globals:
                return self.value_of(self._info.globals[qualified])
            if enumerator := self._info.enumerator(qualified):
                return Held.of(*enumerator)
        return None

    def type_named(self, name: str) -> Type | None:
        return (self._info and self._info.type_named(name)) or super().type_named(name)

    def variables(self) -> Iterator[DIE]:
        """Innermost first."""
        for scope in self._frame.call.scopes:
            yield from variables_in(scope)

    def registers(self) -> Iterator[tuple[str, Held]]:
        """Those that have been written."""
        for name, slot in self._slots.items():
            if name != ENTERED and not name.startswith("__local"):
                value = self._register(name, _register_type(name, slot.bits))
                if value.is_known.all():
                    yield name.removeprefix("%"), value

    def _register_named(self, bare: str) -> Value | None:
        name = next((each for each in (f"%{bare}", bare) if each and each in self._slots), None)
        return self._register(name, _register_type(name, self._slots[name].bits)) if name else None

    def value_of(self, variable: DIE) -> Value:
        assert self._info
        type, pieces = type_of(variable), self._info.location(variable, self._frame.address)
        if len(pieces) == 1 and not pieces[0].size:
            return self._piece(pieces[0], type)
        shape = len(self._threads.times), type.size
        data, known = np.zeros(shape, np.uint8), np.zeros(shape, bool)
        offset = 0
        for piece in pieces:
            part = held(self._piece(piece, Type("", Form.OPAQUE, min(piece.size, type.size - offset))), self)
            data[:, offset : offset + piece.size], known[:, offset : offset + piece.size] = part.data, part.known
            offset += part.type.size
        return Held(type, data, known)

    def _piece(self, piece: Piece, type: Type) -> Value:
        if piece.symbol:
            start = self._address_of(piece.symbol)
            return Stored(type, start.numbers + piece.offset, start.is_known)
        if piece.constant is not None and type.size <= 8:
            return _low_bytes(Held.of(LONG, np.uint64(piece.constant % (1 << 64))), type)
        return self._register(piece.register, type) if piece.register else Held.unknown(type)

    def _address_of(self, symbol: str) -> Held:
        code = self._recording.code
        if symbol in self._slots:
            return self._register(symbol, LONG)
        symbols = self._recording.launch.kernel.symbols
        address = code.table.addresses.get(symbol) or symbols.get(code.linked_name(self._frame.activation, symbol))
        return Held.of(LONG, address) if address else Held.unknown(LONG)

    def _register(self, name: str, type: Type) -> Held:
        """What an earlier call of the function left in it does not count."""
        slot, history = self._slots.get(name), self._recording.history
        if slot is None or type.size > max(slot.bits // 8, 1):
            return Held.unknown(type)
        written, entered = (
            history.latest(history.writes_to_slot(each.number, self._frame.level), self._threads)
            for each in (slot, self._slots[ENTERED])
        )
        known = written > entered
        words = history.words[np.where(known, history["data"][written], 0) + self._threads.lanes]
        return _low_bytes(Held.of(LONG, words, known), type)

    def flat_addresses(self, value: Stored) -> Numbers:
        return np.where(value.is_known, self._recording.flat(value.addresses, self._threads), 0)

    def load(self, value: Stored) -> Held:
        times = self._threads.times
        if value.type.size * len(times) > _LARGEST_READ:
            raise DebuggerError(f"A value of {value.type.size} bytes is too large to read.")
        return Held(value.type, *self._recording.memory.read(self.flat_addresses(value), value.type.size, times))


def _low_bytes(word: Held, type: Type) -> Held:
    return Held(type, word.data[:, : type.size], word.known[:, : type.size])
