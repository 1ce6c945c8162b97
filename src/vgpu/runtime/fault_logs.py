"""A launch's list of the faults that did not end it. `checks/fault_logs.py` turns them into findings."""

from __future__ import annotations

from typing import Annotated

from vgpu.native.functions import cold, native
from vgpu.native.intrinsics import copy_bytes
from vgpu.native.types import U64, Ptr, Struct
from vgpu.runtime.locks import acquire, release
from vgpu.runtime.state import Fault, Worker

FAULTS_KEPT = 256


class FaultLog(Struct):
    lock: Annotated[Ptr[U64], 1]
    length: U64
    total: U64  # with the repeats
    entries: Annotated[Ptr[Fault], FAULTS_KEPT]


@native
def log_in(worker: Worker, slot: int) -> FaultLog:
    """Null unless the launch has the tool of that slot."""
    return FaultLog(worker.grid.tools[slot] if worker.grid.tools else 0)


@native
def _is_in_earlier_block(new: Fault, old: Fault) -> bool:
    if new.z != old.z:
        return new.z < old.z
    return new.y < old.y if new.y != old.y else new.x < old.x


@cold
def add_fault(log: FaultLog, new: Fault) -> bool:
    """Keeps one for each kind and place: that of the lowest block. Says whether there was room."""
    acquire(log.lock)
    index = 0
    while index < log.length:
        if log.entries[index].source == new.source and log.entries[index].kind == new.kind:
            break
        index += 1
    if index < FAULTS_KEPT and (index == log.length or _is_in_earlier_block(new, log.entries[index])):
        copy_bytes(log.entries[index].address, new.address, Fault.sizeof())
        log.length = max(log.length, index + 1)
    log.total += 1
    release(log.lock)
    return index < FAULTS_KEPT
