"""What native code can call besides other native functions: each is a few lines of LLVM."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from vgpu.native.functions import F, Function
from vgpu.native.types import Ptr, T

DECLARATIONS = "declare i32 @sched_yield()\ndeclare i32 @usleep(i32)\ndeclare i32 @clock_gettime(i32, ptr)\n"


class OnlyNative(TypeError):
    """An intrinsic was called from ordinary Python."""


class Intrinsic(NamedTuple):
    llvm: str
    ranges: tuple[str, ...]


_intrinsics: dict[Function, Intrinsic] = {}


def intrinsic(*lines: str, ranges: tuple[str, ...] = ()) -> Callable[[F], F]:
    """In the lines, {r} is the result, {r}.x a temporary, and other fields are the parameters.

    `ranges` names the parameters that are addresses of `size` bytes, for the bounds-checked mode.
    """

    def mark(function: F) -> F:
        _intrinsics[function] = Intrinsic("\n".join(lines), ranges)
        return function

    return mark


def intrinsic_of(named: object) -> Intrinsic | None:
    return _intrinsics.get(named) if callable(named) else None


def lanes(mask: int) -> Iterator[int]:
    """For `for lane in lanes(mask)`: the set bits, lowest first."""
    return (lane for lane in range(64) if (mask >> lane) & 1)


def stack_array(element: type[T], length: int) -> Ptr[T]:
    """Uninitialised memory that lasts until the function returns. The length is a constant."""
    raise OnlyNative


@intrinsic("{r} = icmp ult i64 {a}, {b}")
def below(a: int, b: int) -> bool:
    """Compares without sign."""
    raise OnlyNative


@intrinsic("{r}.n = and i64 {amount}, 63", "{r} = lshr i64 {value}, {r}.n")
def shift_right(value: int, amount: int) -> int:
    """Shifts zeros in."""
    raise OnlyNative


@intrinsic("{r} = call i64 @llvm.ctpop.i64(i64 {value})")
def popcount(value: int) -> int:
    raise OnlyNative


@intrinsic("{r} = call i64 @llvm.cttz.i64(i64 {value}, i1 false)")
def trailing_zeros(value: int) -> int:
    raise OnlyNative


@intrinsic("{r} = call i64 @llvm.ctlz.i64(i64 {value}, i1 false)")
def leading_zeros(value: int) -> int:
    raise OnlyNative


@intrinsic("{r}.a = shl i64 {value}, sub (i64 64, i64 {bits})", "{r} = ashr i64 {r}.a, sub (i64 64, i64 {bits})")
def sign_extend(value: int, *, bits: int) -> int:
    raise OnlyNative


@intrinsic("{r}.c = icmp ne i64 {condition}, 0", "{r} = call i1 @llvm.expect.i1(i1 {r}.c, i1 false)")
def rarely(condition: int) -> bool:
    raise OnlyNative


@intrinsic("{r}.i = trunc i64 {bits} to i32", "{r}.f = bitcast i32 {r}.i to float", "{r} = fpext float {r}.f to double")
def float_from_bits(bits: int) -> float:
    raise OnlyNative


@intrinsic(
    "{r}.f = fptrunc double {value} to float", "{r}.i = bitcast float {r}.f to i32", "{r} = zext i32 {r}.i to i64"
)
def float_bits(value: float) -> int:
    """Rounds to 32 bits, to nearest."""
    raise OnlyNative


@intrinsic("{r}.i = trunc i64 {bits} to i16", "{r}.h = bitcast i16 {r}.i to half", "{r} = fpext half {r}.h to double")
def half_from_bits(bits: int) -> float:
    raise OnlyNative


@intrinsic(
    "{r}.f = fptrunc double {value} to float",
    "{r}.g = call float @llvm.arithmetic.fence.f32(float {r}.f)",
    "{r}.h = fptrunc float {r}.g to half",
    "{r}.i = bitcast half {r}.h to i16",
    "{r} = zext i16 {r}.i to i64",
)
def half_bits(value: float) -> int:
    """Rounds to 32 bits and then to 16, each time to nearest."""
    raise OnlyNative


@intrinsic("{r} = bitcast i64 {bits} to double")
def double_from_bits(bits: int) -> float:
    raise OnlyNative


@intrinsic("{r} = bitcast double {value} to i64")
def double_bits(value: float) -> int:
    raise OnlyNative


@intrinsic("{r} = call double @llvm.floor.f64(double {value})")
def floor(value: float) -> float:
    raise OnlyNative


@intrinsic("{r} = call double @llvm.fma.f64(double {a}, double {b}, double {c})")
def fma(a: float, b: float, c: float) -> float:
    raise OnlyNative


@intrinsic(
    "{r}.p = inttoptr i64 {address} to ptr",
    "{r}.v = load i{bits}, ptr {r}.p, align 1",
    "{r}.w = zext i{bits} {r}.v to i128",
    "{r} = trunc i128 {r}.w to i64",
)
def peek(address: int, *, bits: int) -> int:
    raise OnlyNative


@intrinsic(
    "{r}.p = inttoptr i64 {address} to ptr",
    "{r}.w = zext i64 {value} to i128",
    "{r}.v = trunc i128 {r}.w to i{bits}",
    "store i{bits} {r}.v, ptr {r}.p, align 1",
)
def poke(address: int, value: int, *, bits: int) -> None:
    raise OnlyNative


@intrinsic("{r}.p = inttoptr i64 {address} to ptr", "{r} = load atomic i64, ptr {r}.p acquire, align 8")
def atomic_load(address: int) -> int:
    raise OnlyNative


@intrinsic(
    "{r}.p = inttoptr i64 {address} to ptr",
    "{r}.w = zext i64 {value} to i128",
    "{r}.v = trunc i128 {r}.w to i{bits}",
    "{r}.o = atomicrmw {operation} ptr {r}.p, i{bits} {r}.v seq_cst",
    "{r}.x = zext i{bits} {r}.o to i128",
    "{r} = trunc i128 {r}.x to i64",
)
def atomic_update(address: int, value: int, *, operation: str, bits: int) -> int:
    """Gives the old value. The operation is LLVM's: add, and, or, xchg ..."""
    raise OnlyNative


