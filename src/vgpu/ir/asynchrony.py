"""The notes through which a front end shows asynchronous work to passes.

A copy is carried out when it is issued. A program may rely on it only once it is complete, which these notes mark.
Each is the attribute of a `note` operation and holds for the running lanes. A barrier is a 32-bit shared address.

A small copy (cp.async) is a load and a store whose `Access.proxy` is ASYNC. It belongs to the thread's `COPIES`.
"""

from __future__ import annotations

import enum
from typing import NamedTuple

from vgpu.ir.attributes import MemoryOrder, MemoryScope, Proxy
from vgpu.native.types import U32, U64, Struct


class CopyQueue(enum.Enum):
    """Each thread has these queues of groups."""

    COPIES = enum.auto()
    BULK = enum.auto()
    MATRIX = enum.auto()
    TENSOR = enum.auto()  # products, copies and shifts in tensor memory; only `BarrierStep.PRODUCTS` completes them
    TENSOR_LOADS = enum.auto()
    TENSOR_STORES = enum.auto()


class Commit(NamedTuple):
    """Closes a group, which may be empty, of what the thread has issued to a queue since its last commit."""

    queue: CopyQueue


class Wait(NamedTuple):
    """All but the thread's newest `pending` groups are complete. With `reads_only`, only their reads are."""

    queue: CopyQueue
    pending: int
    reads_only: bool = False


class BarrierStep(enum.Enum):
    """The first operand of each is the barrier."""

    INIT = enum.auto()
    INVALIDATE = enum.auto()
    ARRIVE = enum.auto()  # then the parity of the phase that the arrival counts towards
    COPIES = enum.auto()  # the same; the thread's `COPIES` so far, committed or not, are complete when that phase is
    PRODUCTS = enum.auto()  # an arrival, which does the same for the thread's `TENSOR` queue
    PASSED = enum.auto()  # then the parity of the phase waited for, and whether it was complete


class BarrierEvent(NamedTuple):
    """Something happens to an mbarrier. Passes see no load or store of its eight bytes."""

    kind: BarrierStep
    order: MemoryOrder = MemoryOrder.RELAXED  # release for an arrival, acquire for a wait
    scope: MemoryScope = MemoryScope.BLOCK


class Range(Struct):
    """Memory that an asynchronous operation touched."""

    start: U64  # a generic address
    size: U32
    action: U32  # 0 read, 1 write, 2 atomic
    barrier: U32  # the mbarrier whose phase completes the access; 0 for a queue
    parity: U32  # of that phase


class Touched(NamedTuple):
    """Follows the native call for a bulk copy, st.async, red.async or a product that reads shared memory.

    Its operands are the host address of an array of `Range` and their number. The array lies in the worker's scratch
    area, past the first 8 KiB, and lasts until the warp is next suspended or issues another such operation.
    One lane runs, but for `MATRIX`, which the whole warp issues. Reads come first; filled elements have no read.
    """

    queue: CopyQueue | None  # None when barriers complete it
    proxy: Proxy = Proxy.ASYNC  # generic for st.async and red.async, which need no proxy fence


class TensorUse(NamedTuple):
    """Follows the native call for an operation on tensor memory. The block's `TensorMemory.uses` says what it used."""

    queue: CopyQueue | None  # None when the columns are freed


class Multiplied(NamedTuple):
    """Follows a product whose shape is known only at run time. Its operand is the number of multiply-adds."""

    input_bits: int
    sparse: bool
    multiprocessors: int  # that share the work
