"""The library, its communicators, and groups of calls."""

from __future__ import annotations

import hashlib
import os
import struct
import threading
from collections.abc import Callable
from ctypes import Structure, c_int, c_size_t, c_ubyte, c_uint, c_void_p
from typing import Annotated, NamedTuple

from vgpu.device.context import Context
from vgpu.device.memory import Kind
from vgpu.device.sizes import PAGE
from vgpu.device.status import LibraryError, Status, require
from vgpu.device.system import System
from vgpu.device.work import frees
from vgpu.device.work.events import Event
from vgpu.libraries.nccl.deadlocks import Deadlocks, Progress
from vgpu.libraries.nccl.messages import Channel, Mailbox
from vgpu.libraries.operands import Scalar
from vgpu.libraries.versions import library_traits
from vgpu.server.accepted import Choice
from vgpu.server.handles import Handles
from vgpu.server.library import Library
from vgpu.server.state import PerProgram
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref, Size, Text, handle

VERSION = 22809
CUDA_ERROR, INTERNAL_ERROR, INVALID_ARGUMENT, INVALID_USAGE, REMOTE_ERROR = 1, 3, 4, 5, 6
NO_COLOUR = -1
_RESULTS = {
    Status.INVALID_VALUE: INVALID_ARGUMENT,
    Status.INVALID_HANDLE: INVALID_ARGUMENT,
    Status.NOT_SUPPORTED: INVALID_USAGE,
    Status.UNKNOWN: INTERNAL_ERROR,
}
_DESCRIPTIONS = {
    0: "no error",
    CUDA_ERROR: "unhandled cuda error (run with NCCL_DEBUG=INFO for details)",
    2: "unhandled system error (run with NCCL_DEBUG=INFO for details)",
    INTERNAL_ERROR: "internal error - please report this issue to the NCCL developers",
    INVALID_ARGUMENT: "invalid argument (run with NCCL_DEBUG=WARN for details)",
    INVALID_USAGE: "invalid usage (run with NCCL_DEBUG=WARN for details)",
    REMOTE_ERROR: "remote process exited or there was a network error",
    7: "NCCL operation in progress",
    -1: "unknown result code",
}
Description = Annotated[str, Choice("result", _DESCRIPTIONS, otherwise=-1)]
_MAGIC, _UNSET = 0xCAFEBEEF, -(1 << 31)
_PROPERTIES_HEADER = struct.Struct("<QII")  # size, magic, version
_PLACE = struct.Struct("<ii")  # colour, key


class Halves(NamedTuple):
    """A call. A group does the first halves of all its calls before any second one, so that none waits for another."""

    send: Callable[[], None]
    receive: Callable[[], None]


class _Group(threading.local):
    """Each thread of the program is served by a thread of ours."""

    def __init__(self) -> None:
        self.depth = 0
        self.calls: list[Halves] = []
        self.failure = 0


_group = _Group()


def _result_of(status: Status) -> int:
    """A call that fails inside a group fails the whole group too."""
    result = _RESULTS.get(status, CUDA_ERROR)
    if _group.depth:
        _group.failure = _group.failure or result
    return result


nccl = Library(
    "NCCL",
    {2: "libnccl.so.2"},
    status=_result_of,
    names="names.txt",
    traits=library_traits(),
    vendor="nvidia",
)


class UniqueId(Structure):
    _fields_ = (("internal", c_ubyte * 128),)


class Configuration(Structure):
    """The start of an ncclConfig_t. Its fields tune a card's speed; a call that need not block may still do so."""

    _fields_ = (
        ("size", c_size_t), ("magic", c_uint), ("version", c_uint), ("blocking", c_int), ("cluster_size", c_int),
        ("least_blocks", c_int), ("most_blocks", c_int), ("network", c_void_p), ("split_share", c_int),
    )  # fmt: skip


def _check(given: Ref[Configuration]) -> None:
    if not given:
        return
    fields = given.get()
    require(fields.magic == _MAGIC, "the configuration was not made with NCCL_CONFIG_INITIALIZER")
    require({fields.blocking, fields.split_share} <= {0, 1, _UNSET}, "blocking and splitShare must be 0 or 1")
    require(fields.cluster_size >= 0 or fields.cluster_size == _UNSET, "cgaClusterSize is negative")
    blocks = [count for count in (fields.least_blocks, fields.most_blocks) if count != _UNSET]
    is_ordered = fields.least_blocks <= fields.most_blocks
    require(is_ordered and min(blocks, default=1) > 0, "minCTAs and maxCTAs must be positive, and in that order")


