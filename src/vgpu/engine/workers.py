"""The memory in which one core runs its share of a launch, and the way from native code back to Python."""

from __future__ import annotations

import ctypes
import itertools
import mmap
from collections.abc import Callable
from typing import ClassVar

from vgpu.engine.held_output import HeldOutput
from vgpu.engine.launch import KernelFault, Launch
from vgpu.engine.variant import Variant
from vgpu.errors import Unsupported, VgpuError
from vgpu.ir.module import Dim3, Source
from vgpu.ir.spaces import Space
from vgpu.runtime.codes import FaultKind
from vgpu.runtime.state import (
    FRAME_HEADER,
    MAX_PARAMETER_BYTES,
    ROW_BYTES,
    SITE_CACHES,
    Action,
    AddressTable,
    Fault,
    Grid,
    State,
    Strand,
    Worker,
)

_MAP_NORESERVE = 0x4000
_GRID = SITE_CACHES + (64 << 20)  # past the caches of two million sites
_ARENA = _GRID + 2 * MAX_PARAMETER_BYTES
_KEPT_ARENA = 64 << 20
_LONGEST_STRING = 1 << 24
MOST_WORKERS = 1 << 13  # as many as a process has address space for
_numbers = itertools.count()


def reserve(size: int, smallest: int) -> tuple[mmap.mmap, int]:
    """Address space that takes memory only where it is touched."""
    while True:
        try:
            memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE)
            return memory, ctypes.addressof(ctypes.c_char.from_buffer(memory))
        except OSError as error:
            size //= 2
            if size < smallest:
                raise VgpuError(f"cannot reserve address space ({error.strerror}); raise `ulimit -v`") from None


class WorkerMemory:
    made: ClassVar[set[int]] = set()  # the numbers of the workers so far

    def __init__(self, table: AddressTable) -> None:
        self.memory, self.address = reserve(16 << 30, 2 * _ARENA)
        self.grid_address = self.address + _GRID
        self.grid_bytes = memoryview(self.memory)[_GRID : _GRID + Grid.sizeof()]
        self.grid_words = self.grid_bytes.cast("Q")
        self.parameters = memoryview(self.memory)[_GRID + Grid.sizeof() : _ARENA]
        self.state = Worker(self.address)
        self.state.table, self.state.number = table, next(_numbers) % MOST_WORKERS
        self.made.add(self.state.number)
        self.state.arena_start = self.address + _ARENA + -_ARENA % 4096
        self.state.arena_end = self.address + len(self.memory)

    def shrink(self) -> None:
        kept = self.state.arena_start - self.address + _KEPT_ARENA
        if self.state.arena - self.address > kept:
            self.memory.madvise(mmap.MADV_DONTNEED, kept, self.state.arena - self.address - kept)


def thread_position(thread: int, block: Dim3) -> Dim3:
    return thread % block[0], thread // block[0] % block[1], thread // (block[0] * block[1])


def fault_of(worker: Worker, variant: Variant, launch: Launch) -> KernelFault:
    return described(worker.fault[0], variant, launch)


def described(fault: Fault, variant: Variant, launch: Launch) -> KernelFault:
    source, detail = variant.details.sources[fault.source]
    kind, block = FaultKind(fault.kind), (fault.x, fault.y, fault.z)
    thread = thread_position(fault.thread, launch.block)
    if not fault.size:
        has_message = kind in (FaultKind.TRAP, FaultKind.ILLEGAL, FaultKind.UNSUPPORTED)
        return KernelFault(kind, detail if has_message else "", source, block, thread)
    return KernelFault(
        kind,
        source=source,
        block=block,
        thread=thread,
        address=fault.accessed,
        size=fault.size,
        space=Space(fault.space).name.lower(),
        access=Action(fault.action).name.lower(),
        limit=fault.limit,
        pointer=fault.pointer,
    )


class _HostCall:
    def __init__(
        self, server: HostServer, strand: Strand, lane: int, arguments: tuple[int, ...], source: Source | None
    ) -> None:
        self.launch = server.launch
        self.arguments = arguments
        self.source = source
        self._server, self._strand, self._lane = server, strand, lane

    @property
    def block(self) -> Dim3:
        block = self._strand.warp.block
        return block.x, block.y, block.z

    @property
    def thread(self) -> Dim3:
        number = self._strand.warp.index * self._server.variant.code.warp_size + self._lane
        return thread_position(number, self.launch.block)

    def in_order(self, write: Callable[[], None]) -> None:
        self._server.output.add(write)

    def _locate(self, address: int, size: int, action: Action) -> int:
        server, worker = self._server, self._strand.worker
        host = server.locate(self._strand.address, address, size, action, self._lane)
        if not host and worker.fault[0].kind:
            raise fault_of(worker, server.variant, self.launch)
        return host

    def read(self, address: int, size: int) -> bytes:
        host = self._locate(address, size, Action.READ) if size else 0
        return ctypes.string_at(host, size) if host else bytes(size)

    def read_string(self, address: int) -> bytes:
        host = self._locate(address, 1, Action.READ)
        text = bytearray()
        while host and len(text) < _LONGEST_STRING:
            # Host memory is readable to the end of its page, even where the device's range ends sooner.
            piece, end, _ = ctypes.string_at(host, 4096 - host % 4096).partition(b"\0")
            text += piece
            if end:
                self._locate(address, len(text) + 1, Action.READ)
                break
            host = self._locate(address + len(text), 1, Action.READ)
        return bytes(text)

    def write(self, address: int, data: bytes) -> None:
        if data and (host := self._locate(address, len(data), Action.WRITE)):
            ctypes.memmove(host, data, len(data))


class HostServer:
    """Answers the strands that stopped at a call of a `Service`, in the order in which they came."""

    def __init__(self, launch: Launch, variant: Variant, locate: Callable[..., int], output: HeldOutput) -> None:
        self.launch = launch
        self.variant = variant
        self.locate = locate
        self.output = output

    def serve(self, worker: Worker) -> None:
        strands, strand = [], worker.at_host
        while strand:
            strands.append(strand)
            strand = strand.next_at_host
        worker.at_host = Strand(0)
        for strand in reversed(strands):
            self._serve_strand(worker, strand)
            strand.state = State.READY

    def _serve_strand(self, worker: Worker, strand: Strand) -> None:
        frame = strand.frame
        point = worker.code.points[frame.point]
        source, name = self.variant.details.sources[point.source]
        service = self.launch.kernel.services.get(name)
        if service is None:
            raise Unsupported(f"kernel {self.launch.kernel.name} calls {name}, a function that vgpu does not provide")
        worker.source, count, active, stride = point.source, point.detail, frame.active, ROW_BYTES // 8
        rows = (ctypes.c_uint64 * (stride * max(count, 1))).from_address(
            frame.address + point.frame_bytes + FRAME_HEADER
        )
        for lane in range(active.bit_length()):
            if active >> lane & 1:
                rows[lane] = service(_HostCall(self, strand, lane, tuple(rows[lane : count * stride : stride]), source))
