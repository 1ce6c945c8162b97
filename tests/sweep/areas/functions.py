"""Kernels' attributes and occupancy."""

import ctypes

import numpy as np

from sweep.areas._execution import (
    DIRECTIVES,
    DRIVER,
    INT,
    RUNTIME,
    WORD,
    asked,
    configuration,
    in_both,
    kernel,
    own_kernel,
)
from sweep.calling import after_case, must
from sweep.cases import around, bits, sweep

REGISTERS = 4  # they depend on the assembler's version
LARGEST_SHARED = 227 << 10
VALUES = [2, 0, 1, 3, 9, 17, 100, 101, -1, -2, LARGEST_SHARED, LARGEST_SHARED + 1]


def attributes_of(api, function):
    if api.is_driver:
        return [asked(api.FuncGetAttribute, INT, each, function)[1] for each in range(16) if each != REGISTERS]
    found = np.zeros(64, INT)
    return api.FuncGetAttributes(found, function), found[:7], found[8:19]


@in_both(kind=list(DIRECTIVES), shared=[0, 100, 48 << 10])
def attributes(api, kind, shared):
    return attributes_of(api, own_kernel(api, kind, shared))


@sweep("call attribute", call=["FuncGetAttribute", "KernelGetAttribute"], attribute=around(range(16)))
def one_attribute(call, attribute):
    status, value = asked(DRIVER[call], INT, attribute, kernel(DRIVER if call.startswith("Func") else RUNTIME), 0)
    return status, value > 0 if attribute == REGISTERS else value


@in_both("attribute value", attribute=[8, 9, *range(10, 16)], value=VALUES)
def set_attribute(api, attribute, value):
    function = own_kernel(api)
    return api.FuncSetAttribute(function, attribute, value), attributes_of(api, function)


@in_both(attribute=[*range(8), 16, -1, 9999])
def set_fixed_attribute(api, attribute):
    return api.FuncSetAttribute(own_kernel(api), attribute, 1)


@in_both(
    "kind attribute", "kind value", kind=["explicit_of_2", "cluster_of_2", "explicit", "rank_2", "block_size"],
    attribute=[11, 12, 14], value=[2, 0, 1, 4],
)  # fmt: skip
def set_attribute_against_directive(api, kind, attribute, value):
    function = own_kernel(api, kind)
    return api.FuncSetAttribute(function, attribute, value), attributes_of(api, function)


@in_both(attribute=[8, 9, 10, 11, 14, 15, 0, 16], value=[2, -2], device=[0, 1, -1])
def set_attribute_for_device(api, attribute, value, device):
    function = own_kernel(RUNTIME)
    if api.is_driver:
        return api.KernelSetAttribute(attribute, value, function, device), attributes_of(RUNTIME, function)
    return api.KernelSetAttributeForDevice(function, attribute, value, device), attributes_of(RUNTIME, function)


@in_both("call value", call=["FuncSetCacheConfig", "FuncSetSharedMemConfig"], value=around(range(4)))
def configure(api, call, value):
    function = own_kernel(api)
    return api[call](function, value), attributes_of(api, function)


@sweep(value=around(range(4)), device=[0, 1])
def configure_kernel(value, device):
    return DRIVER.KernelSetCacheConfig(own_kernel(RUNTIME), value, device)


@in_both(index=[0, 1, 2, -1], offset={"given": WORD, "null": 0}, size={"given": WORD, "null": 0})
def parameter(api, index, offset, size):
    return asked(api.FuncGetParamInfo, kernel(api), index, offset, size)


@sweep(index=[0, 1, 2])
def kernel_parameter(index):
    return asked(DRIVER.KernelGetParamInfo, kernel(RUNTIME), index, WORD, WORD)


@sweep(
    "call handle",
    call={
        "runtime": (RUNTIME, "FuncGetName"),
        "function": (DRIVER, "FuncGetName"),
        "kernel": (DRIVER, "KernelGetName"),
    },
    handle={"kernel": RUNTIME, "null": None},
)
def name(call, handle):
    status, text = asked(call[0][call[1]], WORD, kernel(handle) if handle else 0)
    return status or ctypes.string_at(text)


@in_both(
    call={
        "set": lambda api: api.FuncSetAttribute(0, 8, 0),
        "cache": lambda api: api.FuncSetCacheConfig(0, 0),
        "banks": lambda api: api.FuncSetSharedMemConfig(0, 0),
        "parameter": lambda api: asked(api.FuncGetParamInfo, 0, 0, WORD, WORD),
        "occupancy": lambda api: asked(api.OccupancyMaxActiveBlocksPerMultiprocessor, INT, 0, 32, 0),
        "clusters": lambda api: asked(api.OccupancyMaxActiveClusters, INT, 0, configuration()),
    }
)
def null_function(api, call):
    return call(api)


