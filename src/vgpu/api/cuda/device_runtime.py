"""The runtime calls that kernels make, for dynamic parallelism. Each is a service that `Image.services` offers."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable
from typing import NamedTuple

from vgpu.api.cuda import functions
from vgpu.api.cuda.abi import Copy3D, Direction, FunctionAttributes, PitchedPointer, Position
from vgpu.api.cuda.copies import box, rows
from vgpu.api.cuda.errors import UNRECOGNIZED, statuses
from vgpu.device.context_state import ContextState
from vgpu.device.memory import Kind
from vgpu.device.memory.address_space import view
from vgpu.device.services import calls as services
from vgpu.device.status import DeviceError, Status, require
from vgpu.device.work import kernels
from vgpu.device.work.copies import Copy, Extent, Fill, Region
from vgpu.device.work.kernels import ChildKernel, Shape
from vgpu.device.work.modules import Function
from vgpu.device.work.occupancy import resident_blocks
from vgpu.device.work.streams import Work
from vgpu.engine.launch import HostCall
from vgpu.errors import Unsupported
from vgpu.ir.module import Dim3

_TAIL_LAUNCH, _FIRE_AND_FORGET = 3, 4
_NON_BLOCKING, _DISABLE_TIMING = 1, 2
_WORD = 0xFFFFFFFF
# The header's names, those that the PTX manual gives, and each for per-thread streams
_SPELLINGS = ("__cudaCDP2{}", "__cudaCDP2{}_ptsz", "cuda{}", "cuda{}_ptsz")

SERVICES: dict[str, Callable[[ContextState, HostCall], int]] = {}


class Caller:
    """The thread that makes a call."""

    def __init__(self, context: ContextState, call: HostCall) -> None:
        origin = call.launch.origin
        assert isinstance(origin, kernels.Origin) and origin.child_work
        self.context, self.call, self.work, self.child_work = context, call, origin.work, origin.child_work
        self.site = origin.work.site._replace(from_kernel=True)
        self.identity = call.block, call.thread

    def put(self, address: int, layout: str, value: int) -> None:
        require(address, "a pointer for a result is null")
        self.call.write(address, struct.pack(layout, value))

    def kernel(self, address: int) -> Function:
        module = self.work.function.module
        name = module.image.kernels_by_address.get(address)
        require(name, "the pointer names no kernel", Status.INVALID_FUNCTION)
        return module.function(str(name))

    def check_handle(self, value: int, noun: str) -> None:
        require(self.child_work.handles.get(value) == noun, f"this grid has no such {noun}", Status.INVALID_HANDLE)

    def check_stream(self, stream: int, *, plain: bool = False) -> None:
        require(not plain or stream not in (_TAIL_LAUNCH, _FIRE_AND_FORGET), "events do not work in this stream")
        if stream > _FIRE_AND_FORGET:
            self.check_handle(stream, "stream")

    def submit(self, work: Work, stream: int) -> None:
        self.check_stream(stream)
        self.child_work.add(work, stream == _TAIL_LAUNCH)


Entry = Callable[..., int | None]


def entry(*names: str) -> Callable[[Entry], Entry]:
    """The function takes the caller and as many 64-bit operands as it needs, and fails by raising `DeviceError`."""

    def register(function: Entry) -> Entry:
        def serve(context: ContextState, call: HostCall) -> int:
            caller = Caller(context, call)
            try:
                return function(caller, *call.arguments[: function.__code__.co_argcount - 1]) or 0
            except DeviceError as error:
                caller.child_work.last_errors[caller.identity] = error.status
                return error.status

        SERVICES.update({spelling.format(name): serve for name in names for spelling in _SPELLINGS})
        return function

    return register


class _Planned(NamedTuple):
    kernel: int
    shape: Shape


def _dim3(xy: int, z: int) -> Dim3:
    return xy & _WORD, xy >> 32, z & _WORD


@entry("GetParameterBuffer")
def buffer_of_size(caller: Caller, alignment: int, size: int) -> int:
    return caller.child_work.scratch(size) if size <= 1 << 15 else 0


@entry("GetParameterBufferV2")
def buffer_for_launch(
    caller: Caller, kernel: int, grid: int, grid_z: int, block: int, block_z: int, shared: int
) -> int:
    try:
        address = caller.child_work.scratch(caller.kernel(kernel).signature.parameter_bytes)
    except DeviceError as error:
        caller.child_work.last_errors[caller.identity] = error.status
        return 0
    caller.child_work.buffers[address] = _Planned(kernel, Shape(_dim3(grid, grid_z), _dim3(block, block_z), shared))
    return address


def _launch(caller: Caller, planned: _Planned, buffer: int, stream: int) -> None:
    function, status = caller.kernel(planned.kernel), Status.INVALID_CONFIGURATION
    shape = kernels.fitted(function, planned.shape, status, status)  # a card takes no block size from the kernel here
    parameters = caller.call.read(buffer, function.signature.parameter_bytes)
    caller.submit(ChildKernel(caller.site, function, shape, parameters), stream)


@entry("LaunchDeviceV2")
def launch_planned(caller: Caller, buffer: int, stream: int) -> None:
    planned = caller.child_work.buffers.pop(buffer, None)
    if not isinstance(planned, _Planned):
        raise DeviceError(Status.INVALID_VALUE, "the buffer was not made for a launch, or has been used")
    _launch(caller, planned, buffer, stream)


@entry("LaunchDevice")
def launch(
    caller: Caller, kernel: int, buffer: int, grid: int, grid_z: int, block: int, block_z: int, shared: int, stream: int
) -> None:
    _launch(caller, _Planned(kernel, Shape(_dim3(grid, grid_z), _dim3(block, block_z), shared)), buffer, stream)


@entry("DeviceSynchronize")
def synchronize(caller: Caller) -> None:
    raise Unsupported(
        "it waits for its children, which CUDA 12 removed; launch what follows into cudaStreamTailLaunch."
    )


@entry("GetLastError")
def take_last_error(caller: Caller) -> int:
    return caller.child_work.last_errors.pop(caller.identity, 0)


@entry("PeekAtLastError")
def peek_at_last_error(caller: Caller) -> int:
    return caller.child_work.last_errors.get(caller.identity, 0)


def _text(context: ContextState, text: str) -> int:
    if text not in context.error_texts:
        memory, data = context.system.memory, text.encode() + b"\0"
        allocation = memory.create(Kind.VARIABLE, len(data), context, None)
        allocation.name, allocation.writable = "an error's text", False
        view(allocation.local, len(data))[:] = data
        context.error_texts[text] = memory.add(allocation).address
    return context.error_texts[text]


@entry("GetErrorName")
def error_name(caller: Caller, status: int) -> int:
    return _text(caller.context, statuses().get(status, UNRECOGNIZED)[0])


@entry("GetErrorString")
def error_text(caller: Caller, status: int) -> int:
    return _text(caller.context, statuses().get(status, UNRECOGNIZED)[1])


def _create(caller: Caller, address: int, noun: str) -> None:
    value = next(caller.context.system.kernel_made_handles)
    caller.put(address, "<Q", value)
    caller.child_work.handles[value] = noun


@entry("StreamCreateWithFlags")
def create_stream(caller: Caller, stream: int, flags: int) -> None:
    require(flags <= _NON_BLOCKING, "the flags are not valid")
    _create(caller, stream, "stream")


@entry("EventCreateWithFlags")
def create_event(caller: Caller, event: int, flags: int) -> None:
    require(flags & _DISABLE_TIMING, "a kernel's events cannot take the time")
    _create(caller, event, "event")


@entry("StreamDestroy", "EventDestroy")
def destroy(caller: Caller, value: int) -> None:
    require(caller.child_work.handles.pop(value, None), "this grid has no such stream or event", Status.INVALID_HANDLE)


@entry("EventRecord", "EventRecordWithFlags")
def record_event(caller: Caller, event: int, stream: int) -> None:
    """Children run one by one in the order of their launches, which satisfies every wait."""
    caller.check_stream(stream, plain=True)
    caller.check_handle(event, "event")


@entry("StreamWaitEvent")
def wait_for_event(caller: Caller, stream: int, event: int) -> None:
    record_event(caller, event, stream)


@entry("Malloc")
def allocate(caller: Caller, pointer: int, size: int) -> None:
    address = services.allocate_on_heap(caller.context, caller.call, size)
    require(address or not size, "the device heap is full", Status.OUT_OF_MEMORY)
    caller.put(pointer, "<Q", address)


@entry("Free")
def free(caller: Caller) -> None:
    services.SERVICES["free"](caller.context, caller.call)


def _copy(caller: Caller, to: Region, source: Region, extent: Extent, direction: int, stream: int) -> None:
    within = direction in (Direction.DEVICE_TO_DEVICE, Direction.DEFAULT)
    require(within, "a kernel copies from device to device", Status.INVALID_DIRECTION)
    if extent.size:
        work = Copy.between(caller.context.system, caller.site, to, source, extent)
        require(work.destination.kind and work.source.kind, "a kernel copies only global memory")
        caller.submit(work, stream)


@entry("MemcpyAsync")
def copy(caller: Caller, to: int, source: int, size: int, direction: int, stream: int) -> None:
    _copy(caller, Region(to), Region(source), Extent(size), direction, stream)


@entry("Memcpy2DAsync")
def copy_rows(
    caller: Caller,
    to: int,
    to_pitch: int,
    source: int,
    pitch: int,
    width: int,
    height: int,
    direction: int,
    stream: int,
) -> None:
    regions = rows(to, to_pitch, width, height), rows(source, pitch, width, height)
    _copy(caller, *regions, Extent(width, height), direction, stream)


@entry("Memcpy3DAsync")
def copy_box(caller: Caller, address: int, stream: int) -> None:
    given = Copy3D.from_buffer_copy(caller.call.read(address, ctypes.sizeof(Copy3D)))
    extent = Extent(given.extent.width, given.extent.height, given.extent.depth)
    regions = box(given.dstPtr, given.dstPos, extent), box(given.srcPtr, given.srcPos, extent)
    _copy(caller, *regions, extent, given.kind, stream)


@entry("Memset3DAsync")
def fill_box(
    caller: Caller, to: int, pitch: int, _row_bytes: int, slice_rows: int, value: int, width: int, height: int,
    depth: int, stream: int,
) -> None:  # fmt: skip
    if (extent := Extent(width, height, depth)).size:
        region = box(PitchedPointer(ptr=to, pitch=pitch, xsize=0, ysize=slice_rows), Position(), extent)
        caller.submit(Fill(caller.context.system, caller.site, region, extent, bytes([value & 0xFF])), stream)


@entry("Memset2DAsync")
def fill_rows(caller: Caller, to: int, pitch: int, value: int, width: int, height: int, stream: int) -> None:
    fill_box(caller, to, pitch, width, height, value, width, height, 1, stream)


@entry("MemsetAsync")
def fill(caller: Caller, to: int, value: int, size: int, stream: int) -> None:
    fill_rows(caller, to, 0, value, size, 1, stream)


@entry("GetDevice")
def current_device(caller: Caller, ordinal: int) -> None:
    caller.put(ordinal, "<i", caller.context.system.gpus.index(caller.context.gpu))


@entry("GetDeviceCount")
def device_count(caller: Caller, count: int) -> None:
    caller.put(count, "<i", len(caller.context.system.gpus))


@entry("DeviceGetAttribute")
def device_attribute(caller: Caller, value: int, attribute: int, ordinal: int) -> None:
    attributes = caller.context.system.gpu(ordinal).cuda_attributes
    require(attribute in attributes, f"there is no attribute {attribute}")
    caller.put(value, "<i", attributes[attribute])


@entry("DeviceGetLimit")
def limit(caller: Caller, value: int, which: int) -> None:
    require(which in caller.context.limits, "there is no such limit", Status.UNSUPPORTED_LIMIT)
    caller.put(value, "<Q", caller.context.limits[which])


@entry("DeviceGetCacheConfig")
def cache_preference(caller: Caller, value: int) -> None:
    caller.put(value, "<i", caller.context.cache_preference)


@entry("DeviceGetSharedMemConfig")
def bank_setting(caller: Caller, value: int) -> None:
    caller.put(value, "<i", caller.context.shared_bank_setting)


@entry("RuntimeGetVersion")
def runtime_version(caller: Caller, version: int) -> None:
    caller.put(version, "<i", caller.context.system.settings.cuda_version_number)


@entry("FuncGetAttributes")
def kernel_attributes(caller: Caller, address: int, kernel: int) -> None:
    """Only the fields that every version of the structure has."""
    data = bytes(functions.attributes_of(caller.kernel(kernel)))
    caller.call.write(address, data[: FunctionAttributes.clusterDimMustBeSet.offset])


@entry("OccupancyMaxActiveBlocksPerMultiprocessor", "OccupancyMaxActiveBlocksPerMultiprocessorWithFlags")
def occupancy(caller: Caller, blocks: int, kernel: int, threads: int, shared: int) -> None:
    require(threads, "a block needs threads")
    caller.put(blocks, "<i", resident_blocks(caller.kernel(kernel), threads, shared))
