"""Finds the lanes whose addresses follow on from their neighbours'."""

from __future__ import annotations

from vgpu.checks.runtime.fast_paths.obvious import ROW, spread
from vgpu.native.functions import inlined
from vgpu.native.intrinsics import OnlyNative, intrinsic, shift_right, trailing_zeros
from vgpu.native.types import U64, Ptr


@intrinsic(
    f"{{r}}.this = load {ROW}, ptr {{addresses}}, align 8",
    f"{{r}}.next = shufflevector {ROW} {{r}}.this, {ROW} zeroinitializer, <{{count}} x i32> <{{following}}>",
    f"{{r}}.gap = sub {ROW} {{r}}.next, {{r}}.this",
    *spread("step"),
    f"{{r}}.same = icmp eq {ROW} {{r}}.gap, {{r}}.step",
    "{r}.bits = bitcast <{count} x i1> {r}.same to i{count}",
    "{r}.wide = zext i{count} {r}.bits to i128",
    "{r} = trunc i128 {r}.wide to i64",
)
def _compare_with_next(addresses: Ptr[U64], step: int, *, count: int, following: str) -> int:
    raise OnlyNative


def _following_lanes(count: int) -> str:
    return ", ".join(f"i32 {lane + 1}" for lane in range(count))


@inlined
def followed_at(addresses: Ptr[U64], step: int, *, width: int) -> int:
    """The lanes whose next neighbour's address lies a step further. The last lane's bit means nothing."""
    return _compare_with_next(addresses[:width], step, count=width, following=_following_lanes(width))


@inlined
def with_next(mask: int) -> int:
    """The lanes of a mask whose next neighbour is in it too."""
    return mask & shift_right(mask, 1)


@inlined
def chain_length(links: int, lane: int) -> int:
    """How many lanes, from this one on, are joined by the bits that link a lane to the next."""
    return 1 + trailing_zeros(~shift_right(links, lane))


@intrinsic(
    f"{{r}}.all = load {ROW}, ptr {{addresses}}, align 8",
    *spread("first"),
    *spread("shift"),
    f"{{r}}.lanes = call {ROW} @llvm.stepvector.v{{count}}i64()",
    f"{{r}}.steps = shl {ROW} {{r}}.lanes, {{r}}.shift",
    f"{{r}}.wanted = add {ROW} {{r}}.first, {{r}}.steps",
    f"{{r}}.differing = xor {ROW} {{r}}.all, {{r}}.wanted",
    f"{{r}}.any = call i64 @llvm.vector.reduce.or({ROW} {{r}}.differing)",
    "{r} = icmp eq i64 {r}.any, 0",
)
def are_consecutive(addresses: Ptr[U64], first: int, shift: int, *, count: int) -> bool:
    """Whether they go up in steps of `1 << shift`."""
    raise OnlyNative
