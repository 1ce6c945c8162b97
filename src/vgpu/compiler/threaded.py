"""The first tier's code: for each instruction, its handler's address and then where its operands are.

An even operand is an offset in the frame. An odd one is one more than the offset of a constant from the instruction.
"""

from __future__ import annotations

import functools
import operator
from array import array
from collections.abc import Hashable
from typing import NamedTuple

from vgpu.compiler.cache import digest
from vgpu.ir.linear import JUMPS, LABEL, MOVE, Instruction, Operand, Routine
from vgpu.ir.ops import SERIAL

_NOT_TAKEN = Operand(1, uniform=True, constant=0)
_type_of = operator.attrgetter("bits", "uniform")


class Threaded(NamedTuple):
    code: bytes
    recipes: dict[str, Instruction]  # by handler name: its operation and operand types
    handler_words: list[int]
    entries: list[int]


def instruction_bytes(instruction: Instruction) -> int:
    operands = len(instruction.args) + len(instruction.results) + (instruction.code in JUMPS)
    return 8 + (operands + operands % 2) * 4


def constant_bytes(operand: Operand) -> bytes:
    values = operand.constant
    assert values is not None
    if isinstance(values, int):
        return values.to_bytes(8, "little")
    if operand.bits == 1:
        return sum(bit << lane for lane, bit in enumerate(values)).to_bytes(8, "little")
    return b"".join(value.to_bytes(operand.bits // 8, "little") for value in values)


def encode(routines: list[Routine], points: int, lanes: int) -> Threaded:
    words, entries, handler_words = array("i"), [-1] * points, []
    numbers: dict[tuple[Hashable, ...], int] = {}
    recipes: dict[str, Instruction] = {}
    constants: dict[Operand, list[tuple[int, int]]] = {}
    for routine in routines:
        labels, jumps = {}, []
        for instruction in routine.instructions:
            if instruction.code is SERIAL:  # only the second tier takes that shortcut
                instruction = Instruction(MOVE, args=(_NOT_TAKEN,), results=instruction.results[:1])
            code, attr, args, results, target = instruction
            start = len(words)
            if code is LABEL:
                labels[target] = start
                continue
            operands = args + results
            key = (code, attr, *map(_type_of, operands))
            number = numbers.get(key)
            if number is None:
                number = numbers[key] = len(numbers)
                recipe = Instruction(code, attr, _types(args), _types(results))
                recipes[_handler_name(recipe, lanes)] = recipe
            handler_words.append(start // 2)
            words.extend((number, 0))
            for operand in operands:
                if operand.constant is not None:
                    constants.setdefault(operand, []).append((len(words), start))
                words.append(operand.slot)
            if code in JUMPS:
                jumps.append((len(words), start, target))
                words.append(0)
            if len(words) % 2:
                words.append(0)
        for word, start, target in jumps:
            words[word] = (labels[target] - start) * 4
        for point, label in routine.entries.items():
            entries[point] = labels[label] * 4
    pool = bytearray()
    for operand, uses in constants.items():
        for word, start in uses:
            words[word] = (len(words) - start) * 4 + len(pool) + 1
        pool += constant_bytes(operand)
    return Threaded(words.tobytes() + pool, recipes, handler_words, entries)


@functools.lru_cache(maxsize=4096)
def _handler_name(recipe: Instruction, lanes: int) -> str:
    return f"{recipe.code}_{digest(recipe, lanes)}"


def _types(operands: tuple[Operand, ...]) -> tuple[Operand, ...]:
    return tuple(Operand(operand.bits, operand.uniform) for operand in operands)
