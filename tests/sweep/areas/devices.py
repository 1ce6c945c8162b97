"""Asking about a GPU, its limits and settings, and finding the driver's entry points."""

import ctypes

import numpy as np

from sweep.areas._execution import DRIVER, INT, RUNTIME, UINT, WORD, asked, driver, in_both, words
from sweep.calling import after_case, runtime
from sweep.cases import around, bits, sweep

DEVICES = [0, -1, 1, 9999]
OF_THE_MACHINE = {33, 34, 50, 85, 88, 100, 113, 116, 117, 118, 119, 124, 128, 130, 131, 134, 141, 142, 143, 145, 146}


@in_both(attribute=around(range(1, 148)), device=DEVICES)
def device_attribute(api, attribute, device):
    status, value = asked(api.DeviceGetAttribute, INT, attribute, device)
    return status if attribute in OF_THE_MACHINE else (status, value)


@in_both(limit=around(range(10)))
def get_limit(api, limit):
    return asked(api.DeviceGetLimit, WORD, limit)


@in_both("limit value", limit=around(range(10)), value=[4096, 0, 1, 24, 33, 129, 100_000, 600_000, 5_000_001])
def set_limit(api, limit, value):
    status, before = asked(api.DeviceGetLimit, WORD, limit)
    if not status:
        after_case.callback(api.DeviceSetLimit, limit, before)
    return api.DeviceSetLimit(limit, value), asked(api.DeviceGetLimit, WORD, limit)


@in_both(limit=[0, 5, 6], value=[1 << 40])
def set_limit_beyond_the_card(api, limit, value):
    return set_limit(api, limit, value)


@in_both("setting value", setting=["CacheConfig", "SharedMemConfig"], value=around(range(4)))
def device_setting(api, setting, value):
    after_case.callback(api[f"DeviceSet{setting}"], 0)
    return api[f"DeviceSet{setting}"](value), asked(api[f"DeviceGet{setting}"], INT)


@in_both(lowest={"given": INT, "null": 0}, highest={"given": INT, "null": 0})
def priority_range(api, lowest, highest):
    return asked(api.DeviceGetStreamPriorityRange, lowest, highest)


@sweep(device=DEVICES)
def set_device(device):
    return RUNTIME.SetDevice(device), asked(RUNTIME.GetDevice, INT)


@sweep(flags=[*bits(8), 7, 0xFC])
def set_device_flags(flags):
    after_case.callback(RUNTIME.SetDeviceFlags, 0)
    status = RUNTIME.SetDeviceFlags(flags)
    return status, asked(RUNTIME.GetDeviceFlags, UINT), asked(driver.cuCtxGetFlags, UINT)


@sweep("device_flags flags", device=DEVICES, device_flags=[4, 0, 3, 8, 16, 32, 128, 256], flags=[1, 0, 2, 3])
def init_device(device, device_flags, flags):
    after_case.callback(RUNTIME.SetDeviceFlags, 0)
    return RUNTIME.InitDevice(device, device_flags, flags), asked(RUNTIME.GetDeviceFlags, UINT)


@sweep("listed count", listed={"0": [0, 0], "1": [1, 0], "-1": [-1, 0], "null": None}, count=[1, 0, 2, -1])
def valid_devices(listed, count):
    return RUNTIME.SetValidDevices(np.array(listed, INT) if listed else 0, count)


@sweep(wanted={"nothing": 0, "everything": 0x7F})
def choose_device(wanted):
    return asked(RUNTIME.ChooseDevice, INT, np.full(2048, wanted, np.uint8))


@sweep(device=DEVICES)
def properties(device):
    found = np.zeros(2048, np.uint8)
    return RUNTIME.GetDeviceProperties(found, device), found[296:368].view(INT)


@in_both(size=[32, 13, 12, 5, 1, 0, -1], device=DEVICES)
def bus_id(api, size, device):
    text = ctypes.create_string_buffer(b"?" * 40)
    return api.DeviceGetPCIBusId(text, size, device), len(text.value)


@in_both(
    spell={
        "whole": lambda text: text,
        "lower": bytes.lower,
        "no_domain": lambda text: text[5:],
        "no_function": lambda text: text[:-2],
        "long_domain": lambda text: b"0000" + text,
        "another": lambda text: b"00ee:ee:1e.0",
        "words": lambda text: b"xyz",
        "empty": lambda text: b"",
        "null": lambda text: 0,
    }
)
def by_bus_id(api, spell):
    text = ctypes.create_string_buffer(32)
    api.DeviceGetPCIBusId(text, 32, 0)
    return asked(api.DeviceGetByPCIBusId, INT, spell(text.value))


@in_both("device peer", device=DEVICES[:3], peer=DEVICES[:3])
def can_access_peer(api, device, peer):
    return asked(api.DeviceCanAccessPeer, INT, device, peer)


@in_both(attribute=around(range(1, 6)), peer=DEVICES)
def peer_attribute(api, attribute, peer):
    return asked(api.DeviceGetP2PAttribute, INT, attribute, 0, peer)


