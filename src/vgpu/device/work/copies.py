"""Copies and fills, in one to three dimensions."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING, NamedTuple

from vgpu.alignment import align_up
from vgpu.device.memory import HOST_KINDS, HOST_VISIBLE_KINDS, Kind
from vgpu.device.memory.address_space import view
from vgpu.device.sizes import PAGE
from vgpu.device.status import DeviceError, Status, require
from vgpu.device.work.streams import Stream, Work

if TYPE_CHECKING:
    from vgpu.device.host import CallSite, Span
    from vgpu.device.system_state import SystemState

INLINE_BYTES = 1 << 14
SPARSE_ZERO_BYTES = 1 << 28


class Extent(NamedTuple):
    width: int  # in bytes
    height: int = 1
    depth: int = 1

    @property
    def size(self) -> int:
        return self.width * self.height * self.depth


class Region(NamedTuple):
    """Where a box starts, and the bytes from one row and from one slice to the next."""

    address: int
    pitch: int = 0
    slice_pitch: int = 0

    def reach(self, extent: Extent) -> int:
        """The bytes from the box's first to its last."""
        return (extent.depth - 1) * self.slice_pitch + (extent.height - 1) * self.pitch + extent.width

    def is_dense(self, extent: Extent) -> bool:
        return self.reach(extent) == extent.size

    def rows(self, extent: Extent) -> list[Span]:
        slices = (self.address + z * self.slice_pitch for z in range(extent.depth))
        return [(start + y * self.pitch, extent.width) for start in slices for y in range(extent.height)]


class Place(NamedTuple):
    """A region that has been looked up. Pageable host memory has no kind, and is not in this process."""

    region: Region
    kind: Kind | None
    local: Region | None

    @property
    def on_host(self) -> bool:
        return self.kind is None or self.kind in HOST_KINDS

    def require_allocated(self, stream: Stream, site: CallSite, extent: Extent, access: str) -> None:
        if self.kind:
            stream.context.require_allocated(site, self.region.address, self.region.reach(extent), access)


def place(system: SystemState, site: CallSite, region: Region, extent: Extent, access: str) -> Place:
    """Raises, with a finding, if the region starts in the GPU's addresses and is not all in an allocation."""
    memory, size = system.memory, region.reach(extent)
    allocation, local = memory.find(region.address), memory.locate(region.address, size)
    if allocation and local is not None and (site.from_kernel or memory.pieces.allow(region.address, size)):
        require(allocation.kind is not Kind.HEAP or site.from_kernel, "only kernels can use the device heap")
        protected = allocation.kind in (Kind.REGISTERED, Kind.MAPPED) and not allocation.writable
        require(access != "write" or not protected, "the destination is read-only")
        return Place(region, allocation.kind, region._replace(address=local) if allocation.local else None)
    if allocation or region.address in memory.space:
        from vgpu.device.diagnostics import explain_bad_range

        explain_bad_range(system, site, region.address, size, access)
        raise DeviceError(Status.INVALID_VALUE, "the range is not inside an allocation")
    require(region.address, "a pointer is null")
    return Place(region, None, None)


