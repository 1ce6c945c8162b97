"""Sharing memory, pools and events with other processes."""

import os
import struct
from typing import Annotated

from vgpu.api.cuda.abi import IpcHandle
from vgpu.api.cuda.choices import NoFlags
from vgpu.api.cuda.events import event_handle
from vgpu.api.cuda.locations import FABRIC, FILE_DESCRIPTOR, WIN32_KMT, HandleType, require_descriptor
from vgpu.api.cuda.pools import PoolHandle, pool_handle
from vgpu.api.cuda.runtime import runtime
from vgpu.device.status import DeviceError, Status, require
from vgpu.device.work import interprocess
from vgpu.device.work.interprocess import SharedEvent
from vgpu.errors import Unsupported
from vgpu.memfd import memfd_create
from vgpu.server.accepted import Flags
from vgpu.server.handles import EventHandle
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref

OpenFlags = Annotated[int, Flags("flags", {1: "cudaIpcMemLazyEnablePeerAccess"}, others_ignored=True)]
POOL_TAG = b"vgpupool1"
POOL_FILE = struct.Struct("<9siQ")  # the tag, the machine's index of the GPU, the pool's identity


@runtime.entry
def cudaIpcGetMemHandle(thread: Thread, handle: Out[IpcHandle], pointer: Pointer) -> None:
    handle.set(IpcHandle.from_buffer_copy(interprocess.export_memory(thread.context, pointer)))


@runtime.entry(traced=True)
def cudaIpcOpenMemHandle(thread: Thread, pointer: Out[Pointer], handle: IpcHandle, flags: OpenFlags) -> None:
    require(flags, "the flag for peer access must be given")
    pointer.set(interprocess.import_memory(thread.context, thread.site, bytes(handle)).address)


@runtime.entry(traced=True)
def cudaIpcCloseMemHandle(thread: Thread, pointer: Pointer) -> None:
    interprocess.close_memory(thread.context, thread.site, pointer)


@runtime.entry
def cudaIpcGetEventHandle(thread: Thread, handle: Out[IpcHandle], event: EventHandle) -> None:
    if not isinstance(event, SharedEvent):
        raise DeviceError(Status.INVALID_HANDLE, "the event was not made for use between processes")
    handle.set(IpcHandle.from_buffer_copy(event.export()))


@runtime.entry
def cudaIpcOpenEventHandle(thread: Thread, event: Out[Pointer], handle: IpcHandle) -> None:
    event.set(event_handle(thread, SharedEvent.open(thread.context, bytes(handle))))


@runtime.entry
def cudaMemPoolExportToShareableHandle(
    thread: Thread, exported: Out[Int], pool: PoolHandle, kind: HandleType, flags: NoFlags
) -> None:
    """Each allocation is shared on its own, so the descriptor only names the pool."""
    if kind == FABRIC and pool.wants_fabric:
        raise Unsupported("a pool can be shared only through a file descriptor.")
    require(kind == FILE_DESCRIPTOR and pool.identity, "the pool was not made to be shared through such a handle")
    pool.exported = True
    with open(memfd_create("vgpu-pool"), "wb", buffering=0) as file:
        file.write(POOL_FILE.pack(POOL_TAG, pool.gpu.index, pool.identity))
        exported.set(thread.client.send_descriptor(file.fileno()))


@runtime.entry
def cudaMemPoolImportFromShareableHandle(
    thread: Thread, pool: Out[Pointer], descriptor: Pointer, kind: HandleType, flags: NoFlags
) -> None:
    require(kind != WIN32_KMT, "a pool has no such handle")
    require_descriptor(kind)
    with open(thread.client.receive_descriptor(descriptor & 0xFFFFFFFF), "rb") as file:
        content = os.pread(file.fileno(), POOL_FILE.size, 0) if file.seekable() else b""
    tag, index, identity = POOL_FILE.unpack(content.ljust(POOL_FILE.size))
    gpu = next((gpu for gpu in thread.system.gpus if (tag, index) == (POOL_TAG, gpu.index)), None)
    if not gpu:
        raise DeviceError(Status.UNKNOWN, "the descriptor is not that of a pool on a visible GPU")
    made = thread.system.pools.create(gpu, identity=identity)
    made.imported = True
    pool.set(pool_handle(thread, made))


@runtime.entry
def cudaMemPoolExportPointer(thread: Thread, handle: Out[IpcHandle], pointer: Pointer) -> None:
    handle.set(IpcHandle.from_buffer_copy(interprocess.export_memory(thread.context, pointer, True)))


@runtime.entry(traced=True)
def cudaMemPoolImportPointer(thread: Thread, pointer: Out[Pointer], pool: PoolHandle, handle: Ref[IpcHandle]) -> None:
    require(pool.identity, "the pool is not a shared one")
    thread.system.primaries[pool.gpu].activate()
    allocation = interprocess.import_memory(
        thread.system.primaries[pool.gpu], thread.site, bytes(handle.get()), pool.identity
    )
    if not allocation.pool:
        thread.system.pools.adopt(pool, allocation)
    pointer.set(allocation.address)
