"""Bulk copies and reductions, carried out when they are issued. One lane runs, and each gives a `Refusal`."""

from __future__ import annotations

from vgpu.ir.spaces import CLUSTER_SHIFT, Space
from vgpu.native.functions import native
from vgpu.native.intrinsics import call_code, copy_bytes, lanes, poke, rarely, stack_array, trailing_zeros
from vgpu.native.types import U64
from vgpu.runtime.codes import FaultKind
from vgpu.runtime.faults import raise_fault
from vgpu.runtime.memory import locate
from vgpu.runtime.state import Action, Strand
from vgpu.runtime.units.journal import SHARED_WINDOW, Journal, Refusal, open_journal, record
from vgpu.runtime.units.mbarriers import deliver
from vgpu.runtime.units.reductions import reduce

NO_MULTICAST = -1
_MAPPING_GRAIN = 2 << 20  # one array can span mappings, which meet at multiples of this


@native
def host_range(strand: Strand, space: int, address: int, size: int, alignment: int, action: int, lane: int) -> int:
    """Our address for a range of any size, or 0 when it must not be touched."""
    worker = strand.worker
    writes_on_trial = rarely(worker.trial) and space == Space.GLOBAL and action != Action.READ
    if writes_on_trial and action == Action.ATOMIC:  # to undo it could undo another process's
        raise_fault(strand, FaultKind.CANCELLED, lane)
    host = locate(strand, space, address, size, alignment, action, lane)
    if host == worker.sink.address:
        return 0
    if writes_on_trial:
        call_code(worker.before_bulk_store, worker.trial, host, size)
    return host


@native
def _put(target: int, source: int, size: int, element: int, *, operation: str) -> None:
    if operation == "copy":
        copy_bytes(target, source, size)
    else:
        reduce(target, source, size, element, operation=operation)


@native
def move_global(strand: Strand, lane: int, address: int, host: int, size: int, element: int, *, operation: str) -> None:
    """Between global memory and ours. The operation is load, copy (a store), or a reduction."""
    action = Action.READ if operation == "load" else Action.WRITE if operation == "copy" else Action.ATOMIC
    while size:
        part = min(size, _MAPPING_GRAIN - (address & _MAPPING_GRAIN - 1))
        found = host_range(strand, Space.GLOBAL, address, part, 16, action, lane)
        if not found:
            return
        if operation == "load":
            copy_bytes(host, found, part)
        else:
            _put(found, host, part, element, operation=operation)
        address, host, size = address + part, host + part, size - part


@native
def receivers(strand: Strand, ranks: int) -> int:
    """A bit for each block that a copy goes to, or 0 if the mask is bad. Pass each bit's number to `in_block`."""
    if ranks == NO_MULTICAST:
        return 1
    return 0 if ranks >> strand.worker.cluster_blocks else ranks << 1


@native
def in_block(address: int, receiver: int) -> int:
    """The same place in a receiver's shared memory. Receiver 0 is the block that the address names already."""
    offset = address & ((1 << CLUSTER_SHIFT) - 1)
    return offset | (receiver << CLUSTER_SHIFT) if receiver else address


@native
def signal_barrier(strand: Strand, journal: Journal, lane: int, barrier: int, size: int, first: int) -> int:
    """Tells a barrier of bytes that have come, and has it complete the journal's ranges from `first` on."""
    parity = deliver(strand, barrier, size, lane)
    for index in range(first, journal.length):
        journal.ranges[index].barrier, journal.ranges[index].parity = barrier, parity & 1
    return Refusal.BARRIER if parity < 0 else Refusal.NONE


@native
def load(strand: Strand, mask: int, target: int, source: int, size: int, barrier: int, ranks: int) -> int:
    lane, journal, blocks = trailing_zeros(mask), open_journal(strand), receivers(strand, ranks)
    if size & 15 or not blocks:
        return Refusal.SIZE if blocks else Refusal.RANKS
    first = 0
    record(journal, source, size, Action.READ, 0, 0)
    for block in lanes(blocks):
        host = host_range(strand, Space.SHARED, in_block(target, block), size, 16, Action.WRITE, lane)
        if host:
            move_global(strand, lane, source, host, size, 0, operation="load")
        record(journal, SHARED_WINDOW + in_block(target, block), size, Action.WRITE, 0, 0)
        if signal_barrier(strand, journal, lane, in_block(barrier, block), size, first):
            return Refusal.BARRIER
        first = journal.length
    return Refusal.NONE


@native
def store(strand: Strand, mask: int, target: int, source: int, size: int, element: int, *, operation: str) -> int:
    lane, journal = trailing_zeros(mask), open_journal(strand)
    if size & 15:
        return Refusal.SIZE
    host = host_range(strand, Space.SHARED, source, size, 16, Action.READ, lane)
    if host:
        move_global(strand, lane, target, host, size, element, operation=operation)
    record(journal, SHARED_WINDOW + source, size, Action.READ, 0, 0)
    record(journal, target, size, Action.WRITE if operation == "copy" else Action.ATOMIC, 0, 0)
    return Refusal.NONE


@native
def _send(
    strand: Strand, journal: Journal, lane: int, target: int, host: int, size: int, barrier: int, element: int,
    *, operation: str,
) -> int:  # fmt: skip
    action = Action.WRITE if operation == "copy" else Action.ATOMIC
    found = host_range(strand, Space.SHARED, target, size, min(max(size, 1), 16), action, lane)
    if found and host:
        _put(found, host, size, element, operation=operation)
    record(journal, SHARED_WINDOW + target, size, action, 0, 0)
    return signal_barrier(strand, journal, lane, barrier, size, 0)


@native
def send(
    strand: Strand, mask: int, target: int, source: int, size: int, barrier: int, element: int, *, operation: str
) -> int:
    """From the block's shared memory to that of a block in its cluster."""
    lane, journal = trailing_zeros(mask), open_journal(strand)
    if size & 15:
        return Refusal.SIZE
    host = host_range(strand, Space.SHARED, source, size, 16, Action.READ, lane)
    record(journal, SHARED_WINDOW + source, size, Action.READ, 0, 0)
    return _send(strand, journal, lane, target, host, size, barrier, element, operation=operation)


@native
def send_value(
    strand: Strand, mask: int, target: int, low: int, high: int, size: int, barrier: int, element: int,
    *, operation: str,
) -> int:  # fmt: skip
    value = stack_array(U64, 2).address
    poke(value, low, bits=64)
    poke(value + 8, high, bits=64)
    lane, journal = trailing_zeros(mask), open_journal(strand)
    return _send(strand, journal, lane, target, value, size, barrier, element, operation=operation)
