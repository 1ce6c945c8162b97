"""In a kernel that has asynchronous operations, adds the calls by which `runtime/in_flight/` finds a missing wait."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence

from vgpu.ir.asynchrony import BarrierEvent, BarrierStep, Commit, CopyQueue, Touched, Wait
from vgpu.ir.attributes import MemoryOrder, Proxy
from vgpu.ir.builder import Builder, address_type
from vgpu.ir.folding import without_constant
from vgpu.ir.nodes import Block, Function, Kernel, Node, Op
from vgpu.ir.ops import ATOMIC, LOAD, MEMORY, NATIVE, NOTE, STORE, SUSPENDING
from vgpu.ir.spaces import Space
from vgpu.ir.specials import Special
from vgpu.ir.values import U32, Value
from vgpu.native.functions import NativeFunction
from vgpu.runtime.in_flight import accesses, completion
from vgpu.runtime.in_flight.state import Queue
from vgpu.runtime.state import Action

_QUEUES = {
    CopyQueue.COPIES: (Queue.COPIES,),
    CopyQueue.BULK: (Queue.BULK_READS, Queue.BULK),
    CopyQueue.MATRIX: (Queue.MATRIX,),
    CopyQueue.TENSOR: (Queue.TENSOR,),
    CopyQueue.TENSOR_LOADS: (Queue.TENSOR_LOADS,),
    CopyQueue.TENSOR_STORES: (Queue.TENSOR_STORES,),
    None: (Queue.NONE,),
}  # the first of each completes an operation's accesses to shared memory, and the last those to global memory
_ARRIVING = {BarrierStep.COPIES: Queue.COPIES, BarrierStep.PRODUCTS: Queue.TENSOR}
_CHECKS = {Space.SHARED: accesses.before_shared, Space.GLOBAL: accesses.before_global}
_WIDEST_GROUP = 1 << 16  # bytes between the accesses that share a call


def _is_small_copy(op: Op) -> bool:
    return op.code is STORE and op.access.proxy is Proxy.ASYNC


def _is_asynchronous(op: Op) -> bool:
    return _is_small_copy(op) or isinstance(op.attr, Touched)


def _may_synchronise(op: Op) -> bool:
    if op.code in MEMORY:
        return op.code is ATOMIC or op.access.order is not MemoryOrder.WEAK
    return op.code in SUSPENDING or op.code is NOTE


def _is_ordinary(op: Op) -> bool:
    """Programs may poll for what a copy brings, and update atomically what a reduction does."""
    return op.code in (LOAD, STORE) and op.access.order is MemoryOrder.WEAK and op.access.proxy is Proxy.GENERIC


def _offset(op: Op) -> int:
    return without_constant(op.args[1])[1]


def _groups(ops: Sequence[Op], spaces: Collection[Space], largest: int) -> dict[Op, list[Op]]:
    """Accesses of one source line that differ only by a constant share a call, which goes ahead of the first."""
    groups: dict[Op, list[Op]] = {}
    open_groups: dict[Hashable, list[Op]] = {}
    for op in ops:
        if _is_ordinary(op) and op.access.space in spaces:
            lines = op.source.lines if op.source else ()
            key = op.code, op.access.space, op.access.size, op.args[0], without_constant(op.args[1])[0], lines
            group = open_groups.get(key)
            if not group or len(group) == largest or abs(_offset(op) - _offset(group[0])) > _WIDEST_GROUP:
                group = open_groups[key] = groups[op] = []
            group.append(op)
        if _may_synchronise(op) or _is_asynchronous(op):
            open_groups.clear()
    return groups


def _call(
    builder: Builder, function: NativeFunction, *args: Value | int | Sequence[Value], guard: Value | None = None
) -> None:
    """Blocks that the launch does not track only jump over it."""
    is_tracked = builder.special(Special.TRACKS_FLIGHT).ne(0)
    builder.native(function._replace(seldom=True), *args, guard=is_tracked if guard is None else is_tracked & guard)


def _check_group(builder: Builder, group: Sequence[Op], spaces: Collection[Space]) -> None:
    first, offsets = group[0], sorted(map(_offset, group))
    guard, address = builder.value(first.args[0]), builder.value(first.args[1]) + (offsets[0] - _offset(first))
    padding = [0] * (builder.warp_size - len(offsets))
    row = builder.by_lane([offset - offsets[0] for offset in offsets] + padding, U32)
    rest = row, len(offsets), first.access.size, Action.READ if first.code is LOAD else Action.WRITE
    for space, check in _CHECKS.items():
        if space in spaces and first.access.space in (space, Space.GENERIC):
            inside = guard if first.access.space is space else guard & builder.is_in(space, address)
            _call(builder, NativeFunction.of(check), address.to(address_type(space)), *rest, guard=inside)


def _follow_barrier(builder: Builder, step: BarrierStep, operands: Sequence[Value]) -> None:
    barrier, passing = operands[0], NativeFunction.of(completion.pass_phase)
    if step is BarrierStep.INIT:
        for parity in (0, 1):
            _call(builder, passing, barrier, barrier.like(parity))
    elif step is BarrierStep.PASSED:
        _call(builder, passing, barrier, operands[1], guard=operands[2])
    elif step in _ARRIVING:
        _call(builder, NativeFunction.of(completion.arrive_after), barrier, operands[1], _ARRIVING[step])


def _follow_note(builder: Builder, op: Op) -> None:
    note, operands = op.attr, [builder.value(arg) for arg in op.args]
    if isinstance(note, Commit):
        for queue in _QUEUES[note.queue]:
            _call(builder, NativeFunction.of(completion.commit), queue)
    elif isinstance(note, Wait):
        queues = _QUEUES[note.queue]
        for queue in queues[:1] if note.reads_only else queues:
            _call(builder, NativeFunction.of(completion.wait), queue, note.pending)
    elif isinstance(note, BarrierEvent):
        _follow_barrier(builder, note.kind, operands)
    elif isinstance(note, Touched) and note.queue is CopyQueue.MATRIX:
        _call(builder, NativeFunction.of(accesses.after_product), *operands)
    elif isinstance(note, Touched):
        queues = _QUEUES[note.queue]
        _call(builder, NativeFunction.of(accesses.after_ranges), *operands, queues[0], queues[-1])


def _loaded_from_tensor_memory(function: Function) -> set[Node]:
    """The registers of each `tcgen05.ld`. The last result of its call is a refusal."""
    loads = (op for op in function.operations() if op.source and op.source.instruction.startswith("tcgen05.ld"))
    return {node for op in loads if op.code is NATIVE for node in op.results[:-1]}


def _rewrite(builder: Builder, block: Block, spaces: Collection[Space], loaded: set[Node]) -> None:
    ops = builder.rewrite(block)
    groups, may_be_loading = _groups(ops, spaces, builder.warp_size), bool(loaded)
    for op in ops:
        builder.source = op.source
        if may_be_loading and not loaded.isdisjoint(op.args):  # a card waits for a register before it uses it
            _call(builder, NativeFunction.of(completion.finish), Queue.TENSOR_LOADS)
            may_be_loading = False
        if loaded and not loaded.isdisjoint(op.results):
            may_be_loading = True
        if op in groups:
            _check_group(builder, groups[op], spaces)
        elif _is_small_copy(op):
            guard, address, *words = map(builder.value, op.args)
            _call(builder, NativeFunction.of(accesses.before_small_copy, words=len(words)), address, words, guard=guard)
        builder.append(op)
        if op.code is NOTE:
            _follow_note(builder, op)


def watch_waits(kernel: Kernel) -> None:
    issued = [op for function in kernel.functions for op in function.operations() if _is_asynchronous(op)]
    if not issued and not kernel.tensor_bytes:
        return
    kernel.tracks_flight = True
    # A card keeps a small copy's read in order with later stores, so only bulk copies bring global memory in.
    has_bulk_copies = any(isinstance(op.attr, Touched) and op.attr.queue in (CopyQueue.BULK, None) for op in issued)
    spaces = {Space.SHARED, Space.GENERIC, Space.GLOBAL} if has_bulk_copies else {Space.SHARED, Space.GENERIC}
    builder = Builder(kernel.warp_size)
    for function in kernel.functions:
        loaded = _loaded_from_tensor_memory(function) if kernel.tensor_bytes else set()
        for block in function.blocks:
            _rewrite(builder, block, spaces, loaded)
