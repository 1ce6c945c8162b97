"""cp.async, bulk copies and reductions, st.async and red.async. `vgpu.ir.asynchrony` says how passes see them."""

from __future__ import annotations

from collections.abc import Sequence

from vgpu.ir.asynchrony import Commit, CopyQueue, TensorUse, Touched, Wait
from vgpu.ir.attributes import Access, CacheHint, Proxy
from vgpu.ir.builder import Results
from vgpu.ir.demands import Category
from vgpu.ir.spaces import Space
from vgpu.ir.values import PRED, U16, U32, U64, Value, join, select
from vgpu.native.functions import NativeFunction
from vgpu.ptx.frames import Register, to_words
from vgpu.ptx.instructions.convergence import lane_by_lane
from vgpu.ptx.instructions.mbarriers import shared_address
from vgpu.ptx.instructions.memory import element_count
from vgpu.ptx.instructions.refusals import refuse
from vgpu.ptx.operands import Instruction
from vgpu.ptx.patterns import formula, instruction
from vgpu.ptx.syntax import Operand
from vgpu.ptx.tokens import Malformed
from vgpu.runtime.units import bulk, journal, partial_copies
from vgpu.runtime.units.journal import Refusal
from vgpu.runtime.units.reductions import Element

REDUCTIONS = "add min max inc dec and or xor"
SIGNALLED = "mbarrier::complete_tx::bytes"
_ELEMENTS_OF_BITS = {"": "u8", "b32": "u32", "b64": "u64"}  # a plain copy names no type


def _copy_whole(op: Instruction, read: Access, source: Value, target: Value, reads: Value | None) -> None:
    words = op.builder.load(read, source, reads)
    if reads is not None:
        words = [select(reads, word, 0) for word in words]
    op.builder.store(read._replace(space=Space.SHARED), target, words)


def _copy_part(op: Instruction, read: Access, source: Value, target: Value, valid: Value) -> None:
    """Reads no byte beyond the valid ones, since an array may end there."""
    builder, byte = op.builder, read._replace(bits=8, count=1)
    builder.trap("cp.async's source size is larger than its copy size", valid > read.size, illegal=True)
    parts = []
    for offset in range(read.size):
        (part,) = builder.load(byte if offset else byte._replace(alignment=read.size), source + offset, valid > offset)
        parts.append(select(valid > offset, part, 0))
    words = [join(*parts[start : start + 4]) for start in range(0, read.size, 4)]
    builder.store(read._replace(space=Space.SHARED), target, words)


