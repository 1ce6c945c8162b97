"""Choosing a GPU, asking about it, and its context's settings."""

from typing import Annotated

from vgpu.api.cuda.capturing import guard_unsafe_call
from vgpu.api.cuda.choices import BankSize, CacheConfig, NoFlags
from vgpu.api.cuda.runtime import runtime
from vgpu.device.gpu import Gpu
from vgpu.device.limits import Limit
from vgpu.device.status import Status, require
from vgpu.machine import identity
from vgpu.profiles import cuda_attributes
from vgpu.server.accepted import Choice, Flags, numbers
from vgpu.server.state import PerProgram
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Passed, Pointer, Ref, Size, Text, UInt

RUNTIME_VERSIONS = {11: 11080, 12: 12090, 13: 13000}
SCHEDULE_FLAGS, MAP_HOST, CORE_DUMPS, SYNCHRONOUS_COPIES = 0x07, 0x08, 0x60, 0x80
LOWEST_PRIORITY, HIGHEST_PRIORITY = 0, -5
KERNEL_FAULTS = (
    Status.ILLEGAL_ADDRESS,
    Status.MISALIGNED_ADDRESS,
    Status.ILLEGAL_INSTRUCTION,
    Status.ASSERT,
    Status.LAUNCH_FAILURE,
    Status.TENSOR_MEMORY_LEAK,
)

Device = Annotated[Gpu, Passed("i", "int32_t", lambda thread, ordinal: thread.system.gpu(ordinal))]
DEVICE_FLAGS = Flags(
    "device flags",
    {
        0x01: "spin",
        0x02: "yield",
        0x04: "blocking sync",
        MAP_HOST: "map host memory",
        0x10: "keep local memory",
        0x20: "core dumps",
        0x40: "core dumps on request",
        SYNCHRONOUS_COPIES: "synchronous copies",
    },
)
DeviceFlags = Annotated[int, DEVICE_FLAGS]
InitFlags = Annotated[int, Flags("flags", {1: "cudaInitDeviceFlagsAreValid"}, others_ignored=True)]
DeviceAttribute = Annotated[int, Choice("device attribute", numbers(cuda_attributes.NAMES))]
LimitNumber = Annotated[Limit, Choice("limit", {int(each): each for each in Limit})]
RANK, ACCESS, ATOMICS, ARRAY_ACCESS, SOME_ATOMICS = range(1, 6)
PeerAttribute = Annotated[int, Choice("peer attribute", numbers(range(6)), otherwise=0)]  # the GPUs are checked first


_properties: PerProgram[dict[tuple[Gpu, int], bytes]] = PerProgram(dict)  # by GPU and layout


@runtime.entry
def cudaGetDeviceCount(thread: Thread, count: Out[Int]) -> None:
    thread.system.gpu(0)
    count.set(len(thread.system.gpus))


@runtime.entry
def cudaSetDevice(thread: Thread, gpu: Device) -> None:
    thread.make_current(thread.system.primaries[gpu])
    if thread.version >= 12:
        thread.system.primaries[gpu].activate()
        thread.system.primaries[gpu].held_by_runtime = True


@runtime.entry(shortcut="answer_current_device")
def cudaGetDevice(thread: Thread, ordinal: Out[Int]) -> None:
    ordinal.set(thread.gpu.ordinal)


@runtime.entry
def cudaSetValidDevices(thread: Thread, ordinals: Ref[Int], count: Int) -> None:
    require(0 <= count <= len(thread.system.gpus), "there are not that many GPUs")
    gpus = [thread.system.gpu(ordinal) for ordinal in ordinals.get_many(count)]
    if gpus and not thread.current:
        thread.make_current(thread.system.primaries[gpus[0]])


@runtime.entry
def cudaChooseDevice(thread: Thread, ordinal: Out[Int], wanted: Pointer) -> None:
    """The GPUs are all alike."""
    require(wanted, "the properties are null")
    ordinal.set(thread.system.gpu(0).ordinal)


def valid_flags(flags: int) -> int:
    require((flags & SCHEDULE_FLAGS).bit_count() <= 1, "the flags name several ways to wait")
    return flags & ~CORE_DUMPS  # a card does not report them either


def _set_flags(thread: Thread, gpu: Gpu, flags: int) -> None:
    thread.system.primaries[gpu].flags = valid_flags(flags) & ~MAP_HOST


@runtime.entry
def cudaInitDevice(thread: Thread, gpu: Device, device_flags: DeviceFlags, flags: InitFlags) -> None:
    if flags:
        _set_flags(thread, gpu, device_flags)
    thread.system.primaries[gpu].activate()


@runtime.entry
def cudaSetDeviceFlags(thread: Thread, flags: DeviceFlags) -> None:
    _set_flags(thread, thread.gpu, flags)


@runtime.entry
def cudaGetDeviceFlags(thread: Thread, flags: Out[UInt]) -> None:
    context = thread.current or thread.system.primaries[thread.gpu]
    just_reset = context.generation and not context.active
    flags.set(context.flags | (0 if just_reset else MAP_HOST))


@runtime.entry("cudaGetDeviceProperties", versions=(11, 12), variant={"layout": 11})
@runtime.entry("cudaGetDeviceProperties", versions=(13,))
@runtime.entry("cudaGetDeviceProperties_v2")
def get_properties(thread: Thread, properties: Pointer, gpu: Device, *, layout: int | None = None) -> None:
    """`layout` is the version whose structure to fill, where that is not the library's own."""
    from vgpu.api.cuda.properties import device_properties

    known, version = _properties.of(thread), layout or thread.version
    if (gpu, version) not in known:
        known[gpu, version] = bytes(device_properties(gpu, version))
    thread.client.write(properties, known[gpu, version])


