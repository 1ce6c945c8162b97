"""A program in memory, ready to run, and its move from the first tier to the second."""

from __future__ import annotations

import ctypes
import functools
import pickle
import threading
from array import array
from typing import NamedTuple

from vgpu.compiler.activity import compiling
from vgpu.compiler.handlers import handler_addresses
from vgpu.compiler.jit import Jit, Unit
from vgpu.compiler.program import Details, Program
from vgpu.engine.sampling import Schedule
from vgpu.runtime.state import Code, Point

# An estimate of the second tier's compile time, in seconds. A kernel moves up once it has run for that long.
_COMPILE_BASE, _COMPILE_EACH = 0.02, 0.0003


class _SecondTier(NamedTuple):
    unit: Unit
    points: dict[str, list[int]]  # that each of the unit's functions serves


class Variant:
    """`key` names the program in the cache."""

    def __init__(self, jit: Jit, key: str, program: Program, tier: int) -> None:
        self.program = program
        self.tracks_flight = bool(program.code["tracks_flight"])
        self.schedule = Schedule()
        self.tier = 1
        self.last_seconds = float("inf")  # of the latest slice
        self._jit = jit
        self._second_key = jit.key("second tier", key)
        self._seconds_left = float("inf") if tier == 1 else _COMPILE_BASE + _COMPILE_EACH * program.length
        self._promotion = threading.Lock()
        self._buffers: list[ctypes.Array[ctypes.c_char]] = []
        self.code = Code.new()
        for name, value in program.code.items():
            setattr(self.code, name, value)
        for name in ("points", "sites", "patterns", "live"):
            setattr(self.code, name, Point(self._keep(getattr(program, name))))

        compiled = jit.cache.get(self._second_key, _SecondTier) if tier != 1 else None
        if compiled or tier == 2:
            self._enter_second_tier(compiled)
        else:
            self._enter_first_tier()

    @functools.cached_property
    def details(self) -> Details:
        return pickle.loads(self.program.details)

    def account(self, seconds: float) -> None:
        """Counts time spent running. Other workers go on in the first tier while this one compiles."""
        self._seconds_left -= seconds
        self.last_seconds = seconds
        if self._seconds_left < 0 and self.tier == 1 and self._promotion.acquire(blocking=False):
            self._enter_second_tier(None)

    def _keep(self, data: bytes | bytearray) -> int:
        self._buffers.append(ctypes.create_string_buffer(bytes(data)))
        return ctypes.addressof(self._buffers[-1])

    def _enter_first_tier(self) -> None:
        program = self.program
        handlers = handler_addresses(self._jit, program)
        code = bytearray(program.threaded)
        words = memoryview(code).cast("Q")
        for index in array("I", program.handler_words):
            words[index] = handlers[words[index]]
        start = self._keep(code)
        self._set_targets({point: start + offset for point, offset in enumerate(program.entries) if offset >= 0})

    @compiling()
    def _enter_second_tier(self, compiled: _SecondTier | None) -> None:
        if compiled is None:
            compiled = self._compile_routines()
            self._jit.cache.put(self._second_key, compiled)
        unit, points_of = compiled
        self._jit.load(unit)
        start = self._keep(array("Q", [self._jit.addresses[name] for name in points_of]).tobytes())
        self._set_targets(
            {point: start + 8 * index for index, points in enumerate(points_of.values()) for point in points}
        )
        self.tier = 2

    def _compile_routines(self) -> _SecondTier:
        from vgpu.compiler.llvm.tiers import write_routine
        from vgpu.compiler.llvm.writer import Writer

        writer, points_of = Writer(self.code.warp_size), {}
        for number, routine in enumerate(pickle.loads(self.program.routines)):
            name = f"kernel_{self._second_key}_{number}"
            write_routine(writer, name, routine)
            points_of[name] = list(routine.entries)
        unit = Unit(self._jit.compile(writer.module()), tuple(points_of), tuple(writer.natives.values()))
        return _SecondTier(unit, points_of)

    def _set_targets(self, targets: dict[int, int]) -> None:
        first, size = self.code.points.address + Point.field("target").offset, Point.sizeof()
        for point, target in targets.items():
            ctypes.c_uint64.from_address(first + point * size).value = target