@sweep("peer flags", peer=DEVICES, flags=[0, 1])
def peer_access(peer, flags):
    return RUNTIME.DeviceEnablePeerAccess(peer, flags), RUNTIME.DeviceDisablePeerAccess(peer)


@sweep(size=[64, 7, 1, 0, -1], device=DEVICES)
def device_name(size, device):
    text = ctypes.create_string_buffer(b"?" * 70)
    return DRIVER.DeviceGetName(text, size, device), text.value


@sweep(device=DEVICES)
def driver_device(device):
    return (
        asked(DRIVER.DeviceGet, INT, device),
        asked(DRIVER.DeviceComputeCapability, INT, INT, device),
        asked(DRIVER.DeviceTotalMem_v2, WORD, device)[0],
        DRIVER.DeviceGetUuid_v2(words(), device),
    )


@sweep(device=DEVICES)
def old_properties(device):
    found = np.zeros(14, INT)
    return DRIVER.DeviceGetProperties(found, device), found


@sweep(kind=around([0]), device=DEVICES)
def affinity_support(kind, device):
    return asked(DRIVER.DeviceGetExecAffinitySupport, INT, kind, device)


@sweep(flags=bits(1))
def initialise(flags):
    return DRIVER.Init(flags)


@in_both(call=["DriverGetVersion", "GetDeviceCount"], result={"given": INT, "null": 0})
def count_and_version(api, call, result):
    return asked(api[call], result)


@sweep(
    call=[
        *("cudaRuntimeGetVersion", "cudaGetDevice", "cudaGetDeviceFlags", "cudaDeviceGetLimit", "cuDeviceGet"),
        *("cudaDeviceGetCacheConfig", "cudaDeviceGetSharedMemConfig", "cudaGetDeviceProperties", "cuCtxGetLimit"),
        *("cuCtxGetCurrent", "cuCtxGetDevice", "cuCtxGetFlags", "cuDeviceTotalMem_v2", "cuDeviceGetUuid_v2"),
        *("cuModuleGetLoadingMode", "cudaStreamCreate", "cudaEventCreate", "cudaGraphCreate", "cuStreamCreate"),
        *("cuEventCreate", "cuGraphCreate", "cuDevicePrimaryCtxRetain", "cudaChooseDevice", "cuCtxGetCacheConfig"),
    ]
)
def null_result(call):
    RUNTIME.Free(0)
    return (runtime if call.startswith("cuda") else driver)[call](0, 0)


@in_both()
def profiler_and_cache(api):
    return api.ProfilerStart(), api.ProfilerStart(), api.ProfilerStop(), api.CtxResetPersistingL2Cache()


@in_both("first call", first=[*range(0, 1000, 100), -100, 10_000], call=["GetErrorName", "GetErrorString"])
def hundred_statuses(api, first, call):
    if not api.is_driver:
        return [runtime.function(f"cuda{call}", ctypes.c_char_p)(first + each) for each in range(100)]
    answers = [asked(api[call], first + each, WORD) for each in range(100)]
    return [status or ctypes.string_at(text) for status, text in answers]


SYMBOLS = [b"cuMemAlloc", b"cuStreamQuery", b"cuCtxCreate", b"cuGraphAddNode", b"cuMemAlloc_v2", b"cudaFree", b""]
VERSIONS = [13000, 0, 2000, 3020, 7000, 11040, 12020, 12030, 13010]
EXPORTS = """
cuMemAlloc cuMemAlloc_v2 cuStreamQuery cuStreamQuery_ptsz cuCtxCreate cuCtxCreate_v2 cuCtxCreate_v3 cuCtxCreate_v4
cuGraphAddNode cuGraphAddNode_v2
"""
LOOKUPS = ["cuGetProcAddress_v2", "cuGetProcAddress", "cudaGetDriverEntryPointByVersion"]


def _symbol_at(address):
    exported = ctypes.CDLL("libcuda.so.1")
    named = (name for name in EXPORTS.split() if ctypes.cast(exported[name], ctypes.c_void_p).value == address)
    return next(named, min(address, 100))


@sweep(
    *("call name", "call version", "call flags", "name version", "name flags"),
    call=LOOKUPS,
    name={each.decode() or "empty": each for each in SYMBOLS},
    version=VERSIONS,
    flags=bits(2),
)
def entry_point(call, name, version, flags):
    RUNTIME.Free(0)
    library = runtime if call.startswith("cuda") else driver
    status, address, outcome = asked(library[call], name, WORD, version, flags, INT)
    return status, _symbol_at(address), outcome


@sweep(name={each.decode() or "empty": each for each in SYMBOLS}, flags=bits(2))
def entry_point_of_this_version(name, flags):
    status, address, outcome = asked(RUNTIME.GetDriverEntryPoint, name, WORD, flags, INT)
    return status, _symbol_at(address), outcome
