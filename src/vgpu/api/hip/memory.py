"""Allocating, freeing, copying and filling, and asking about pointers."""

from typing import Annotated

from vgpu.api.cuda import batches, copies, fills, memory
from vgpu.api.cuda.abi import Direction
from vgpu.api.cuda.copies import Way
from vgpu.api.cuda.runtime import runtime
from vgpu.api.cuda.waiting import Queue, pair
from vgpu.api.hip.abi import PointerAttributes
from vgpu.api.hip.library import hip, version_of
from vgpu.device.memory import HOST_KINDS, Allocation, Kind
from vgpu.device.status import DeviceError, Status, require
from vgpu.device.work import frees
from vgpu.server.accepted import Choice, Flags, numbers
from vgpu.server.handles import StreamHandle
from vgpu.server.thread import Thread
from vgpu.server.types import Out, Pointer, Size, UInt

COHERENT, NON_COHERENT = 1 << 30, 1 << 31
SIGNAL_MEMORY = 2

# Host and GPUs are always coherent here, so none of these changes anything.
_HOST_FLAGS = {1 << 28: "Uncached", 1 << 29: "NumaUser", COHERENT: "Coherent", NON_COHERENT: "NonCoherent"}
HostFlags = Annotated[int, Flags("flags of pinned memory", {**memory.HOST_FLAGS.modelled, **_HOST_FLAGS})]
_REGISTER_FLAGS = {1: "Portable", 2: "Mapped", 8: "CoarseGrained"}  # in CUDA, 8 makes the memory read-only
RegisterFlags = Annotated[int, Flags("registration flags", _REGISTER_FLAGS, {4: "hipHostRegisterIoMemory"})]
DeviceMemory = Annotated[int, Choice("kind of device memory", numbers(range(5)))]

hip.share(memory.cudaMalloc, "hipMalloc")
hip.share(memory.cudaMallocPitch, "hipMallocPitch", "hipMemAllocPitch")
hip.share(memory.cudaMalloc3D, "hipMalloc3D")
hip.share(memory.cudaMallocManaged, "hipMallocManaged")
hip.share(memory.cudaMallocHost, "hipMallocHost", "hipMemAllocHost")
hip.share(memory.cudaFreeHost, "hipFreeHost", "hipHostFree")
hip.share(memory.cudaHostUnregister, "hipHostUnregister")
hip.share(memory.cudaHostGetDevicePointer, "hipHostGetDevicePointer")
hip.share(memory.cudaMemGetInfo, "hipMemGetInfo")
hip.share(memory.cudaGetSymbolAddress, "hipGetSymbolAddress")
hip.share(memory.cudaGetSymbolSize, "hipGetSymbolSize")
hip.share(runtime.function_of("cudaMemcpyPeer"), "hipMemcpyPeer")
hip.share(copies.peer_copy, "hipMemcpyPeerAsync")
hip.share(runtime.function_of("cudaMemcpyToSymbol"), "hipMemcpyToSymbol")
hip.share(copies.copy_to_symbol, "hipMemcpyToSymbolAsync")
hip.share(runtime.function_of("cudaMemcpyFromSymbol"), "hipMemcpyFromSymbol")
hip.share(copies.copy_from_symbol, "hipMemcpyFromSymbolAsync")
hip.share(runtime.function_of("cudaMemcpy2D"), "hipMemcpy2D")
hip.share(copies.copy_rows, "hipMemcpy2DAsync")
hip.share(runtime.function_of("cudaMemcpy3D"), "hipMemcpy3D")
hip.share(copies.copy_box, "hipMemcpy3DAsync")
hip.share(runtime.function_of("cudaMemcpy3DPeer"), "hipMemcpy3DPeer")
hip.share(copies.peer_copy_box, "hipMemcpy3DPeerAsync")
hip.share(batches.batch_with_index, "hipMemcpyBatchAsync")
hip.share(batches.box_batch_with_index, "hipMemcpy3DBatchAsync")
hip.share(runtime.function_of("cudaMemset"), "hipMemset")
hip.share(runtime.function_of("cudaMemsetAsync"), "hipMemsetAsync")
hip.share(runtime.function_of("cudaMemset2D"), "hipMemset2D")
hip.share(runtime.function_of("cudaMemset2DAsync"), "hipMemset2DAsync")
hip.share(runtime.function_of("cudaMemset3D"), "hipMemset3D")
hip.share(fills.fill_box, "hipMemset3DAsync")


