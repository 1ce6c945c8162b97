"""Writing a word of memory, or waiting for one, in stream order."""

from __future__ import annotations

import ctypes
import enum
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from vgpu.device.status import DeviceError, Status, require
from vgpu.device.work.streams import Stream, Work

if TYPE_CHECKING:
    from vgpu.device.host import CallSite, Span
    from vgpu.device.system_state import SystemState

POLL_SECONDS = 0.0002


class Test(enum.IntEnum):
    AT_LEAST = 0
    EQUAL = 1
    AND = 2
    NOR = 3


class Operation(NamedTuple):
    address: int
    size: int  # 4 or 8
    value: int
    test: Test | None = None  # None for a write

    def holds_for(self, word: int) -> bool:
        limit = 1 << 8 * self.size
        match self.test:
            case Test.AT_LEAST:
                return (word - self.value) % limit < limit // 2  # counters may wrap
            case Test.AND:
                return bool(word & self.value)
            case Test.NOR:
                return word | self.value != limit - 1
        return word == self.value

    def word(self, system: SystemState) -> ctypes.c_uint32 | ctypes.c_uint64:
        require(self.address % self.size == 0, "the address is not aligned")
        local = system.memory.locate(self.address, self.size)
        if not local:
            raise DeviceError(Status.INVALID_VALUE, f"the GPU cannot reach {self.address:#x}")
        return (ctypes.c_uint32 if self.size == 4 else ctypes.c_uint64).from_address(local)


class MemoryOperations(Work):
    def __init__(self, system: SystemState, site: CallSite, operations: Sequence[Operation]) -> None:
        super().__init__(site)
        self.operations = operations
        self.waits_for_memory = any(operation.test is not None for operation in operations)
        self._words = [operation.word(system) for operation in operations]

    def writes(self) -> list[Span]:
        pairs = zip(self.operations, self._words, strict=True)
        return [(ctypes.addressof(word), operation.size) for operation, word in pairs if operation.test is None]

    def run(self, stream: Stream) -> None:
        for operation, word in zip(self.operations, self._words, strict=True):
            access = "write" if operation.test is None else "read"
            stream.context.require_allocated(self.site, operation.address, operation.size, access)
            if operation.test is None:
                word.value = operation.value
            while operation.test is not None and not operation.holds_for(word.value) and not stream.context.fault:
                time.sleep(POLL_SECONDS)
