"""The memory calls that HIP takes from CUDA's driver API, and virtual memory."""

import vgpu.api.cuda.driver.copies  # noqa: F401
from vgpu.api.cuda.choices import NoWideFlags
from vgpu.api.cuda.driver import memory, stream_values, virtual_memory
from vgpu.api.cuda.driver.abi import AllocationProperties
from vgpu.api.cuda.driver.library import driver
from vgpu.api.hip.library import borrow, hip, version_of
from vgpu.api.hip.memory import allocation_at, memory_type
from vgpu.device.status import require
from vgpu.errors import Unsupported
from vgpu.server.handles import StreamHandle
from vgpu.server.thread import Thread
from vgpu.server.types import Out, Pointer, Ref, Size, UInt, ULong

borrow(
    """
    MemcpyHtoD=MemcpyHtoD_v2 MemcpyDtoH=MemcpyDtoH_v2 MemcpyDtoD=MemcpyDtoD_v2 MemcpyHtoDAsync=MemcpyHtoDAsync_v2
    MemcpyDtoHAsync=MemcpyDtoHAsync_v2 MemcpyDtoDAsync=MemcpyDtoDAsync_v2 MemsetD8=MemsetD8_v2 MemsetD16=MemsetD16_v2
    MemsetD32=MemsetD32_v2 MemsetD8Async MemsetD16Async MemsetD32Async MemGetAddressRange=MemGetAddressRange_v2
    PointerSetAttribute MemAddressReserve MemAddressFree MemRelease MemRetainAllocationHandle MemMap MemUnmap
    MemSetAccess MemGetAccess MemExportToShareableHandle MemImportFromShareableHandle
    MemGetAllocationPropertiesFromHandle
    StreamWriteValue32=StreamWriteValue32_v2 StreamWriteValue64=StreamWriteValue64_v2
    """,
    driver,
)


@hip.entry
def hipPointerGetAttribute(thread: Thread, value: Pointer, attribute: memory.Which, pointer: Pointer) -> None:
    if attribute == memory.Attribute.MEMORY_TYPE:
        thread.reference(UInt, value).set(memory_type(thread, allocation_at(thread, pointer)))
    else:
        memory.cuPointerGetAttribute(thread, value, attribute, pointer)


@hip.entry("hipStreamWaitValue32", "hipStreamWaitValue64")
def wait_for_value(
    thread: Thread, stream: StreamHandle, address: Pointer, value: ULong, test: UInt, mask: ULong
) -> None:
    wide = thread.binding.name.endswith("64")
    if ~mask % (1 << (64 if wide else 32)):
        raise Unsupported("waiting for a value under a mask is not supported.")
    require(test <= 3, "there is no such test")
    stream_values.submit_operation(
        thread, stream, stream_values.Code.WAIT_64 if wide else stream_values.Code.WAIT_32, address, value, test
    )


def _require_layout_of_6(thread: Thread) -> None:
    if version_of(thread) == 5:
        raise Unsupported("virtual memory needs HIP 6 or later.")


@hip.entry
def hipMemGetAllocationGranularity(
    thread: Thread, granularity: Out[Size], properties: Ref[AllocationProperties], option: virtual_memory.Granularity
) -> None:
    _require_layout_of_6(thread)
    virtual_memory.cuMemGetAllocationGranularity(thread, granularity, properties, option)


@hip.entry
def hipMemCreate(
    thread: Thread, created: Out[ULong], size: Size, properties: Ref[AllocationProperties], flags: NoWideFlags
) -> None:
    _require_layout_of_6(thread)
    virtual_memory.cuMemCreate(thread, created, size, properties, flags)