_deadlocks: PerProgram[dict[System, Deadlocks]] = PerProgram(dict)  # `make` is not given the system


class Communicator:
    def __init__(self, thread: Thread, context: Context, secret: bytes, size: int, rank: int) -> None:
        require(0 <= rank < size, f"there is no rank {rank} among {size}")
        context.activate()
        self.context = context
        self.size = size
        self.rank = rank
        self.deadlocks = _deadlocks.of(thread).setdefault(thread.system, Deadlocks(thread.system))
        self.mailbox = Mailbox(secret, rank, self.deadlocks)
        self.progress = self.deadlocks.ranks[self.mailbox] = Progress()
        self.latest = Event(context, timed=False)  # its operations run in order, whatever their streams
        self.scales: dict[int, Scalar] = {}  # of each operator that multiplies before it sums
        self.splits = 0


communicators: Handles[Communicator] = Handles("communicator")
CommunicatorHandle = Annotated[Communicator, handle(communicators.find)]


def _perform(calls: list[Halves]) -> None:
    for call in calls:
        call.send()
    for call in calls:
        call.receive()


def perform(call: Halves) -> None:
    """Now, or when the thread's outermost group ends."""
    if _group.depth:
        _group.calls.append(call)
    else:
        _perform([call])


@nccl.entry
def ncclGroupStart(thread: Thread) -> None:
    _group.depth += 1


@nccl.entry
def ncclGroupEnd(thread: Thread) -> None:
    if not _group.depth:
        raise LibraryError(INVALID_USAGE, "no group has started")
    _group.depth -= 1
    if _group.depth:
        return
    calls, failure = _group.calls, _group.failure
    _group.calls, _group.failure = [], 0
    if failure:
        raise LibraryError(failure, "a call in the group failed, so none was made")
    _perform(calls)


@nccl.entry
def ncclGetVersion(thread: Thread, version: Out[Int]) -> None:
    version.set(VERSION)


@nccl.entry
def ncclGetErrorString(thread: Thread, description: Description) -> Text:
    return description


@nccl.entry
def ncclGetLastError(thread: Thread, _unused_by_nccl: Pointer) -> Text:
    return next((each.mailbox.failure for each in communicators.of(thread).values() if each.mailbox.failure), "")


@nccl.entry
def ncclGetUniqueId(thread: Thread, made: Out[UniqueId]) -> None:
    made.set(UniqueId(tuple(os.urandom(32))))


@nccl.entry
def ncclCommInitRank(thread: Thread, made: Out[Pointer], size: Int, secret: UniqueId, rank: Int) -> None:
    """It does not wait for the other ranks; the first operation does."""
    made.set(communicators.add(thread, Communicator(thread, thread.context, bytes(secret), size, rank)))


@nccl.entry
def ncclCommInitRankConfig(
    thread: Thread, made: Out[Pointer], size: Int, secret: UniqueId, rank: Int, configuration: Ref[Configuration]
) -> None:
    _check(configuration)
    ncclCommInitRank(thread, made, size, secret, rank)


@nccl.entry
def ncclCommInitRankScalable(
    thread: Thread, made: Out[Pointer], size: Int, rank: Int, count: Int, secrets: Ref[UniqueId],
    configuration: Ref[Configuration],
) -> None:  # fmt: skip
    """Every rank is given the same identifiers, so the first is enough to meet by."""
    require(0 < count <= size, "there must be at least one identifier, and no more than ranks")
    ncclCommInitRankConfig(thread, made, size, secrets.get(), rank, configuration)


@nccl.entry
def ncclCommInitAll(thread: Thread, made: Out[Pointer], size: Int, ordinals: Ref[Int]) -> None:
    require(size > 0, "there must be at least one GPU")
    listed = ordinals.get_many(size) if ordinals else range(size)
    require(all(each in range(len(thread.system.gpus)) for each in listed), "there is no such GPU")
    gpus = [thread.system.gpu(each) for each in listed]
    if len(set(gpus)) < size:
        raise LibraryError(INVALID_USAGE, "a GPU is listed twice")
    secret = os.urandom(32)
    made.set_many(
        communicators.add(thread, Communicator(thread, thread.system.primaries[gpu], secret, size, rank))
        for rank, gpu in enumerate(gpus)
    )


