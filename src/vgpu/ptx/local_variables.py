"""Finds the variables that LLVM has merged into a function's one array of local memory, its depot.

LLVM takes a variable's address as `add.u64 %rd1, %SPL, OFFSET`, or from %SP for a generic one. It writes any other
sum as `add.s64`, so those offsets are where variables start. One whose address is never taken goes with the one before.
"""

from __future__ import annotations

from vgpu.ptx.syntax import Body, Name, Statement

_DEPOT = "__local_depot"
_GENERIC_FRAME, _LOCAL_FRAME = Name("%SP"), Name("%SPL")


def _offset_taken(statement: Statement) -> int | None:
    if statement.opcode != "add.u64" or len(statement.operands) != 3 or statement.guard:
        return None
    _, frame, offset = statement.operands
    return offset if frame in (_GENERIC_FRAME, _LOCAL_FRAME) and isinstance(offset, int) else None


def is_generic(statement: Statement) -> bool:
    return statement.operands[1] == _GENERIC_FRAME


def variables_taken(body: Body) -> dict[int, tuple[str, range]]:
    """For each item that takes a variable's address, by its index: the depot's name, and the variable's bytes in it."""
    depots = [each for scope in body.scopes for each in scope.variables.values() if each.name.startswith(_DEPOT)]
    if len(depots) != 1 or depots[0].space != "local":
        return {}
    taken = {}
    for index, item in enumerate(body.items):
        offset = _offset_taken(item) if isinstance(item, Statement) else None
        if offset is not None and 0 <= offset < depots[0].size:
            taken[index] = offset
    starts = sorted(set(taken.values()))
    ends = dict(zip(starts, [*starts[1:], depots[0].size], strict=False))
    return {index: (depots[0].name, range(start, ends[start])) for index, start in taken.items()}
