"""Follows each address back to the pointer or the variable that it was made from: its base.

A base is 0 for a plain number, and -1 once two pointers have been mixed, after which anything goes.
"""

from __future__ import annotations

from vgpu.checks.passes.probes import Probes, Spot, add_phi, recomputed
from vgpu.checks.runtime.state import ARRAY_BASE
from vgpu.ir.attributes import ArrayInSpace
from vgpu.ir.builder import Builder
from vgpu.ir.folding import produced_by, without_constant
from vgpu.ir.nodes import Block, Function, Node, Op, Phi
from vgpu.ir.ops import ADD, AND, ARRAY, LOAD, OR, PARAMETER, SELECT, SHL, SUB, SYMBOL, TRUNC, ZEXT
from vgpu.ir.spaces import WINDOW_BYTES, Space
from vgpu.ir.values import U64, Value, select

_FIXED = (PARAMETER, SYMBOL, ARRAY)  # the same wherever in the function they are asked for
_LOWEST_POINTER, _POINTERS_END = 1 << 32, 1 << 48
_MIXED = Node(64)


def _carried(op: Op) -> list[Node]:
    """The operands whose base the result may have."""
    if op.code in (ADD, SUB, OR, ZEXT, TRUNC):
        return list(op.args)
    if op.code is SELECT:
        return list(op.args[1:])
    mask = op.args[1].constant if op.code is AND else None
    return [op.args[0]] if isinstance(mask, int) and mask >> 16 & 0xFF == 0xFF else []  # rounding down, say


def _is_root(op: Op, node: Node) -> bool:
    if op.code is OR:  # the two words in which a pointer crosses a call
        return node.bits == 64 and {arg.op and arg.op.code for arg in op.args} == {ZEXT, SHL}
    return op.code is ARRAY or (node.bits == 64 and op.code in (PARAMETER, SYMBOL, LOAD))


def _starts_in_local_variable(address: Node) -> bool:
    """At a constant offset. Compilers widen such loads, so that they may end in the next variable."""
    offset = 0
    while True:
        address, added = without_constant(address)
        offset += added
        if not (resized := produced_by(address, TRUNC) or produced_by(address, ZEXT)):
            break
        address = resized[0]
    if address.op is None or address.op.code is not ARRAY:
        return False
    space, array = address.op.attribute(ArrayInSpace)
    return space == Space.LOCAL and not array.name and offset % WINDOW_BYTES < array.size


class Provenance:
    def __init__(self, builder: Builder, probes: Probes, function: Function) -> None:
        self._builder = builder
        self._probes = probes
        self._roots: dict[Node, frozenset[Node]] = {}
        self._bases: dict[Node, Value] = {}  # of the nodes that have no one fixed root
        self._phis: dict[Block, list[tuple[Phi, Phi]]] = {}
        self._same: dict[object, Node] = {}
        self._arrays: dict[object, int] = {}
        for final in (False, True):
            while self._find_roots(function, final):
                pass
        for block in function.blocks:
            for phi in [phi for phi in block.phis if self._varies(phi.result)]:
                self._phis.setdefault(block, []).append((phi, base := add_phi(block, 64)))
                self._bases[phi.result] = builder.value(base.result)

    def _find_roots(self, function: Function, final: bool) -> bool:
        """Says whether a phi has gained one. Once `final`, a value that has none will get none."""
        changed, roots = False, self._roots
        for block in function.blocks:
            for phi in block.phis:
                found = frozenset[Node]().union(*(roots.get(value, ()) for value in phi.inputs.values()))
                if final and found and not all(value in roots for value in phi.inputs.values()):
                    found |= {_MIXED}
                if found - roots.get(phi.result, frozenset()):
                    roots[phi.result], changed = found | roots.get(phi.result, frozenset()), True
            for op in block.ops:
                for node in op.results:
                    if found := self._roots_of(op, node):
                        roots[node] = found
        return changed

    def _roots_of(self, op: Op, node: Node) -> frozenset[Node]:
        if _is_root(op, node):
            return frozenset([self._same.setdefault((op.code, op.attr), node) if op.code in _FIXED else node])
        sides = [self._roots.get(arg, frozenset()) for arg in _carried(op)]
        found = frozenset[Node]().union(*sides)
        if op.code is TRUNC and not any(root.op and root.op.code is ARRAY for root in found):
            return frozenset()
        if op.code is SELECT:
            mixed = not all(sides)
        else:
            mixed = len(sides) == 2 and bool(sides[1]) and (bool(sides[0]) or op.code is SUB)
        return found | {_MIXED} if found and mixed else found

    def _fixed_root(self, node: Node) -> Node | None:
        root, *others = self._roots.get(node) or [_MIXED]
        return root if not others and root.op and root.op.code in _FIXED else None

    def _varies(self, node: Node) -> bool:
        return node in self._roots and self._fixed_root(node) is None

    def _base_of_root(self, root: Node) -> Value:
        builder, op = self._builder, root.op
        assert op is not None
        if op.code is not ARRAY:
            pointer = builder.value(recomputed(builder, root) if op.code in _FIXED else root)
            return select(pointer - _LOWEST_POINTER < _POINTERS_END - _LOWEST_POINTER, pointer, 0)
        space, array = op.attribute(ArrayInSpace)
        if op.attr not in self._arrays:
            spot = Spot(None, "", array=array)
            self._arrays[op.attr] = self._probes.add(spot, space=space, size=array.size)
        return builder.value(recomputed(builder, op.args[0])).to(U64) | ARRAY_BASE | self._arrays[op.attr] << 32

    def is_fixed(self, node: Node) -> bool:
        """Whether the base is one number for the whole warp."""
        return not self._varies(node)

    def base(self, address: Node) -> Value:
        """Of the address of an access."""
        return self._builder.constant(0, U64) if _starts_in_local_variable(address) else self._base(address)

    def _base(self, node: Node) -> Value:
        root = self._fixed_root(node)
        if root is not None:
            return self._base_of_root(root)
        return self._bases[node] if node in self._bases else self._builder.constant(0, U64)

    def after(self, op: Op) -> None:
        for node in filter(self._varies, op.results):
            if _is_root(op, node):
                self._bases[node] = self._base_of_root(node)
                continue
            first, *others = map(self._base, _carried(op))
            if op.code is SELECT:
                first = select(self._builder.value(op.args[0]), first, others[0])
            elif others:
                mixed = first.like(-1) if op.code is SUB else select(first.eq(0), others[0], -1)
                first = select(others[0].eq(0), first, mixed)
            self._bases[node] = first

    def leave(self, block: Block) -> None:
        for target in block.targets:
            for phi, base in self._phis.get(target, ()):
                base.inputs[block] = self._base(phi.inputs[block]).node
