"""Checked access to memory, a lane at a time: what a site's inline path cannot do."""

from __future__ import annotations

from vgpu.ir.spaces import CLUSTER_SHIFT, WINDOW_BYTES, WINDOWS, Space
from vgpu.native.functions import apart, cold, native
from vgpu.native.intrinsics import below, copy_bytes, fill_bytes, lanes, peek, poke, rarely, sign_extend, stack_array
from vgpu.native.types import Ptr
from vgpu.runtime.codes import FaultKind
from vgpu.runtime.fault_logs import add_fault, log_in
from vgpu.runtime.faults import begin_fault, raise_fault
from vgpu.runtime.pieces import find_global, leaves_its_piece, pointer_of
from vgpu.runtime.sampling.logs import is_logged, log_access
from vgpu.runtime.state import FIRST_ROOM, SCRATCH, SITE_CACHES, Action, Fault, Region, Site, SiteCache, Strand, Worker
from vgpu.runtime.tool_slots import ToolSlot
from vgpu.runtime.turns import note_access

# What `--check none` lets through. Cards map memory in pieces of this size, and so miss overruns inside one.
LENIENT_GLOBAL = 2 << 20
LENIENT_ON_CHIP = 1 << 10
HOST_PAGE = 4096
MOST_SKIPPED = 1 << 22  # in a launch: a search that has left its array might never end


@native
def find_range(strand: Strand, space: int, address: int, lane: int, found: Region) -> int:
    """Describes the range in which an address should lie, and gives its real space."""
    worker = strand.worker
    window = 0
    if space == Space.GENERIC:
        window = address & -WINDOW_BYTES
        if window == WINDOWS[Space.LOCAL]:
            space = Space.LOCAL
        elif window == WINDOWS[Space.SHARED]:
            space = Space.SHARED
        elif window == WINDOWS[Space.PARAMETER]:
            space = Space.PARAMETER
        else:
            space = Space.GLOBAL
    elif space == Space.GLOBAL and address & -WINDOW_BYTES == WINDOWS[Space.PARAMETER]:
        space, window = Space.PARAMETER, WINDOWS[Space.PARAMETER]  # AMD's code reads them as global memory
    found.writable = 1
    if space == Space.LOCAL:
        found.start, found.size = window, strand.local_limit
        found.delta = strand.warp.local + lane * worker.local_stride - window
    elif space == Space.INTERLEAVED:
        found.start, found.size, found.delta = 0, strand.local_limit * worker.code.warp_size, strand.warp.local
    elif space == Space.SHARED:
        block = strand.warp.block
        peer = address - window >> CLUSTER_SHIFT
        if 0 < peer <= worker.cluster_blocks:
            block = block.cluster.blocks[peer - 1]
            window += peer << CLUSTER_SHIFT
        found.start = window + worker.code.shared_start
        found.size = worker.shared_limit - worker.code.shared_start
        found.delta = block.shared - window
    elif space == Space.PARAMETER:
        found.start, found.size, found.writable = window, worker.grid.parameter_bytes, 0
        found.delta = worker.parameters - window
    else:
        find_global(worker, address, found)
    return space


@native
def _swaps_last_word(worker: Worker, address: int, size: int, action: int, found: Region) -> bool:
    """An atomic on 1 or 2 bytes is often built from a load and swaps of the whole word, which may outreach a tensor."""
    if worker.grid.pieces and size == 4 and action != Action.WRITE and below(address - found.start, found.size):
        for number in range(worker.code.site_count):
            if worker.code.sites[number].action == Action.ATOMIC:
                return True
    return False


@native
def _is_skipped(worker: Worker, fault: Fault) -> bool:
    """Whether the kernel goes on without a site's access, which is then logged."""
    log = log_in(worker, ToolSlot.STRAYS)
    if not log or log.total >= MOST_SKIPPED:
        return False
    return add_fault(log, fault)


