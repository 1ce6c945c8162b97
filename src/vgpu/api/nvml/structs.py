"""The structures of nvml.h. Each class has its C name, less `nvml` and `_t`."""

from ctypes import Structure, c_char, c_int, c_int64, c_uint, c_uint64, sizeof

from vgpu.api.nvml.library import Return
from vgpu.device.status import LibraryError
from vgpu.server.types import CType

NO_INSTANCE = 0xFFFFFFFF  # a GPU or compute instance, without MIG
UNSIGNED_INT, UNSIGNED_LONG_LONG, SIGNED_INT = 1, 3, 5  # nvmlValueType_t


def _fields(kind: CType, names: str) -> list[tuple[str, CType]]:
    return [(name, kind) for name in names.split()]


def check_version(record: Structure, version: int, status: Return = Return.ARGUMENT_VERSION_MISMATCH) -> int:
    """A versioned structure begins with its version and size. Returns that word."""
    if record.version != version << 24 | sizeof(record):
        raise LibraryError(status)
    return record.version


class Memory(Structure):
    _fields_ = _fields(c_uint64, "total free used")


class Memory_v2(Structure):
    _fields_ = (("version", c_uint), *_fields(c_uint64, "total reserved free used"))


class BAR1Memory(Structure):
    _fields_ = _fields(c_uint64, "bar1Total bar1Free bar1Used")


class Utilization(Structure):
    _fields_ = _fields(c_uint, "gpu memory")


class PciInfo(Structure):
    _fields_ = (
        ("busIdLegacy", c_char * 16),
        *_fields(c_uint, "domain bus device pciDeviceId pciSubSystemId"),
        ("busId", c_char * 32),
    )


class PciInfoExt_v1(Structure):
    _fields_ = (
        *_fields(c_uint, "version domain bus device pciDeviceId pciSubSystemId baseClass subClass"),
        ("busId", c_char * 32),
    )


class ProcessInfo_v1(Structure):
    _fields_ = (("pid", c_uint), ("usedGpuMemory", c_uint64))


class ProcessInfo_v2(Structure):
    _fields_ = (("pid", c_uint), ("usedGpuMemory", c_uint64), *_fields(c_uint, "gpuInstanceId computeInstanceId"))


class ProcessDetail_v1(Structure):
    _fields_ = (*ProcessInfo_v2._fields_, ("usedGpuCcProtectedMemory", c_uint64))


class ProcessDetailList_v1(Structure):
    _fields_ = (*_fields(c_uint, "version mode numProcArrayEntries"), ("procArray", c_uint64))


class ProcessUtilizationSample(Structure):
    _fields_ = (("pid", c_uint), ("timeStamp", c_uint64), *_fields(c_uint, "smUtil memUtil encUtil decUtil"))


class Sample(Structure):
    _fields_ = _fields(c_uint64, "timeStamp sampleValue")


class FieldValue(Structure):
    _fields_ = (
        *_fields(c_uint, "fieldId scopeId"),
        *_fields(c_int64, "timestamp latencyUsec"),
        *_fields(c_uint, "valueType nvmlReturn"),
        ("value", c_int64),
    )


class EventData(Structure):
    _fields_ = (*_fields(c_uint64, "device eventType eventData"), *_fields(c_uint, "gpuInstanceId computeInstanceId"))


class ViolationTime(Structure):
    _fields_ = _fields(c_uint64, "referenceTime violationTime")


class Temperature_v1(Structure):
    _fields_ = (*_fields(c_uint, "version sensorType"), ("temperature", c_int))


class MarginTemperature_v1(Structure):
    _fields_ = (("version", c_uint), ("marginTemperature", c_int))


class EccErrorCounts(Structure):
    _fields_ = _fields(c_uint64, "l1Cache l2Cache deviceMemory registerFile")


class GpuFabricInfo(Structure):
    _fields_ = (("clusterUuid", c_char * 16), *_fields(c_uint, "status cliqueId"), ("state", c_char))


class GpmSupport(Structure):
    _fields_ = _fields(c_uint, "version isSupportedDevice")


class CoolerInfo_v1(Structure):
    _fields_ = _fields(c_uint, "version index signalType target")