@instruction(
    "cp.async.cache.space.global{.L2::cache_hint}{.prefetch}",
    "raw, raw, u32, raw?, raw?",
    Category.MEMORY,
    cache="ca cg",
    space="shared shared::cta",
    prefetch="L2::64B L2::128B L2::256B",
)
def small_copy(op: Instruction, to: Operand, origin: Operand, size: Value, *more: Operand | None) -> None:
    if op.constant(size) not in (4, 8, 16):
        raise Malformed("cp.async copies 4, 8 or 16 bytes")
    # The hint is not "cg", which marks a load that may be polling.
    hint = CacheHint.NONE if op["cache"] == "ca" else CacheHint.NO_ALLOCATE
    read = Access(Space.GLOBAL, 32, op.constant(size) // 4, proxy=Proxy.ASYNC, hint=hint)
    source, target = op.address(origin, Space.GLOBAL), op.address(to, Space.SHARED)
    limit = None if op["L2::cache_hint"] and more[1] is None else more[0]
    if limit is None:
        _copy_whole(op, read, source, target, None)
    elif isinstance(found := op.binding(limit), Register) and found.bits == 1:
        _copy_whole(op, read, source, target, ~op.read(limit, PRED))
    else:
        valid = op.read(limit, U32)
        ragged = valid.ne(0) & valid.ne(read.size)
        with op.builder.when(~ragged):
            _copy_whole(op, read, source, target, valid.ne(0))
        if ragged.known != 0:
            with op.builder.when(ragged):
                _copy_part(op, read, source, target, valid)


@instruction("cp.async{.bulk}.commit_group", "", Category.MEMORY)
def commit(op: Instruction) -> None:
    op.builder.note(Commit(CopyQueue.BULK if op["bulk"] else CopyQueue.COPIES))


@instruction("cp.async.wait_group", "u32", Category.MEMORY)
@instruction("cp.async.bulk.wait_group{.read}", "u32", Category.MEMORY)
def wait(op: Instruction, pending: Value) -> None:
    op.builder.note(Wait(CopyQueue.BULK if op["bulk"] else CopyQueue.COPIES, op.constant(pending), bool(op["read"])))


@instruction("cp.async.wait_all", "", Category.MEMORY)
def wait_all(op: Instruction) -> None:
    op.builder.note(Commit(CopyQueue.COPIES))
    op.builder.note(Wait(CopyQueue.COPIES, 0))


def note_touched(op: Instruction, touched: Touched) -> None:
    op.builder.note(touched, *op.builder.native(NativeFunction.of(journal.describe), Results(U64, 2)))


def issue(
    op: Instruction,
    function: NativeFunction,
    args: Sequence[Value | int | Sequence[Value]],
    touched: Touched,
    refusals: Sequence[Refusal] = (Refusal.SIZE, Refusal.BARRIER, Refusal.RANKS),
) -> None:
    """Each running lane issues an operation of its own."""
    with lane_by_lane(op):
        (refusal,) = op.builder.native(function, *args)
        refuse(op, refusal, refusals)
        note_touched(op, touched)
        if touched.queue is CopyQueue.TENSOR:
            op.builder.note(TensorUse(touched.queue))


def multicast_ranks(op: Instruction, operand: Operand | None) -> Value | int:
    if not op["multicast::cluster"]:
        return bulk.NO_MULTICAST
    if operand is None:
        raise Malformed("a multicast needs a mask of blocks")
    return op.read(operand, U16, wider=True)


def _element(op: Instruction) -> int:
    name = _ELEMENTS_OF_BITS.get(op["type"], op["type"])
    return Element[name.upper()]


@instruction(
    "cp.async.bulk.space.global.signal{.multicast::cluster}{.L2::cache_hint}",
    "raw, raw, u32, raw, raw?, raw?",
    Category.MEMORY,
    space="shared::cta shared::cluster",
    signal=SIGNALLED,
)
def bulk_load(
    op: Instruction, to: Operand, origin: Operand, size: Value, barrier: Operand, ranks: Operand | None, _: object
) -> None:
    addresses = op.address(to, Space.SHARED), op.address(origin, Space.GLOBAL)
    args = (*addresses, size, op.address(barrier, Space.SHARED), multicast_ranks(op, ranks))
    issue(op, NativeFunction.of(bulk.load), args, Touched(None))


@instruction("cp.async.bulk.global.shared::cta.bulk_group{.L2::cache_hint}", "raw, raw, u32, b64?", Category.MEMORY)
@instruction(
    "cp.reduce.async.bulk.global.shared::cta.bulk_group{.L2::cache_hint}.operation{.noftz}.type",
    "raw, raw, u32, b64?",
    Category.MEMORY,
    operation=REDUCTIONS,
    type="b32 u32 s32 b64 u64 s64 f16 bf16 f32 f64",
)
def bulk_store(op: Instruction, to: Operand, origin: Operand, size: Value, cache_policy: Value | None) -> None:
    function = NativeFunction.of(bulk.store, orders=bool(op["operation"]), operation=op["operation"] or "copy")
    args = op.address(to, Space.GLOBAL), op.address(origin, Space.SHARED), size, _element(op)
    issue(op, function, args, Touched(CopyQueue.BULK))


def _aligned_global(op: Instruction, operand: Operand) -> Value:
    """For copies that may not touch the byte at their address, which is where alignment is otherwise checked."""
    address = op.address(operand, Space.GLOBAL)
    is_misaligned = (address & partial_copies.CHUNK - 1).ne(0)
    op.builder.trap("a bulk copy's address must be a multiple of 16 bytes", is_misaligned, illegal=True)
    return address


@instruction(
    "cp.async.bulk.shared::cta.global.signal{.L2::cache_hint}.ignore_oob",
    "raw, raw, u32, u32, u32, raw, b64?",
    Category.MEMORY,
    signal=SIGNALLED,
)
def bulk_load_inside(
    op: Instruction, to: Operand, origin: Operand, size: Value, left: Value, right: Value, barrier: Operand, _: object
) -> None:
    is_too_many = left.max(right) >= partial_copies.CHUNK
    op.builder.trap("a bulk copy can ignore at most 15 bytes at each end", is_too_many, illegal=True)
    addresses = op.address(to, Space.SHARED), _aligned_global(op, origin)
    args = (*addresses, size, left, right, op.address(barrier, Space.SHARED))
    issue(op, NativeFunction.of(partial_copies.load_inside), args, Touched(None))


@instruction(
    "cp.async.bulk.global.shared::cta.bulk_group{.L2::cache_hint}.cp_mask", "raw, raw, u32, raw, raw?", Category.MEMORY
)
def bulk_store_masked(
    op: Instruction, to: Operand, origin: Operand, size: Value, fourth: Operand, fifth: Operand | None
) -> None:
    """The mask of bytes comes last, after the cache policy if there is one."""
    chosen = op.read(fourth if fifth is None else fifth, U16)
    args = _aligned_global(op, to), op.address(origin, Space.SHARED), size, chosen
    issue(op, NativeFunction.of(partial_copies.store_masked), args, Touched(CopyQueue.BULK))


@instruction(
    "cp.async.bulk.shared::cluster.shared::cta.signal", "raw, raw, u32, raw", Category.MEMORY, signal=SIGNALLED
)
@instruction(
    "cp.reduce.async.bulk.shared::cluster.shared::cta.signal.operation.type",
    "raw, raw, u32, raw",
    Category.MEMORY,
    signal=SIGNALLED,
    operation=REDUCTIONS,
    type="b32 u32 s32 b64 u64 s64",
)
def bulk_send(op: Instruction, to: Operand, origin: Operand, size: Value, barrier: Operand) -> None:
    target, source, counter = (op.address(each, Space.SHARED) for each in (to, origin, barrier))
    function = NativeFunction.of(bulk.send, operation=op["operation"] or "copy")
    issue(op, function, (target, source, size, counter, _element(op)), Touched(None))


@instruction(
    "st.async{.weak}{.cluster}{.space}.signal{.vector}.type",
    "raw, raw, raw",
    Category.MEMORY,
    space="shared::cluster",
    signal=SIGNALLED,
    vector="v2 v4",
    type="b32 u32 s32 f32 b64 u64 s64 f64",
)
@instruction(
    "red.async{.relaxed}{.cluster}{.space}.signal.operation.type",
    "raw, raw, raw",
    Category.MEMORY,
    space="shared::cluster",
    signal=SIGNALLED,
    operation=REDUCTIONS,
    type="b32 u32 s32 u64 s64",
)
def send_value(op: Instruction, to: Operand, value: Operand, barrier: Operand) -> None:
    words = [word for each in op.read_vector(value, op.type(), element_count(op)) for word in to_words(each.unsigned)]
    if len(words) > 4:
        raise Malformed("st.async stores at most 16 bytes")
    padded = words + [words[0]] * 3
    function = NativeFunction.of(bulk.send_value, operation=op["operation"] or "copy")
    halves = join(*padded[:2]), join(*padded[2:4])
    args = (shared_address(op, to), *halves, 4 * len(words), shared_address(op, barrier), _element(op))
    issue(op, function, args, Touched(None, Proxy.GENERIC))


@formula("cp.async.bulk.prefetch.L2.global{.L2::cache_hint}", "raw, u32, b64?", Category.MEMORY)
def bulk_prefetch(op: Instruction, origin: Operand, size: Value, cache_policy: Value | None) -> None:
    """Only advises a cache."""
    op.address(origin, Space.GLOBAL)
