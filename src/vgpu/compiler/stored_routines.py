"""Routines as bytes. Every kernel pays for storing them, and a few long lists pickle far faster than many tuples."""

from __future__ import annotations

import pickle
from itertools import chain, islice

from vgpu.ir.linear import Instruction, Operand, Routine


def store_routines(routines: list[Routine]) -> bytes:
    return pickle.dumps([_columns(routine) for routine in routines])


def load_routines(stored: bytes) -> list[Routine]:
    routines = []
    for entries, fields, *columns in pickle.loads(stored):
        operands = map(Operand, *[iter(fields)] * len(Operand._fields))
        instructions = [
            Instruction(code, attr, tuple(islice(operands, args)), tuple(islice(operands, results)), target)
            for code, attr, args, results, target in zip(*columns, strict=True)
        ]
        routines.append(Routine(instructions, entries))
    return routines


def _columns(routine: Routine) -> tuple[object, ...]:
    codes, attrs, args, results, targets = zip(*routine.instructions, strict=True)
    operands = chain.from_iterable(each.args + each.results for each in routine.instructions)
    fields = list(chain.from_iterable(operands))
    return routine.entries, fields, codes, attrs, list(map(len, args)), list(map(len, results)), targets
