"""When one access is obviously ordered before another: the one fact that every fast path rests on.

It is if it lies before the horizon, or if the same thread made it in the same lease of the clock. Any other access may
be ordered too, but only the rule can tell. The fact is given for one record, and for a row of them in vector code.
"""

from __future__ import annotations

from vgpu.checks.runtime.state import LAST, LEASE_SHIFT, STRENGTH, THREAD_SHIFT, THREADS, TIME_SHIFT
from vgpu.native.functions import inlined
from vgpu.native.intrinsics import OnlyNative, intrinsic
from vgpu.native.types import I64, Ptr

_THREAD = (THREADS - 1) << THREAD_SHIFT
_QUEUE_AND_LEASE = -1 << (TIME_SHIFT + LEASE_SHIFT)
AUTHOR = _QUEUE_AND_LEASE | _THREAD  # records that agree in these bits are one thread's


@inlined
def is_ordered(earlier: int, record: int, horizon: int) -> int:
    """1 or 0, with no branch. The record is of a weak, synchronous access."""
    return (earlier < horizon) | ((earlier ^ record) & (AUTHOR | STRENGTH) == 0)


@inlined
def slot_for_read(first: int, record: int, horizon: int) -> int:
    """`FIRST` if a read can stand in for the access that is there, else `LAST`, which is one more. It has no branch."""
    return LAST - is_ordered(first, record, horizon)


ROW = "<{count} x i64>"


def spread(name: str) -> tuple[str, str]:
    """Lines for an intrinsic: {r}.name holds the parameter in each of `count` lanes."""
    return (
        f"{{r}}.one.{name} = insertelement <1 x i64> poison, i64 {{{name}}}, i32 0",
        f"{{r}}.{name} = shufflevector <1 x i64> {{r}}.one.{name}, <1 x i64> poison, <{{count}} x i32> zeroinitializer",
    )


# Lines for an intrinsic: {r}.own holds `for_lane(record, lane)` in each lane.
OWN_RECORDS = (
    *spread("record"),
    f"{{r}}.lanes = call {ROW} @llvm.stepvector.v{{count}}i64()",
    f"{{r}}.threads = shl {ROW} {{r}}.lanes, splat (i64 {THREAD_SHIFT})",
    f"{{r}}.own = add {ROW} {{r}}.record, {{r}}.threads",
)
_EARLIER = (f"{{r}}.earlier = load {ROW}, ptr {{earlier}}, align 8", *spread("horizon"))


@intrinsic(
    *_EARLIER,
    f"{{r}}.age = sub {ROW} {{r}}.earlier, {{r}}.horizon",
    f"{{r}}.signs = call i64 @llvm.vector.reduce.and({ROW} {{r}}.age)",
    "{r} = icmp slt i64 {r}.signs, 0",
)
def all_before(earlier: Ptr[I64], horizon: int, *, count: int) -> bool:
    raise OnlyNative


@intrinsic(
    *_EARLIER,
    *OWN_RECORDS,
    f"{{r}}.before = icmp slt {ROW} {{r}}.earlier, {{r}}.horizon",
    f"{{r}}.differing = xor {ROW} {{r}}.earlier, {{r}}.own",
    f"{{r}}.author = and {ROW} {{r}}.differing, splat (i64 {AUTHOR | STRENGTH})",
    f"{{r}}.same = icmp eq {ROW} {{r}}.author, zeroinitializer",
    "{r}.ordered = or <{count} x i1> {r}.before, {r}.same",
    "{r}.bits = bitcast <{count} x i1> {r}.ordered to i{count}",
    "{r}.wide = sext i{count} {r}.bits to i128",
    "{r} = trunc i128 {r}.wide to i64",
)
def ordered_lanes(earlier: Ptr[I64], record: int, horizon: int, *, count: int) -> int:
    """`is_ordered` for each lane, as a mask that is -1 if all are. The record is the first lane's."""
    raise OnlyNative
