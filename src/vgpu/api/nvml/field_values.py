"""nvmlDeviceGetFieldValues: many readings in one call, by their NVML_FI_DEV numbers."""

from collections.abc import Callable

from vgpu.api.nvml.library import Device, Return, nvml
from vgpu.api.nvml.sensors import POLICIES, milliwatts, throttled_nanoseconds
from vgpu.api.nvml.structs import SIGNED_INT, UNSIGNED_INT, UNSIGNED_LONG_LONG, FieldValue
from vgpu.api.nvml.usage import timestamp
from vgpu.device.status import LibraryError
from vgpu.machine.readings import MAX_OPERATING_TEMPERATURE, SHUTDOWN_TEMPERATURE, SLOWDOWN_TEMPERATURE, Gpu
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out

Read = Callable[[Gpu], int | None]

_KNOWN_FIELDS = range(1, 274)
_MOST_FIELDS = 1 << 16
_PCIE_COUNTERS = {
    94: "replay",
    95: "replay_rollover",
    169: "l0_to_recovery",
    173: "correctable",
    174: "naks_received",
    175: "receiver",
    176: "bad_tlp",
    177: "naks_sent",
    178: "bad_dllp",
    179: "non_fatal",
    180: "fatal",
    181: "unsupported_request",
    182: "lcrc",
    183: "lane",
}


def _pcie(counter: str) -> Read:
    return lambda gpu: gpu.faults.pcie.get(counter, 0)


def _ecc(first: int, aggregate: bool, location: str) -> dict[int, Read]:
    return {
        first: lambda gpu: gpu.ecc_count("corrected", aggregate, location),
        first + 1: lambda gpu: gpu.ecc_count("uncorrected", aggregate, location),
    }


def _before_ampere(read: Read) -> Read:
    return lambda gpu: read(gpu) if gpu.profile.major < 8 else None


def _throttled(reasons: tuple[str, ...]) -> Read:
    return lambda gpu: throttled_nanoseconds(gpu, *reasons)


_NARROW: dict[int, Read] = {
    **{number: _pcie(counter) for number, counter in _PCIE_COUNTERS.items()},
    29: lambda gpu: 0 if gpu.retires_pages else None,
    30: lambda gpu: gpu.bad_rows if gpu.retires_pages else None,
    31: lambda gpu: int(gpu.faults.rows_pending > 0) if gpu.retires_pages else None,
    82: lambda gpu: gpu.memory_temperature,
    91: lambda gpu: gpu.board.nvlinks or None,
    **dict.fromkeys((184, 199), lambda gpu: int(gpu.board.mig)),  # what MIG can do
    **dict.fromkeys((185, 186), lambda gpu: milliwatts(gpu.power)),
    187: lambda gpu: milliwatts(gpu.min_power_limit),
    **dict.fromkeys((188, 189), lambda gpu: milliwatts(gpu.board.power_limit_watts)),
    **dict.fromkeys((190, 192), lambda gpu: milliwatts(gpu.power_limit)),
    197: lambda gpu: gpu.traffic(received=False) % 2**32,
    198: lambda gpu: gpu.traffic(received=True) % 2**32,
    226: lambda gpu: int(gpu.faults.rows_pending > 0),  # whether it needs a reset
    **dict.fromkeys((227, 228, 229), lambda _: 0),  # whether it must be drained; atomics over PCIe
    230: lambda gpu: int(gpu.faults.rows_pending > 0),  # the recovery action: 1 is a reset
}
_WIDE: dict[int, Read] = {
    **_ecc(3, False, ""),
    **_ecc(5, True, ""),
    **{number: _before_ampere(read) for number, read in (_ecc(11, False, "dram") | _ecc(22, True, "dram")).items()},
    **dict.fromkeys((1, 2), lambda gpu: 1 if gpu.profile.ecc else None),
    **{74 + index: _throttled(reasons) for index, reasons in enumerate(POLICIES.values())},
    **dict.fromkeys((142, 145), lambda gpu: 0 if gpu.remaps_rows else None),
    143: lambda gpu: gpu.bad_rows if gpu.remaps_rows else None,
    144: lambda gpu: int(gpu.faults.rows_pending > 0) if gpu.remaps_rows else None,
    **dict.fromkeys((83, 191), lambda gpu: milliwatts(gpu.energy_joules)),
    269: lambda gpu: throttled_nanoseconds(gpu, "sw_thermal"),
    270: lambda gpu: throttled_nanoseconds(gpu, "hw_thermal"),
    271: lambda gpu: throttled_nanoseconds(gpu, "hw_power_brake"),
}
# The thresholds, as margins to the highest operating temperature
_SIGNED: dict[int, Read] = {
    193: lambda _: MAX_OPERATING_TEMPERATURE - SHUTDOWN_TEMPERATURE,
    194: lambda _: MAX_OPERATING_TEMPERATURE - SLOWDOWN_TEMPERATURE,
    **dict.fromkeys((195, 196), lambda _: 0),
}
_FIELDS = {
    number: (form, read)
    for form, table in ((UNSIGNED_INT, _NARROW), (UNSIGNED_LONG_LONG, _WIDE), (SIGNED_INT, _SIGNED))
    for number, read in table.items()
}


@nvml.entry
def nvmlDeviceGetFieldValues(thread: Thread, gpu: Device, count: Int, array: Out[FieldValue]) -> None:
    if not 0 < count <= _MOST_FIELDS:
        raise LibraryError(Return.INVALID_ARGUMENT)
    fields = array.get_many(count)
    for field in fields:
        field.valueType, read = _FIELDS.get(field.fieldId, (UNSIGNED_INT, lambda _: None))
        value = read(gpu)
        field.timestamp, field.latencyUsec = timestamp(), 0
        refusal = Return.NOT_SUPPORTED if field.fieldId in _KNOWN_FIELDS else Return.INVALID_ARGUMENT
        field.nvmlReturn = refusal if value is None else 0
        field.value = value or 0
    array.set_many(fields)
