"""Allocates and frees columns, and stands between every operation and those that it uses."""

from __future__ import annotations

from vgpu.ir.spaces import Space
from vgpu.native.functions import apart, cold, native
from vgpu.native.intrinsics import fill_bytes, lanes, popcount, trailing_zeros
from vgpu.native.types import U32, Ptr
from vgpu.runtime.codes import TENSOR_SLICE_COLUMNS, FaultKind
from vgpu.runtime.faults import raise_fault
from vgpu.runtime.in_flight.state import Queue
from vgpu.runtime.state import Action, Strand, ThreadBlock
from vgpu.runtime.tensor_memory.hazards import check_idle, follow
from vgpu.runtime.tensor_memory.state import ALL_BANDS, BANDS, COLUMNS, LANES, TensorMemory, words_at
from vgpu.runtime.units.journal import Refusal, open_journal


@native
def _slices(first: int, count: int) -> int:
    """A bit for each slice that some columns overlap. One that is past the end stands for all such."""
    last = min(first + count - 1, COLUMNS)
    return (2 << last // TENSOR_SLICE_COLUMNS) - (1 << min(first, COLUMNS) // TENSOR_SLICE_COLUMNS)


@native
def lacks_peer(strand: Strand, blocks: int) -> bool:
    """Whether an instruction for a pair of blocks runs in a cluster that is not made of pairs."""
    return strand.worker.cluster_blocks % blocks != 0


@native
def member(strand: Strand, blocks: int, index: int) -> ThreadBlock:
    """One of the `blocks` that an instruction works on: the issuer's own, or those of its pair."""
    block = strand.warp.block
    return block.cluster.blocks[(block.rank & -blocks) + index]


@native
def begin_uses(strand: Strand) -> None:
    """Each operation starts a new list of the tensor memory, and of the shared memory, that it uses."""
    TensorMemory(strand.warp.block.tensor_memory).use_count = 0
    open_journal(strand)


@native
def _list_use(strand: Strand, block: ThreadBlock, first: int, count: int, bands: int, action: int) -> None:
    memory = TensorMemory(strand.warp.block.tensor_memory)
    entry = memory.uses[memory.use_count]
    entry.block, entry.first, entry.count, entry.bands, entry.action = block, first, count, bands, action
    memory.use_count += 1


@native
def _is_a_size(count: int) -> bool:
    return TENSOR_SLICE_COLUMNS <= count <= COLUMNS and popcount(count) == 1


@native
def allocate(strand: Strand, mask: int, count: int, blocks: int, addresses: Ptr[U32]) -> int:
    """Takes the lowest columns that are free. Each block of a pair allocates its own. Gives a `Refusal`."""
    block = strand.warp.block
    memory, first = TensorMemory(block.tensor_memory), 0
    if lacks_peer(strand, blocks):
        return Refusal.NO_PEER
    if not _is_a_size(count):
        return Refusal.COLUMN_COUNT
    if memory.is_relinquished:
        return Refusal.RELINQUISHED
    while memory.allocated & _slices(first, count):
        first += count
    if first == COLUMNS:
        return Refusal.NO_COLUMNS
    memory.allocated |= _slices(first, count)
    for index in lanes(_slices(first, count)):
        memory.sources[index], memory.threads[index] = strand.worker.source, strand.warp.index * 32
    # So that even a kernel that reads them unwritten gives the same bits at any thread count.
    fill_bytes(words_at(block, first, 0).address, 0, count * LANES * 4)
    fill_bytes(memory.read_at[first * BANDS :].address, 0, count * BANDS * 8)
    fill_bytes(memory.written_at[first * BANDS :].address, 0, count * BANDS * 8)
    for lane in range(32):
        addresses[lane] = first
    return Refusal.NONE


@native
def free(strand: Strand, mask: int, address: int, count: int) -> int:
    block = strand.warp.block
    memory = TensorMemory(block.tensor_memory)
    begin_uses(strand)
    if not _is_a_size(count):
        return Refusal.COLUMN_COUNT
    if address % TENSOR_SLICE_COLUMNS or _slices(address, count) & ~memory.allocated:
        return Refusal.NOT_ALLOCATED
    _list_use(strand, block, address, count, ALL_BANDS, Action.WRITE)
    if block.tracks_flight:
        check_idle(strand, block, address, count, ALL_BANDS)
    memory.allocated &= ~_slices(address, count)
    return Refusal.NONE


@native
def relinquish(strand: Strand, mask: int) -> None:
    TensorMemory(strand.warp.block.tensor_memory).is_relinquished = 1


@cold
def _stray(strand: Strand, block: ThreadBlock, first: int, count: int, action: int) -> None:
    if raise_fault(strand, FaultKind.TENSOR_BOUNDS, trailing_zeros(strand.frame.active | 1 << 31)):
        fault = strand.worker.fault[0]
        fault.accessed, fault.size, fault.space, fault.action = first, count, Space.GENERIC, action
        fault.limit = TensorMemory(block.tensor_memory).allocated


@apart
def use(strand: Strand, block: ThreadBlock, first: int, count: int, bands: int, action: int, queue: int) -> bool:
    """Says whether an operation of a queue may touch some columns. An atomic action reads them and writes them."""
    if _slices(first, count) & ~TensorMemory(block.tensor_memory).allocated:
        _stray(strand, block, first, count, Action.READ if action == Action.READ else Action.WRITE)
        return False
    _list_use(strand, block, first, count, bands, action)
    if block.tracks_flight:
        follow(strand, block, first, count, bands, action, queue)
    return not strand.worker.fault[0].kind


@native
def use_in_pipeline(strand: Strand, block: ThreadBlock, first: int, count: int, bands: int, action: int) -> bool:
    return use(strand, block, first, count, bands, action, Queue.TENSOR)
