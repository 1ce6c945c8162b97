"""A spin lock in one word, for the few instructions that cores spend on a shared list."""

from __future__ import annotations

from vgpu.native.functions import native
from vgpu.native.intrinsics import compare_and_swap, fence, yield_core
from vgpu.native.types import U64, Ptr


@native
def acquire(lock: Ptr[U64]) -> None:
    while not compare_and_swap(lock.address, 0, 1, bits=64):
        yield_core()


@native
def release(lock: Ptr[U64]) -> None:
    fence(order="release")
    lock[0] = 0
