"""Writing a word of memory, or waiting for one, in stream order."""

import enum
from typing import Annotated

from vgpu.api.cuda.choices import NoFlags
from vgpu.api.cuda.driver.abi import MemoryOperation
from vgpu.api.cuda.driver.library import driver
from vgpu.device.memory import Kind
from vgpu.device.status import DeviceError, Status, require
from vgpu.device.work.memory_operations import MemoryOperations, Operation, Test
from vgpu.server.accepted import Choice, Flags, numbers
from vgpu.server.handles import StreamHandle
from vgpu.server.thread import Thread
from vgpu.server.types import Pointer, Ref, UInt, ULong

MOST_OPERATIONS = 255
FLUSH = 1 << 30


class Code(enum.IntEnum):
    WAIT_32 = 1
    WRITE_32 = 2
    FLUSH_REMOTE_WRITES = 3
    WAIT_64 = 4
    WRITE_64 = 5
    BARRIER = 6


CODE = Choice("memory operation", {int(each): each for each in Code})
WAIT_FLAGS = Flags("flags of a wait", {1: "equal, or nor", 2: "and, or nor", FLUSH: "flush"})
WRITE_FLAGS = Flags("flags of a write")
BARRIER_SCOPE = Choice("scope of a barrier", numbers(range(2)))
WaitFlags = Annotated[int, WAIT_FLAGS]


def _require_flushing(thread: Thread) -> None:
    can = thread.system.profile.attributes.get("can_flush_remote_writes")
    require(can, "this GPU cannot flush remote writes", Status.NOT_SUPPORTED)


def _operation(thread: Thread, code: Code, address: int, value: int, flags: int) -> Operation:
    size = 4 if code in (Code.WAIT_32, Code.WRITE_32) else 8
    waits = code in (Code.WAIT_32, Code.WAIT_64)
    if waits and flags & FLUSH:
        _require_flushing(thread)
    found = thread.system.memory.find(address)
    require(not (thread.on_nvidia and found and found.kind is Kind.MANAGED), "the word is in managed memory")
    return Operation(address, size, value % (1 << 8 * size), Test(flags & ~FLUSH) if waits else None)


def batch_of(thread: Thread, given: Ref[MemoryOperation], count: int) -> MemoryOperations:
    """Barriers and flushes drop out, since each operation is seen everywhere before the next starts."""
    require(count <= MOST_OPERATIONS, f"a batch has at most {MOST_OPERATIONS} operations")
    operations, listed = [], given.get_many(count)
    for each in listed:
        code = CODE(thread, each.operation)
        if code is Code.FLUSH_REMOTE_WRITES:
            _require_flushing(thread)
        elif code is Code.BARRIER:
            BARRIER_SCOPE(thread, int.from_bytes(bytes(each)[4:8], "little"))  # its flags follow its code
        else:
            flags = (WAIT_FLAGS if code in (Code.WAIT_32, Code.WAIT_64) else WRITE_FLAGS)(thread, each.flags)
            operations.append(_operation(thread, code, each.address, each.value, flags))
    batch = MemoryOperations(thread.system, thread.site, operations)
    batch.given = b"".join(map(bytes, listed))
    return batch


@driver.entry("cuStreamBatchMemOp_v2")
def cuStreamBatchMemOp(
    thread: Thread, stream: StreamHandle, count: UInt, given: Ref[MemoryOperation], _flags: NoFlags
) -> None:
    stream.submit(batch_of(thread, given, count))


def submit_operation(thread: Thread, stream: StreamHandle, code: Code, address: int, value: int, flags: int) -> None:
    batch = MemoryOperations(thread.system, thread.site, [_operation(thread, code, address, value, flags)])
    batch.given = bytes(MemoryOperation(operation=code, address=address, value=value, flags=flags))
    stream.submit(batch)


def _declare_operations(bits: int, waiting: Code, writing: Code) -> None:
    @driver.entry(f"cuStreamWaitValue{bits}_v2")
    def wait(thread: Thread, stream: StreamHandle, address: Pointer, value: ULong, flags: WaitFlags) -> None:
        submit_operation(thread, stream, waiting, address, value, flags)

    @driver.entry(f"cuStreamWriteValue{bits}_v2")
    def write(thread: Thread, stream: StreamHandle, address: Pointer, value: ULong, _flags: NoFlags) -> None:
        submit_operation(thread, stream, writing, address, value, 0)


_declare_operations(32, Code.WAIT_32, Code.WRITE_32)
_declare_operations(64, Code.WAIT_64, Code.WRITE_64)


@driver.entry("cuStreamBatchMemOp", *(f"cuStream{verb}Value{bits}" for verb in ("Wait", "Write") for bits in (32, 64)))
def first_version(thread: Thread) -> None:
    reason = (
        "NVIDIA's driver has this version turned off; build with CUDA 12 or later, or call the one that ends in _v2."
    )
    raise DeviceError(Status.NOT_SUPPORTED, reason, tell_user=True)
