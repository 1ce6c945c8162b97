"""Allocating and freeing, and asking about pointers."""

from typing import Annotated

from vgpu.alignment import align_up
from vgpu.api.cuda.abi import Extent3D, PitchedPointer, PointerAttributes
from vgpu.api.cuda.capturing import guard_unsafe_call
from vgpu.api.cuda.choices import NoFlags
from vgpu.api.cuda.runtime import runtime
from vgpu.device.memory import HOST_KINDS, Allocation, Kind
from vgpu.device.status import DeviceError, Status, require
from vgpu.device.work import frees
from vgpu.server.accepted import Choice, Flags, numbers
from vgpu.server.registry import VariableHandle
from vgpu.server.thread import Thread
from vgpu.server.types import Out, Pointer, Ref, Size, UInt, handle

PITCH_ALIGNMENT = 512
ATTACH_GLOBAL, ATTACH_HOST = 1, 2
HOST_MAPPED, REGISTER_IO, REGISTER_READ_ONLY = 2, 4, 8
UNREGISTERED, HOST, DEVICE, MANAGED = range(4)
NO_DEVICE = -2

HOST_FLAGS = Flags("flags of pinned memory", {1: "Portable", HOST_MAPPED: "Mapped", 4: "WriteCombined"})
HostFlags = Annotated[int, HOST_FLAGS]
_REGISTER_FLAGS = {1: "Portable", HOST_MAPPED: "Mapped", REGISTER_IO: "IoMemory", REGISTER_READ_ONLY: "ReadOnly"}
RegisterFlags = Annotated[int, Flags("registration flags", _REGISTER_FLAGS)]
# Any other number is refused once there is something to allocate.
Attachment = Annotated[int, Choice("attachment", numbers([0, ATTACH_GLOBAL, ATTACH_HOST]), otherwise=0)]


def _clear(thread: Thread, address: int) -> Ref[int]:
    require(address, "a pointer for a result is null")
    result = thread.reference(Pointer, address)
    result.set(0)
    return result


Cleared = Annotated[Ref[int], handle(_clear)]  # a pointer or a size, which a failure leaves at 0


def allocate(thread: Thread, kind: Kind, size: int, flags: int = 0) -> int:
    context = thread.context
    return thread.system.memory.allocate(kind, size, context, thread.site, flags).address if size else 0


@runtime.entry(traced=True)
def cudaMalloc(thread: Thread, pointer: Cleared, size: Size) -> None:
    pointer.set(allocate(thread, Kind.DEVICE, size))


@runtime.entry(traced=True)
def cudaMallocPitch(thread: Thread, pointer: Cleared, pitch: Cleared, width: Size, height: Size) -> None:
    row = align_up(width, PITCH_ALIGNMENT) if height else 0
    require(row * height < 1 << 64, "the size overflows")
    pointer.set(allocate(thread, Kind.DEVICE, row * height))
    pitch.set(row)


@runtime.entry(traced=True)
def cudaMalloc3D(thread: Thread, pointer: Out[PitchedPointer], extent: Extent3D) -> None:
    rows = extent.height * extent.depth
    pitch = align_up(extent.width, PITCH_ALIGNMENT) if rows else 0
    pointer.set(
        PitchedPointer(
            ptr=allocate(thread, Kind.DEVICE, pitch * rows), pitch=pitch, xsize=extent.width, ysize=extent.height
        )
    )


@runtime.entry(traced=True)
def cudaMallocManaged(thread: Thread, pointer: Cleared, size: Size, flags: Attachment) -> None:
    require(flags or not size, "the flags are not valid")
    pointer.set(allocate(thread, Kind.MANAGED, size, flags))


@runtime.entry(traced=True)
def cudaHostAlloc(thread: Thread, pointer: Cleared, size: Size, flags: HostFlags) -> None:
    pointer.set(allocate(thread, Kind.PINNED, size, flags))


