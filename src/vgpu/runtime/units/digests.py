"""Tells when a bulk store writes what an earlier one did, as when every lane of a warp issues the same one.

A copy has been carried out by the time that it is checked, so the earlier bytes are known only by their digest.
"""

from __future__ import annotations

from vgpu.ir.asynchrony import Range
from vgpu.native.functions import native
from vgpu.native.intrinsics import below, peek, shift_right, stack_array
from vgpu.native.types import Ptr
from vgpu.runtime.pieces import find_global
from vgpu.runtime.state import Action, Region, Strand

_MIXER = 0xE7037ED1A0B428DB


@native
def _mixed(digest: int, word: int) -> int:
    product = (digest ^ word) * _MIXER
    return (product ^ shift_right(product, 32)) + 1


@native
def _with_bytes(digest: int, host: int, size: int) -> int:
    for offset in range(0, size & -8, 8):
        digest = _mixed(digest, peek(host + offset, bits=64))
    for offset in range(size & -8, size):
        digest = _mixed(digest, peek(host + offset, bits=8))
    return digest


@native
def digest_of_store(strand: Strand, ranges: Ptr[Range], count: int) -> int:
    """Of where a bulk store has just written, and what. 0 for a reduction, and for one that strays."""
    found, digest = stack_array(Region, 1)[0], 0
    for index in range(count):
        touched = ranges[index]
        if touched.action == Action.WRITE:
            find_global(strand.worker, touched.start, found)
            if not below(touched.start - found.start, max(found.size - touched.size + 1, 0)):
                return 0
            digest = _mixed(_mixed(digest, touched.start), touched.size)
            digest = _with_bytes(digest, touched.start + found.delta, touched.size)
    return digest
