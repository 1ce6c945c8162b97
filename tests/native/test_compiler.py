"""Native functions give what the same functions give in Python."""

from __future__ import annotations

import ctypes
from typing import Annotated

import pytest

from vgpu.compiler.jit import shared_jit
from vgpu.native.compiler import compile_module
from vgpu.native.functions import NativeFunction, native
from vgpu.native.intrinsics import lanes
from vgpu.native.types import F32, I16, U8, U64, Ptr, Struct


class Record(Struct):
    small: U8
    signed: I16
    real: F32
    next: Record
    cells: Annotated[Ptr[U64], 3]


@native
def gcd(a: int, b: int) -> int:
    return a if b == 0 else gcd(b, a % b)


@native
def mixture(a: int, b: int, *, step: int = 1) -> int:
    total = 0
    for lane in lanes(a):
        if lane == 3 or 10 < lane <= 12:
            continue
        total += lane * step
    for index in range(b, 0, -2):
        if index > 5 and not index & 4:
            break
        total ^= index << 3
    while a > 100:
        a, b = a // 3, b + 1
    return total + gcd(a, b) + max(a, b) + abs(-a) + int(b / 4 + 0.5)


@native
def walk(record: Record) -> int:
    count = 0
    while record:
        record.small += 200
        record.real = record.signed * 0.5
        record.cells[count] = record.signed + 10
        record, count = record.next, count + 1
    return count


@native
def uses_a_list(a: int) -> int:
    return [a][0]


@pytest.mark.parametrize(("a", "b"), [(0, 0), (0x1F0F, 7), (12345678, 21), (99, 33)])
def test_control_flow_and_arithmetic(a, b):
    compiled = shared_jit().callable(NativeFunction.of(mixture, step=3), 2)
    assert compiled(a, b) == mixture(a, b, step=3)


def test_structs_are_laid_out_as_c_does_and_shared_with_python():
    class Twin(ctypes.Structure):
        _fields_ = (("a", ctypes.c_uint8), ("b", ctypes.c_int16), ("c", ctypes.c_float), ("d", ctypes.c_void_p * 4))

    first, second = Record.new(), Record.new()
    first.next, first.small, second.signed = second, 100, -7
    assert shared_jit().callable(NativeFunction.of(walk), 1)(first.address) == 2
    assert (first.small, second.real, second.cells[1]) == (44, -3.5, 3)
    assert Record.sizeof() == Record.packer().size == ctypes.sizeof(Twin)


def test_python_outside_the_subset_is_refused_with_its_line():
    with pytest.raises(SyntaxError, match=r"test_compiler.py:\d+: not supported in native code: \[a\]"):
        compile_module(NativeFunction.of(uses_a_list))


@native
def signs(a: int) -> int:
    return +a * 100 + int(+(a / 2)) * 10 + -a + ~a


@native
def sum_of_range(start: int, end: int, step: int) -> int:
    total = 0
    for index in range(start, end, step):
        total += index
    return total


@native
def inverts_a_float(a: int) -> int:
    return int(~(a / 2))


@native
def least_of_three(a: int) -> int:
    return min(a, 2, 3)


def test_unary_operators():
    assert shared_jit().callable(NativeFunction.of(signs), 1)(6) == signs(6)


@pytest.mark.parametrize("limits", [(2, 11, 3), (11, 2, -3), (2, 11, -3), (11, 2, 3)])
def test_a_step_that_is_known_only_at_run_time_may_be_negative(limits):
    assert shared_jit().callable(NativeFunction.of(sum_of_range), 3)(*limits) == sum(range(*limits))


@pytest.mark.parametrize(("function", "message"), [(inverts_a_float, "no such operator"), (least_of_three, "two")])
def test_what_has_no_native_meaning_is_refused(function, message):
    with pytest.raises(SyntaxError, match=message):
        compile_module(NativeFunction.of(function))
