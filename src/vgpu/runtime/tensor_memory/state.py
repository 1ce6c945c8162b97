"""A block's tensor memory: 512 columns of 128 lanes, each a word. An address has the lane in its upper half."""

from __future__ import annotations

from typing import Annotated

from vgpu.native.functions import cold, native
from vgpu.native.intrinsics import fill_bytes, trailing_zeros
from vgpu.native.types import U32, U64, Ptr, Struct
from vgpu.runtime.codes import TENSOR_SLICE_COLUMNS, FaultKind
from vgpu.runtime.in_flight.state import MOST_WARPS
from vgpu.runtime.state import Cluster, ThreadBlock, Worker

COLUMNS, LANES, LANE_SHIFT = 512, 128, 16
QUARTER = 32  # the lanes that one warp can reach
# Nothing uses fewer lanes than a band. A set of bands is a bit for each.
BAND, BANDS, ALL_BANDS, EVEN_BANDS = 16, 8, 0xFF, 0x55
SLICES = COLUMNS // TENSOR_SLICE_COLUMNS
_MOST_USES = 16  # a product has up to 6 in each block


class Use(Struct):
    block: ThreadBlock
    first: U64
    count: U64
    bands: U64
    action: U64


class TensorMemory(Struct):
    words: Annotated[Ptr[U32], COLUMNS * LANES]  # a column at a time
    # For each band of each column, one more than the time of the last operation that read or wrote it; 0 for none.
    read_at: Annotated[Ptr[U64], COLUMNS * BANDS]
    written_at: Annotated[Ptr[U64], COLUMNS * BANDS]
    fenced_at: Annotated[Ptr[U64], 2 * MOST_WARPS]  # when each warp last had the fence before a sync, and that after
    use_count: U64
    uses: Annotated[Ptr[Use], _MOST_USES]  # of the operation that the block has issued last
    allocated: U64  # a bit for each slice
    is_relinquished: U64
    sources: Annotated[Ptr[U32], SLICES]  # where each slice was allocated
    threads: Annotated[Ptr[U32], SLICES]  # and by whom


@native
def column_of(address: int) -> int:
    return address & (1 << LANE_SHIFT) - 1


@native
def words_at(block: ThreadBlock, column: int, lane: int) -> Ptr[U32]:
    """A word, which those of the next lanes follow."""
    return TensorMemory(block.tensor_memory).words[column * LANES + lane :]


@native
def reset_tensor_memory(block: ThreadBlock) -> None:
    memory = TensorMemory(block.tensor_memory)
    memory.allocated = memory.is_relinquished = 0
    fill_bytes(memory.fenced_at.address, 0, 2 * MOST_WARPS * 8)


@cold
def check_freed(worker: Worker, cluster: Cluster) -> None:
    """A card fails the launch if a block ends with columns allocated."""
    fault = worker.fault[0]
    for rank in range(worker.cluster_blocks):
        block = cluster.blocks[rank]
        memory = TensorMemory(block.tensor_memory)
        if memory.allocated and not fault.kind:
            first = trailing_zeros(memory.allocated)
            fault.kind, fault.source, fault.size = FaultKind.TENSOR_LEAK, memory.sources[first], 0
            fault.x, fault.y, fault.z, fault.thread = block.x, block.y, block.z, memory.threads[first]
