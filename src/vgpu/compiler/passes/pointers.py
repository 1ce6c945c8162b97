"""Notes on each access the kernel's argument that its address is made from, where that is plain to see.

It costs nothing at run time: the argument is only looked at when the access moves to another range of memory.
"""

from __future__ import annotations

from vgpu.ir.nodes import Function, Kernel, Node
from vgpu.ir.ops import ADD, MEMORY, MUL, PARAMETER, SELECT, SEXT, SHL, ZEXT
from vgpu.ir.spaces import Space

_NUMBER, _UNKNOWN = -1, -2  # any other origin is the offset of a parameter
_MAKE_NUMBERS = (MUL, SHL, SEXT, ZEXT)


def holds_ends_of_arrays(kernel_name: str) -> bool:
    """A reverse iterator points at the end of its array, which in a pool may be the start of another."""
    return "reverse_iterator" in kernel_name


def note_pointers(kernel: Kernel, function: Function) -> None:
    if holds_ends_of_arrays(kernel.name):
        return
    origins = _origins(function)
    for op in function.operations():
        if op.code in MEMORY and op.access.space in (Space.GLOBAL, Space.GENERIC):
            origin = origins.get(op.args[1], _UNKNOWN)
            if origin >= 0:
                op.attr = op.access._replace(pointer=origin)


def _origins(function: Function) -> dict[Node, int]:
    """A phi is first taken to have the origin of its inputs so far, and loses it if a later one has another."""
    origins: dict[Node, int] = {}

    def of(node: Node) -> int:
        return _NUMBER if node.constant is not None else origins.get(node, _UNKNOWN)

    def common(nodes: list[Node]) -> int:
        found = set(map(of, nodes))
        return found.pop() if len(found) == 1 else _UNKNOWN

    phis = [phi for block in function.blocks for phi in block.phis if phi.result.bits == 64]
    doubted: set[Node] = set()
    while True:
        for block in function.blocks:
            for phi in block.phis:
                if phi.result.bits == 64:
                    earlier = [value for source, value in phi.inputs.items() if source.index < block.index]
                    origins[phi.result] = _UNKNOWN if phi.result in doubted else common(earlier)
            for op in block.ops:
                if len(op.results) != 1 or op.results[0].bits != 64:
                    continue
                if op.code is ADD:
                    low, high = sorted(map(of, op.args))
                    origins[op.results[0]] = high if low == _NUMBER else _UNKNOWN
                elif op.code in _MAKE_NUMBERS:
                    origins[op.results[0]] = _NUMBER
                elif op.code is SELECT:
                    origins[op.results[0]] = common(list(op.args[1:]))
                elif op.code is PARAMETER:
                    origins[op.results[0]] = op.attribute(int)
        wrong = {phi.result for phi in phis if of(phi.result) not in (_UNKNOWN, common(list(phi.inputs.values())))}
        if not wrong:
            return origins
        doubted |= wrong
