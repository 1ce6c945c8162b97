"""What a front end tells the device and the engine about a unit of device code."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping
from typing import NamedTuple

from vgpu.ir.demands import Demand

Dim3 = tuple[int, int, int]
Lines = tuple[tuple[str, int], ...]  # (file, line), innermost first, through inlining and calls


class Source(NamedTuple):
    """Where an operation came from."""

    instruction: str  # as written, such as "ld.global.f32"
    code_line: int  # the PTX line, or the offset in an AMD code object
    lines: Lines = ()
    demand: Demand = Demand()


class Placed(NamedTuple):
    """An instruction that has source lines."""

    lines: Lines
    code_line: int
    decides: bool  # it is a branch that a thread may take or not


class Relocation(NamedTuple):
    """Eight bytes of an initialiser that hold another variable's address."""

    offset: int
    symbol: str
    addend: int


class Variable(NamedTuple):
    """A module's variable in global or constant memory. The device gives each its own allocation."""

    name: str
    size: int
    alignment: int
    constant: bool = False
    managed: bool = False
    initial: bytes = b""  # the rest is zero
    relocations: tuple[Relocation, ...] = ()


class Parameter(NamedTuple):
    offset: int
    size: int


class LaunchFacts(NamedTuple):
    grid: Dim3
    block: Dim3
    dynamic_shared: int
    symbols: Mapping[str, int]
    workspace: int  # the special `grid_workspace`


class Signature(NamedTuple):
    """What the API needs to know of a kernel without compiling it."""

    name: str
    parameters: tuple[Parameter, ...]
    parameter_bytes: int
    shared_bytes: int  # static, the functions that it calls included
    local_bytes: int
    warp_size: int = 32
    max_threads: int | None = None
    required_block: Dim3 | None = None
    required_cluster: Dim3 | None = None
    complete_parameters: Callable[[bytes, LaunchFacts], bytes] | None = None  # adds what the runtime passes unasked
    needs_cluster: bool = False  # a launch must have a cluster size, from the kernel or from the host
    max_cluster: int | None = None  # in blocks
    grid_counts_clusters: bool = False  # of `required_cluster`, not blocks
    most_registers: int = 0  # a cheap estimate from above, if an assembler is free to take too many for a block
    launches_dependents: bool = False  # its code can let the next kernel in its stream start early
    awaits_prerequisite: bool = False  # its code can wait for the end of the kernel before it


class BlockOrder(enum.Enum):
    """What a kernel's result needs of the order of its blocks."""

    ANY = enum.auto()
    IN_TURNS = enum.auto()  # only its float sums and its output must be in order; see `runtime/turns.py`
    ONE_CORE = enum.auto()


class Sharing(NamedTuple):
    """Of a kernel whose blocks have no way to order their accesses to global memory. `sharing.py` works it out."""

    written_parameters: tuple[int, ...]  # the offsets of the pointers that it writes through; empty if not all known
    compares_warps: bool  # only barriers order the warps of a block
    counts_barriers: bool  # and it has some
    data_loads: frozenset[Source | None]  # whose values it computes with and stores
    extreme_loads: frozenset[Source | None]  # of a running maximum or minimum that it keeps with ordinary stores
    sums: frozenset[Source | None]  # atomics that add


class Target(NamedTuple):
    """Everything, beyond the code itself, that compiled code is specialised on."""

    capability: int  # of the simulated card: 90 for 9.0
    block: Dim3 | None  # None when the shape is read at run time
    flat: bool  # the block is one-dimensional
    instrumented: bool = False  # tools will watch it, so it must run just the instructions that a card would
    marks_arrays: bool = False  # addresses of shared and local variables are to go through `array` operations
    marks_lines: bool = False  # with the remarks `LINE` and `TAKEN`
