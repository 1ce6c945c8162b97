"""Allocating memory, and asking about pointers."""

import enum
import functools
import struct
from typing import Annotated

from vgpu.alignment import align_up
from vgpu.api.cuda import memory, pools
from vgpu.api.cuda.driver.abi import AllocationProperties, MemoryType
from vgpu.api.cuda.driver.contexts import context_handle
from vgpu.api.cuda.driver.library import driver
from vgpu.api.cuda.padding import allocate_padded
from vgpu.device.memory import GRANTED_KINDS, HOST_KINDS, HOST_VISIBLE_KINDS, Allocation, Kind
from vgpu.device.memory.virtual_memory import NO_ACCESS, READ, READ_WRITE
from vgpu.device.sizes import HUGE_PAGE
from vgpu.device.status import DeviceError, Status, require
from vgpu.errors import Unsupported
from vgpu.server.accepted import Choice
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Pointer, Ref, Size, UInt

driver.share(memory.cudaMemGetInfo, "cuMemGetInfo_v2")
driver.share(memory.cudaFree, "cuMemFree_v2")
driver.share(memory.cudaMallocHost, "cuMemAllocHost_v2")
driver.share(memory.cudaHostAlloc, "cuMemHostAlloc")
driver.share(memory.cudaFreeHost, "cuMemFreeHost")
driver.share(memory.cudaHostRegister, "cuMemHostRegister", "cuMemHostRegister_v2")
driver.share(memory.cudaHostUnregister, "cuMemHostUnregister")
driver.share(memory.cudaHostGetDevicePointer, "cuMemHostGetDevicePointer_v2")
driver.share(memory.cudaHostGetFlags, "cuMemHostGetFlags")
driver.share(pools.cudaMallocAsync, "cuMemAllocAsync")
driver.share(pools.cudaMallocFromPoolAsync, "cuMemAllocFromPoolAsync")
driver.share(pools.cudaFreeAsync, "cuMemFreeAsync")
driver.share(pools.cudaDeviceGetDefaultMemPool, "cuDeviceGetDefaultMemPool")
driver.share(pools.cudaDeviceGetMemPool, "cuDeviceGetMemPool")
driver.share(pools.cudaDeviceSetMemPool, "cuDeviceSetMemPool")
driver.share(pools.cudaMemGetDefaultMemPool, "cuMemGetDefaultMemPool")
driver.share(pools.cudaMemGetMemPool, "cuMemGetMemPool")
driver.share(pools.cudaMemSetMemPool, "cuMemSetMemPool")
driver.share(pools.cudaMemPoolCreate, "cuMemPoolCreate")
driver.share(pools.cudaMemPoolDestroy, "cuMemPoolDestroy")
driver.share(pools.cudaMemPoolTrimTo, "cuMemPoolTrimTo")
driver.share(pools.cudaMemPoolGetAttribute, "cuMemPoolGetAttribute")
driver.share(pools.cudaMemPoolSetAttribute, "cuMemPoolSetAttribute")
driver.share(pools.cudaMemPoolGetAccess, "cuMemPoolGetAccess")
driver.share(pools.cudaMemPoolSetAccess, "cuMemPoolSetAccess")


@driver.entry(traced=True)
def cuMemAlloc_v2(thread: Thread, pointer: memory.Cleared, size: Size) -> None:
    allocate = functools.partial(memory.allocate, thread, Kind.DEVICE)
    pointer.set(allocate_padded(thread, size, allocate, thread.default_stream.perform))
    require(size, "the size is 0")


@driver.entry(traced=True)
def cuMemAllocManaged(thread: Thread, pointer: memory.Cleared, size: Size, flags: memory.Attachment) -> None:
    memory.cudaMallocManaged(thread, pointer, size, flags)
    require(size, "the size is 0")


@driver.entry(traced=True)
def cuMemAllocPitch_v2(
    thread: Thread, pointer: memory.Cleared, pitch: memory.Cleared, width: Size, height: Size, element: UInt
) -> None:
    require(width and height and element in (4, 8, 16), "a size is 0, or the elements are not of 4, 8 or 16 bytes")
    memory.cudaMallocPitch(thread, pointer, pitch, width, height)


@driver.entry
def cuMemGetAddressRange_v2(thread: Thread, start: Ref[Pointer], size: Ref[Size], pointer: Pointer) -> None:
    found = thread.context.system.memory.find(pointer)
    if not found:
        raise DeviceError(Status.NOT_FOUND, "the pointer is not in an allocation")
    start.set_if_given(found.address)
    size.set_if_given(found.size)


class Attribute(enum.IntEnum):
    CONTEXT = 1
    MEMORY_TYPE = 2
    DEVICE_POINTER = 3
    HOST_POINTER = 4
    P2P_TOKENS = 5
    SYNC_MEMOPS = 6
    BUFFER_ID = 7
    IS_MANAGED = 8
    DEVICE_ORDINAL = 9
    IS_LEGACY_CUDA_IPC_CAPABLE = 10
    RANGE_START_ADDR = 11
    RANGE_SIZE = 12
    MAPPED = 13
    ALLOWED_HANDLE_TYPES = 14
    IS_GPU_DIRECT_RDMA_CAPABLE = 15
    ACCESS_FLAGS = 16
    MEMPOOL_HANDLE = 17
    MAPPING_SIZE = 18
    MAPPING_BASE_ADDR = 19
    MEMORY_BLOCK_ID = 20
    IS_HW_DECOMPRESS_CAPABLE = 21


