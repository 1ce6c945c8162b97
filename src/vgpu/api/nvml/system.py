"""Starting and stopping, versions, and finding a GPU."""

from vgpu.api.nvml.library import Return, handle_of, nvml, session, write_text
from vgpu.api.thread import Thread
from vgpu.api.types import Int, Out, Pointer, Text, UInt
from vgpu.device.status import LibraryError
from vgpu.state.readings import find_gpu

_ERROR_TEXTS = (
    *("Success", "Uninitialized", "Invalid Argument", "Not Supported", "Insufficient Permissions"),
    *("Already Initialized", "Not Found", "Insufficient Size", "Insufficient External Power", "Driver Not Loaded"),
    *("Timeout", "Interrupt Request Issue", "NVML Shared Library Not Found", "Function Not Found"),
    *("Corrupted infoROM", "GPU is lost", "GPU requires reset", "GPU access blocked by the operating system"),
    *("Driver/library version mismatch", "In use by another client", "Insufficient Memory", "No data"),
    *("vGPU ECC not supported", "Insufficient Resources", "Invalid Frequency", "Argument version mismatch"),
    *("Requested functionality has been deprecated", "System is not in ready state", "No supported GPUs were found"),
    "Resource not in correct state to perform requested operation",
    "Reset type is not supported for given device",
)


@nvml.entry("nvmlInit_v2", "nvmlInit", "nvmlInitWithFlags")
def initialise(thread: Thread) -> None:
    session.opened = thread.session.machine
    if session.opened.profile.vendor != "nvidia":
        raise LibraryError(Return.DRIVER_NOT_LOADED)
    session.depth += 1


@nvml.entry
def nvmlShutdown(thread: Thread) -> None:
    if not session.depth:
        raise LibraryError(Return.UNINITIALIZED)
    session.depth -= 1


@nvml.entry
def nvmlErrorString(thread: Thread, status: UInt) -> Text:
    return _ERROR_TEXTS[status] if status < len(_ERROR_TEXTS) else "Unknown Error"


@nvml.entry
def nvmlSystemGetDriverVersion(thread: Thread, text: Pointer, capacity: UInt) -> None:
    write_text(thread, text, capacity, session.machine.settings.driver_version)


@nvml.entry
def nvmlSystemGetNVMLVersion(thread: Thread, text: Pointer, capacity: UInt) -> None:
    versions = thread.session.machine.settings  # it needs no nvmlInit
    write_text(thread, text, capacity, f"{versions.cuda_version_number // 1000}.{versions.driver_version}")


@nvml.entry("nvmlSystemGetCudaDriverVersion", "nvmlSystemGetCudaDriverVersion_v2")
def cuda_version(thread: Thread, version: Out[Int]) -> None:
    version.set(session.machine.settings.cuda_version_number)


@nvml.entry
def nvmlSystemGetProcessName(thread: Thread, pid: UInt, text: Pointer, capacity: UInt) -> None:
    table = session.machine.table
    name = dict(map(table.identity, table.live_slots())).get(pid)
    if name is None:
        raise LibraryError(Return.NOT_FOUND)
    write_text(thread, text, capacity, name.encode()[: max(0, capacity - 1)].decode(errors="ignore"))


@nvml.entry("nvmlDeviceGetCount_v2", "nvmlDeviceGetCount")
def device_count(thread: Thread, count: Out[UInt]) -> None:
    count.set(session.machine.settings.count)


@nvml.entry("nvmlUnitGetCount", "nvmlGetExcludedDeviceCount")
def no_devices(thread: Thread, count: Out[UInt]) -> None:
    count.set(0)


@nvml.entry("nvmlDeviceGetHandleByIndex_v2", "nvmlDeviceGetHandleByIndex")
def handle_by_index(thread: Thread, index: UInt, device: Out[Pointer]) -> None:
    device.set(handle_of(session.gpu(index).index))


@nvml.entry(
    "nvmlDeviceGetHandleByUUID",
    "nvmlDeviceGetHandleBySerial",
    "nvmlDeviceGetHandleByPciBusId",
    "nvmlDeviceGetHandleByPciBusId_v2",
)
def handle_by_name(thread: Thread, name: Text, device: Out[Pointer]) -> None:
    if name is None:
        raise LibraryError(Return.INVALID_ARGUMENT)
    index = find_gpu(session.machine, name)
    if index is None or name == str(index):
        raise LibraryError(Return.NOT_FOUND)
    handle_by_index(thread, index, device)