@runtime.entry(traced=True)
def cudaMallocHost(thread: Thread, pointer: Cleared, size: Size) -> None:
    pointer.set(allocate(thread, Kind.PINNED, size))


@runtime.entry(traced=True)
def cudaFree(thread: Thread, pointer: Pointer) -> None:
    guard_unsafe_call(thread)  # even for null
    frees.free(thread.context, thread.site, pointer)


@runtime.entry(traced=True)
def cudaFreeHost(thread: Thread, pointer: Pointer) -> None:
    frees.free(thread.context, thread.site, pointer, (Kind.PINNED,))


@runtime.entry(traced=True)
def cudaHostRegister(thread: Thread, pointer: Pointer, size: Size, flags: RegisterFlags) -> None:
    require(not flags & REGISTER_IO, "the memory is not that of another device")
    writable = not flags & REGISTER_READ_ONLY
    thread.system.registrations.register(
        thread.context, thread.site, pointer, size, flags & ~REGISTER_READ_ONLY, writable
    )


@runtime.entry(traced=True)
def cudaHostUnregister(thread: Thread, pointer: Pointer) -> None:
    context, found = thread.context, thread.system.memory.find(pointer)
    require(pointer, "the pointer is null")
    if not found:
        raise DeviceError(Status.NOT_REGISTERED, "the pointer is not in registered memory")
    require(found.kind is Kind.REGISTERED and found.address == pointer, "that is not the start of a registered range")
    frees.free(context, thread.site, pointer, (Kind.REGISTERED,))


def _host_allocation(thread: Thread, pointer: int) -> Allocation:
    found = thread.context.system.memory.find(pointer)
    if not found or found.kind not in HOST_KINDS:
        raise DeviceError(Status.INVALID_VALUE, "the pointer is not in pinned or registered memory")
    return found


@runtime.entry
def cudaHostGetDevicePointer(thread: Thread, device_pointer: Cleared, pointer: Pointer, flags: NoFlags) -> None:
    _host_allocation(thread, pointer)
    device_pointer.set(pointer)


@runtime.entry
def cudaHostGetFlags(thread: Thread, flags: Out[UInt], pointer: Pointer) -> None:
    found = thread.context.system.memory.find(pointer)
    managed = found and found.kind is Kind.MANAGED
    flags.set(HOST_MAPPED if managed else _host_allocation(thread, pointer).flags | HOST_MAPPED)


def described_by(thread: Thread, pointer: int) -> Allocation | None:
    """A mapping has attributes even before any GPU may use it."""
    return thread.system.memory.find(pointer) or thread.system.virtual_memory.allocation_at(pointer)


@runtime.entry
def cudaPointerGetAttributes(thread: Thread, attributes: Out[PointerAttributes], pointer: Pointer) -> None:
    gpu, found = thread.gpu, described_by(thread, pointer)
    if not found:
        return attributes.set(
            PointerAttributes(type=UNREGISTERED, device=NO_DEVICE, devicePointer=0, hostPointer=pointer)
        )
    kind = MANAGED if found.kind is Kind.MANAGED else HOST if found.on_host else DEVICE
    on_device = pointer if found.is_visible_to(gpu) else 0
    attributes.set(
        PointerAttributes(
            type=kind,
            device=found.context.gpu.ordinal,
            devicePointer=on_device,
            hostPointer=0 if kind == DEVICE else pointer,
        )
    )


@runtime.entry
def cudaMemGetInfo(thread: Thread, free: Ref[Size], total: Ref[Size]) -> None:
    gpu = thread.context.gpu
    free.set_if_given(gpu.free_bytes)
    total.set_if_given(gpu.profile.memory_bytes)


@runtime.entry
def cudaGetSymbolAddress(thread: Thread, pointer: Out[Pointer], variable: VariableHandle) -> None:
    pointer.set(variable.address)


@runtime.entry
def cudaGetSymbolSize(thread: Thread, size: Out[Size], variable: VariableHandle) -> None:
    size.set(variable.size)
