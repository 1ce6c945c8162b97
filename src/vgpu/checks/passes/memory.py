"""Instruments loads, stores, atomics, fences and asynchronous copies."""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence

from vgpu.checks.passes.definedness import Definedness
from vgpu.checks.passes.idioms import bits_of_agreeing_lanes, polls_flags_together, reads_ahead_of_atomics
from vgpu.checks.passes.locks import lock_kind, resets_count
from vgpu.checks.passes.manners import manners_of
from vgpu.checks.passes.probes import BRANCHED, WRITTEN, Probes, Spot
from vgpu.checks.passes.provenance import Provenance
from vgpu.checks.passes.shared_reads import SharedReads, shared_reads_in
from vgpu.checks.passes.spare_threads import SpareThreads
from vgpu.checks.runtime import access as accesses
from vgpu.checks.runtime import flags, tensor_memory
from vgpu.checks.runtime.codes import Manner, Queue, Strength, Trait
from vgpu.checks.runtime.fast_paths import dispatch
from vgpu.checks.runtime.state import QUEUE_SHIFT, STRENGTH_SHIFT, WRITES
from vgpu.checks.runtime.trials import entries, skimming
from vgpu.ir.asynchrony import BarrierEvent, BarrierStep, Commit, CopyQueue, TensorUse, Touched, Wait
from vgpu.ir.attributes import Atomic, CacheHint, Fence, MemoryOrder, Proxy
from vgpu.ir.builder import Builder, Results
from vgpu.ir.effects import used_by_program
from vgpu.ir.nodes import Function, Op
from vgpu.ir.opcodes import Opcode
from vgpu.ir.ops import ATOMIC, FENCE, LOAD, STORE
from vgpu.ir.spaces import Space
from vgpu.ir.values import U32, U64, Type, Value, select
from vgpu.native.functions import NativeFunction
from vgpu.runtime.state import Action

RACES = Trait.SHARED_RACES | Trait.GLOBAL_RACES
_QUEUES: dict[CopyQueue | None, Queue] = {CopyQueue.COPIES: Queue.COPIES, CopyQueue.BULK: Queue.BULK}
_ROLES: dict[Opcode, str] = {LOAD: "read", STORE: WRITTEN, ATOMIC: "updated atomically"}
_TENSOR_ROLES = {
    CopyQueue.TENSOR: "accessed asynchronously", CopyQueue.TENSOR_LOADS: "read", CopyQueue.TENSOR_STORES: WRITTEN,
    None: "freed",
}  # fmt: skip
_REPLACING = (Atomic.EXCH, Atomic.CAS, Atomic.AND)  # atomics that are also used to give memory its first value
_RELEVANT = {
    Space.SHARED: Trait.SHARED_RACES | Trait.DEFINEDNESS,
    Space.LOCAL: Trait.DEFINEDNESS,
    Space.PARAMETER: Trait(0),
}


def traits_for(kinds: Collection[str]) -> Trait:
    traits = Trait.SHARED_RACES if "shared-race" in kinds else Trait(0)
    if "global-race" in kinds or "stream-race" in kinds:
        traits |= Trait.GLOBAL_RACES
    return traits | Trait.DEFINEDNESS if "uninitialized" in kinds else traits


def _queue(op: Op) -> Queue:
    return Queue.COPIES if op.code is STORE and op.access.proxy is Proxy.ASYNC else Queue.NONE


def _entry(op: Op, traits: Trait, width: int) -> NativeFunction:
    """What to call before an access."""
    space, stores = op.access.space, op.code is STORE
    if op.code is ATOMIC:
        return NativeFunction.of(accesses.check_read, action=Action.ATOMIC)
    if traits & Trait.PLAIN and space not in _RELEVANT:
        function = entries.before_global_store if stores else entries.before_global_load
        return NativeFunction.of(function, size=op.access.size, width=width)
    if traits & Trait.PLAIN and space == Space.SHARED and stores:
        return NativeFunction.of(entries.before_shared_store, width=width)
    return NativeFunction.of(dispatch.before_store if stores else dispatch.before_load, width=width)


