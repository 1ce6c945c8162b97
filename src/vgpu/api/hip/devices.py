"""Choosing a GPU, and asking about it."""

from typing import Annotated

from vgpu.api.cuda import devices
from vgpu.api.cuda.choices import NoFlags
from vgpu.api.cuda.devices import Device
from vgpu.api.hip import properties
from vgpu.api.hip.library import hip, version_of
from vgpu.device.status import DeviceError, Status, require
from vgpu.machine import identity
from vgpu.server.accepted import Choice, numbers
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref, Size, UInt

LAST_RELEASES = {5: (5, 7), 6: (6, 4), 7: (7, 2)}
BUILDS = {(6, 4): 43484}  # the last part of HIP's version, in ROCm 6.4.3
PCIE, XGMI = 2, 4

PeerAttribute = Annotated[int, Choice("peer attribute", numbers(range(4)))]

hip.share(devices.cudaGetDeviceCount, "hipGetDeviceCount")
hip.share(devices.cudaGetDevice, "hipGetDevice")
hip.share(devices.cudaSetDevice, "hipSetDevice")
hip.share(devices.cudaSetValidDevices, "hipSetValidDevices")
hip.share(devices.cudaChooseDevice, "hipChooseDevice", "hipChooseDeviceR0000", "hipChooseDeviceR0600")
hip.share(devices.cudaSetDeviceFlags, "hipSetDeviceFlags")
hip.share(devices.cudaGetDeviceFlags, "hipGetDeviceFlags")
hip.share(devices.cudaDeviceGetPCIBusId, "hipDeviceGetPCIBusId")
hip.share(devices.cudaDeviceGetByPCIBusId, "hipDeviceGetByPCIBusId")
hip.share(devices.cudaDeviceSynchronize, "hipDeviceSynchronize")
hip.share(devices.cudaDeviceReset, "hipDeviceReset")
hip.share(devices.cudaDeviceGetLimit, "hipDeviceGetLimit")
hip.share(devices.cudaDeviceSetLimit, "hipDeviceSetLimit")
hip.share(devices.cudaDeviceGetCacheConfig, "hipDeviceGetCacheConfig")
hip.share(devices.cudaDeviceSetCacheConfig, "hipDeviceSetCacheConfig")
hip.share(devices.cudaDeviceGetSharedMemConfig, "hipDeviceGetSharedMemConfig")
hip.share(devices.cudaDeviceSetSharedMemConfig, "hipDeviceSetSharedMemConfig")
hip.share(devices.cudaDeviceCanAccessPeer, "hipDeviceCanAccessPeer")
hip.share(devices.cudaDeviceEnablePeerAccess, "hipDeviceEnablePeerAccess")
hip.share(devices.cudaDeviceDisablePeerAccess, "hipDeviceDisablePeerAccess")
hip.share(devices.cudaProfilerStart, "hipProfilerStart")
hip.share(devices.cudaProfilerStop, "hipProfilerStop")


@hip.entry
def hipInit(thread: Thread, _flags: NoFlags) -> None:
    thread.system.gpu(0)


@hip.entry("hipGetDeviceProperties", "hipGetDevicePropertiesR0000", variant={"layout": 5})
@hip.entry("hipGetDevicePropertiesR0600", variant={"layout": 6})
def get_properties(thread: Thread, result: Pointer, gpu: Device, *, layout: int) -> None:
    thread.client.write(result, properties.device_properties(thread, gpu, layout))


@hip.entry
def hipDeviceGetAttribute(thread: Thread, result: Out[Int], attribute: Int, gpu: Device) -> None:
    value = properties.attribute(thread, gpu, attribute)
    if value is None:
        raise DeviceError(Status.INVALID_VALUE, f"there is no integer attribute {attribute}")
    result.set(value)


@hip.entry("hipRuntimeGetVersion", "hipDriverGetVersion")
def get_version(thread: Thread, version: Out[Int]) -> None:
    """The setting's version if the program's library is of that generation."""
    major, minor = map(int, f"{thread.session.settings.rocm_version}.0".split(".")[:2])  # the minor may be left out
    if major != version_of(thread):
        major, minor = LAST_RELEASES.get(version_of(thread), (major, minor))
    version.set(major * 10_000_000 + minor * 100_000 + BUILDS.get((major, minor), 0))


@hip.entry
def hipDeviceGetUuid(thread: Thread, uuid: Pointer, gpu: Device) -> None:
    thread.client.write(uuid, identity.amd_unique_id(gpu.profile, gpu.index).encode())


@hip.entry
def hipDeviceTotalMem(thread: Thread, size: Out[Size], gpu: Device) -> None:
    size.set(gpu.profile.memory_bytes)


@hip.entry
def hipDeviceGetP2PAttribute(
    thread: Thread, value: Out[Int], attribute: PeerAttribute, gpu: Device, peer: Device
) -> None:
    devices.cudaDeviceGetP2PAttribute(thread, value, attribute + 1, gpu, peer)


@hip.entry
def hipExtGetLinkTypeAndHopCount(thread: Thread, gpu: Device, peer: Device, kind: Out[UInt], hops: Ref[UInt]) -> None:
    require(gpu is not peer, "a GPU has no link to itself")
    direct = gpu.profile.board.nvlinks > 0
    kind.set(XGMI if direct else PCIE)
    hops.set(1 if direct else 2)
