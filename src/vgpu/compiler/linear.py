"""The form that both tiers compile: a list of instructions, with scalar jumps and explicit lane masks."""

from __future__ import annotations

from typing import Any, NamedTuple

# Beside the IR's own operations:
#   label         `target` is its number
#   goto
#   goto_if       jumps if its operand is not 0; the attribute says whether that is likely, or None
#   goto_unless   jumps if it is 0
#   tick          counts down the worker's field named by the attribute, and jumps while that stays above 0
#   suspend       returns to the scheduler at the point whose number is its operand
#   move          the one way to assign a variable that has several definitions
#   alive         the warp's lanes that have not exited
#   retire        exits the lanes of its operand
# Memory operations, `native` and `trap` take a mask in place of the guard, then the number of their site or source.
JUMPS = frozenset({"goto", "goto_if", "goto_unless", "tick"})
LEAVES = frozenset({"goto", "suspend"})


class Operand(NamedTuple):
    bits: int
    uniform: bool
    constant: int | tuple[int, ...] | None = None
    slot: int = -1  # in the frame
    number: int = -1
    homed: bool = False  # the second tier, too, keeps it in the frame


class Instruction(NamedTuple):
    code: str
    attr: Any = None
    args: tuple[Operand, ...] = ()
    results: tuple[Operand, ...] = ()
    target: int = -1


class Routine(NamedTuple):
    instructions: list[Instruction]
    entries: dict[int, int]  # the label at which each of its points goes on
