"""Makes, splits and merges strands. A split gives lanes forward progress of their own; a merge takes it back."""

from __future__ import annotations

from vgpu.native.functions import cold, native
from vgpu.native.intrinsics import copy_bytes, lanes, peek, poke
from vgpu.native.types import U64, Ptr
from vgpu.runtime.codes import FaultKind
from vgpu.runtime.faults import raise_fault
from vgpu.runtime.state import FRAME_HEADER, STACK, Frame, Point, State, Strand, Warp, Worker

CACHE_LINE = 64
LOOP_BUDGET = 4096
POLL_BUDGET = 16
LONG_RUN = 1 << 24  # iterations after which a block may be waiting through plain loads, as racy code does


@native
def aligned(size: int, multiple: int) -> int:
    """Rounds up. The multiple is a power of two."""
    return (size + multiple - 1) & -multiple


@native
def allocate(worker: Worker, free_list: int, size: int) -> int:
    """`free_list` is the address of a list of pieces of this size. Gives 0 when the arena is full."""
    piece = peek(free_list, bits=64)
    if piece:
        poke(free_list, peek(piece, bits=64), bits=64)
        return piece
    piece = worker.arena
    if size > worker.arena_end - piece:
        return 0
    worker.arena = aligned(piece + size, CACHE_LINE)
    return piece


@native
def release(free_list: int, piece: int) -> None:
    poke(piece, peek(free_list, bits=64), bits=64)
    poke(free_list, piece, bits=64)


@native
def new_strand(worker: Worker) -> Strand:
    return Strand(allocate(worker, worker.address + Worker.field("free_strands").offset, STACK + worker.stack_bytes))


@native
def discard(strand: Strand) -> None:
    warp = strand.warp
    if warp.strands.address == strand.address:
        warp.strands = strand.next
    else:
        before = warp.strands
        while before.next.address != strand.address:
            before = before.next
        before.next = strand.next
    release(strand.worker.address + Worker.field("free_strands").offset, strand.address)


@native
def point_of(strand: Strand) -> Point:
    return strand.worker.code.points[strand.frame.point]


@native
def outgoing(strand: Strand) -> Ptr[U64]:
    """The rows in which a stopped strand left its operands."""
    return Ptr[U64](strand.frame.address + point_of(strand).frame_bytes + FRAME_HEADER)


@native
def _keep_only(strand: Strand, kept: int) -> None:
    strand.lanes &= kept
    frame = strand.frame
    while True:
        frame.active &= kept
        point = strand.worker.code.points[frame.point]
        masks = Ptr[U64](frame.address + point.masks_offset)
        for index in range(point.masks):
            masks[index] &= kept
        if not frame.caller_bytes:
            return
        frame = Frame(frame.address - frame.caller_bytes)


@cold
def split(strand: Strand, kept: int) -> None:
    """Moves every lane but `kept` to a new strand, which runs next."""
    worker = strand.worker
    other = new_strand(worker)
    if not other:
        raise_fault(strand, FaultKind.OUT_OF_MEMORY, 0)
        return
    point, depth = point_of(strand), strand.frame.address - strand.address
    copy_bytes(other.address, strand.address, depth + point.extent)
    other.frame = Frame(other.address + depth)
    other.round = other.spinning = 0
    strand.next = other
    _keep_only(strand, kept)
    _keep_only(other, ~kept)
    if not other.frame.active:
        other.frame.point = point.rest
    worker.progressed = 1


@native
def isolate_running_lanes(strand: Strand) -> None:
    """Before they wait, so that the others can go on."""
    if strand.frame.active != strand.lanes:
        split(strand, strand.frame.active)


@native
def _join_frames(a: Strand, b: Strand, *, write: int) -> bool:
    """Says whether two strands stand at the same place with the same scalars. With `write`, adds b's lanes to a."""
    code, frame, distance = a.worker.code, a.frame, b.address - a.address
    if b.frame.address - frame.address != distance:
        return False
    while True:
        twin = Frame(frame.address + distance)
        if twin.point != frame.point or twin.caller_bytes != frame.caller_bytes:
            return False
        point = code.points[frame.point]
        for index in range(point.live, point.live + point.live_count):
            slot = code.live[index]
            ours, size = frame.address + slot.offset, slot.bits // 8
            if write and not slot.uniform:
                _take_lanes(ours, ours + distance, size, b.lanes)
            elif not write and slot.uniform:
                differing = peek(ours, bits=64) ^ peek(ours + distance, bits=64)
                if differing << 64 - slot.bits:
                    return False
        if write:
            frame.active |= twin.active
        if not frame.caller_bytes:
            return True
        frame = Frame(frame.address - frame.caller_bytes)


@native
def _take_lanes(target: int, source: int, size: int, mask: int) -> None:
    if size == 0:
        poke(target, peek(target, bits=64) & ~mask | peek(source, bits=64) & mask, bits=64)
        return
    for lane in lanes(mask):
        if size == 4:
            poke(target + lane * 4, peek(source + lane * 4, bits=32), bits=32)
        else:
            copy_bytes(target + lane * size, source + lane * size, size)


@cold
def wake_together(warp: Warp, woken: int) -> None:
    """Readies the strands that hold these lanes, merging those that can run as one."""
    strand = warp.strands
    while strand:
        if strand.lanes & woken:
            strand.state = State.READY
            other = strand.next
            while other:
                following = other.next
                if other.lanes & woken and _join_frames(strand, other, write=0):
                    _join_frames(strand, other, write=1)
                    strand.lanes |= other.lanes
                    strand.round = max(strand.round, other.round)
                    discard(other)
                other = following
        strand = strand.next
