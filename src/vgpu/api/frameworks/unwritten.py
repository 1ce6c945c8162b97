"""Lets a framework that computes its operators itself carry unwritten memory through them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vgpu.api.frameworks.library import frameworks
from vgpu.device.status import DeviceError, Status
from vgpu.server.thread import Thread
from vgpu.server.types import Out, Pointer, Size, Text, UInt

if TYPE_CHECKING:
    from vgpu.device.observer import UnwrittenMemory


def _find(thread: Thread, address: int, size: int) -> tuple[UnwrittenMemory, int]:
    unwritten, local = thread.system.unwritten, thread.system.memory.locate(address, size)
    if not unwritten or not local:
        raise DeviceError(Status.INVALID_VALUE, "unwritten memory is not being followed there")
    return unwritten, local


@frameworks.entry
def vgpuReadUnwritten(thread: Thread, address: Pointer, size: Size, bits: Pointer) -> None:
    """`bits` gets a byte for each, which is not 0 if that one is unwritten."""
    unwritten, local = _find(thread, address, size)
    thread.client.write(bits, unwritten.bits(local, size))


@frameworks.entry
def vgpuOriginOfUnwritten(thread: Thread, name: Text, address: Pointer, origin: Out[UInt]) -> None:
    """For an unwritten byte that an operator is about to read. The next two calls take the origin."""
    unwritten, local = _find(thread, address, 1)
    origin.set(unwritten.origin_for(thread.site._replace(call=name or ""), address, local))


@frameworks.entry
def vgpuAddUnwritten(thread: Thread, address: Pointer, size: Size, bits: Pointer, origin: UInt) -> None:
    unwritten, local = _find(thread, address, size)
    unwritten.add_bits(local, thread.client.read(bits, size), origin)


@frameworks.entry
def vgpuUnwrittenDecidedAnswer(thread: Thread, name: Text, origin: UInt) -> None:
    """An operator has given the host a number that depends on unwritten memory."""
    if unwritten := thread.system.unwritten:
        unwritten.decided_answer(thread.site._replace(call=name or ""), origin)
