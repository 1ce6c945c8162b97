"""A function between the passes `linearize` and `frames`, and the frame that the second gives it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from vgpu.ir.nodes import Node
from vgpu.ir.opcodes import Opcode

# An `Instruction` before its operands have slots: opcode, attribute, operands, results and target.
Step = tuple[Opcode, Hashable, Sequence[Node], Sequence[Node], int]


class LinearCode(NamedTuple):
    steps: list[Step]
    entries: dict[int, int]  # the label at which each point goes on
    loops: list[tuple[int, int]]  # as positions in `steps`
    masks: list[Node]  # of the lanes that wait at blocks
    incoming_bytes: int  # of the parameters or the results, whichever are longer
    outgoing: dict[Node, int]  # offsets from the end of the frame
    live: dict[int, set[Node]]  # by point: what a merge of two strands must keep


class Layout(NamedTuple):
    """The fields of `Point` with these names."""

    frame_bytes: int
    extent: int
    masks_offset: int
    masks: int


def vector_bytes(bits: int, lanes: int) -> int:
    return max(bits * lanes // 8, 8)
