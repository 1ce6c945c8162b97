"""Queries about features that a simulated GPU does not have."""

from typing import Annotated

from vgpu.api.nvml import structs
from vgpu.api.nvml.library import Device, Return, enumeration, nvml, refused_query, supported
from vgpu.device.status import LibraryError
from vgpu.server.thread import Thread
from vgpu.server.types import Out, Pointer, UInt, ULong

_FABRIC_VERSIONS = (2 << 24 | 36, 3 << 24 | 40)  # each with its size

Result = Out[UInt]
LinkCapability = Annotated[int, enumeration("capability of a link", range(6), otherwise=0)]
LinkCounter = Annotated[int, enumeration("counter of a link", range(5), otherwise=0)]
Encoder = Annotated[int, enumeration("encoder", range(3))]
InforomObject = Annotated[int, enumeration("object of the infoROM", range(4))]

refused_query("GetBridgeChipInfo GetNumaNodeId GetAttributes_v2 GetRowRemapperHistogram", Result)
refused_query("GetDriverModel GetDriverModel_v2 GetAutoBoostedClocksEnabled", Result, Result)
refused_query("GetDramEncryptionMode GetGpuOperationMode", Pointer, Pointer)
refused_query("GetNvLinkVersion GetNvLinkRemotePciInfo_v2 GetNvLinkRemoteDeviceType", UInt, Result)
refused_query("GetNvLinkCapability", Annotated[int, enumeration("link", range(18))], LinkCapability, Result)
refused_query("GetNvLinkErrorCounter", UInt, LinkCounter, Result)
refused_query("GetEncoderCapacity", Encoder, Result)
refused_query("GetInforomVersion", InforomObject, Result, UInt)
refused_query(
    "GetGpuInstanceId GetComputeInstanceId GetDeviceHandleFromMigDeviceHandle", Result, status=Return.INVALID_ARGUMENT
)


@nvml.entry
def nvmlDeviceGetMigDeviceHandleByIndex(thread: Thread, gpu: Device, index: UInt, found: Out[Pointer]) -> None:
    supported(gpu.board.mig or None)
    raise LibraryError(Return.NOT_FOUND)


@nvml.entry
def nvmlDeviceGetGpuFabricInfo(thread: Thread, gpu: Device, info: Out[structs.GpuFabricInfo]) -> None:
    """From Hopper on the call succeeds, and the state says that there is no fabric."""
    supported(gpu.profile.major >= 9 or None)
    info.set(structs.GpuFabricInfo())


@nvml.entry
def nvmlGpmQueryDeviceSupport(thread: Thread, gpu: Device, support: Out[structs.GpmSupport]) -> None:
    if support.get().version != 1:
        raise LibraryError(Return.ARGUMENT_VERSION_MISMATCH)
    support.set(structs.GpmSupport(version=1, isSupportedDevice=False))


@nvml.entry
def nvmlDeviceGetGpuFabricInfoV(thread: Thread, gpu: Device, info: Out[UInt]) -> None:
    supported(gpu.profile.major >= 9 or None)
    version = info.get()
    if version not in _FABRIC_VERSIONS:
        raise LibraryError(Return.ARGUMENT_VERSION_MISMATCH)
    info.set_many([version, *[0] * (version % 256 // 4 - 1)])


@nvml.entry
def nvmlDeviceGetCoolerInfo(thread: Thread, gpu: Device, info: Out[structs.CoolerInfo_v1]) -> None:
    structs.check_version(info.get(), 1)
    raise LibraryError(Return.NOT_SUPPORTED)


@nvml.entry
def nvmlDeviceGetConfComputeMemSizeInfo(thread: Thread, gpu: Device, sizes: Out[ULong]) -> None:
    """The protected and the unprotected memory, in KiB."""
    supported(gpu.profile.major >= 9 or None)
    sizes.set_many([0, gpu.profile.memory_bytes >> 10])


@nvml.entry
def nvmlSystemGetConfComputeState(thread: Thread, state: Out[UInt]) -> None:
    """There is no confidential environment, and its feature and its mode for tools are off."""
    state.set_many([0, 0, 0])
