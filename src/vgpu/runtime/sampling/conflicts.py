"""Compares the logs of a launch that has ended. Its kernel has no way to order one block after another."""

from __future__ import annotations

from vgpu.ir.spaces import Space
from vgpu.native.functions import cold, native
from vgpu.native.intrinsics import fill_bytes, leading_zeros, shift_right, stack_array
from vgpu.runtime.codes import HazardKind
from vgpu.runtime.hazards import add_hazard
from vgpu.runtime.sampling.logs import Entry, Log, Sample, settle
from vgpu.runtime.state import Action, Hazard, Hazards


@cold
def _report(sample: Sample, hazards: Hazards, entry: Entry, write: Entry) -> None:
    hazard = stack_array(Hazard, 1)[0]
    hazard.kind = HazardKind.IDLE_READ if entry.is_idle else HazardKind.UNORDERED
    hazard.space, hazard.accessed = Space.GLOBAL, entry.accessed
    hazard.source, hazard.action, hazard.thread = entry.source, entry.action, entry.thread
    hazard.other_source, hazard.other_action, hazard.other_thread = write.source, write.action, write.thread
    hazard.block, hazard.other_block = sample.logs[entry.log].block, sample.logs[write.log].block
    add_hazard(hazards, hazard)


@native
def _first_slot(entry: Entry, bits: int) -> int:
    """The table is a hash table by address, with a slot for each block's latest store there and its latest atomic."""
    return shift_right(entry.accessed * 0x9E3779B97F4A7C15, 64 - bits)


@native
def _own_slot(sample: Sample, bits: int, entry: Entry, action: int) -> int:
    """The slot for the writes of an entry's block to its address. It may be empty."""
    slot = _first_slot(entry, bits)
    while sample.table[slot]:
        write = Entry(sample.table[slot])
        if write.accessed == entry.accessed and write.log == entry.log and write.action == action:
            break
        slot = slot + 1 & (1 << bits) - 1
    return slot


@native
def _complete(log: Log, number: int, warp_size: int) -> int:
    """Gives the number of writes."""
    writing_warps, writes = 0, 0
    for index in range(log.length - 1, -1, -1):
        entry = log.entries[index]
        warp = 1 << entry.thread // warp_size
        if entry.action != Action.READ:
            writing_warps |= warp
            writes += 1
        entry.log, entry.is_idle = number, not writing_warps & warp
    return writes


@native
def _replay(sample: Sample, hazards: Hazards, bits: int, log: Log, warp_size: int) -> None:
    """Enters a block's writes in the table, and compares its warps on the way.

    Only a read after the write counts here, since one before it has the value that a card usually gives.
    """
    for index in range(log.length):
        entry = log.entries[index]
        is_read = entry.action == Action.READ
        slot = _own_slot(sample, bits, entry, Action.WRITE if is_read else entry.action)
        write = Entry(sample.table[slot])
        entry.follows_store = is_read and write.address != 0
        if not is_read:
            entry.block_changed = entry.changes or (write.address != 0 and write.block_changed)
            sample.table[slot] = entry.address
        elif write:
            entry.value = write.value
            is_unordered = write.thread // warp_size != entry.thread // warp_size and write.releases == entry.releases
            if sample.compares_warps and is_unordered and write.changes:
                _report(sample, hazards, entry, write)


@native
def _conflicts(entry: Entry, write: Entry) -> bool:
    """Of a read or an atomic, with another block's write. A store that changes nothing may still undo an atomic."""
    if entry.action == Action.ATOMIC:
        return write.action == Action.WRITE and entry.changes != 0
    blocks_agree = entry.follows_store and write.action == Action.WRITE and entry.value == write.value
    return write.block_changed != 0 and not blocks_agree


@native
def _compare_with_other_blocks(sample: Sample, hazards: Hazards, bits: int, entry: Entry) -> None:
    slot = _first_slot(entry, bits)
    while sample.table[slot]:
        write = Entry(sample.table[slot])
        if write.accessed == entry.accessed and write.log != entry.log and _conflicts(entry, write):
            _report(sample, hazards, entry, write)
        slot = slot + 1 & (1 << bits) - 1


@native
def find_conflicts(sample: Sample, hazards: Hazards, warp_size: int) -> None:
    writes = 0
    for number in range(sample.log_count):
        settle(sample.logs[number])
        writes += _complete(sample.logs[number], number, warp_size)
    if not writes:
        return
    bits = 64 - leading_zeros(2 * writes - 1)
    fill_bytes(sample.table.address, 0, 8 << bits)
    for number in range(sample.log_count):
        _replay(sample, hazards, bits, sample.logs[number], warp_size)
    for number in range(sample.log_count):
        log = sample.logs[number]
        for index in range(log.length):
            if log.entries[index].action != Action.WRITE:
                _compare_with_other_blocks(sample, hazards, bits, log.entries[index])
