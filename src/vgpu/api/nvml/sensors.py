"""Temperature, power, fans, clocks and throttling."""

import time
from collections.abc import Callable
from typing import Annotated

from vgpu.api.nvml import structs
from vgpu.api.nvml.library import (
    Device,
    Return,
    enumeration,
    indexed_query,
    number_query,
    nvml,
    pair_query,
    supported,
    wide_query,
    write_list,
)
from vgpu.device.status import LibraryError, require
from vgpu.machine import readings
from vgpu.machine.readings import MAX_OPERATING_TEMPERATURE, SHUTDOWN_TEMPERATURE, SLOWDOWN_TEMPERATURE, Gpu
from vgpu.server.accepted import Choice
from vgpu.server.thread import Thread
from vgpu.server.types import Out, Ref, UInt

# By nvmlTemperatureThresholds_t; the rest are acoustic.
_THRESHOLDS = (SHUTDOWN_TEMPERATURE, SLOWDOWN_TEMPERATURE, SHUTDOWN_TEMPERATURE, MAX_OPERATING_TEMPERATURE, *[None] * 4)
Threshold = Annotated[int | None, enumeration("threshold", _THRESHOLDS)]
SENSOR = enumeration("sensor", ["GPU"])
_CLOCK_TYPES = ("graphics", "sm", "memory", "video")
ClockType = Annotated[str, enumeration("type of clock", _CLOCK_TYPES)]
AnyClockType = Annotated[str, enumeration("type of clock", (*_CLOCK_TYPES, ""), otherwise=len(_CLOCK_TYPES))]
Enabled = Annotated[bool, enumeration("state", (False, True))]
# The reasons for throttling behind each policy
POLICIES = {0: ("sw_power_cap",), 1: ("sw_thermal", "hw_thermal"), **dict.fromkeys((2, 3, 4, 5, 10, 11), ())}
Policy = Annotated[tuple[str, ...], Choice("policy", POLICIES)]


def milliwatts(watts: float | None) -> int | None:
    return round(watts * 1000) if watts else None


def _power_range(gpu: Gpu) -> tuple[int, int] | None:
    return (gpu.min_power_limit * 1000, gpu.board.power_limit_watts * 1000) if gpu.min_power_limit else None


def _clock(gpu: Gpu, kind: str, core: int) -> int | None:
    clocks = {"graphics": core, "sm": core, "memory": gpu.memory_clock, "video": gpu.board.video_clock_mhz}
    return clocks.get(kind) or None


def _present_clock(gpu: Gpu, kind: str) -> int | None:
    return _clock(gpu, kind, gpu.clock)


def _applications_clock(gpu: Gpu, kind: str) -> int | None:
    require(kind, "there is no such type of clock")
    return None if kind == "video" else _clock(gpu, kind, gpu.boost_clock)


def _boost_clock(gpu: Gpu, kind: str) -> int | None:
    require(kind, "there is no such type of clock")
    return gpu.max_clock if kind in ("graphics", "sm") else None


def _fan(gpu: Gpu, number: int) -> int | None:
    require(number < gpu.board.fan, "there is no such fan")
    return gpu.fan_percent


Clock = Annotated[
    Callable[[Gpu, str], int | None],
    enumeration("clock", (_present_clock, _applications_clock, _applications_clock, _boost_clock)),
]

indexed_query("GetTemperature", Annotated[str, SENSOR], lambda gpu, _: gpu.temperature)
indexed_query("GetTemperatureThreshold", Threshold, lambda _, threshold: threshold)

number_query("GetFanSpeed", lambda gpu: gpu.fan_percent)
number_query("GetNumFans", lambda gpu: int(gpu.board.fan))
indexed_query("GetFanSpeed_v2 GetTargetFanSpeed", UInt, _fan)