def imply_orders(function: Function) -> None:
    """For machine code, in which a store to a flag looks like any other and a fence within a block is only a wait."""
    fenced = False
    for op in function.operations():
        if op.code is FENCE:
            fenced = True
        elif op.code is ATOMIC and op.access.space == Space.SHARED and op.access.operation in (Atomic.CAS, Atomic.EXCH):
            op.attr = op.access._replace(order=MemoryOrder.ACQ_REL)
        elif op.code in (STORE, ATOMIC) and op.access.space in (Space.GLOBAL, Space.GENERIC):
            if fenced and op.access.order is MemoryOrder.WEAK:
                op.attr = op.access._replace(order=MemoryOrder.RELAXED)
            fenced = False


class MemoryPass:
    def __init__(
        self,
        builder: Builder,
        probes: Probes,
        function: Function,
        traits: Trait,
        definedness: Definedness | None,
        provenance: Provenance | None,
        lockstep: bool,
        pedantic: bool,
    ) -> None:
        self._builder = builder
        self._probes = probes
        self._traits = traits
        self._definedness = definedness
        self._provenance = provenance
        self._pedantic = pedantic
        self._used = used_by_program(function)
        self._shared_reads: dict[Op, SharedReads] = {}
        self._unskimmed: dict[Op, Value] = {}  # the lanes of a load that a trial leaves to the full checks
        self._reads_ahead = reads_ahead_of_atomics(function, self._used)
        self._manners = manners_of(function, self._reads_ahead) if traits & RACES else {}
        if lockstep:  # machine code does not say which accesses are volatile
            self._manners = {op: manner for op, manner in self._manners.items() if manner is Manner.AHEAD}
        self._spare_threads = SpareThreads(function) if traits & Trait.GLOBAL_RACES and not pedantic else None
        self._polls_together = polls_flags_together(function)
        self._ignores_rewrites = self._polls_together and not pedantic

    def enter_block(self, ops: Sequence[Op]) -> None:
        self._shared_reads = shared_reads_in(ops, self._may_be_skimmed)

    def _may_be_skimmed(self, load: Op) -> bool:
        return not self._strength(load) and (not self._provenance or self._provenance.is_fixed(load.args[1]))

    def _skim(self, reads: SharedReads, probe: int, base: Value) -> None:
        builder = self._builder
        guard, starts = builder.value(reads.loads[0].args[0]), builder.value(reads.address).to(U32) + reads.start
        places = {self._probes.place(self._spot(load), self._manner(load)) % 64 for load in reads.loads}
        args = probe, sum(1 << place for place in places), base, reads.end - reads.start, starts
        (is_skimmed,) = builder.native(NativeFunction.of(skimming.skim, width=builder.warp_size), *args, guard=guard)
        self._unskimmed.update(dict.fromkeys(reads.loads, guard & is_skimmed.eq(0)))

    def before_access(self, op: Op) -> None:
        builder, definedness = self._builder, self._definedness
        guard, address = builder.value(op.args[0]), builder.value(op.args[1]).to(U64)
        if definedness:
            definedness.use(op.args[0], BRANCHED)
            definedness.use(op.args[1], "used as an address", guard)
            if op.code is ATOMIC:
                definedness.use_operands(op, guard)
        if self._spare_threads and op.code is LOAD and op.access.space == Space.GLOBAL and not self._strength(op):
            guard &= self._spare_threads.needing(builder, op)
        traits = self._traits & _RELEVANT.get(op.access.space, ~Trait(0))
        shadowed = op.code is STORE and definedness and any(map(definedness.may_be_undefined, op.args[2:]))
        if shadowed:
            traits |= Trait.DEFINEDNESS | Trait.SHADOWED
        base = self._provenance.base(op.args[1]) if self._provenance else address.like(0)
        if not traits and base.known == 0 and op.access.space in _RELEVANT:  # a trial must see all of global memory
            return
        if op.code is ATOMIC and op.access.space not in _RELEVANT:
            self._probes.atomic_scopes.add(op.access.scope)
        probe, all_traits = self._probe(op, traits)
        function = _entry(op, all_traits, builder.warp_size)
        if self._provenance and not self._provenance.is_fixed(op.args[1]):
            builder.native(NativeFunction.of(accesses.check_bases), probe, address, base, guard=guard)
            base = base.like(0)
        if op.code is STORE:
            rows = [self._as_compared(op, index) for index in range(op.access.count)]
            if definedness and shadowed:
                shadows = [definedness.of(node) for node in op.args[2:]]
                origin = functools.reduce(Value.max, [shadow.flagged_origin for shadow in shadows])
                rows += [*(shadow.bits for shadow in shadows), origin]
            builder.native(function, probe, base, address, rows, guard=guard)
            return
        if op in self._shared_reads:
            self._skim(self._shared_reads[op], probe, base)
        if op in self._unskimmed:
            function, guard = function._replace(seldom=True), self._unskimmed.pop(op)
        results = Results(Type("u", op.access.bits), op.access.count), Results(U32)
        *bits, origin = builder.native(function, probe, base, address, *results, guard=guard)
        if definedness and traits & Trait.DEFINEDNESS:
            definedness.loaded(op.results, bits, origin)
            if op in definedness.swap_loops:
                definedness.swap(op, probe, address, guard)

    def _as_compared(self, store: Op, index: int) -> Value:
        """Of lanes that store to one word, the first one's value stays or the last one's, as the compiler chooses.

        Another warp may have stored the same sums there. So we take the first lane's if memory holds it.
        """
        builder, node = self._builder, store.args[2 + index]
        value, bits = builder.value(node), bits_of_agreeing_lanes(builder.block, store, node)
        if not bits:
            return value
        first, last = (
            builder.permute(value, (builder.lane() | bits) ^ bits),
            builder.permute(value, builder.lane() | bits),
        )
        held = builder.load(store.access._replace(order=MemoryOrder.WEAK), builder.value(store.args[1]))[index]
        return select(held.eq(first), first, last)

    def _strength(self, op: Op) -> Strength:
        access = op.access
        if access.order is not MemoryOrder.WEAK:
            return Strength.BLOCK if access.scope.is_within_block else Strength.DEVICE
        is_uncached = op.code is LOAD and access.hint is CacheHint.CV
        return Strength.DEVICE if is_uncached or op in self._reads_ahead else Strength.WEAK

    def _manner(self, op: Op) -> Manner:
        return self._manners.get(op, Manner.ATOMIC)

    def _spot(self, op: Op) -> Spot:
        role = "written by an asynchronous copy" if _queue(op) else _ROLES[op.code]
        if self._strength(op) == Strength.BLOCK:
            role += ", in the scope of one block,"
        return Spot(op.source, role, op.access.size)

    def _probe(self, op: Op, traits: Trait) -> tuple[int, Trait]:
        access, strength = op.access, self._strength(op)
        is_for_other_blocks = strength or access.hint.sees_other_blocks
        conditions = {
            Trait.HANDS_ON: op.code is STORE and self._polls_together and is_for_other_blocks,
            Trait.OBSERVES: strength and any(result in self._used for result in op.results),
            Trait.ACQUIRES | Trait.OBSERVES: access.order.acquires and op.code is not STORE,
            Trait.RELEASES: access.order.releases and op.code is not LOAD,
            Trait.IGNORES_REWRITES: op.code is STORE and self._ignores_rewrites,
            Trait.READ_ONLY: access.hint is CacheHint.NC and not strength and traits & Trait.GLOBAL_RACES,
            Trait.VOLATILE: access.order is MemoryOrder.VOLATILE,
            Trait.UPDATES: op.code is ATOMIC and access.operation not in _REPLACING,
            Trait.RESETS: resets_count(op),
            Trait.CARRIES: self._definedness and op in self._definedness.swap_loops,
        }
        for trait, holds in conditions.items():
            if holds:
                traits |= trait
        queue = _queue(op)
        spot = self._spot(op)
        stamp = self._probes.place(spot, self._manner(op)) | strength << STRENGTH_SHIFT | queue << QUEUE_SHIFT
        alignment = min(access.alignment or access.size, access.size & -access.size)
        sizes = {"element": access.bits // 8, "size": access.size, "alignment": alignment}
        if not (strength or queue or traits & Trait.IGNORES_REWRITES) and alignment == access.size:
            traits |= Trait.PLAIN
        stamp |= 0 if op.code is LOAD else WRITES
        lock = lock_kind(op) if self._pedantic and traits & Trait.OBSERVES else 0
        return self._probes.add(spot, stamp=stamp, traits=traits, space=access.space, lock=lock, **sizes), traits

    def at_fence(self, fence: Fence) -> None:
        if not self._traits & RACES:
            return
        if fence.proxy is Proxy.ASYNC:
            self._builder.native(NativeFunction.of(flags.proxy_fence))
        elif fence.proxy is Proxy.GENERIC:
            kinds = fence.order.acquires, fence.order.releases, not fence.scope.is_within_block
            self._builder.native(NativeFunction.of(flags.fence), *map(int, kinds))

    def at_note(self, op: Op) -> None:
        builder, note = self._builder, op.attr
        values = [builder.value(arg) for arg in op.args]
        if isinstance(note, Touched):
            builder.native(NativeFunction.of(accesses.after_ranges), self._range_probe(op), *values)
        elif not self._traits & RACES:
            return
        elif isinstance(note, TensorUse) and self._traits & Trait.SHARED_RACES:
            builder.native(NativeFunction.of(tensor_memory.after_uses), self._tensor_probe(op, note.queue))
        elif isinstance(note, Commit) and note.queue in _QUEUES:
            builder.native(NativeFunction.of(flags.commit), _QUEUES[note.queue])
        elif isinstance(note, Wait) and note.queue in _QUEUES:
            builder.native(NativeFunction.of(flags.wait), _QUEUES[note.queue], note.pending)
        elif isinstance(note, Commit) and note.queue is CopyQueue.MATRIX:
            builder.native(NativeFunction.of(flags.commit_products))
        elif isinstance(note, Wait) and note.queue is CopyQueue.MATRIX:
            builder.native(NativeFunction.of(flags.wait_for_products), note.pending)
        elif isinstance(note, BarrierEvent) and note.kind is BarrierStep.INIT:
            self._touch_mbarrier(op, "the mbarrier was initialised", WRITES, Trait(0))
        elif isinstance(note, BarrierEvent) and note.kind is not BarrierStep.INVALIDATE:
            self._touch_mbarrier(op, "the mbarrier was used", Strength.DEVICE << STRENGTH_SHIFT, Trait.UNRECORDED)
            passes = note.kind is BarrierStep.PASSED
            queue = Queue.COPIES if note.kind is BarrierStep.COPIES else Queue.NONE
            function = NativeFunction.of(flags.at_mbarrier)
            relaxed, far = int(note.order is MemoryOrder.RELAXED), int(not note.scope.is_within_block)
            builder.native(function, *values[:2], int(passes), queue, relaxed, far, guard=values[2] if passes else None)
            if note.kind is BarrierStep.PRODUCTS:
                builder.native(NativeFunction.of(flags.arrive_after_products), *values)

    def _touch_mbarrier(self, op: Op, role: str, stamp: int, traits: Trait) -> None:
        """Its uses must come after its initialisation."""
        builder, spot = self._builder, Spot(op.source, role)
        stamp, traits = stamp | self._probes.place(spot), traits | self._traits & Trait.SHARED_RACES
        probe = self._probes.add(spot, stamp=stamp, traits=traits, space=Space.SHARED, element=8, size=8, alignment=8)
        address, value = builder.value(op.args[0]).to(U64), builder.constant(0, U64)
        if stamp & WRITES:
            builder.native(NativeFunction.of(dispatch.before_store, width=builder.warp_size), probe, 0, address, value)
        else:
            function = NativeFunction.of(dispatch.before_load, width=builder.warp_size)
            builder.native(function, probe, 0, address, Results(U64), Results(U32))

    def _tensor_probe(self, op: Op, queue: CopyQueue | None) -> int:
        spot, is_pipelined = Spot(op.source, _TENSOR_ROLES[queue]), queue is CopyQueue.TENSOR
        stamp = self._probes.place(spot) | (Queue.BARRIER << QUEUE_SHIFT if is_pipelined else 0)
        traits = Trait.SHARED_RACES | Trait.TENSOR | (Trait.PRODUCT if is_pipelined else 0)
        return self._probes.add(spot, stamp=stamp, traits=traits)

    def _range_probe(self, op: Op) -> int:
        note = op.attribute(Touched)
        traits, queue = self._traits, _QUEUES.get(note.queue, Queue.BARRIER)
        if note.queue in (CopyQueue.MATRIX, CopyQueue.TENSOR):
            traits |= Trait.PRODUCT
        if note.proxy is Proxy.ASYNC:
            traits |= Trait.NEEDS_PROXY_FENCE
        spot = Spot(op.source, "accessed asynchronously")
        return self._probes.add(spot, stamp=self._probes.place(spot) | queue << QUEUE_SHIFT, traits=traits)
