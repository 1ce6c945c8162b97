"""The first tier's code: the constants, then for each instruction its handler's address and where its operands are.

An even operand is an offset in the frame. An odd one is one more than the offset of a constant from the instruction.
"""

from __future__ import annotations

import functools
from array import array
from collections.abc import Hashable
from typing import NamedTuple

from vgpu.compiler.cache import digest
from vgpu.compiler.stored_routines import Constant, StoredRoutine
from vgpu.ir.linear import JUMPS, LABEL, MOVE, Instruction, Operand
from vgpu.ir.ops import SERIAL

_NOT_TAKEN = (1, True, 0)
_UNIFORM = 128  # an operand's type is one byte: its bits, and this


class Threaded(NamedTuple):
    code: bytes
    recipes: dict[str, Instruction]  # by handler name: its operation and operand types
    handler_words: list[int]
    entries: list[int]


def instruction_bytes(instruction: Instruction) -> int:
    operands = len(instruction.args) + len(instruction.results) + (instruction.code in JUMPS)
    return 8 + (operands + operands % 2) * 4


def encode(routines: list[StoredRoutine], points: int, lanes: int) -> Threaded:
    encoder = _Encoder(routines, points, lanes)
    for routine in routines:
        encoder.add(routine)
    return Threaded(array("i", encoder.words).tobytes(), encoder.recipes, encoder.handler_words, encoder.entries)


def _constant_bytes(bits: int, values: Constant) -> bytes:
    if isinstance(values, int):
        return values.to_bytes(8, "little")
    if bits == 1:
        return sum(bit << lane for lane, bit in enumerate(values)).to_bytes(8, "little")
    return b"".join(value.to_bytes(bits // 8, "little") for value in values)


class _Encoder:
    def __init__(self, routines: list[StoredRoutine], points: int, lanes: int) -> None:
        self._lanes = lanes
        self._numbers: dict[tuple[Hashable, ...], int] = {}
        self._places: dict[tuple[int, bool, Constant], int] = {}  # of constants: one more than the offset in the code
        pool = bytearray()
        for constant in (_NOT_TAKEN, *(constant for routine in routines for constant in routine.constants)):
            if constant not in self._places:
                self._places[constant] = len(pool) + 1
                pool += _constant_bytes(constant[0], constant[2])
        self.words = array("i", pool).tolist()
        self.recipes: dict[str, Instruction] = {}
        self.handler_words: list[int] = []
        self.entries = [-1] * points

    def add(self, routine: StoredRoutine) -> None:
        all_types, all_places = self._mentions(routine)
        words, end = self.words, 0
        labels, jumps = {}, []
        rows = zip(
            routine.codes, routine.attrs, routine.arg_counts, routine.result_counts, routine.targets, strict=True
        )
        for code, attr, args, results, target in rows:
            start = len(words) * 4
            if code is LABEL:
                labels[target] = start
                continue
            first, end = end, end + args + results
            types, places = all_types[first:end], all_places[first:end]
            if code is SERIAL:  # only the second tier takes that shortcut
                types, places = bytes([1 | _UNIFORM, types[args]]), [self._places[_NOT_TAKEN], places[args]]
                code, attr, args = MOVE, None, 1
            number = self._numbers.get((code, attr, args, types))
            if number is None:
                number = self._numbers[code, attr, args, types] = len(self._numbers)
                recipe = Instruction(code, attr, _operands(types[:args]), _operands(types[args:]))
                self.recipes[_handler_name(recipe, self._lanes)] = recipe
            self.handler_words.append(start // 8)
            words += (number, 0)
            for place in places:
                words.append(place - start if place & 1 else place)
            if code in JUMPS:
                jumps.append((len(words), start, target))
                words.append(0)
            if len(words) % 2:
                words.append(0)
        for word, start, target in jumps:
            words[word] = labels[target] - start
        for point, label in routine.entries.items():
            self.entries[point] = labels[label]

    def _mentions(self, routine: StoredRoutine) -> tuple[bytes, list[int]]:
        """The type and the place of each."""
        types = [bits | _UNIFORM * uniform for bits, uniform, _ in (*routine.variables, *routine.constants)]
        places = [slot for _, _, slot in routine.variables] + [self._places[each] for each in routine.constants]
        return bytes(map(types.__getitem__, routine.mentions)), list(map(places.__getitem__, routine.mentions))


@functools.lru_cache(maxsize=4096)
def _handler_name(recipe: Instruction, lanes: int) -> str:
    return f"{recipe.code}_{digest(recipe, lanes)}"


def _operands(types: bytes) -> tuple[Operand, ...]:
    return tuple(Operand(type & ~_UNIFORM, uniform=type >= _UNIFORM) for type in types)
