"""The pools that a program declares through NVTX's memory extension. `shim/c/nvtx.c` passes the calls on.

NVTX calls a pool a heap and a piece a region. The handle of either is its address.
"""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Iterator
from ctypes import c_uint32, c_uint64

from vgpu.device.memory.pieces import Arena, Pieces
from vgpu.server.library import internal
from vgpu.server.thread import Thread
from vgpu.server.types import Pointer, Ref

_SUB_ALLOCATOR, _VIRTUAL_ADDRESS = 1, 1
_NO_HANDLE = (1 << 64) - 1
_RANGE, _WORD = struct.Struct("<QQ"), struct.Struct("<Q")  # a range is a size and an address
_NOUN = "piece of a pool"


class HeapDescription(ctypes.Structure):
    """The start of nvtxMemHeapDesc_t."""

    _fields_ = (
        ("header", c_uint64), ("usage", c_uint32), ("type", c_uint32), ("range_size", c_uint64), ("range", c_uint64),
    )  # fmt: skip


class Batch(ctypes.Structure):
    """nvtxMemRegionsResizeBatch_t, of ranges, and nvtxMemRegionsUnregisterBatch_t, of addresses or handles."""

    _fields_ = (
        ("header", c_uint32), ("type", c_uint32), ("count", c_uint64), ("stride", c_uint64), ("elements", c_uint64),
    )  # fmt: skip


class NewBatch(ctypes.Structure):
    """nvtxMemRegionsRegisterBatch_t."""

    _fields_ = (
        ("header", c_uint32), ("type", c_uint32), ("heap", c_uint64), ("count", c_uint64), ("stride", c_uint64),
        ("elements", c_uint64), ("handles", c_uint64),
    )  # fmt: skip


def _pieces(thread: Thread) -> Pieces | None:
    system = thread.session.started
    return system.memory.pieces if system else None


def _open_heap(thread: Thread, address: int) -> Arena | None:
    pieces = _pieces(thread)
    arena = pieces.arena_at(address) if pieces else None
    return arena if arena and arena.is_open_heap else None


def _elements(thread: Thread, batch: Batch | NewBatch, layout: struct.Struct) -> Iterator[tuple[int, ...]]:
    stride = max(batch.stride, layout.size)
    for index in range(batch.count):
        yield layout.unpack(thread.client.read(batch.elements + index * stride, layout.size))


def _declare(thread: Thread, address: int, size: int) -> None:
    if _open_heap(thread, address):
        system = thread.session.system
        if size:
            system.memory.pieces.allocate(address, size, _NOUN, thread.site, bool(system.captures))
        else:
            system.memory.pieces.free(address, thread.site)


@internal.entry(traced=True)
def nvtxMemHeapRegister(thread: Thread, description: Ref[HeapDescription]) -> Pointer:
    heap, pieces = description.get(), _pieces(thread)
    if not pieces or heap.type != _VIRTUAL_ADDRESS:
        return _NO_HANDLE
    size, address = _RANGE.unpack(thread.client.read(heap.range, _RANGE.size))
    # Some calls name a region by its address alone, so a heap inside another ends the checks of the outer one.
    pieces.close_heaps(address, size, thread.site)
    return address if heap.usage == _SUB_ALLOCATOR and pieces.open_heap(address, size) else _NO_HANDLE


@internal.entry(traced=True)
def nvtxMemHeapUnregister(thread: Thread, heap: Pointer) -> None:
    if (arena := _open_heap(thread, heap)) and arena.address == heap:
        thread.session.system.memory.pieces.close_heaps(heap, arena.size, thread.site)


@internal.entry(traced=True)
def nvtxMemHeapReset(thread: Thread, heap: Pointer) -> None:
    if (arena := _open_heap(thread, heap)) and arena.address == heap:
        thread.session.system.memory.pieces.free_all(arena, thread.site)


@internal.entry(traced=True)
def nvtxMemRegionsRegister(thread: Thread, description: Ref[NewBatch]) -> None:
    batch = description.get()
    for index, (size, address) in enumerate(_elements(thread, batch, _RANGE) if batch.type == _VIRTUAL_ADDRESS else ()):
        if size:
            _declare(thread, address, size)
        if batch.handles:
            thread.client.write(batch.handles + index * _WORD.size, _WORD.pack(address if size else _NO_HANDLE))


@internal.entry(traced=True)
def nvtxMemRegionsResize(thread: Thread, description: Ref[Batch]) -> None:
    batch = description.get()
    for size, address in _elements(thread, batch, _RANGE) if batch.type == _VIRTUAL_ADDRESS else ():
        _declare(thread, address, size)


@internal.entry(traced=True)
def nvtxMemRegionsUnregister(thread: Thread, description: Ref[Batch]) -> None:
    for (address,) in _elements(thread, description.get(), _WORD):
        _declare(thread, address, 0)