class Copy(Work):
    __slots__ = (
        "destination",
        "direction",
        "extent",
        "may_return_early",
        "reads_source_at_once",
        "runs_inline",
        "source",
        "staged",
    )

    def __init__(self, site: CallSite, destination: Place, source: Place, extent: Extent) -> None:
        super().__init__(site)
        self.destination = destination
        self.source = source
        self.extent = extent
        self.direction: int | None = None  # as the program gave it
        self.may_return_early = False  # a card's call would, though it is one that waits
        self.reads_source_at_once = False
        self.staged: ctypes.Array[ctypes.c_char] | None = None
        self.runs_inline = extent.size <= INLINE_BYTES and bool(destination.local and source.local)

    @classmethod
    def between(cls, system: SystemState, site: CallSite, destination: Region, source: Region, extent: Extent) -> Copy:
        target = place(system, site, destination, extent, "write")
        return cls(site, target, place(system, site, source, extent, "read"), extent)

    def start(self, stream: Stream, wait: bool) -> None:
        """Submits the copy, and returns when a card would. `wait` is for the calls that are not asynchronous."""
        if stream.capture and wait:
            stream.capture.refuse("a copy that the host waits for cannot be captured")
        elif stream.capture:
            stream.submit(self)
        elif self._ends_before_return(stream, wait):
            stream.perform(self)
        else:
            stream.wait_for_room()
            if self.source.kind is None:  # the program may reuse pageable memory as soon as the call returns
                self.staged = self._read_source(stream)
            stream.submit(self)
            if len(stream.context.all_streams.contexts) > 1:
                self._note_other_gpus(stream)

    def _note_other_gpus(self, stream: Stream) -> None:
        for side in (self.destination, self.source):
            found = None if side.on_host else stream.context.system.memory.find(side.region.address)
            if found and found.context.gpu is not stream.context.gpu:
                stream.context.all_streams.note_copy_reaching(found.context.gpu, stream.mark)

    def _ends_before_return(self, stream: Stream, wait: bool) -> bool:
        sides = (self.destination, self.source)
        return (
            self.destination.kind is None
            or all(side.on_host for side in sides)
            or (wait and any(side.kind in (None, *HOST_VISIBLE_KINDS) for side in sides))
            or (self.source.kind is None and stream.idle)
        )

    def start_with_source_read(self, stream: Stream) -> None:
        """For a source that the program may reuse as soon as the call returns."""
        self.reads_source_at_once = True
        if self.source.kind in (None, *HOST_VISIBLE_KINDS) and not stream.idle:
            self.source = Place(self.source.region, None, None)  # the work itself touches only our copy
            self.staged = self._read_source(stream)
            stream.wait_for_room()
            stream.submit(self)
        else:
            stream.perform(self)

    def run(self, stream: Stream) -> None:
        self.destination.require_allocated(stream, self.site, self.extent, "write")
        self.source.require_allocated(stream, self.site, self.extent, "read")
        crosses_link = self.source.on_host != self.destination.on_host
        if crosses_link:
            stream.context.gpu.injector.before_transfer(self.extent.size, self._rows_to_host)
        self._transfer(stream)
        if crosses_link:
            stream.context.system.membership.add_traffic(
                stream.context.gpu.index, self.extent.size, self.source.on_host
            )
        stream.context.check()  # a fault that struck meanwhile may have spoilt the data

    def _rows_to_host(self) -> list[Span]:
        return self.source.local.rows(self.extent) if self.destination.on_host and self.source.local else []

    def _transfer(self, stream: Stream) -> None:
        destination, source = self.destination.local, self.source.local
        staged = self.staged
        if not (staged or destination or source):  # both sides are only in the program, so the data passes through us
            staged = self._read_source(stream)
        if staged is not None:
            source = self._packed(staged)
        if destination and source:
            for (target, size), (origin, _) in zip(*self._spans(destination, source), strict=True):
                ctypes.memmove(target, origin, size)
        elif destination:
            self._upload(stream.context.system, destination)
        elif source:
            stream.context.system.host.transfer(*self._spans(source, self.destination.region), outward=True)

    def _upload(self, system: SystemState, destination: Region) -> None:
        local, remote = self._spans(destination, self.source.region)
        # A program that has a mirror is the one that will read the pages, so they are best mapped on its side.
        mirrored = system.memory.space.in_mirror(self.destination.region.address) if len(local) == 1 else 0
        if not (mirrored and system.host.copy_within(mirrored, *remote[0])):
            system.host.transfer(local, remote, outward=False)

    def _spans(self, first: Region, second: Region) -> tuple[list[Span], list[Span]]:
        if first.is_dense(self.extent) and second.is_dense(self.extent):
            return [(first.address, self.extent.size)], [(second.address, self.extent.size)]
        return first.rows(self.extent), second.rows(self.extent)

    def _packed(self, buffer: ctypes.Array[ctypes.c_char]) -> Region:
        return Region(ctypes.addressof(buffer), self.extent.width, self.extent.width * self.extent.height)

    def _read_source(self, stream: Stream) -> ctypes.Array[ctypes.c_char]:
        # A wild size fails at its last byte, before it takes any memory.
        last = self.source.region.address + self.source.region.reach(self.extent) - 1
        stream.context.system.host.read(min(last, (1 << 63) - 1), 1)
        buffer = ctypes.create_string_buffer(self.extent.size)
        stream.context.system.host.transfer(*self._spans(self._packed(buffer), self.source.region), outward=False)
        return buffer


class Fill(Work):
    __slots__ = ("destination", "extent", "pattern", "runs_inline")

    def __init__(self, system: SystemState, site: CallSite, region: Region, extent: Extent, pattern: bytes) -> None:
        super().__init__(site)
        self.destination = place(system, site, region, extent, "write")
        require(self.destination.kind, "the GPU cannot fill pageable host memory")
        self.extent = extent
        self.pattern = pattern
        self.runs_inline = extent.size <= INLINE_BYTES

    def start(self, stream: Stream, wait: bool) -> None:
        """Even the plain calls return early, unless the host can see the memory."""
        if wait and self.destination.kind in HOST_VISIBLE_KINDS:
            stream.perform(self)
        else:
            stream.wait_for_room()
            stream.submit(self)

    def run(self, stream: Stream) -> None:
        system, extent = stream.context.system, self.extent
        self.destination.require_allocated(stream, self.site, extent, "write")
        region = self.destination.local or self.destination.region
        rows = [(region.address, extent.size)] if region.is_dense(extent) else region.rows(extent)
        for address, size in rows:
            if not self.destination.local:
                system.host.write(address, self._repeated(size))
            elif size >= SPARSE_ZERO_BYTES and not any(self.pattern) and len(rows) == 1:
                self._zero_sparsely(system, address, size)
            else:
                self._fill(address, size)

    def _repeated(self, size: int) -> bytes:
        return (self.pattern * (size // len(self.pattern) + 1))[:size]

    def _fill(self, local: int, size: int) -> None:
        if len(set(self.pattern)) == 1:
            ctypes.memset(local, self.pattern[0], size)
            return
        done = min(size, INLINE_BYTES)
        view(local, done)[:] = self._repeated(done)
        while done < size:
            ctypes.memmove(local + done, local, min(done, size - done))
            done *= 2

    def _zero_sparsely(self, system: SystemState, local: int, size: int) -> None:
        """Clearing an allocation larger than the host must not commit it."""
        address = self.destination.region.address
        allocation = system.memory.find(address)
        if not allocation or allocation.backing or allocation.kind in (Kind.MAPPED, Kind.REGISTERED):
            return self._fill(local, size)
        head = align_up(address, PAGE) - address
        whole = (size - head) // PAGE * PAGE
        self._fill(local, head)
        system.memory.residence.discard(allocation, address + head, whole)
        self._fill(local + head + whole, size - head - whole)
