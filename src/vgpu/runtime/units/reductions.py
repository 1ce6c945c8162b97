"""The element types of bulk operations, and reductions of a run of elements into memory."""

from __future__ import annotations

import enum

from vgpu.native.functions import native
from vgpu.native.intrinsics import compare_and_swap, float_bits, float_from_bits, half_bits, half_from_bits, peek
from vgpu.runtime.updates import update


class Element(enum.IntEnum):
    """Numbered as tensormap.replace numbers them."""

    U8 = 0
    U16 = 1
    U32 = 2
    S32 = 3
    U64 = 4
    S64 = 5
    F16 = 6
    F32 = 7
    F32_FTZ = 8
    F64 = 9
    BF16 = 10
    TF32 = 11
    TF32_FTZ = 12
    # Packed in global memory. In shared memory, each 16 of the last two take up 16 bytes.
    B4 = 13
    B4_PADDED = 14
    B6_PADDED = 15


ELEMENT_BYTES = (1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2, 4, 4)
_SIZES = sum(size << 4 * element for element, size in enumerate(ELEMENT_BYTES))  # a hexadecimal digit for each
_HALF_NAN = 0x7FFF


def _set(*elements: Element) -> int:
    return sum(1 << element for element in elements)


_INTEGERS = _set(Element.U32, Element.S32, Element.U64, Element.S64)
_HALVES = _set(Element.F16, Element.BF16)
FLOATS = _HALVES | _set(Element.F32, Element.F32_FTZ, Element.F64, Element.TF32, Element.TF32_FTZ)
# The elements that each operation takes, as a bit for each.
REDUCIBLE = {
    "add": _INTEGERS | FLOATS,
    **dict.fromkeys(("min", "max"), _INTEGERS | _HALVES),
    **dict.fromkeys(("inc", "dec"), _set(Element.U32)),
    **dict.fromkeys(("and", "or", "xor"), _INTEGERS),
}


@native
def element_bytes(element: int) -> int:
    return _SIZES >> 4 * element & 15


@native
def _combine_halves(old: int, operand: int, element: int, *, operation: str) -> int:
    a = half_from_bits(old) if element == Element.F16 else float_from_bits(old << 16)
    b = half_from_bits(operand) if element == Element.F16 else float_from_bits(operand << 16)
    result = a + b if operation == "add" else min(a, b) if operation == "min" else max(a, b)
    if result != result:
        return _HALF_NAN
    if operation != "add" and a == b:  # -0 lies below +0
        return old | operand if operation == "min" else old & operand
    if element == Element.F16:
        return half_bits(result)
    bits = float_bits(result)
    return bits + 0x7FFF + (bits >> 16 & 1) >> 16


@native
def _reduce_halves(target: int, source: int, size: int, element: int, *, operation: str) -> None:
    for offset in range(0, size, 2):
        while True:
            old = peek(target + offset, bits=16)
            new = _combine_halves(old, peek(source + offset, bits=16), element, operation=operation)
            if compare_and_swap(target + offset, old, new, bits=16):
                break


@native
def _reduce_as(target: int, source: int, size: int, *, operation: str, bits: int) -> None:
    for offset in range(0, size, bits // 8):
        update(target + offset, peek(source + offset, bits=bits), 0, operation=operation, bits=bits, private=0)


@native
def _reduce_integers(target: int, source: int, size: int, element: int, *, operation: str) -> None:
    if element_bytes(element) == 4:
        _reduce_as(target, source, size, operation=operation, bits=32)
    else:
        _reduce_as(target, source, size, operation=operation, bits=64)


@native
def reduce(target: int, source: int, size: int, element: int, *, operation: str) -> None:
    """Atomic element by element. The addresses are ours, and the element is one that `REDUCIBLE` allows."""
    if operation in ("add", "min", "max"):  # noqa: SIM102 - the outer test is made at compile time
        if _HALVES >> element & 1:
            _reduce_halves(target, source, size, element, operation=operation)
            return
    if operation in ("min", "max"):
        if element == Element.S32 or element == Element.S64:
            _reduce_integers(target, source, size, element, operation="s" + operation)
        else:
            _reduce_integers(target, source, size, element, operation="u" + operation)
    elif operation != "add" or _INTEGERS >> element & 1:
        _reduce_integers(target, source, size, element, operation=operation)
    elif element == Element.F64:
        _reduce_as(target, source, size, operation="fadd", bits=64)
    elif element == Element.F32_FTZ or element == Element.TF32_FTZ:
        _reduce_as(target, source, size, operation="fadd_ftz", bits=32)
    else:
        _reduce_as(target, source, size, operation="fadd", bits=32)
