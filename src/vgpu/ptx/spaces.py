"""Gives a generic access its state space where the address shows it, as ptxas does.

A debug build keeps every variable in local memory and reaches it through a generic pointer, which the engine would
otherwise have to classify lane by lane.
"""

from __future__ import annotations

from vgpu.ir.emitter import Emitter
from vgpu.ir.folding import produced_by
from vgpu.ir.nodes import Function, Node
from vgpu.ir.ops import ADD, MEMORY, MUL, SEXT, SHL, TRUNC, ZEXT
from vgpu.ir.simplify import remove_unused
from vgpu.ir.spaces import WINDOW_BYTES, WINDOWS, Space

_SPACE_OF_WINDOW = {WINDOWS[space] // WINDOW_BYTES: space for space in (Space.SHARED, Space.LOCAL)}
_OFFSETS = (ZEXT, SEXT, MUL, SHL)  # what any other operation gives may be a pointer
_MOST_TERMS = 12


def name_spaces(function: Function, warp_size: int) -> None:
    emitter, changed = Emitter(warp_size), False
    for block in function.blocks:
        for op in emitter.rewrite(block):
            if op.code in MEMORY and op.access.space is Space.GENERIC:
                emitter.source = op.source
                if found := _within_window(emitter, op.args[1]):
                    op.attr, op.args = op.access._replace(space=found[0]), [op.args[0], found[1], *op.args[2:]]
                    changed = True
            emitter.append(op)
    if changed:
        remove_unused(function)


def _within_window(emitter: Emitter, address: Node) -> tuple[Space, Node] | None:
    """For a window's start plus offsets: its space, and the sum in 32 bits."""
    constant, offsets, terms = 0, [], [address]
    for term in terms:
        if isinstance(term.constant, int):
            constant += term.constant
        elif (parts := produced_by(term, ADD)) and len(terms) < _MOST_TERMS:
            terms += parts
        elif term.op is not None and term.op.code in _OFFSETS:
            offsets.append(term)
        else:
            return None
    space = _SPACE_OF_WINDOW.get((constant + WINDOW_BYTES // 2) % (1 << 64) // WINDOW_BYTES)
    if space is None:
        return None
    total = emitter.literal(32, 0)
    for term in (*offsets, emitter.literal(64, constant)):
        total = emitter.pure(ADD, 32, (total, emitter.pure(TRUNC, 32, (term,))))
    return space, total
