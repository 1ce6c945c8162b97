"""Loads, stores and cache hints."""

from __future__ import annotations

from vgpu.ir.attributes import Access, CacheHint, MemoryOrder, MemoryScope
from vgpu.ir.demands import Category
from vgpu.ir.nodes import Block
from vgpu.ir.spaces import Space
from vgpu.ir.values import U32, U64, Type, Value, join, select
from vgpu.ptx.frames import Argument, Register, Symbol, to_words
from vgpu.ptx.linker import parameter_offsets
from vgpu.ptx.operands import SPACES, Instruction
from vgpu.ptx.patterns import BITS, INTEGERS, formula, guarded, instruction
from vgpu.ptx.syntax import Address, Operand
from vgpu.ptx.tokens import Malformed

SCOPES = {"cta": MemoryScope.BLOCK, "cluster": MemoryScope.CLUSTER, "gpu": MemoryScope.GPU, "sys": MemoryScope.SYSTEM}
SHARED_SPACES = "shared shared::cta shared::cluster"
_MODIFIERS = {
    "scope": " ".join(SCOPES),
    "l1": "L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last L1::no_allocate",
    "l2": "L2::evict_normal L2::evict_first L2::evict_last",
    "vector": "v2 v4 v8",
    "type": f"b8 u8 s8 {BITS} {INTEGERS} b128 f32 f64",
}
_EVICTIONS = "L2::evict_last L2::evict_normal L2::evict_first L2::evict_unchanged"


def element_type(op: Instruction) -> Type:
    """128 bits travel as two halves."""
    return U64 if op.type().bits == 128 else op.type()


def element_count(op: Instruction) -> int:
    return int(op["vector"][1:] or 1) * op.type().bits // element_type(op).bits


def _access(op: Instruction, address: Operand) -> Access:
    if isinstance(address, Address) and address.rest:
        raise Malformed("expected one address in the brackets")
    space = SPACES[op["space"]]
    if space is Space.PARAMETER and isinstance(address, Address):
        # A function whose parameter's address is taken keeps that parameter in local memory.
        base = op.binding(address.base)
        is_spilled = base.space is Space.LOCAL if isinstance(base, Symbol) else op.frame.spills_parameters
        if is_spilled:
            space = Space.LOCAL
    order = MemoryOrder(op["order"] or "weak")
    scope = SCOPES.get(op["scope"], MemoryScope.SYSTEM if order is MemoryOrder.VOLATILE else MemoryScope.GPU)
    eviction = op["l1"].removeprefix("L1::") or op["l2"].removeprefix("L2::")
    hint = op["nc"] or op["cache"] or eviction or ("nc" if op.mnemonic == "ldu" else "")
    return Access(space, element_type(op).bits, element_count(op), order, scope, hint=CacheHint(hint))