ATTRIBUTE = Choice("attribute of a pointer", {int(each): each for each in Attribute})
Which = Annotated[Attribute, ATTRIBUTE]
_WIDE = (
    *(Attribute.CONTEXT, Attribute.DEVICE_POINTER, Attribute.HOST_POINTER, Attribute.BUFFER_ID),
    *(Attribute.RANGE_START_ADDR, Attribute.RANGE_SIZE, Attribute.ALLOWED_HANDLE_TYPES, Attribute.MEMPOOL_HANDLE),
    *(Attribute.MAPPING_SIZE, Attribute.MAPPING_BASE_ADDR, Attribute.MEMORY_BLOCK_ID),
)
_OF_UNKNOWN_POINTER = {Attribute.DEVICE_ORDINAL: memory.NO_DEVICE}


def _attributes(thread: Thread, found: Allocation, pointer: int) -> dict[Attribute, int]:
    """Those that are left out are 0."""
    gpu = thread.current.gpu if thread.current else found.context.gpu
    visible, plain = found.is_visible_to(gpu), found.kind is Kind.DEVICE and not found.pool
    access = READ_WRITE if found.is_writable_by(gpu) else READ
    span, handle_types = (found.address, found.size), 0
    if found.kind is Kind.MAPPED and (reserved := thread.system.virtual_memory.reservation_of(pointer)):
        description = thread.system.virtual_memory.mapping_at(pointer).physical.description
        span, handle_types = reserved, AllocationProperties.from_buffer_copy(description).requestedHandleTypes
    return {
        Attribute.CONTEXT: 0 if found.pool or found.kind in GRANTED_KINDS else context_handle(thread, found.context),
        Attribute.MEMORY_TYPE: MemoryType.HOST if found.on_host else MemoryType.DEVICE,
        Attribute.DEVICE_POINTER: pointer if visible else 0,
        Attribute.HOST_POINTER: pointer if found.kind in HOST_VISIBLE_KINDS else 0,
        Attribute.SYNC_MEMOPS: found.synchronous,
        Attribute.BUFFER_ID: found.serial,
        Attribute.IS_MANAGED: found.kind is Kind.MANAGED,
        Attribute.DEVICE_ORDINAL: found.context.gpu.ordinal,
        Attribute.IS_LEGACY_CUDA_IPC_CAPABLE: plain,
        Attribute.IS_GPU_DIRECT_RDMA_CAPABLE: plain,
        Attribute.IS_HW_DECOMPRESS_CAPABLE: plain,
        Attribute.RANGE_START_ADDR: span[0],
        Attribute.RANGE_SIZE: span[1],
        Attribute.MAPPED: True,
        Attribute.ALLOWED_HANDLE_TYPES: handle_types,
        Attribute.ACCESS_FLAGS: access if visible or found.kind in HOST_KINDS else NO_ACCESS,
        Attribute.MEMPOOL_HANDLE: pools.pool_handle(thread, found.pool) if found.pool else 0,
        Attribute.MAPPING_SIZE: align_up(found.size, HUGE_PAGE),
        Attribute.MAPPING_BASE_ADDR: found.address,
        Attribute.MEMORY_BLOCK_ID: found.serial,
    }


def _write(thread: Thread, address: int, attribute: Attribute, values: dict[Attribute, int]) -> None:
    if attribute is Attribute.P2P_TOKENS:
        require(values.get(Attribute.MEMORY_TYPE) == MemoryType.DEVICE, "only device memory has such tokens")
        raise Unsupported("the tokens for GPUDirect's kernel interface are not supported.")
    thread.client.write(address, struct.pack("<Q" if attribute in _WIDE else "<i", values.get(attribute, 0)))


def _known(thread: Thread, pointer: int) -> Allocation:
    if found := memory.described_by(thread, pointer):
        return found
    raise DeviceError(Status.INVALID_VALUE, "the pointer is not in an allocation")


@driver.entry
def cuPointerGetAttribute(thread: Thread, value: Pointer, attribute: Which, pointer: Pointer) -> None:
    values = _attributes(thread, _known(thread, pointer), pointer)
    _write(thread, value, attribute, values)
    if attribute in (Attribute.DEVICE_POINTER, Attribute.HOST_POINTER):
        require(values[attribute], "the memory has no address there")


@driver.entry
def cuPointerGetAttributes(
    thread: Thread, count: UInt, attributes: Ref[Int], places: Ref[Pointer], pointer: Pointer
) -> None:
    found = memory.described_by(thread, pointer)
    values = _attributes(thread, found, pointer) if found else {**_OF_UNKNOWN_POINTER, Attribute.HOST_POINTER: pointer}
    for attribute, place in zip(attributes.get_many(count), places.get_many(count), strict=True):
        if found or attribute not in (Attribute.RANGE_START_ADDR, Attribute.RANGE_SIZE):
            _write(thread, place, ATTRIBUTE(thread, attribute), values)


@driver.entry
def cuPointerSetAttribute(thread: Thread, value: Ref[UInt], attribute: Which, pointer: Pointer) -> None:
    require(attribute == Attribute.SYNC_MEMOPS, "that attribute cannot be set")
    found = _known(thread, pointer)
    require(found.kind is not Kind.MAPPED, "a mapping does not have that attribute", Status.NOT_SUPPORTED)
    found.synchronous = bool(value.get())
