"""Stream-ordered allocation and memory pools."""

import os
from typing import Annotated

from vgpu.api.cuda.abi import AccessDescription, MemoryLocation, PoolProperties
from vgpu.api.cuda.devices import Device
from vgpu.api.cuda.locations import (
    ACCESS,
    ALLOCATION_TYPE,
    DEVICE,
    FABRIC,
    FILE_DESCRIPTOR,
    HANDLE_TYPES,
    HOST,
    MANAGED,
    NODE,
    NOWHERE,
    PINNED,
    THIS_NODE,
    Location,
    gpu_or_host,
    locate,
)
from vgpu.api.cuda.memory import Cleared
from vgpu.api.cuda.padding import allocate_padded
from vgpu.api.cuda.runtime import runtime
from vgpu.device.gpu import Gpu
from vgpu.device.memory import Kind
from vgpu.device.memory.pools import MemoryPool
from vgpu.device.memory.virtual_memory import READ, READ_WRITE
from vgpu.device.status import Status, require
from vgpu.device.work import frees
from vgpu.errors import Unsupported
from vgpu.server.accepted import Choice, Flags
from vgpu.server.handles import Handles, StreamHandle
from vgpu.server.state import PerProgram
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref, Size, handle

# The pool's field for each attribute. The high marks can only be reset.
_POLICIES = {1: "follows_events", 2: "reuses_opportunistically", 3: "adds_dependencies"}
_SIZES = {4: "release_threshold", 5: "reserved", 6: "reserved_high", 7: "used", 8: "used_high"}
Attribute = Annotated[str, Choice("attribute of a pool", _POLICIES | _SIZES)]
AllocationType = Annotated[int, ALLOCATION_TYPE]
USAGE = Flags("uses of a pool", {2: "HardwareDecompress"}, others_ignored=True)

pools: Handles[MemoryPool] = Handles("memory pool")


def _find_pool(thread: Thread, value: int) -> MemoryPool:
    require(value, "the pool is null")
    return pools.find(thread, value)


def _read_location(thread: Thread, address: int) -> MemoryLocation:
    given: MemoryLocation = thread.reference(MemoryLocation, address).get()
    require(given.type <= NODE, "such a location has no pool of its own", Status.NOT_SUPPORTED)
    return given


PoolHandle = Annotated[MemoryPool, handle(_find_pool)]
At = Annotated[MemoryLocation, handle(_read_location)]


def pool_handle(thread: Thread, pool: MemoryPool) -> int:
    pool.handle = pool.handle or pools.add(thread, pool)
    return pool.handle


@runtime.entry(traced=True)
def cudaMallocFromPoolAsync(
    thread: Thread, pointer: Cleared, size: Size, pool: PoolHandle, stream: StreamHandle
) -> None:
    if not stream.capture:
        thread.system.guard_unsafe_call(thread.site)
    elif size:
        if pool.kind is not Kind.DEVICE:
            raise Unsupported("a graph can allocate only device memory.")
        from vgpu.device.graphs.capture import capture_of  # most programs never load graphs

        return pointer.set(capture_of(stream).allocate(stream, thread.site, pool.gpu, size))

    def allocate(size: int) -> int:
        return thread.system.pools.allocate(pool, size, thread.site).address if size else 0

    pointer.set(allocate_padded(thread, size, allocate, stream.submit))


@runtime.entry(traced=True)
def cudaMallocAsync(thread: Thread, pointer: Cleared, size: Size, stream: StreamHandle) -> None:
    cudaMallocFromPoolAsync(thread, pointer, size, _home(thread, PINNED, _on(stream.context.gpu)).current, stream)


@runtime.entry(traced=True)
def cudaFreeAsync(thread: Thread, pointer: Pointer, stream: StreamHandle) -> None:
    frees.free_in_stream(stream, thread.site, pointer)


class Home:
    """The pools for one type of allocation at one location."""

    def __init__(self, default: MemoryPool) -> None:
        self.default = default
        self.chosen: MemoryPool | None = None

    @property
    def current(self) -> MemoryPool:
        return self.chosen or self.default


_homes: PerProgram[dict[tuple[int, Location], Home]] = PerProgram(dict)
_made_for: PerProgram[dict[MemoryPool, tuple[int, Location]]] = PerProgram(dict)


def _new_pool(thread: Thread, kind: int, location: Location, max_size: int = 0, identity: int = 0) -> MemoryPool:
    memory = Kind.MANAGED if kind == MANAGED else Kind.DEVICE if location.gpu else Kind.PINNED
    pool = thread.system.pools.create(location.gpu or thread.gpu, memory, max_size, identity)
    _made_for.of(thread)[pool] = kind, location
    return pool


def _home(thread: Thread, kind: int, location: Location) -> Home:
    if (kind, location) not in _homes.of(thread):
        _homes.of(thread)[kind, location] = Home(_new_pool(thread, kind, location))
    return _homes.of(thread)[kind, location]


def _location(thread: Thread, given: MemoryLocation, kind: int) -> Location:
    types = (DEVICE, HOST, NODE, THIS_NODE, NOWHERE) if kind == MANAGED else (DEVICE, HOST, NODE)
    return locate(thread, given, *types, no_such_gpu=Status.INVALID_VALUE)