def _argument_offsets(op: Instruction, argument: Argument, address: Address) -> range:
    size, declaration = element_type(op).bits // 8, argument.declaration
    offsets = range(address.offset, address.offset + size * element_count(op), size)
    if offsets.start < 0 or offsets.start % min(size, 4) or offsets.stop > -(-declaration.size // 4) * 4:
        raise Malformed(f"the access is misaligned or outside {declaration.name}")
    return offsets


def _read_argument(op: Instruction, argument: Argument, offset: int) -> Value:
    bits = element_type(op).bits
    words = [op.builder.read((argument, offset // 4 + index), U32) for index in range(-(-bits // 32))]
    return (join(*words) >> offset % 4 * 8).to(Type("u", bits))


def _write_argument(op: Instruction, argument: Argument, offset: int, value: Value) -> None:
    for index, word in enumerate(to_words(value)):
        key = (argument, offset // 4 + index)
        if value.bits < 32:
            shift = offset % 4 * 8
            word = op.builder.read(key, U32) & ~((1 << value.bits) - 1 << shift) | word << shift
        op.builder.write(key, word if op.guard is None else select(op.guard, word, op.builder.read(key, U32)))


def _load_memory(op: Instruction, source: Operand) -> list[Value]:
    access = _access(op, source)
    address = op.address(source, access.space)
    start = address.known
    if access.space is Space.PARAMETER and start is not None:
        end, size = start + access.size, access.bits // 8
        if start % size == 0 and end <= parameter_offsets(op.frame.lowering.entry)[-1]:
            return [op.builder.parameter(offset, element_type(op)) for offset in range(start, end, size)]
    if 0 < op.statement.used_bytes < (1 << access.size) - 1:
        return _load_used_bytes(op, access, address)
    return op.builder.load(access, address, op.guard)


def _load_used_bytes(op: Instruction, access: Access, address: Value) -> list[Value]:
    """LLVM loads three floats as four, even where the fourth is past the allocation. The others read as 0."""
    whole, width = Type("u", access.bits), access.bits // 8
    elements = [op.builder.constant(0, whole)] * access.count
    for start, size in _aligned_pieces(op.statement.used_bytes, 0, access.size):
        bits = min(access.bits, size * 8)
        piece = access._replace(bits=bits, count=size * 8 // bits, alignment=0 if start else access.size)
        for index, value in enumerate(op.builder.load(piece, address + start, op.guard), start // width):
            elements[index] |= value.unsigned.to(whole) << start % width * 8
    return elements


def _aligned_pieces(mask: int, start: int, size: int) -> list[tuple[int, int]]:
    """The start and size of the fewest accesses that cover the mask's bytes in this range, and no others."""
    wanted = mask >> start & (1 << size) - 1
    if wanted == (1 << size) - 1:
        return [(start, size)]
    half = size // 2
    return _aligned_pieces(mask, start, half) + _aligned_pieces(mask, start + half, half) if wanted else []


@guarded(
    "ld{.mmio}{.order}{.scope}{.space}{.cache}{.nc}{.l1}{.l2}{.L2::cache_hint}{.prefetch}{.vector}.type",
    "raw, raw, b64?",
    Category.LOAD_STORE,
    order="weak volatile relaxed acquire",
    space=f"global const local {SHARED_SPACES} param param::entry param::func",
    cache="ca cg cs lu cv",
    prefetch="L2::64B L2::128B L2::256B",
    **_MODIFIERS,
)
@guarded(
    "ldu{.space}{.vector}.type", "raw, raw", Category.MEMORY, space="global", vector="v2 v4", type=_MODIFIERS["type"]
)
def load(op: Instruction, d: Operand, source: Operand, cache_policy: Value | None = None) -> None:
    if isinstance(source, Address) and isinstance(argument := op.binding(source.base), Argument):
        values = [_read_argument(op, argument, offset) for offset in _argument_offsets(op, argument, source)]
    else:
        values = _load_memory(op, source)
    op.write_vector(d, [value.view(element_type(op)) for value in values], wider=True)


@guarded(
    "st{.mmio}{.order}{.scope}{.space}{.cache}{.l1}{.l2}{.L2::cache_hint}{.vector}.type",
    "raw, raw, b64?",
    Category.LOAD_STORE,
    order="weak volatile relaxed release",
    space=f"global local {SHARED_SPACES} param param::func",
    cache="wb cg cs wt",
    **_MODIFIERS,
)
@guarded(
    "st.async{.mmio}.order.scope{.space}.type",
    "raw, raw", Category.MEMORY, order="release", scope="gpu sys", space="global", type=_MODIFIERS["type"],
)  # fmt: skip
def store(op: Instruction, destination: Operand, a: Operand, cache_policy: Value | None = None) -> None:
    values = op.read_vector(a, element_type(op), element_count(op), wider=True)
    if isinstance(destination, Address) and isinstance(argument := op.binding(destination.base), Argument):
        for offset, value in zip(_argument_offsets(op, argument, destination), values, strict=True):
            _write_argument(op, argument, offset, value)
        return
    access = _access(op, destination)
    if access.space is Space.PARAMETER:
        raise Malformed("a kernel's parameters cannot be written")
    op.builder.store(access, op.address(destination, access.space), values, op.guard)


@instruction("st.bulk{.weak}{.space}", "raw, raw, u64", Category.MEMORY, space="shared::cta")
def fill_with_zeros(op: Instruction, destination: Operand, size: Operand, value: Value) -> None:
    if op.constant(value):
        raise Malformed("st.bulk can only write zeros")
    builder, space, filled = op.builder, SPACES[op["space"]], Register(32)
    start, count = op.address(destination, space), op.read(size, U32, wider=True)
    op.write(filled, count.like(0))
    test, body, done = Block(), Block(), Block()
    builder.jump(test)
    builder.enter(test)
    offset = op.read(filled, U32)
    builder.branch(offset < count, body, done)
    builder.enter(body)
    builder.store(Access(space, 64), start + offset.to(start.type), [value])
    op.write(filled, offset + 8)
    builder.jump(test)
    builder.enter(done)


@formula("prefetch{.space}.level", "raw", Category.MEMORY, space="global local", level="L1 L2")
@formula("prefetch{.global}.priority", "raw", Category.MEMORY, priority="L2::evict_last L2::evict_normal")
@formula("prefetch{.space}.tensormap", "raw", Category.MEMORY, space="const param")
@formula("prefetchu.L1", "raw", Category.MEMORY)
@formula("applypriority{.global}.L2::evict_normal", "raw, u32", Category.MEMORY)
@formula("discard{.global}.L2", "raw, u32", Category.MEMORY)
def cache_advice(op: Instruction, address: Operand, size: Value | None = None) -> None:
    """Never faults, and changes nothing that a program may rely on."""
    op.address(address, SPACES[op["space"]])


@formula("createpolicy.fractional.primary{.secondary}.b64", "b64 = f32?", primary=_EVICTIONS, secondary=_EVICTIONS)
@formula(
    "createpolicy.range{.global}.primary{.secondary}.b64",
    "b64 = raw, u32, u32",
    primary=_EVICTIONS,
    secondary=_EVICTIONS,
)
@formula("createpolicy.cvt.L2.b64", "b64 = b64")
def create_policy(op: Instruction, *operands: object) -> Value:
    """A policy is opaque, and only ever advises a cache."""
    return op.builder.constant(0, U64)