@nccl.entry
def ncclCommSplit(
    thread: Thread, parent: CommunicatorHandle, colour: Int, key: Int, made: Out[Pointer], changes: Ref[Configuration]
) -> None:
    _check(changes)
    mailbox, ranks, site = parent.mailbox, range(parent.size), thread.site
    parent.splits += 1
    secret = hashlib.sha256(mailbox.secret + _PLACE.pack(parent.splits, colour)).digest()

    def send() -> None:
        for peer in ranks:
            mailbox.send(peer, Channel.SPLIT, "ncclCommSplit", _PLACE.pack(colour, key))

    def receive() -> None:
        places = [_PLACE.unpack(mailbox.receive(peer, Channel.SPLIT, "ncclCommSplit", site)) for peer in ranks]
        members = sorted((peer for peer in ranks if places[peer][0] == colour), key=lambda peer: places[peer])
        rank = members.index(parent.rank)
        if colour == NO_COLOUR:
            return made.set(0)
        made.set(communicators.add(thread, Communicator(thread, parent.context, secret, len(members), rank)))

    perform(Halves(send, receive))


@nccl.entry
def ncclCommFinalize(thread: Thread, value: Pointer) -> None:
    if value and (record := communicators.find(thread, value).latest.latest):
        record.mark.wait()


@nccl.entry
def ncclCommAbort(thread: Thread, value: Pointer) -> None:
    if value:
        communicator = communicators.remove(thread, value)
        del communicator.deadlocks.ranks[communicator.mailbox]
        communicator.mailbox.close()


@nccl.entry
def ncclCommDestroy(thread: Thread, value: Pointer) -> None:
    ncclCommFinalize(thread, value)
    ncclCommAbort(thread, value)


@nccl.entry
def ncclCommGetAsyncError(thread: Thread, communicator: CommunicatorHandle, result: Out[Int]) -> None:
    result.set(REMOTE_ERROR if communicator.mailbox.failure else 0)


@nccl.entry
def ncclCommCount(thread: Thread, communicator: CommunicatorHandle, size: Out[Int]) -> None:
    size.set(communicator.size)


@nccl.entry
def ncclCommUserRank(thread: Thread, communicator: CommunicatorHandle, rank: Out[Int]) -> None:
    rank.set(communicator.rank)


@nccl.entry
def ncclCommCuDevice(thread: Thread, communicator: CommunicatorHandle, ordinal: Out[Int]) -> None:
    ordinal.set(communicator.context.gpu.ordinal)


@nccl.entry
def ncclCommQueryProperties(thread: Thread, communicator: CommunicatorHandle, properties: Out[Size]) -> None:
    """After the GPU's two numbers come the features of NCCL's device API, of which vgpu has none."""
    size, magic, _version = _PROPERTIES_HEADER.unpack(thread.client.read(properties.address, _PROPERTIES_HEADER.size))
    gpu = communicator.context.gpu
    known = struct.pack("<4i", communicator.rank, communicator.size, gpu.ordinal, gpu.index)
    room = size - _PROPERTIES_HEADER.size
    is_sound = magic == _MAGIC and len(known) <= room < PAGE
    require(is_sound, "the properties were not made with NCCL_COMM_PROPERTIES_INITIALIZER")
    thread.client.write(properties.address + _PROPERTIES_HEADER.size, known.ljust(room, b"\0"))


@nccl.entry
def ncclCommRegister(thread: Thread, _to: CommunicatorHandle, address: Pointer, size: Size, made: Out[Pointer]) -> None:
    """Registering only makes a card faster."""
    require(not size or thread.system.memory.locate(address, size), "the range is not inside an allocation")
    made.set(address)


@nccl.entry
def ncclCommDeregister(thread: Thread, _from: CommunicatorHandle, _registered: Pointer) -> None:
    """Registering kept nothing."""


@nccl.entry(traced=True)
def ncclMemAlloc(thread: Thread, made: Out[Pointer], size: Size) -> None:
    made.set(thread.system.memory.allocate(Kind.DEVICE, size, thread.context, thread.site).address if size else 0)


@nccl.entry(traced=True)
def ncclMemFree(thread: Thread, address: Pointer) -> None:
    frees.free(thread.context, thread.site, address)