@runtime.entry
def cudaDeviceGetAttribute(thread: Thread, value: Out[Int], attribute: DeviceAttribute, gpu: Device) -> None:
    value.set(gpu.cuda_attributes[attribute])


@runtime.entry
def cudaDeviceGetPCIBusId(thread: Thread, text: Pointer, size: Int, gpu: Device) -> None:
    address = identity.pci_address(gpu.index).encode()
    require(size > 0, "the buffer is empty")
    thread.client.write(text, address[: size - 1] + b"\0")
    require(size > len(address), "the buffer is too small")


@runtime.entry
def cudaDeviceGetByPCIBusId(thread: Thread, ordinal: Out[Int], address: Text) -> None:
    index = identity.index_at(address or "")
    require(index is not None, "that is not a PCI address")
    ordinal.set(thread.system.gpu(next((gpu.ordinal for gpu in thread.system.gpus if gpu.index == index), -1)).ordinal)


@runtime.entry
def cudaDriverGetVersion(thread: Thread, version: Out[Int]) -> None:
    version.set(thread.session.settings.cuda_version_number)


@runtime.entry
def cudaRuntimeGetVersion(thread: Thread, version: Out[Int]) -> None:
    """The setting's version if the program's runtime is of that generation; never newer than the driver."""
    driver = thread.session.settings.cuda_version_number
    version.set(driver if driver // 1000 == thread.version else RUNTIME_VERSIONS[thread.version])


@runtime.entry("cudaDeviceSynchronize", "cudaThreadSynchronize")
def cudaDeviceSynchronize(thread: Thread) -> None:
    thread.context.synchronize(thread.site)


@runtime.entry("cudaDeviceReset", "cudaThreadExit")
def cudaDeviceReset(thread: Thread) -> None:
    """As on a card, the runtime cannot use a GPU again after a kernel's fault."""
    context = thread.system.primaries[thread.gpu]
    for stream in context.streams:
        stream.mark.wait()
    context.permanently_failed |= context.fault in KERNEL_FAULTS
    context.flags = 0
    context.reset()


def _known_limit(thread: Thread, limit: Limit) -> Limit:
    require(limit in thread.context.limits, "this GPU does not have that limit", Status.UNSUPPORTED_LIMIT)
    return limit


@runtime.entry("cudaDeviceGetLimit", "cudaThreadGetLimit")
def cudaDeviceGetLimit(thread: Thread, value: Out[Size], limit: LimitNumber) -> None:
    value.set(thread.context.limits[_known_limit(thread, limit)])


@runtime.entry("cudaDeviceSetLimit", "cudaThreadSetLimit")
def cudaDeviceSetLimit(thread: Thread, limit: LimitNumber, value: Size) -> None:
    guard_unsafe_call(thread)
    thread.context.set_limit(_known_limit(thread, limit), value)


@runtime.entry
def cudaCtxResetPersistingL2Cache(thread: Thread) -> None:
    context = thread.context
    require(context.gpu.profile.persisting_l2_bytes, "this GPU has no persisting L2", Status.NOT_SUPPORTED)
    context.persisting_resets += 1


@runtime.entry("cudaDeviceGetCacheConfig", "cudaThreadGetCacheConfig")
def cudaDeviceGetCacheConfig(thread: Thread, preference: Out[Int]) -> None:
    preference.set(thread.context.cache_preference)


@runtime.entry("cudaDeviceSetCacheConfig", "cudaThreadSetCacheConfig")
def cudaDeviceSetCacheConfig(thread: Thread, preference: CacheConfig) -> None:
    guard_unsafe_call(thread)
    thread.context.cache_preference = preference
    thread.client.revoke_permits()  # fewer blocks of a cooperative launch may fit


@runtime.entry
def cudaDeviceGetSharedMemConfig(thread: Thread, bank_size: Out[Int]) -> None:
    bank_size.set(thread.context.shared_bank_setting)


@runtime.entry
def cudaDeviceSetSharedMemConfig(thread: Thread, _bank_size: BankSize) -> None:
    thread.context.check()
    guard_unsafe_call(thread)


@runtime.entry
def cudaDeviceGetStreamPriorityRange(thread: Thread, lowest: Ref[Int], highest: Ref[Int]) -> None:
    thread.context.check()
    lowest.set_if_given(LOWEST_PRIORITY)
    highest.set_if_given(HIGHEST_PRIORITY)


@runtime.entry
def cudaDeviceCanAccessPeer(thread: Thread, can: Out[Int], gpu: Device, peer: Device) -> None:
    can.set(gpu.can_access(peer))


@runtime.entry
def cudaDeviceEnablePeerAccess(thread: Thread, peer: Device, _flags: NoFlags) -> None:
    thread.system.primaries[peer].activate()
    thread.system.memory.enable_peer(thread.context.gpu, peer)


@runtime.entry
def cudaDeviceDisablePeerAccess(thread: Thread, peer: Device) -> None:
    thread.system.memory.disable_peer(thread.context.gpu, peer)


@runtime.entry
def cudaDeviceGetP2PAttribute(
    thread: Thread, value: Out[Int], attribute: PeerAttribute, gpu: Device, peer: Device
) -> None:
    require(gpu is not peer, "a GPU is not its own peer", Status.INVALID_DEVICE)
    require(attribute, "there is no such attribute")
    values = {RANK: 0, ACCESS: 1, ATOMICS: gpu.profile.board.nvlinks > 0, ARRAY_ACCESS: 1, SOME_ATOMICS: 0}
    value.set(gpu.can_access(peer) and values[attribute])


@runtime.entry
def cudaProfilerStart(thread: Thread) -> None:
    guard_unsafe_call(thread)
    thread.context.profiling = True


@runtime.entry
def cudaProfilerStop(thread: Thread) -> None:
    thread.context.profiling = False
