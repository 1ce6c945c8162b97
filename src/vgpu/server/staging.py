"""Large copies to and from pageable memory.

The kernel's copy between processes pins every page, and reaches half the speed of memcpy. So the program's thread
and ours each copy one side, at once, through a shared ring that stays in the cache. shim/copy/copy.c is their loop.
"""

from __future__ import annotations

import ctypes
import mmap
import threading
from collections.abc import Callable
from typing import Protocol

from vgpu.device.memory.address_space import MAP_FAILED, Backing
from vgpu.server.channel import Channel
from vgpu.server.protocol import COPY_LIBRARY, Order

CAPACITY = 2 << 20
SMALLEST_COPY = 2 << 20
_HEADER = 4096  # holds the ring's counters


class Program(Protocol):
    def symbol(self, name: str, library: str, /) -> int: ...

    def call(self, name: str, *arguments: int) -> int: ...

    def send_descriptor(self, descriptor: int) -> int: ...


class Staging:
    def __init__(self, client: Program) -> None:
        self._client = client
        self._lock = threading.Lock()
        self._remote = self._their_pump = 0

    def _open(self) -> bool:
        try:
            pump = ctypes.CDLL(COPY_LIBRARY).vgpu_pump
        except OSError:  # the program has changed LD_LIBRARY_PATH
            return False
        pump.argtypes = (ctypes.c_uint64,) * 5
        self._our_pump: Callable[..., object] = pump
        self._their_pump = self._client.symbol("vgpu_pump", COPY_LIBRARY)
        if not self._their_pump:
            return False
        backing = Backing(_HEADER + CAPACITY)
        self._ring = mmap.mmap(backing.descriptor, backing.size)
        theirs = self._client.send_descriptor(backing.descriptor)
        backing.close()
        remote = self._client.call(
            "mmap", 0, backing.size, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED, theirs, 0
        )
        self._client.call("close", theirs)
        if remote != MAP_FAILED:
            self._local, self._remote = ctypes.addressof(ctypes.c_char.from_buffer(self._ring)), remote
        return remote != MAP_FAILED

    def copy(self, channel: Channel, local: int, remote: int, size: int, outward: bool) -> bool:
        """`channel` is that of the thread whose call is in progress. False, with nothing done, if the ring is busy."""
        if not self._lock.acquire(blocking=False):
            return False
        try:
            if not self._remote and not self._open():
                return False
            ctypes.memset(self._local, 0, _HEADER)
            channel.send_order(Order.CALL, self._their_pump, self._remote, CAPACITY, remote, size, not outward)
            self._our_pump(self._local, CAPACITY, local, size, outward)
            channel.receive_result()
            return True
        finally:
            self._lock.release()
