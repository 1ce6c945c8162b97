"""Vectors of 16 lanes, for native code whose speed must not depend on what LLVM manages to vectorise.

Operators work lane by lane, and spread a number over all lanes. A comparison gives `Ints` of -1 or 0. Calling a class
converts, as C does. A `Ptr` to one needs only the alignment of a lane. The classes exist only for the compiler.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, get_args

from vgpu.native.functions import native
from vgpu.native.intrinsics import OnlyNative, intrinsic
from vgpu.native.types import F32, F64, I32, Vector

WIDTH = 16


class _Lanes:
    vector: ClassVar[Vector]

    def __init__(self, value: _Lanes | float) -> None:
        pass

    if TYPE_CHECKING:

        def __add__(self, other: Self | float) -> Self: ...
        def __sub__(self, other: Self | float) -> Self: ...
        def __rsub__(self, other: float) -> Self: ...
        def __mul__(self, other: Self | float) -> Self: ...
        def __and__(self, other: Self | int) -> Self: ...
        def __or__(self, other: Self | int) -> Self: ...
        def __xor__(self, other: Self | int) -> Self: ...
        def __lshift__(self, other: Self | int) -> Self: ...
        def __rshift__(self, other: Self | int) -> Self: ...
        def __lt__(self, other: Self | float) -> Ints: ...
        def __gt__(self, other: Self | float) -> Ints: ...
        # These give `Ints` too, which `object` does not allow an override to say.
        def __eq__(self, other: object) -> Any: ...
        def __ne__(self, other: object) -> Any: ...


class Ints(_Lanes):
    """Signed, of 32 bits. A shift must be by less than 32, and a float that is converted must fit."""

    vector = Vector(get_args(I32)[1], WIDTH)


class Floats(_Lanes):
    vector = Vector(get_args(F32)[1], WIDTH)


class Doubles(_Lanes):
    vector = Vector(get_args(F64)[1], WIDTH)


V = TypeVar("V", bound=_Lanes)


def where(condition: Ints, then: V | float, otherwise: V) -> V:
    raise OnlyNative


@intrinsic("{r} = call <16 x i32> @llvm.smax.v16i32(<16 x i32> {a}, <16 x i32> {b})")
def larger(a: Ints, b: Ints) -> Ints:
    raise OnlyNative


@intrinsic(
    "{r}.m = icmp ne <16 x i32> {condition}, zeroinitializer",
    "{r} = call i1 @llvm.vector.reduce.or.v16i1(<16 x i1> {r}.m)",
)
def any_lane(condition: Ints) -> bool:
    raise OnlyNative


@intrinsic("{r} = call <16 x i32> @llvm.ctpop.v16i32(<16 x i32> {value})")
def count_bits(value: Ints) -> Ints:
    raise OnlyNative


@intrinsic("{r} = bitcast <16 x i32> {bits} to <16 x float>")
def as_floats(bits: Ints) -> Floats:
    raise OnlyNative


@intrinsic("{r} = bitcast <16 x float> {value} to <16 x i32>")
def as_ints(value: Floats) -> Ints:
    raise OnlyNative


@intrinsic(
    "{r}.i = bitcast <16 x double> {value} to <16 x i64>",
    "{r}.k = and <16 x i64> {r}.i, splat (i64 {mask})",
    "{r} = bitcast <16 x i64> {r}.k to <16 x double>",
)
def keep_bits(value: Doubles, *, mask: int) -> Doubles:
    raise OnlyNative


@intrinsic(
    "{r}.e = sext <16 x i32> {exponent} to <16 x i64>",
    "{r}.b = add <16 x i64> {r}.e, splat (i64 1023)",
    "{r}.s = shl <16 x i64> {r}.b, splat (i64 52)",
    "{r} = bitcast <16 x i64> {r}.s to <16 x double>",
)
def power_of_two(exponent: Ints) -> Doubles:
    raise OnlyNative


@intrinsic("{r} = call <16 x double> @llvm.{function}.v16f64(<16 x double> {value})")
def rounded(value: Doubles, *, function: str) -> Doubles:
    """The function is LLVM's: trunc, floor, roundeven ..."""
    raise OnlyNative


@intrinsic(
    "{r}.s = inttoptr i64 {source} to ptr",
    "{r}.t = inttoptr i64 {target} to ptr",
    "{r}.v = load <{count} x i{bits}>, ptr {r}.s, align 1",
    "{r}.w = shufflevector <{count} x i{bits}> {r}.v, <{count} x i{bits}> poison, <{count} x i32> <{order}>",
    "store <{count} x i{bits}> {r}.w, ptr {r}.t, align 1",
)
def _shuffle(target: int, source: int, *, count: int, bits: int, order: str) -> None:
    raise OnlyNative


def _by_columns(rows: int, columns: int) -> str:
    return ", ".join(f"i32 {row * columns + column}" for column in range(columns) for row in range(rows))


@native
def transpose(target: int, source: int, *, rows: int, columns: int, bits: int) -> None:
    """Of a small matrix in memory, which may be its own target."""
    _shuffle(target, source, count=rows * columns, bits=bits, order=_by_columns(rows, columns))