@intrinsic(
    "{r}.p = inttoptr i64 {address} to ptr",
    "{r}.ew = zext i64 {expected} to i128",
    "{r}.e = trunc i128 {r}.ew to i{bits}",
    "{r}.vw = zext i64 {value} to i128",
    "{r}.v = trunc i128 {r}.vw to i{bits}",
    "{r}.o = cmpxchg ptr {r}.p, i{bits} {r}.e, i{bits} {r}.v seq_cst seq_cst",
    "{r} = extractvalue {{i{bits}, i1}} {r}.o, 1",
)
def compare_and_swap(address: int, expected: int, value: int, *, bits: int) -> bool:
    raise OnlyNative


@intrinsic("{r}.p = inttoptr i64 {address} to ptr", "call void @llvm.prefetch(ptr {r}.p, i32 0, i32 3, i32 1)")
def prefetch(address: int) -> None:
    raise OnlyNative


@intrinsic("fence {order}")
def fence(*, order: str) -> None:
    raise OnlyNative


@intrinsic(
    "{r}.d = inttoptr i64 {target} to ptr",
    "{r}.s = inttoptr i64 {source} to ptr",
    "call void @llvm.memmove.p0.p0.i64(ptr {r}.d, ptr {r}.s, i64 {size}, i1 false)",
    ranges=("target", "source"),
)
def copy_bytes(target: int, source: int, size: int) -> None:
    raise OnlyNative


@intrinsic(
    "{r}.d = inttoptr i64 {target} to ptr",
    "{r}.v = trunc i64 {value} to i8",
    "call void @llvm.memset.p0.i64(ptr {r}.d, i8 {r}.v, i64 {size}, i1 false)",
    ranges=("target",),
)
def fill_bytes(target: int, value: int, size: int) -> None:
    raise OnlyNative


@intrinsic("{r}.f = inttoptr i64 {code} to ptr", "call void {r}.f(i64 {a}, i64 {b}, i64 {c})")
def call_code(code: int, a: int, b: int, c: int) -> None:
    raise OnlyNative


@intrinsic("{r}.e = call i32 @sched_yield()")
def yield_core() -> None:
    raise OnlyNative


@intrinsic("{r}.e = call i32 @usleep(i32 100)")
def sleep_briefly() -> None:
    raise OnlyNative


@intrinsic("{r}.c = trunc i64 {clock} to i32", "{r}.e = call i32 @clock_gettime(i32 {r}.c, ptr {time})")
def clock_gettime(clock: int, time: Ptr[int]) -> None:
    raise OnlyNative
