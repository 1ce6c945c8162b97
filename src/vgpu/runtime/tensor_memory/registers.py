"""tcgen05.ld and tcgen05.st: between a warp's registers and its quarter of the lanes."""

from __future__ import annotations

from vgpu.native.functions import inlined, native
from vgpu.native.types import U32, Ptr
from vgpu.runtime.in_flight.state import Queue
from vgpu.runtime.state import Action, Strand
from vgpu.runtime.tensor_memory.columns import begin_uses, use
from vgpu.runtime.tensor_memory.state import BAND, LANE_SHIFT, LANES, QUARTER, column_of, words_at
from vgpu.runtime.units.journal import Refusal

# By PTX's name: the name as a constant, and the registers of a thread in one repetition.
SHAPES = {
    "32x32b": ("rows", 1), "16x32bx2": ("halves", 1), "16x64b": ("pairs", 1), "16x128b": ("quads", 2),
    "16x256b": ("fragments", 4),
}  # fmt: skip


@inlined
def _place(thread: int, register: int, split: int, *, shape: str, packs: int) -> int:
    """Counted in words from the first. A register that packs two halves takes a column for each."""
    if shape == "rows":
        lane, column = thread, register
    elif shape == "halves":
        lane, column = thread & 15, register
    elif shape == "pairs":
        lane, column = (thread & 1) * 8 + (thread >> 2), register * 2 + (thread >> 1 & 1)
    elif shape == "quads":
        lane, column = (register & 1) * 8 + (thread >> 2), (register >> 1) * 4 + (thread & 3)
    else:
        lane, column = (register & 2) * 4 + (thread >> 2), (register >> 2) * 8 + (thread & 3) * 2 + (register & 1)
    return ((column << packs) + (thread >> 4) * split) * LANES + lane


@native
def move(
    strand: Strand, mask: int, address: int, split: int, count: int, registers: Ptr[U32],
    *, shape: str, packs: int, stores: int,
) -> int:  # fmt: skip
    """`split` is how many columns further the upper 16 threads are. Gives a `Refusal`."""
    block, column, lane = strand.warp.block, column_of(address), address >> LANE_SHIFT
    begin_uses(strand)
    own = strand.warp.index % 4 * QUARTER
    if lane < QUARTER:  # a card takes the quarter from the warp, and some libraries leave it out of the address
        lane += own
    if lane != own and (shape == "rows" or lane != own + BAND):
        return Refusal.OTHER_LANES
    bands = (3 if shape == "rows" else 1) << lane // BAND
    width = (count if shape == "rows" or shape == "halves" else 2 * count) << packs
    action, queue = Action.WRITE if stores else Action.READ, Queue.TENSOR_STORES if stores else Queue.TENSOR_LOADS
    for half in range(2 if split else 1):
        if not use(strand, block, column + half * split, width, bands, action, queue):
            return Refusal.NONE
    words = words_at(block, column, lane)
    for register in range(count):
        for thread in range(32):
            place, index = _place(thread, register, split, shape=shape, packs=packs), register * 32 + thread
            if stores and packs:
                words[place], words[place + LANES] = registers[index] & 0xFFFF, registers[index] >> 16
            elif stores:
                words[place] = registers[index]
            elif packs:
                registers[index] = words[place] & 0xFFFF | words[place + LANES] << 16
            else:
                registers[index] = words[place]
    return Refusal.NONE
