"""The memory calls that HIP takes from CUDA's driver API, and virtual memory."""

import vgpu.api.cuda.driver.copies  # noqa: F401
from vgpu.api.cuda.choices import NoWideFlags
from vgpu.api.cuda.driver import memory, stream_values, virtual_memory
from vgpu.api.cuda.driver.abi import AllocationProperties
from vgpu.api.cuda.driver.library import driver
from vgpu.api.hip.library import hip, version_of
from vgpu.api.hip.memory import allocation_at, memory_type
from vgpu.device.status import require
from vgpu.errors import Unsupported
from vgpu.server.handles import StreamHandle
from vgpu.server.thread import Thread
from vgpu.server.types import Out, Pointer, Ref, Size, UInt, ULong

hip.share(driver.function_of("cuMemcpyHtoD_v2"), "hipMemcpyHtoD")
hip.share(driver.function_of("cuMemcpyDtoH_v2"), "hipMemcpyDtoH")
hip.share(driver.function_of("cuMemcpyDtoD_v2"), "hipMemcpyDtoD")
hip.share(driver.function_of("cuMemcpyHtoDAsync_v2"), "hipMemcpyHtoDAsync")
hip.share(driver.function_of("cuMemcpyDtoHAsync_v2"), "hipMemcpyDtoHAsync")
hip.share(driver.function_of("cuMemcpyDtoDAsync_v2"), "hipMemcpyDtoDAsync")
hip.share(driver.function_of("cuMemsetD8_v2"), "hipMemsetD8")
hip.share(driver.function_of("cuMemsetD16_v2"), "hipMemsetD16")
hip.share(driver.function_of("cuMemsetD32_v2"), "hipMemsetD32")
hip.share(driver.function_of("cuMemsetD8Async"), "hipMemsetD8Async")
hip.share(driver.function_of("cuMemsetD16Async"), "hipMemsetD16Async")
hip.share(driver.function_of("cuMemsetD32Async"), "hipMemsetD32Async")
for _bits in (8, 16, 32):
    hip.share(driver.function_of(f"cuMemsetD2D{_bits}_v2"), f"hipMemsetD2D{_bits}")
    hip.share(driver.function_of(f"cuMemsetD2D{_bits}Async"), f"hipMemsetD2D{_bits}Async")
hip.share(memory.cuMemGetAddressRange_v2, "hipMemGetAddressRange")
hip.share(memory.cuPointerSetAttribute, "hipPointerSetAttribute")
hip.share(virtual_memory.cuMemAddressReserve, "hipMemAddressReserve")
hip.share(virtual_memory.cuMemAddressFree, "hipMemAddressFree")
hip.share(virtual_memory.cuMemRelease, "hipMemRelease")
hip.share(virtual_memory.cuMemRetainAllocationHandle, "hipMemRetainAllocationHandle")
hip.share(virtual_memory.cuMemMap, "hipMemMap")
hip.share(virtual_memory.cuMemUnmap, "hipMemUnmap")
hip.share(virtual_memory.cuMemSetAccess, "hipMemSetAccess")
hip.share(virtual_memory.cuMemGetAccess, "hipMemGetAccess")
hip.share(virtual_memory.cuMemExportToShareableHandle, "hipMemExportToShareableHandle")
hip.share(virtual_memory.cuMemImportFromShareableHandle, "hipMemImportFromShareableHandle")
hip.share(virtual_memory.cuMemGetAllocationPropertiesFromHandle, "hipMemGetAllocationPropertiesFromHandle")
hip.share(driver.function_of("cuStreamWriteValue32_v2"), "hipStreamWriteValue32")
hip.share(driver.function_of("cuStreamWriteValue64_v2"), "hipStreamWriteValue64")


@hip.entry
def hipPointerGetAttribute(thread: Thread, value: Pointer, attribute: memory.Which, pointer: Pointer) -> None:
    if attribute == memory.Attribute.MEMORY_TYPE:
        thread.reference(UInt, value).set(memory_type(thread, allocation_at(thread, pointer)))
    else:
        memory.cuPointerGetAttribute(thread, value, attribute, pointer)


@hip.entry("hipStreamWaitValue32", variant={"wide": False})
@hip.entry("hipStreamWaitValue64", variant={"wide": True})
def wait_for_value(
    thread: Thread, stream: StreamHandle, address: Pointer, value: ULong, test: UInt, mask: ULong, *, wide: bool
) -> None:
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
