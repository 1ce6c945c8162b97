"""Virtual memory management."""

import os

import numpy as np

from sweep.areas._memory import (
    GRANULE,
    KINDS,
    PAGE,
    PLACES,
    api,
    mapping,
    memory,
    move_word,
    pack,
    physical,
    reservation,
    result,
    source,
    target,
    written,
)
from sweep.calling import after_case, must
from sweep.cases import around, sweep

SIZES = [GRANULE, 0, 1, PAGE, 1 << 16, GRANULE + PAGE, 2 * GRANULE]
HOMES = {"gpu": (1, 0), "node": (3, 0), "host": (2, 0)}


def properties_of(handle):
    found = np.full(8, 77, np.int32)
    return api("cuMemGetAllocationPropertiesFromHandle")(found, handle), found


def access_at(address, place=(1, 0)):
    flags = result()
    return api("cuMemGetAccess")(flags, pack("2i", *place), address), f"{flags[0]:x}"


@sweep("place option", "type place", type=[1, 0, 2, 3], place=PLACES, handles=[0, 1, 2, 8], option=around([0, 1]))
def granularity(type, place, handles, option):
    size = result()
    return api("cuMemGetAllocationGranularity")(size, pack("4i", type, handles, *place), option), size


@sweep(
    "size alignment",
    size=[*SIZES, 1 << 60],
    alignment=[0, 1, 3, PAGE, 4 * GRANULE, 3 * GRANULE],
    wanted=[0, 1, PAGE, 1 << 44],
    flags=[0, 1],
)
def reserve(size, alignment, wanted, flags):
    address = result()
    status = api("cuMemAddressReserve")(address, size, alignment, wanted, flags)
    return status or (int(address[0]) % max(alignment, GRANULE), api("cuMemAddressFree")(address[0], size))


@sweep("offset size", offset=[0, GRANULE], size=[2 * GRANULE, 0, GRANULE], mapped=[False, True])
def free_addresses(offset, size, mapped):
    address = reservation(2 * GRANULE)
    if mapped:
        mapping(address)
    return api("cuMemAddressFree")(address + offset, size)


@sweep(
    "place handles",
    "type place",
    size=[*SIZES, 1 << 50],
    type=[1, 0, 2, 3],
    place=PLACES,
    handles=[0, 1, 2, 4, 16],
    metadata=[0, 8],
    compression=[0, 1, 2],
    rdma=[0, 1, 2],
    usage=[0, 1, 2, 4],
    flags=[0, 1],
)
def create(size, type, place, handles, metadata, compression, rdma, usage, flags):
    handle, given = result(), pack("4iQBBH", type, handles, *place, metadata, compression, rdma, usage)
    status = api("cuMemCreate")(handle, size, given, flags)
    return status or (properties_of(handle[0]), api("cuMemRelease")(handle[0]))


@sweep(handles=[8, 9])
def create_for_fabric(handles):
    return create(GRANULE, 1, (1, 0), handles, 0, 0, 0, 0, 0)


@sweep(
    "size offset",
    "start size",
    start=[0, PAGE, GRANULE, 3 * GRANULE],
    size=[2 * GRANULE, 0, PAGE, GRANULE, 3 * GRANULE],
    offset=[0, PAGE, GRANULE],
    flags=[0, 1],
)
def map_memory(start, size, offset, flags):
    address = reservation(4 * GRANULE) + start
    status = api("cuMemMap")(address, size, offset, physical(2 * GRANULE), flags)
    return status or (access_at(address), api("cuMemUnmap")(address, size))


def two_mappings():
    """In a reservation with room for a third."""
    address = reservation(3 * GRANULE)
    mapping(address)
    mapping(address + GRANULE)
    return address


SPANS = {"start": [0, PAGE, GRANULE, 2 * GRANULE], "size": [GRANULE, 0, PAGE, 2 * GRANULE, 3 * GRANULE]}


@sweep("start size", **SPANS)
def unmap(start, size):
    address = two_mappings()
    return api("cuMemUnmap")(address + start, size), access_at(address), access_at(address + GRANULE)


@sweep("start size", **SPANS)
def set_access_to_span(start, size):
    address = two_mappings()
    status = api("cuMemSetAccess")(address + start, size, pack("3i", 1, 0, 1), 1)
    return status, access_at(address), access_at(address + GRANULE)


@sweep("home place", "home flags", home=HOMES, place=PLACES, flags=[3, 0, 1, 2, 4], count=[1, 0])
def set_access(home, place, flags, count):
    address = mapping(handle=physical(place=home), access=0)
    return api("cuMemSetAccess")(address, GRANULE, pack("3i", *place, flags), count), access_at(address, place)


@sweep("access use", access=[3, 1, 0], use=["copy_to", "copy_from_host", "copy_from", "fill", "describe"])
def use_mapping(access, use):
    address, other = mapping(), target()
    must(api("cudaMemcpy")(address, source(), 4, 4) or api("cudaDeviceSynchronize")())
    must(api("cuMemSetAccess")(address, GRANULE, pack("3i", 1, 0, access), 1))
    if use == "describe":
        found, flags = result(16), np.zeros(1, np.int32)
        status = api("cudaPointerGetAttributes")(found, address)
        return status, found[:1].view(np.int32), api("cuPointerGetAttribute")(flags, 16, address), flags
    if use == "copy_from":
        return api("cudaMemcpy")(other, address, 4, 4), written(other)
    if use == "fill":
        return api("cudaMemset")(address, 9, 4), written(address, 4)
    origin = source("device" if use == "copy_to" else "pageable")
    return api("cudaMemcpy")(address, origin + 8, 4, 4), written(address, 4)


@sweep(home=HOMES)
def mapping_of(home):
    address, found = mapping(handle=physical(place=home)), result(16)
    status = api("cudaPointerGetAttributes")(found, address)
    return status, found[:1].view(np.int32), move_word(address, source()), written(address, 4)


@sweep("call kind", call=["retain", "access", "unmap", "set_access"], kind=[*KINDS, "reserved", "null"])
def other_memory(call, kind):
    address, handle = reservation() if kind == "reserved" else memory(kind, GRANULE), result()
    if call == "retain":
        return api("cuMemRetainAllocationHandle")(handle, address + 8) or (0, api("cuMemRelease")(handle[0]))
    if call == "access":
        return access_at(address)
    if call == "unmap":
        return api("cuMemUnmap")(address, GRANULE)
    return api("cuMemSetAccess")(address, GRANULE, pack("3i", 1, 0, 3), 1)


@sweep("handles kind", handles=[1, 0], kind=[1, 0, 2, 3, 4, 8], flags=[0, 1])
def export(handles, kind, flags):
    descriptor = np.zeros(32, np.int32)
    status = api("cuMemExportToShareableHandle")(descriptor, physical(handles=handles), kind, flags)
    return status or os.close(descriptor[0])


@sweep(kind=[1, 0, 2, 3, 4], file=["gpu", "node", "other"])
def import_memory(kind, file):
    descriptor, handle = np.zeros(1, np.int32), result()
    if file == "other":
        descriptor[0] = os.open(os.devnull, os.O_RDONLY)
    else:
        must(api("cuMemExportToShareableHandle")(descriptor, physical(place=HOMES[file], handles=1), 1, 0))
    after_case.callback(os.close, descriptor[0])
    status = api("cuMemImportFromShareableHandle")(handle, descriptor[0], kind)
    return status or (properties_of(handle[0]), api("cuMemRelease")(handle[0]))
