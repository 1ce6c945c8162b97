"""A parsed function, ready to be lowered."""

from __future__ import annotations

from collections import Counter
from functools import cached_property

from vgpu.ptx.fusion import find_fusions
from vgpu.ptx.index import Routine
from vgpu.ptx.local_variables import variables_taken
from vgpu.ptx.parser import parse_body
from vgpu.ptx.syntax import Group, Name, Operand, Statement


class Code:
    """Its body, and what lowering must know of it beforehand."""

    def __init__(self, routine: Routine) -> None:
        self.body = parse_body(routine)
        self.writes: Counter[str] = Counter()  # an upper bound: only a first operand is ever written
        self.addressed: set[str] = set()
        # Debug builds label every few instructions, and only a label that is jumped to needs a block.
        self.branch_targets = {
            name for scope in self.body.scopes for names in scope.target_lists.values() for name in names
        }
        self.size = 0
        self.allocates = False
        for item in self.body.items:
            if isinstance(item, Statement) and item.operands:
                self.size += 1
                self._count_writes(item.operands[0])
                source = item.operands[-1]
                if isinstance(source, Name) and item.opcode.startswith("bra"):
                    self.branch_targets.add(source.text)
                elif isinstance(source, Name) and item.opcode.startswith(("mov", "cvta")):
                    self.addressed.add(source.text)
                self.allocates |= item.opcode.startswith("alloca")
        self.fusions = {} if routine.unit.debug else find_fusions(self.body, self.branch_targets)
        self.fused_multiplies = {fusion.multiply for fusion in self.fusions.values()}

    @cached_property
    def variables_taken(self) -> dict[int, tuple[str, range]]:
        return variables_taken(self.body)

    def _count_writes(self, operand: Operand) -> None:
        if isinstance(operand, Name):
            self.writes[operand.text] += 1
        elif isinstance(operand, Group):
            for item in operand.items:
                self._count_writes(item)
