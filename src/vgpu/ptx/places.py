"""The source lines of a module's instructions, without lowering them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from vgpu.ir.module import Placed
from vgpu.ptx.index import Routine, Unit
from vgpu.ptx.parser import parse_body
from vgpu.ptx.syntax import Statement


def placed_functions(unit: Unit, is_wanted: Callable[[str], bool]) -> Iterator[list[Placed]]:
    numbers = [str(number) for number, file in unit.files.items() if is_wanted(file)]
    mention = re.compile(rf"\.loc\s+(?:{'|'.join(numbers)})\s")
    for routine in unit.symbols.values() if numbers else ():
        if isinstance(routine, Routine) and mention.search(unit.text, routine.start, routine.end):
            statements = (item for item in parse_body(routine).items if isinstance(item, Statement) and item.places)
            yield [Placed(each.places, each.line, _decides(each)) for each in statements]


def _decides(statement: Statement) -> bool:
    return statement.guard is not None and statement.opcode.partition(".")[0] == "bra"