@cold
def _refuse(
    strand: Strand, site: Site, kind: int, space: int, address: int, size: int, action: int, lane: int, found: Region
) -> int:
    worker = strand.worker
    is_global = space == Space.GLOBAL or space == Space.CONSTANT
    if kind == FaultKind.BAD_ADDRESS and is_global and _swaps_last_word(worker, address, size, action, found):
        return address + found.delta
    if kind == FaultKind.BAD_ADDRESS and worker.table.lenient and not worker.fault[0].kind:
        to_page_end = found.size + (-(found.start + found.size + found.delta) & HOST_PAGE - 1)
        if is_global and found.size and below(address - found.start, max(to_page_end - size + 1, 0)):
            return address + found.delta
        to_vector_end = found.size + (-worker.shared_limit & 15)  # compilers widen the last loads of an array
        if space == Space.SHARED and found.size and below(address - found.start, max(to_vector_end - size + 1, 0)):
            return address + found.delta
        slack = LENIENT_ON_CHIP * (worker.code.warp_size if space == Space.INTERLEAVED else 1)
        near = (address - found.start + slack & WINDOW_BYTES - 1) < found.size + 2 * slack
        if is_global:
            near = found.start != 0 and below(address - found.start, found.size + LENIENT_GLOBAL)
        if near:
            kind = 0
    if kind and not worker.fault[0].kind:
        fault = stack_array(Fault, 1)[0]
        begin_fault(fault, strand, kind, lane)
        fault.pointer = pointer_of(worker, site) if site else 0
        fault.accessed = address if is_global else address & WINDOW_BYTES - 1
        fault.size, fault.space, fault.action = size, space, action
        fault.limit = worker.shared_limit if space == Space.SHARED else found.size
        if space == Space.INTERLEAVED:
            unit = worker.code.local_unit
            row = (sign_extend(address, bits=32) & -unit * worker.code.warp_size) // worker.code.warp_size
            fault.accessed = row + (address & unit - 1) & WINDOW_BYTES - 1
            fault.space, fault.limit = Space.LOCAL, strand.local_limit
        if not site or not _is_skipped(worker, fault):
            raise_fault(strand, kind, lane)
            copy_bytes(worker.fault[0].address, fault.address, Fault.sizeof())
    fill_bytes(worker.sink.address, 0, 256)
    return worker.sink.address


@native
def locate(strand: Strand, space: int, address: int, size: int, alignment: int, action: int, lane: int) -> int:
    """Our address for a lane's access. After a fault it is `worker.sink`, which holds only 256 bytes."""
    return _locate(strand, Site(0), space, address, size, alignment, action, lane, stack_array(Region, 1)[0])


@native
def _locate(
    strand: Strand, site: Site, space: int, address: int, size: int, alignment: int, action: int, lane: int,
    found: Region,
) -> int:  # fmt: skip
    """`site` may be null. Leaves `found.size` at 0 unless the range is good for other lanes too."""
    space = find_range(strand, space, address, lane, found)
    kind = 0
    if strand.worker.fault[0].kind:
        kind = FaultKind.TRAP
    elif address & alignment - 1:
        kind = FaultKind.MISALIGNED
    elif below(found.size, size) or below(found.size - size, address - found.start):
        kind = FaultKind.BAD_ADDRESS
    elif action != Action.READ and not found.writable:
        kind = FaultKind.READ_ONLY
    elif site and space != Space.LOCAL and leaves_its_piece(strand.worker, site, address):
        kind, space, found.size = FaultKind.BAD_ADDRESS, Space.GLOBAL, 0
    if rarely(strand.worker.grid.takes_turns) and space == Space.GLOBAL:
        note_access(strand.worker, found.start)
    host = _refuse(strand, site, kind, space, address, size, action, lane, found) if kind else address + found.delta
    if kind or space == Space.LOCAL or space == Space.INTERLEAVED:
        found.size = 0
    return host


@native
def _is_sampled(worker: Worker, site: Site, found: Region) -> bool:
    is_global = site.space <= Space.GLOBAL and found.start < WINDOWS[Space.SHARED]
    return is_global and found.size != 0 and is_logged(worker, found)


