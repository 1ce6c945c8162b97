"""Where undefined values come from. An origin is a number for the load, or the operator, that first read one."""

from __future__ import annotations

import bisect
import ctypes
from typing import TYPE_CHECKING, NamedTuple

from vgpu.checks.runtime.state import COMPUTED, Probe
from vgpu.checks.wording import holder_of, place_of
from vgpu.device.diagnostics import history, launch_in_python
from vgpu.device.memory.pieces import When
from vgpu.findings.demangle import demangle
from vgpu.findings.finding import Location
from vgpu.ir.spaces import Space

if TYPE_CHECKING:
    from vgpu.checks.passes.probes import Probes, Spot
    from vgpu.checks.shadow import Author, ShadowMemory
    from vgpu.device.host import CallSite
    from vgpu.device.system import System

_FIRST_OF_OPERATORS = COMPUTED // 2  # those of kernels lie below


class FirstRead(NamedTuple):
    place: str  # what was read
    location: Location
    context: list[Location]  # where the reader was launched, and the memory allocated
    kernel: str = ""  # these three are of a load
    spot: Spot | None = None
    space: int = Space.GLOBAL


class _Kernel(NamedTuple):
    first_origin: int
    name: str
    probes: Probes
    table: ctypes.Array[ctypes.c_char]


class Origins:
    """Whoever adds one holds the shadow's lock."""

    def __init__(self, system: System, shadow: ShadowMemory) -> None:
        self._system = system
        self._shadow = shadow
        self._kernels: list[_Kernel] = []
        self._by_probes: dict[Probes, _Kernel] = {}
        self._operators: dict[int, FirstRead] = {}
        self._by_lines: dict[object, int] = {}

    def add_kernel(self, probes: Probes, name: str) -> tuple[ctypes.Array[ctypes.c_char], int]:
        """Gives its probes in memory, and the origin that stands for the first."""
        if probes not in self._by_probes:
            first = self._kernels[-1].first_origin + len(self._kernels[-1].probes.spots) if self._kernels else 1
            self._kernels.append(_Kernel(first, name, probes, ctypes.create_string_buffer(bytes(probes.table))))
            self._by_probes[probes] = self._kernels[-1]
        return self._by_probes[probes].table, self._by_probes[probes].first_origin

    def add_operator(self, site: CallSite, address: int) -> int:
        """One that is about to read an unwritten byte. A line that does so again keeps its origin."""
        system = self._system
        when = When(system.memory.pieces.moment)
        holder = holder_of(system, address, when)
        key = site.call, site.python_stack, holder and holder.site
        origin = self._by_lines.setdefault(key, _FIRST_OF_OPERATORS + len(self._by_lines))
        place, _ = place_of(system, Space.GLOBAL, address, (), when)
        location = system.symbols.location("read", site)
        self._operators[origin] = FirstRead(place, location, history(system, holder, freed=False))
        return origin

    def first_read(self, origin: int, user: Author | None = None) -> FirstRead:
        """`user` is the launch that has used the value, whose name and line need not be repeated."""
        if origin >= _FIRST_OF_OPERATORS:
            return self._operators[origin]
        kernel = self._kernels[bisect.bisect(self._kernels, origin, key=lambda each: each.first_origin) - 1]
        number = origin - kernel.first_origin
        spot, probe = kernel.probes.spots[number], Probe(ctypes.addressof(kernel.table) + number * Probe.sizeof())
        is_users_own = bool(user and user.launch and user.launch.kernel.name == kernel.name)
        role = spot.role if is_users_own else f"{spot.role} in kernel {demangle(kernel.name)}"
        location = Location.in_kernel(role, spot.source)
        if not probe.undefined_work:  # it is a shuffle
            return FirstRead("another lane", location, [], kernel.name, spot)
        reader, system, space = self._shadow.author(probe.undefined_work), self._system, probe.undefined_space
        place, holder = place_of(system, space, probe.undefined_address, kernel.probes.shared_arrays, reader.when)
        launched = [] if reader is user else launch_in_python(system, reader.item.work.site, "that was launched")
        return FirstRead(place, location, [*launched, *history(system, holder, freed=False)], kernel.name, spot, space)
