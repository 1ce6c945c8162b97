"""A routine as a few long lists. Every kernel pays for making and storing it, and few need an object an instruction."""

from __future__ import annotations

import operator
import pickle
from collections.abc import Collection, Hashable, Sequence
from itertools import chain, islice
from typing import NamedTuple

from vgpu.compiler.linear_code import Step
from vgpu.ir.linear import Instruction, Operand, Routine
from vgpu.ir.nodes import Node
from vgpu.ir.opcodes import Opcode

Constant = int | tuple[int, ...]


class StoredRoutine(NamedTuple):
    entries: dict[int, int]
    # For each instruction.
    codes: Sequence[Opcode]
    attrs: Sequence[Hashable]
    targets: Sequence[int]
    arg_counts: list[int]
    result_counts: list[int]
    mentions: list[int]  # each one's operands and then its results, by number
    # The variables are numbered first: bits, whether it is uniform, and slot. Then come the constants.
    variables: list[tuple[int, bool, int]]
    in_frame: list[bool]
    constants: list[tuple[int, bool, Constant]]

    def routine(self) -> Routine:
        operands = [
            Operand(bits, uniform, slot=slot, number=number, in_frame=self.in_frame[number])
            for number, (bits, uniform, slot) in enumerate(self.variables)
        ]
        operands += [Operand(*constant) for constant in self.constants]
        mentioned = map(operands.__getitem__, self.mentions)
        rows = zip(self.codes, self.attrs, self.arg_counts, self.result_counts, self.targets, strict=True)
        instructions = [
            Instruction(code, attr, tuple(islice(mentioned, args)), tuple(islice(mentioned, results)), target)
            for code, attr, args, results, target in rows
        ]
        return Routine(instructions, self.entries)


class _Numbers(dict[Node, int]):
    """Numbers each constant when it is first asked for."""

    def __init__(self, variables: Collection[Node]) -> None:
        super().__init__(zip(variables, range(len(variables)), strict=True))
        self.constants: dict[tuple[int, bool, Constant], int] = {}
        self._first_constant = len(variables)

    def __missing__(self, node: Node) -> int:
        assert node.constant is not None
        following = self._first_constant + len(self.constants)
        number = self[node] = self.constants.setdefault((node.bits, node.uniform, node.constant), following)
        return number


def store_routine(
    steps: list[Step], entries: dict[int, int], variables: Collection[Node], in_frame: Collection[Node]
) -> StoredRoutine:
    codes, attrs, args, results, targets = zip(*steps, strict=True)
    numbers = _Numbers(variables)
    mentioned = chain.from_iterable(chain.from_iterable(zip(args, results, strict=True)))
    mentions = list(map(numbers.__getitem__, mentioned))
    return StoredRoutine(
        entries=entries,
        codes=codes,
        attrs=attrs,
        targets=targets,
        arg_counts=list(map(len, args)),
        result_counts=list(map(len, results)),
        mentions=mentions,
        variables=list(map(operator.attrgetter("bits", "uniform", "slot"), variables)),
        in_frame=list(map(in_frame.__contains__, variables)),
        constants=list(numbers.constants),
    )


def load_routines(pickled: bytes) -> list[Routine]:
    return [stored.routine() for stored in pickle.loads(pickled)]