@apart
def locate_and_remember(worker: Worker, site: Site, address: int, lane: int) -> int:
    """`locate` for a site, which then remembers the range."""
    found, cache = stack_array(Region, 1)[0], site_cache(worker, site)
    worker.source = site.source
    host = _locate(worker.strand, site, site.space, address, site.size, site.alignment, site.action, lane, found)
    if rarely(worker.log) and _is_sampled(worker, site, found):
        log_access(worker, site, address, host, lane)
    elif found.size:
        cache.start, cache.delta = found.start, found.delta
        cache.room, cache.lane_room = max(found.size - site.span + 1, 0), found.size - site.size + 1
    return host


@native
def remember_serial_range(worker: Worker, number: int, address: int) -> int:
    """For the loads of a serial loop, which must not fault. Gives 1 if the address will now pass its check.

    Their caches hold an aligned start, the room in units of the alignment, and our address for that start.
    """
    site, found = worker.code.sites[number], stack_array(Region, 1)[0]
    if find_range(worker.strand, site.space, address, 0, found) == Space.LOCAL or address & site.alignment - 1:
        return 0
    if worker.fault[0].kind or not below(address - found.start, max(found.size - site.span + 1, 0)):
        return 0
    if leaves_its_piece(worker, site, address) or (worker.log and _is_sampled(worker, site, found)):
        return 0
    if worker.grid.takes_turns:
        note_access(worker, found.start)
    cache, start = site_cache(worker, site), found.start + site.alignment - 1 & -site.alignment
    cache.start, cache.delta = start, start + found.delta
    cache.room = (found.start + found.size - site.span - start) // site.alignment + 1
    return 1


@native
def site_cache(worker: Worker, site: Site) -> SiteCache:
    return Ptr[SiteCache](worker.address + SITE_CACHES)[site.cache]


@native
def expand_pattern(worker: Worker, number: int, mask: int) -> None:
    """From `worker.bases` to `worker.addresses`."""
    site = worker.code.sites[number]
    offsets = Ptr[int](worker.code.patterns.address + site.pattern * 8)
    width = WINDOW_BYTES - 1 if site.space >= Space.SHARED else -1
    shift, scale, bases, addresses = site.group_shift, site.wrap_scale, worker.bases, worker.addresses
    wraps, offset = worker.code.warp_size, site.offset
    for lane in lanes(mask):
        address = bases[lane >> shift] + offset + offsets[lane]
        if scale and rarely(offsets[wraps + lane] > bases[FIRST_ROOM + (lane >> shift)]):
            address -= scale << 32
        addresses[lane] = address & width


@native
def transfer(worker: Worker, number: int, mask: int, *, bits: int, count: int, store: int, width: int) -> None:
    """Moves each lane's elements between memory and the rows at the start of the scratch area."""
    site, addresses = worker.code.sites[number], worker.addresses
    cache, misaligned = site_cache(worker, site), site.alignment - 1
    start, room, delta = cache.start, cache.lane_room, cache.delta
    for lane in lanes(mask):
        address = addresses[lane]
        host = address + delta
        if rarely(not below(address - start, room) or address & misaligned):
            host = locate_and_remember(worker, site, address, lane)
            start, room, delta = cache.start, cache.lane_room, cache.delta
        for element in range(count):
            cell = worker.address + SCRATCH + (element * width + lane) * (bits // 8)
            if store:
                poke(host + element * (bits // 8), peek(cell, bits=bits), bits=bits)
            else:
                poke(cell, peek(host + element * (bits // 8), bits=bits), bits=bits)


@native
def locate_for_host(strand: Strand, address: int, size: int, action: int, lane: int) -> int:
    """For services in Python: 0 after a fault, or where a lenient run has nothing to offer."""
    host = locate(strand, Space.GENERIC, address, size, 1, action, lane)
    return 0 if host == strand.worker.sink.address else host
