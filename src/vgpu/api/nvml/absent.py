"""Queries about features that a simulated GPU does not have."""

from typing import Annotated

from vgpu.api.nvml import structs
from vgpu.api.nvml.library import Device, Return, enumeration, nvml, refused_query, supported
from vgpu.device.status import LibraryError, require
from vgpu.server.thread import Thread
from vgpu.server.types import Out, Pointer, UInt

Result = Pointer
LinkCapability = Annotated[int, enumeration("capability of a link", range(6))]
LinkCounter = Annotated[int, enumeration("counter of a link", range(5))]
Encoder = Annotated[int, enumeration("encoder", range(3))]
InforomObject = Annotated[int, enumeration("object of the infoROM", range(4))]

refused_query("GetBridgeChipInfo GetNumaNodeId GetAttributes_v2 GetCoolerInfo GetConfComputeMemSizeInfo", Result)
refused_query("GetRowRemapperHistogram GetGpuFabricInfoV", Result)
refused_query("GetDriverModel GetDriverModel_v2 GetGpuOperationMode GetAutoBoostedClocksEnabled", Result, Result)
refused_query("GetDramEncryptionMode GetAccountingPids", Result, Result)
refused_query("GetNvLinkVersion GetNvLinkRemotePciInfo_v2 GetNvLinkRemoteDeviceType", UInt, Result)
refused_query("GetNvLinkCapability", UInt, LinkCapability, Result)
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
    require(support.get().version == 1, "there is no such version")
    support.set(structs.GpmSupport(1, False))