number_query("GetPowerUsage", lambda gpu: milliwatts(gpu.power))
number_query("GetPowerManagementLimit GetEnforcedPowerLimit", lambda gpu: milliwatts(gpu.power_limit))
number_query("GetPowerManagementDefaultLimit", lambda gpu: milliwatts(gpu.board.power_limit_watts))
number_query("GetPowerManagementMode", lambda gpu: int(gpu.power_limit is not None))
pair_query("GetPowerManagementLimitConstraints", _power_range)
wide_query("GetTotalEnergyConsumption", lambda gpu: milliwatts(gpu.energy_joules))

number_query("GetPerformanceState GetPowerState", lambda gpu: gpu.performance_state)
indexed_query("GetClockInfo", AnyClockType, _present_clock)
indexed_query("GetMaxClockInfo", ClockType, lambda gpu, kind: _clock(gpu, kind, gpu.max_clock))
indexed_query("GetMaxCustomerBoostClock", ClockType, _boost_clock)
indexed_query("GetApplicationsClock GetDefaultApplicationsClock", ClockType, _applications_clock)
wide_query("GetCurrentClocksEventReasons GetCurrentClocksThrottleReasons", lambda gpu: gpu.throttle_mask)
wide_query(
    "GetSupportedClocksEventReasons GetSupportedClocksThrottleReasons", lambda _: readings.SUPPORTED_THROTTLE_BITS
)


@nvml.entry
def nvmlDeviceGetTemperatureV(thread: Thread, gpu: Device, request: Out[structs.Temperature_v1]) -> None:
    record = request.get()
    structs.check_version(record, 1)
    SENSOR(thread, record.sensorType)
    record.temperature = gpu.temperature
    request.set(record)


@nvml.entry
def nvmlDeviceGetMarginTemperature(thread: Thread, gpu: Device, margin: Out[structs.MarginTemperature_v1]) -> None:
    version = structs.check_version(margin.get(), 1)
    margin.set(
        structs.MarginTemperature_v1(version=version, marginTemperature=MAX_OPERATING_TEMPERATURE - gpu.temperature)
    )


@nvml.entry
def nvmlDeviceGetClock(thread: Thread, gpu: Device, kind: AnyClockType, read: Clock, megahertz: Out[UInt]) -> None:
    megahertz.set(supported(read(gpu, kind)))


@nvml.entry
def nvmlDeviceGetSupportedMemoryClocks(thread: Thread, gpu: Device, count: Out[UInt], array: Ref[UInt]) -> None:
    write_list(count, array, [gpu.memory_clock])


@nvml.entry
def nvmlDeviceGetSupportedGraphicsClocks(
    thread: Thread, gpu: Device, memory_clock: UInt, count: Out[UInt], array: Ref[UInt]
) -> None:
    if memory_clock != gpu.memory_clock:
        raise LibraryError(Return.NOT_FOUND)
    write_list(count, array, gpu.supported_clocks)


def throttled_nanoseconds(gpu: Gpu, *reasons: str) -> int:
    return int(sum(map(gpu.faults.throttled_seconds, reasons)) * 1e9)


@nvml.entry
def nvmlDeviceGetViolationStatus(
    thread: Thread, gpu: Device, reasons: Policy, result: Out[structs.ViolationTime]
) -> None:
    result.set(
        structs.ViolationTime(referenceTime=time.time_ns() // 1000, violationTime=throttled_nanoseconds(gpu, *reasons))
    )


@nvml.entry
def nvmlDeviceSetPowerManagementLimit(thread: Thread, gpu: Device, limit: UInt) -> None:
    least, most = supported(_power_range(gpu))
    if not least <= limit <= most:
        raise LibraryError(Return.INVALID_ARGUMENT)
    with gpu.machine.change_faults() as faults:
        faults.gpus[gpu.index].power_limit_watts = limit / 1000


@nvml.entry
def nvmlDeviceSetPersistenceMode(thread: Thread, gpu: Device, enabled: Enabled) -> None:
    with gpu.machine.change_faults() as faults:
        faults.gpus[gpu.index].persistence = enabled
