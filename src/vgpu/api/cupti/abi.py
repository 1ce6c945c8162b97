"""The structures that CUPTI gives the program. Each record starts with the fields of its older versions."""

import enum
from ctypes import Structure, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64

from vgpu.server.types import CType

NO_ID = 0xFFFFFFFF


class Activity(enum.IntEnum):
    """The kinds of record that vgpu makes."""

    MEMCPY = 1
    MEMSET = 2
    KERNEL = 3
    DRIVER = 4
    RUNTIME = 5
    CONCURRENT_KERNEL = 10
    OVERHEAD = 17
    MEMCPY2 = 22
    CUDA_EVENT = 36
    SYNCHRONIZATION = 38
    EXTERNAL_CORRELATION = 39


class Domain(enum.IntEnum):
    DRIVER_API = 1
    RUNTIME_API = 2
    RESOURCE = 3


def _fields(*groups: tuple[CType, str]) -> list[tuple[str, CType]]:
    return [(name, kind) for kind, names in groups for name in names.split()]


class CallRecord(Structure):
    C_NAME = "CUpti_ActivityAPI"
    _fields_ = _fields(
        (c_uint32, "kind cbid"), (c_uint64, "start end"), (c_uint32, "processId threadId correlationId returnValue")
    )


class KernelRecord(Structure):
    C_NAME = "CUpti_ActivityKernel10"
    _fields_ = _fields(
        (c_uint32, "kind"),
        (c_uint8, "cacheConfig sharedMemoryConfig"),
        (c_uint16, "registersPerThread"),
        (c_uint32, "partitionedGlobalCacheRequested partitionedGlobalCacheExecuted"),
        (c_uint64, "start end completed"),
        (c_uint32, "deviceId contextId streamId"),
        (c_int32, "gridX gridY gridZ blockX blockY blockZ staticSharedMemory dynamicSharedMemory"),
        (c_uint32, "localMemoryPerThread localMemoryTotal correlationId"),
        (c_int64, "gridId"),
        (c_uint64, "name reserved0 queued submitted"),
        (c_uint8, "launchType isSharedMemoryCarveoutRequested sharedMemoryCarveoutRequested padding"),
        (c_uint32, "sharedMemoryExecuted"),
        (c_uint64, "graphNodeId"),
        (c_uint32, "shmemLimitConfig graphId"),
        (c_uint64, "pAccessPolicyWindow"),
        (c_uint32, "channelID channelType clusterX clusterY clusterZ clusterSchedulingPolicy"),
        (c_uint64, "localMemoryTotal_v2"),
        (c_uint32, "maxPotentialClusterSize maxActiveClusters"),
        (c_uint8, "isDeviceLaunched"),
    )


_COPY_START: tuple[tuple[CType, str], ...] = (
    (c_uint32, "kind"),
    (c_uint8, "copyKind srcKind dstKind flags"),
    (c_uint64, "bytes start end"),
    (c_uint32, "deviceId contextId streamId"),
)
_IN_GRAPH: tuple[tuple[CType, str], ...] = (
    (c_uint64, "reserved0 graphNodeId"),
    (c_uint32, "graphId channelID channelType"),
)


class CopyRecord(Structure):
    C_NAME = "CUpti_ActivityMemcpy6"
    _fields_ = _fields(
        *_COPY_START,
        (c_uint32, "correlationId runtimeCorrelationId"),
        *_IN_GRAPH,
        (c_uint8, "isDeviceLaunched"),
        (c_uint64, "copyCount"),
    )


class PeerCopyRecord(Structure):
    C_NAME = "CUpti_ActivityMemcpyPtoP4"
    _fields_ = _fields(
        *_COPY_START, (c_uint32, "srcDeviceId srcContextId dstDeviceId dstContextId correlationId"), *_IN_GRAPH
    )


class FillRecord(Structure):
    C_NAME = "CUpti_ActivityMemset4"
    _fields_ = _fields(
        (c_uint32, "kind value"),
        (c_uint64, "bytes start end"),
        (c_uint32, "deviceId contextId streamId correlationId"),
        (c_uint16, "flags memoryKind"),
        *_IN_GRAPH,
        (c_uint8, "isDeviceLaunched"),
    )


class EventRecord(Structure):
    C_NAME = "CUpti_ActivityCudaEvent2"
    _fields_ = _fields(
        (c_uint32, "kind correlationId contextId streamId eventId pad deviceId"),
        (c_uint64, "reserved0 deviceTimestamp cudaEventSyncId"),
    )


class WaitRecord(Structure):
    C_NAME = "CUpti_ActivitySynchronization2"
    _fields_ = _fields(
        (c_uint32, "kind type"),
        (c_uint64, "start end"),
        (c_uint32, "correlationId contextId streamId cudaEventId"),
        (c_uint64, "cudaEventSyncId"),
        (c_uint32, "returnValue"),
    )


class ExternalRecord(Structure):
    C_NAME = "CUpti_ActivityExternalCorrelation"
    _fields_ = _fields((c_uint32, "kind externalKind"), (c_uint64, "externalId"), (c_uint32, "correlationId"))


class OverheadRecord(Structure):
    C_NAME = "CUpti_ActivityOverhead3"
    _fields_ = _fields(
        (c_uint32, "kind overheadKind objectKind"),
        (c_uint32 * 3, "objectId"),
        (c_uint64, "start end"),
        (c_uint32, "correlationId reserved0"),
        (c_uint64, "overheadData"),
    )


RECORDS: dict[int, type[Structure]] = {
    Activity.MEMCPY: CopyRecord,
    Activity.MEMSET: FillRecord,
    Activity.KERNEL: KernelRecord,
    Activity.DRIVER: CallRecord,
    Activity.RUNTIME: CallRecord,
    Activity.CONCURRENT_KERNEL: KernelRecord,
    Activity.OVERHEAD: OverheadRecord,
    Activity.MEMCPY2: PeerCopyRecord,
    Activity.CUDA_EVENT: EventRecord,
    Activity.SYNCHRONIZATION: WaitRecord,
    Activity.EXTERNAL_CORRELATION: ExternalRecord,
}


class CallData(Structure):
    C_NAME = "CUpti_CallbackData"
    _fields_ = _fields(
        (c_uint32, "callbackSite"),
        (c_uint64, "functionName functionParams functionReturnValue symbolName context"),
        (c_uint32, "contextUid"),
        (c_uint64, "correlationData"),
        (c_uint32, "correlationId"),
    )


class ResourceData(Structure):
    C_NAME = "CUpti_ResourceData"
    _fields_ = _fields((c_uint64, "context resourceHandle resourceDescriptor"))


class GraphData(Structure):
    C_NAME = "CUpti_GraphData"
    _fields_ = _fields(
        (c_uint64, "graph originalGraph node originalNode"), (c_uint32, "nodeType"), (c_uint64, "dependency graphExec")
    )