@hip.entry("hipHostMalloc", "hipHostAlloc", traced=True)
def hipHostMalloc(thread: Thread, pointer: Out[Pointer], size: Size, flags: HostFlags) -> None:
    require(not (flags & COHERENT and flags & NON_COHERENT), "memory cannot be both coherent and not")
    pointer.set(memory.allocate(thread, Kind.PINNED, size, flags))


@hip.entry(traced=True)
def hipExtMallocWithFlags(thread: Thread, pointer: Out[Pointer], size: Size, flags: DeviceMemory) -> None:
    require(flags != SIGNAL_MEMORY or size == 8, "a signal has 8 bytes")
    pointer.set(memory.allocate(thread, Kind.PINNED if flags == SIGNAL_MEMORY else Kind.DEVICE, size, flags))


@hip.entry(traced=True)
def hipHostRegister(thread: Thread, pointer: Pointer, size: Size, flags: RegisterFlags) -> None:
    thread.system.registrations.register(thread.context, thread.site, pointer, size, flags, writable=True)


@hip.entry(traced=True)
def hipFree(thread: Thread, pointer: Pointer) -> None:
    """It takes pinned memory too."""
    found = thread.system.memory.find(pointer)
    if found and found.kind is Kind.PINNED:
        frees.free(thread.context, thread.site, pointer, (Kind.PINNED,))
    else:
        frees.free(thread.context, thread.site, pointer)


@pair(hip, "hipMemcpy hipMemcpyAsync")
def copy(thread: Thread, destination: Pointer, source: Pointer, size: Size, direction: Way, stream: Queue) -> None:
    """HIP goes by the pointers, whichever direction is named."""
    require(direction != copies.NO_DIRECTION, "there is no such direction", Status.INVALID_DIRECTION)
    copies.copy(thread, destination, source, size, Direction.DEFAULT, stream)


@hip.entry
def hipMemcpyWithStream(
    thread: Thread, destination: Pointer, source: Pointer, size: Size, direction: Way, stream: StreamHandle
) -> None:
    copy(thread, destination, source, size, direction, stream)
    stream.synchronize(thread.site)


def allocation_at(thread: Thread, pointer: int) -> Allocation:
    found = thread.context.system.memory.find(pointer)
    if not found:
        raise DeviceError(Status.INVALID_VALUE, f"{pointer:#x} is not in memory that HIP knows")
    return found


def memory_type(thread: Thread, found: Allocation) -> int:
    """HIP 6 renumbered hipMemoryType, and gave managed memory a number of its own."""
    if version_of(thread) == 5:
        return int(found.kind not in (*HOST_KINDS, Kind.MANAGED))
    return memory.MANAGED if found.kind is Kind.MANAGED else memory.HOST if found.kind in HOST_KINDS else memory.DEVICE


@hip.entry
def hipPointerGetAttributes(thread: Thread, attributes: Out[PointerAttributes], pointer: Pointer) -> None:
    if pointer and not thread.system.memory.find(pointer) and version_of(thread) > 5:
        return attributes.set(PointerAttributes(type=memory.UNREGISTERED, device=memory.NO_DEVICE))
    found = allocation_at(thread, pointer)
    managed = found.kind is Kind.MANAGED
    on_host = pointer if managed or found.kind in HOST_KINDS else 0
    ordinal = found.context.gpu.ordinal
    attributes.set(
        PointerAttributes(
            type=memory_type(thread, found),
            device=ordinal,
            devicePointer=pointer,
            hostPointer=on_host,
            isManaged=managed,
            allocationFlags=found.flags,
        )
    )


@hip.entry
def hipHostGetFlags(thread: Thread, flags: Out[UInt], pointer: Pointer) -> None:
    found = allocation_at(thread, pointer)
    require(found.kind in HOST_KINDS, "the pointer is not in pinned or registered memory")
    flags.set(found.flags)


@hip.entry
def hipMemPtrGetInfo(thread: Thread, pointer: Pointer, size: Out[Size]) -> None:
    size.set(allocation_at(thread, pointer).size)
