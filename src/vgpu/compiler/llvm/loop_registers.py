"""Picks the frame's values that the second tier keeps in registers while a short inner loop runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vgpu.compiler.linear_code import vector_bytes
from vgpu.ir.linear import JUMPS, LABEL, SUSPEND, TICK, Instruction, Operand, Routine
from vgpu.runtime.state import FRAME_HEADER

_LONGEST = 400  # instructions; a longer loop would not notice a few loads and stores
_MOST_SCALARS = 12


class HeldLoop(NamedTuple):
    """It is entered only at its first label, and does not stop before its last instruction, a `tick`."""

    end: int  # the position after that
    header: int
    labels: frozenset[int]
    held: tuple[Operand, ...]
    carried: tuple[Operand, ...]  # those of them that last from one turn to the next
    results: tuple[Operand, ...]  # and those that are read after the loop


def held_loops(routine: Routine, lanes: int, register_bytes: int) -> dict[int, HeldLoop]:
    """By the position of their first label."""
    found = {}
    spans = list(_inner_loops(routine.instructions))
    whole = _Uses.of(routine.instructions if spans else ())
    entries = set(routine.entries.values())
    for start, end in spans:
        body = routine.instructions[start:end]
        inside, labels = _Uses.of(body), frozenset(op.target for op in body if op.code is LABEL)
        header = body[0].target
        if any(label in entries or inside.jumps[label] < whole.jumps[label] for label in labels - {header}):
            continue
        held = _that_fit(list(inside.writes), lanes, register_bytes)
        results = [each for each in held if inside.reads[each] < whole.reads[each] or each.slot < FRAME_HEADER]
        # Masks of waiting lanes are cleared under another name, so every scalar counts as set from outside.
        carried = [each for each in held if each.uniform or each in results or inside.writes[each] < whole.writes[each]]
        found[start] = HeldLoop(end, header, labels, tuple(held), tuple(carried), tuple(results))
    return found


class _Uses(NamedTuple):
    reads: Counter[Operand]
    writes: Counter[Operand]
    jumps: Counter[int]

    @classmethod
    def of(cls, instructions: Sequence[Instruction]) -> _Uses:
        return cls(
            Counter(arg for op in instructions for arg in op.args if arg.in_frame),
            Counter(result for op in instructions for result in op.results if result.in_frame),
            Counter(op.target for op in instructions if op.code in JUMPS),
        )


def _inner_loops(instructions: Sequence[Instruction]) -> Iterator[tuple[int, int]]:
    since_stop: dict[int, int] = {}  # the labels' positions. Every loop ends in a stop, so none of these encloses one
    for position, op in enumerate(instructions):
        if op.code is LABEL:
            since_stop[op.target] = position
        elif op.code is SUSPEND:
            since_stop = {}
        elif op.code is TICK and op.target in since_stop and position - since_stop[op.target] <= _LONGEST:
            yield since_stop[op.target], position + 1


def _that_fit(written: Sequence[Operand], lanes: int, register_bytes: int) -> list[Operand]:
    """The loop's own counters and sums are written last, and gain the most. Some registers stay free for the work."""
    held, scalars, room = [], 0, register_bytes * 3 // 4
    for operand in reversed(written):
        if operand.uniform and scalars < _MOST_SCALARS:
            scalars += 1
            held.append(operand)
        elif not operand.uniform and vector_bytes(operand.bits, lanes) <= room:
            room -= vector_bytes(operand.bits, lanes)
            held.append(operand)
    return held
