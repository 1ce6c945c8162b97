"""Finds the multiplies and adds that ptxas turns into one fma, which rounds once instead of twice.

The rules were measured on an H100 with ptxas 13.0. Neither instruction names a rounding, they agree on .ftz, and
they stand in one basic block, perhaps with a mov or a neg between them. Every use of the product must be such an
add. Where both operands of an add qualify, the product with fewer uses wins, and then the first.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain
from typing import NamedTuple

from vgpu.ptx.syntax import Address, Body, Group, Label, Name, Operand, Scope, Statement

_KIND = r"(?P<ftz>\.ftz)?(?P<sat>\.sat)?\.(?P<type>f32|f64|b?f16(?:x2)?)"
_MULTIPLY, _ADD = re.compile(rf"mul{_KIND}"), re.compile(rf"(?:add|sub){_KIND}")
_COPY = re.compile(r"mov\.[bf]\d+|neg(?:\.ftz)?\.(?:f32|f64|f16|f16x2)")
# ptxas expands the exact divisions and roots into code that branches.
_ENDS_BLOCK = re.compile(r"bra|brx|ret|exit|call|(?:div|sqrt|rcp)\.r|(?:div|rem)\.[us]64")
_ARITHMETIC = re.compile(r"(?:mul|add|sub|neg|abs|mov|fma)\.")
_WRITES_NOTHING = ("st.", "red.", "bar.sync", "barrier.sync", "bra", "brx", "nanosleep")

RegisterKey = tuple[Scope | None, str]


class Fusion(NamedTuple):
    multiply: int  # its index in the body
    operand: int  # of the add, 1 or 2
    negated: bool
    opcode: str  # of the fma


class _Product:
    def __init__(self, index: int, kind: tuple[str, ...]) -> None:
        self.index = index
        self.kind = kind
        self.uses = 0
        self.needed = False  # as a rounded value


class _Candidate(NamedTuple):
    product: _Product
    fusion: Fusion


def find_fusions(body: Body, branch_targets: Collection[str]) -> dict[int, Fusion]:
    """By the index of the add in the body."""
    opcodes = {item.opcode for item in body.items if isinstance(item, Statement)}
    if not any(map(_MULTIPLY.fullmatch, opcodes)) or not any(map(_ADD.fullmatch, opcodes)):
        return {}
    scan = _Scan()
    dead = scan.dead_arithmetic(body)
    for index, item in enumerate(body.items):
        if not isinstance(item, Label) and index not in dead:
            scan.visit(index, item)
        ends_block = item.name in branch_targets if isinstance(item, Label) else _ENDS_BLOCK.match(item.opcode)
        if ends_block:
            scan.end_block()
    for key, product in scan.left_in_registers:
        product.needed |= key in scan.read_across_blocks or (key[0] is body.scopes[0])

    fusions: dict[int, Fusion] = {}
    for single_use in (True, False):
        for index, candidates in scan.adds.items():
            usable = [each for each in candidates if not each.product.needed and (each.product.uses == 1) == single_use]
            if usable and index not in fusions:
                chosen = min(usable, key=lambda each: each.product.uses)
                fusions[index] = chosen.fusion
                for each in candidates:
                    each.product.needed |= each is not chosen
    return fusions


class _Scan:
    def __init__(self) -> None:
        self.adds: dict[int, list[_Candidate]] = {}
        self.read_across_blocks: set[RegisterKey] = set()
        self.left_in_registers: list[tuple[RegisterKey, _Product]] = []
        self._held: dict[RegisterKey, tuple[_Product, bool] | None] = {}  # what this block wrote, and if it is negated
        self._keys: dict[tuple[Scope, str], RegisterKey] = {}

    def dead_arithmetic(self, body: Body) -> set[int]:
        """Instructions whose result nothing reads. They do not count as uses."""
        statements = {index: item for index, item in enumerate(body.items) if isinstance(item, Statement)}
        reads: dict[int, list[RegisterKey]] = {}
        for index, each in statements.items():
            sources = each.operands[1:] if _ARITHMETIC.match(each.opcode) else each.operands
            reads[index] = [key for operand in sources for key in self._registers(each.scope, operand)]
        readers, dead = Counter(chain(*reads.values())), set()
        for index, each in reversed(statements.items()):
            written = self._registers(each.scope, each.operands[0]) if each.operands else ()
            if _ARITHMETIC.match(each.opcode) and not any(readers[key] or key[0] is body.scopes[0] for key in written):
                dead.add(index)
                readers.subtract(reads[index])
        return dead

    def end_block(self) -> None:
        self.left_in_registers += [(key, held[0]) for key, held in self._held.items() if held]
        self._held = {}

    def _registers(self, scope: Scope, operand: Operand | None) -> Iterator[RegisterKey]:
        if isinstance(operand, Name):
            name = operand.text
            if (scope, name) not in self._keys:
                self._keys[scope, name] = next((each for each in scope.chain() if each.own_variable(name)), None), name
            yield self._keys[scope, name]
        elif isinstance(operand, Group | Address):
            for item in operand.items if isinstance(operand, Group) else (operand.base, *operand.rest):
                yield from self._registers(scope, item)

    def _read(self, key: RegisterKey) -> tuple[_Product, bool] | None:
        if key not in self._held:
            self.read_across_blocks.add(key)
        return self._held.get(key)

    def visit(self, index: int, statement: Statement) -> None:
        opcode, operands, scope = statement.opcode, statement.operands, statement.scope
        if not operands:
            return
        plain = isinstance(operands[0], Name) and not operands[0].selector and statement.guard is None
        copies = plain and _COPY.fullmatch(opcode)
        add, result = _ADD.fullmatch(opcode), None
        # A first operand that is not plainly overwritten may be read as well.
        overwrites = plain and not opcode.startswith((*_WRITES_NOTHING, "call"))
        first_read = 1 if overwrites else 0
        for position, operand in enumerate(operands[first_read:], first_read):
            for key in self._registers(scope, operand):
                if not (held := self._read(key)):
                    continue
                product, negated = held
                if copies and isinstance(operand, Name):
                    result = product, negated != opcode.startswith("neg")
                elif add and position and add.group("ftz", "type") == product.kind and operands[1] != operands[2]:
                    product.uses += 1
                    fusion = Fusion(product.index, position, negated, "fma.rn" + opcode[3:])
                    self.adds.setdefault(index, []).append(_Candidate(product, fusion))
                else:
                    product.needed = True
        if plain and (multiply := _MULTIPLY.fullmatch(opcode)) and not multiply["sat"]:
            result = _Product(index, multiply.group("ftz", "type")), False
        for key in self._registers(scope, operands[0]):
            if overwrites or key in self._held:
                self._held[key] = result