@sweep()
def loading():
    function = own_kernel(DRIVER)
    return asked(DRIVER.FuncIsLoaded, INT, function), DRIVER.FuncLoad(function)


THREADS = [64, 1, 33, 96, 200, 1024, 1025, 0, -1]
SHARED = [0, 1, 7000, 20_000, 48 << 10, (48 << 10) + 1, 1 << 32]


@in_both("threads shared", "kind threads", kind=["plain", "maxntid", "reqntid"], threads=THREADS, shared=SHARED)
def occupancy(api, kind, threads, shared):
    return asked(api.OccupancyMaxActiveBlocksPerMultiprocessor, INT, kernel(api, kind), threads, shared)


@in_both(flags=bits(2), kind=list(DIRECTIVES))
def occupancy_with_flags(api, flags, kind):
    return asked(api.OccupancyMaxActiveBlocksPerMultiprocessorWithFlags, INT, kernel(api, kind), 64, 0, flags)


@sweep(
    *("carveout shared", "of_kernel shared", "of_device shared", "carveout of_kernel", "of_kernel of_device"),
    carveout=[-1, 0, 3, 4, 14, 15, 28, 29, 44, 50, 58, 72, 86, 100],
    of_kernel=range(4),
    of_device=range(4),
    shared=[6000, 0, 500, 16 << 10, 40_000],
)
def occupancy_with_preferences(carveout, of_kernel, of_device, shared):
    function = own_kernel(DRIVER)
    after_case.callback(DRIVER.CtxSetCacheConfig, 0)
    must(DRIVER.FuncSetAttribute(function, 9, carveout) or DRIVER.FuncSetCacheConfig(function, of_kernel))
    must(DRIVER.CtxSetCacheConfig(of_device))
    return asked(DRIVER.OccupancyMaxActiveBlocksPerMultiprocessor, INT, function, 32, shared)


@in_both(
    *("blocks static", "blocks raised", "blocks carveout"),
    blocks=[2, 1, 5, 7, 32, 33, 0, -1],
    threads=[64, 1024, 1025, 0],
    static=[0, 1000],
    raised=[True, False],
    carveout=[-1, 25],
)
def shared_to_spare(api, blocks, threads, static, raised, carveout):
    function = own_kernel(api, shared=static)
    must(api.FuncSetAttribute(function, 9, carveout) or (raised and api.FuncSetAttribute(function, 8, 200 << 10)))
    return asked(api.OccupancyAvailableDynamicSMemPerBlock, WORD, function, blocks, threads)


@sweep(
    "limit shared",
    kind=["plain", "maxntid", "reqntid", "block_size"],
    limit=[0, 1, 100, 700, 2000, -1],
    shared=[0, 40_000, 60_000],
    flags={"none": None, **{str(each): each for each in bits(2)}},
)
def best_block(kind, limit, shared, flags):
    call = DRIVER["OccupancyMaxPotentialBlockSize" + ("" if flags is None else "WithFlags")]
    return asked(call, INT, INT, kernel(DRIVER, kind), 0, shared, limit, flags or 0)


CLUSTERS = {"2": (2, 1, 1), "none": None, "0": (0, 0, 0), "1": (1, 1, 1), "3": (3, 1, 1), "16": (16, 1, 1)}


@in_both(
    *("call kind", "call cluster", "call threads", "call shared", "call blocks", "call any_size cluster"),
    "kind cluster",
    call=["OccupancyMaxActiveClusters", "OccupancyMaxPotentialClusterSize"],
    kind=["plain", "explicit_of_2", "explicit", "rank_2", "block_size"],
    cluster=CLUSTERS,
    threads=[64, 1024, 1025, 0],
    shared=[0, 40_000, 60_000],
    blocks=[16, 1, 0],
    any_size=[0, 1],
)
def cluster_occupancy(api, call, kind, cluster, threads, shared, blocks, any_size):
    """How many clusters of over two blocks fit differs from chip to chip of one model."""
    function = own_kernel(api, kind)
    must(api.FuncSetAttribute(function, 14, any_size))
    given = configuration((blocks, 1, 1), (threads, 1, 1), shared, attributes=[(4, cluster)] if cluster else [])
    status, answer = asked(api[call], INT, function, given)
    return status, answer > 0 if "Active" in call and cluster and cluster[0] > 2 else answer


@sweep("size threads", size=range(3, 17), threads=[1024, 128])
def large_clusters_at_once(size, threads):
    must(DRIVER.FuncSetAttribute(function := own_kernel(DRIVER), 14, 1))
    given = configuration((size, 1, 1), (threads, 1, 1), attributes=[(4, (size, 1, 1))])
    return asked(DRIVER.OccupancyMaxActiveClusters, INT, function, given)