def _on(gpu: Gpu) -> Location:
    return Location(DEVICE, gpu.ordinal, gpu)


@runtime.entry
def cudaDeviceGetDefaultMemPool(thread: Thread, pool: Out[Pointer], gpu: Device) -> None:
    pool.set(pool_handle(thread, _home(thread, PINNED, _on(gpu)).default))


@runtime.entry
def cudaDeviceGetMemPool(thread: Thread, pool: Out[Pointer], ordinal: Int) -> None:
    cudaMemGetMemPool(thread, pool, MemoryLocation(type=DEVICE, id=ordinal), PINNED)


@runtime.entry
def cudaDeviceSetMemPool(thread: Thread, ordinal: Int, pool: PoolHandle) -> None:
    cudaMemSetMemPool(
        thread, MemoryLocation(type=DEVICE, id=ordinal), MANAGED if pool.kind is Kind.MANAGED else PINNED, pool
    )


@runtime.entry
def cudaMemGetDefaultMemPool(thread: Thread, pool: Out[Pointer], at: At, kind: AllocationType) -> None:
    pool.set(pool_handle(thread, _home(thread, kind, _location(thread, at, kind)).default))


@runtime.entry
def cudaMemGetMemPool(thread: Thread, pool: Out[Pointer], at: At, kind: AllocationType) -> None:
    pool.set(pool_handle(thread, _home(thread, kind, _location(thread, at, kind)).current))


@runtime.entry
def cudaMemSetMemPool(thread: Thread, at: At, kind: AllocationType, pool: PoolHandle) -> None:
    location = _location(thread, at, kind)
    require(
        _made_for.of(thread).get(pool) == (kind, location),
        "the pool was made for another location or type, or imported",
    )
    _home(thread, kind, location).chosen = pool


@runtime.entry
def cudaMemPoolCreate(thread: Thread, pool: Out[Pointer], properties: Ref[PoolProperties]) -> None:
    given = properties.get()
    kind, shared = ALLOCATION_TYPE(thread, given.allocType), HANDLE_TYPES(thread, given.handleTypes)
    require(not any(given.reserved), "the reserved bytes must be 0")
    require(kind == PINNED or not (shared or given.maxSize), "a managed pool cannot be shared, or have a limit")
    require(kind == PINNED or given.location.type <= THIS_NODE, "there is no such location", Status.NOT_SUPPORTED)
    location = _location(thread, given.location, kind)
    USAGE(thread, given.usage)
    require(not shared or location.type != HOST, "a pool of the host's can be shared only if it names a node")
    identity = int.from_bytes(os.urandom(8)) if shared & FILE_DESCRIPTOR else 0
    made = _new_pool(thread, kind, location, given.maxSize, identity)
    made.wants_fabric = bool(shared & FABRIC)
    pool.set(pool_handle(thread, made))


@runtime.entry
def cudaMemPoolDestroy(thread: Thread, pool: PoolHandle) -> None:
    require(all(home.default is not pool for home in _homes.of(thread).values()), "a default pool cannot be destroyed")
    if pool in _made_for.of(thread):
        home = _homes.of(thread).get(_made_for.of(thread).pop(pool))
        if home and home.chosen is pool:
            home.chosen = None
    thread.system.pools.destroy(pools.remove(thread, pool.handle))


@runtime.entry
def cudaMemPoolTrimTo(thread: Thread, pool: PoolHandle, keep: Size) -> None:
    pool.trim(keep)


@runtime.entry
def cudaMemPoolGetAttribute(thread: Thread, pool: PoolHandle, field: Attribute, value: Pointer) -> None:
    thread.reference(Size if field in _SIZES.values() else Int, value).set(getattr(pool, field))


@runtime.entry
def cudaMemPoolSetAttribute(thread: Thread, pool: PoolHandle, field: Attribute, value: Pointer) -> None:
    if field in _POLICIES.values():
        return setattr(pool, field, bool(thread.reference(Int, value).get()))
    size = thread.client.read_pointer(value)
    if field == "release_threshold":
        pool.release_threshold = size
    else:
        require(field.endswith("_high") and not size, "that attribute cannot be set to that")
        setattr(pool, field, getattr(pool, field.removesuffix("_high")))


@runtime.entry
def cudaMemPoolSetAccess(thread: Thread, pool: PoolHandle, changes: Ref[AccessDescription], count: Size) -> None:
    for change in changes.get_many(count):
        possible = change.flags != READ and (change.location.type == DEVICE or pool.kind is not Kind.DEVICE)
        require(possible, "no pool is read-only, and a GPU's is only for GPUs", Status.NOT_SUPPORTED)
        user = gpu_or_host(thread, change.location, Status.INVALID_VALUE, Status.INVALID_DEVICE)
        thread.system.pools.set_access(pool, user, bool(ACCESS(thread, change.flags)))


@runtime.entry
def cudaMemPoolGetAccess(thread: Thread, flags: Out[Int], pool: PoolHandle, location: Ref[MemoryLocation]) -> None:
    user = gpu_or_host(thread, location.get(), Status.INVALID_VALUE, Status.INVALID_VALUE)
    flags.set(READ_WRITE * pool.is_open_to(user))
