"""The shared helpers for accesses at `base + scale * index`: one bounds check for the warp, then the lanes."""

from __future__ import annotations

import math

from vgpu.compiler.llvm.writer import ATTRIBUTES, LIKELY, Value, Writer
from vgpu.ir.spaces import Space
from vgpu.native.functions import NativeFunction, written_in_llvm
from vgpu.runtime.memory import transfer
from vgpu.runtime.state import SCRATCH, SITE_CACHES, SiteCache, Strand, Warp

PREFETCH_DISTANCE = 256  # bytes; the blocks that come next nearly always work just to the right of this one
_CHUNK = 8  # lanes that are loaded into one vector
_MOST_LANES_ONE_BY_ONE = 6  # with more running, a load reads for all lanes


@written_in_llvm
def indexed(symbol: str, **constants: int) -> tuple[str, tuple[NativeFunction, ...]]:
    """Takes the worker, the site, the mask, the base and the indices. Values are rows of the scratch area.

    `wide` indices have 64 bits, and are in `Worker.addresses`.
    """
    w = Writer(constants.pop("width"))
    parameters = "ptr %worker, i64 %site, i64 %mask, i64 %addend"
    if not constants["wide"]:
        parameters += f", {w.type(32)} %narrow"
    w.do(f'define void @"{symbol}"({parameters}) {ATTRIBUTES} {{')
    w.start("start")
    _IndexedAccess(w, **constants).write()
    w.do("}")
    return w.module(), tuple(w.natives.values())


def cached_range(w: Writer, site: str, room: str) -> tuple[str, str, str]:
    """A site's start, one of its two rooms, and its delta."""
    cache = w.emit(f"getelementptr [{SiteCache.sizeof()} x i8], ptr {w.at('%worker', SITE_CACHES)}, i64 {site}")
    start, size, delta = (
        w.load(w.at(cache, SiteCache.field(name).offset), 64, True) for name in ("start", room, "delta")
    )
    return start, size, delta


def local_memory(w: Writer) -> str:
    strand = w.emit(f"load ptr, ptr {w.worker_field('strand')}")
    warp = w.emit(f"load ptr, ptr {w.at(strand, Strand.field('warp').offset)}")
    return w.load(w.at(warp, Warp.field("local").offset), 64, True)


class _IndexedAccess:
    def __init__(
        self,
        w: Writer,
        bits: int,
        count: int,
        store: int,
        scale: int,
        signed: int,
        wide: int,
        space: int,
        alignment: int,
    ) -> None:
        self.w = w
        self.bits, self.count, self.store = bits, count, store
        self.scale, self.signed, self.wide, self.alignment = scale, bool(signed), wide, alignment
        self.space, self.local = space, space == Space.LOCAL
        self.size = bits // 8 * count
        self.kind = w.type(32)
        self.indices = w.worker_field("addresses")
        self.scratch = w.at("%worker", SCRATCH)

    def write(self) -> None:
        w = self.w
        self.full = w.emit(f"icmp eq i64 %mask, {(1 << w.lanes) - 1}")
        w.do(f"br i1 {w.emit('icmp eq i64 %mask, 0')}, label %done, label %begin")
        w.start("begin")
        self.first = w.emit("call i64 @llvm.cttz(i64 %mask, i1 true)")
        self.base, index = self._narrowed() if self.wide else ("%addend", self._without_idle_lanes("%narrow"))
        self._find_range()
        if self.count.bit_count() == 1 and not self.local and self.size % math.lcm(self.scale, self.alignment) == 0:
            if w.host.avx512 or self.count == 1:  # or the longer chunks would not fit in the registers
                self._try_whole_chunks(index, 2 * _CHUNK)
            self._try_whole_chunks(index, _CHUNK)
        self._check(index)
        w.store(self.indices, index, 32, False)
        many = w.emit(f"icmp ugt i64 {w.emit('call i64 @llvm.ctpop(i64 %mask)')}, {_MOST_LANES_ONE_BY_ONE}")
        w.do(f"br i1 {self.full if self.store else many}, label %all, label %some")
        self._all_lanes()
        self._some_lanes()
        w.start("unchecked")
        wide = w.type(64)
        given = w.load(self.indices, 64, False) if self.wide else w.resize(Value("%narrow", 32, False), 64, self.signed)
        scaled = w.emit(f"mul {wide} {given}, splat (i64 {self.scale})")
        w.known = {}
        w.store(self.indices, w.emit(f"add {wide} {scaled}, {w.as_type(Value('%addend', 64, True), False)}"), 64, False)
        by_lane = NativeFunction.of(transfer, bits=self.bits, count=self.count, store=self.store, width=w.lanes)
        w.call_native(by_lane, ["ptr %worker", "i64 %site", "i64 %mask"])
        w.do("br label %done")
        w.start("done")
        w.do("ret void")

    def _narrowed(self) -> tuple[str, str]:
        """Lanes nearly always agree in their upper 32 bits, which then join the base."""
        w, words = self.w, f"<{2 * self.w.lanes} x i32>"
        both = w.emit(f"load {words}, ptr {self.indices}, align 8")
        low, high = (w.shuffle(words, both, "poison", range(half, 2 * w.lanes, 2)) for half in (0, 1))
        first = w.load(w.emit(f"getelementptr i64, ptr {self.indices}, i64 {self.first}"), 64, True)
        top = Value(w.emit(f"trunc i64 {w.emit(f'lshr i64 {first}, 32')} to i32"), 32, True)
        differing = w.emit(f"icmp ne {self.kind} {high}, {w.as_type(top, False)}")
        mask = w.resize(Value(w.emit(f"bitcast {w.type(1)} {differing} to i{w.lanes}"), w.lanes, True), 64)
        differing_and_running = w.emit(f"and i64 {mask}, %mask")
        w.do(f"br i1 {w.emit(f'icmp eq i64 {differing_and_running}, 0')}, label %near, label %unchecked{LIKELY}")
        w.start("near")
        return w.emit(f"add i64 %addend, {w.emit(f'and i64 {first}, {-1 << 32}')}"), self._without_idle_lanes(low)

    def _without_idle_lanes(self, given: str) -> str:
        """They take the first running lane's index, so that the rest need not tell them apart."""
        w, before = self.w, self.w.label
        w.do(f"br i1 {self.full}, label %check, label %fill")
        w.start("fill")
        first = w.as_type(Value(w.emit(f"extractelement {self.kind} {given}, i64 {self.first}"), 32, True), False)
        running = w.emit(f"bitcast i{w.lanes} {w.resize(Value('%mask', 64, True), w.lanes)} to {w.type(1)}")
        filled = w.emit(f"select {w.type(1)} {running}, {self.kind} {given}, {self.kind} {first}")
        w.do("br label %check")
        w.start("check")
        return w.emit(f"phi {self.kind} [{given}, %{before}], [{filled}, %fill]")

    def _offset(self, index: str) -> str:
        return self.w.emit(f"mul i64 {self.w.resize(Value(index, 32, True), 64, self.signed)}, {self.scale}")

    def _find_range(self) -> None:
        w, size = self.w, self.size
        if self.space == Space.GLOBAL:
            start, room, delta = cached_range(w, "%site", "lane_room")
        else:
            strand = w.emit(f"load ptr, ptr {w.worker_field('strand')}")
            limit = w.load(w.at(strand, Strand.field("local_limit").offset), 64, True)
            limit = w.emit(f"mul i64 {limit}, {1 if self.local else w.lanes}")
            start, room, delta = "0", w.emit(f"call i64 @llvm.usub.sat(i64 {limit}, i64 {size - 1})"), local_memory(w)
            self.stride = w.load(w.worker_field("local_stride"), 64, True)
        self.relative, self.room = w.emit(f"sub i64 {self.base}, {start}"), room
        self.host = w.emit(f"inttoptr i64 {w.emit(f'add i64 {self.base}, {delta}')} to ptr")

    def _require(self, condition: str) -> None:
        """Where it does not hold, the lanes go one by one, and any fault is found."""
        onward = self.w.fresh("inside")
        self.w.do(f"br i1 {self.w.emit(condition)}, label %{onward}, label %unchecked{LIKELY}")
        self.w.start(onward)

    def _require_inside(self, offset: str) -> None:
        self._require(f"icmp ult i64 {self.w.emit(f'add i64 {self.relative}, {offset}')}, {self.room}")

    def _require_aligned(self, address: str) -> None:
        self._require(f"icmp eq i64 {self.w.emit(f'and i64 {address}, {self.alignment - 1}')}, 0")

    def _check(self, index: str) -> None:
        w = self.w
        # From a start of 0 and with no sign, the lowest index cannot fail.
        for extreme in ("min", "max") if self.space == Space.GLOBAL else ("max",):
            bound = w.emit(f"call i32 @llvm.vector.reduce.{'s' if self.signed else 'u'}{extreme}({self.kind} {index})")
            self._require_inside(self._offset(bound))
        self._require_aligned(self.base)
        if self.scale % self.alignment:
            scale_alignment = self.scale & -self.scale
            low = w.emit(f"and {self.kind} {index}, splat (i32 {self.alignment // scale_alignment - 1})")
            self._require(self._is_zero(low))

    def _is_zero(self, vector: str) -> str:
        return f"icmp eq i32 {self.w.emit(f'call i32 @llvm.vector.reduce.or({self.kind} {vector})')}, 0"

    def _try_whole_chunks(self, index: str, length: int) -> None:
        """Indices that the compiler could not follow often run in order all the same."""
        w, step = self.w, self.size // self.scale
        firsts = w.shuffle(self.kind, index, "poison", [lane - lane % length for lane in range(w.lanes)])
        steps = ", ".join(f"i32 {lane % length * step}" for lane in range(w.lanes))
        differences = w.emit(f"xor {self.kind} {w.emit(f'add {self.kind} {firsts}, <{steps}>')}, {index}")
        in_order = w.emit(self._is_zero(differences))
        if self.store:
            in_order = w.emit(f"and i1 {in_order}, {self.full}")
        w.do(f"br i1 {in_order}, label %chunks{length}, label %no_chunks{length}")
        w.start(f"chunks{length}")
        pointers = [self._checked_chunk(index, lane, length) for lane in range(0, w.lanes, length)]
        (self._store_chunks if self.store else self._load_chunks)(pointers, length)
        w.do("br label %done")
        w.start(f"no_chunks{length}")

    def _checked_chunk(self, index: str, lane: int, length: int) -> str:
        w, to_last = self.w, (length - 1) * self.size
        first = w.emit(f"extractelement {self.kind} {index}, i32 {lane}")
        before_wrap = (1 << 32 - self.signed) - 1 - to_last // self.scale
        self._require(f"icmp {'sle' if self.signed else 'ule'} i32 {first}, {before_wrap}")
        offset = self._offset(first)
        self._require_inside(offset)
        self._require_inside(w.emit(f"add i64 {offset}, {to_last}"))
        self._require_aligned(w.emit(f"add i64 {self.base}, {offset}"))
        pointer = w.at(self.host, offset)
        if self.space == Space.GLOBAL:
            for line in range(0, length * self.size, 64):
                w.prefetch(pointer, line + max(PREFETCH_DISTANCE, 2 * w.lanes * self.size))
        return pointer

    def _store_chunks(self, pointers: list[str], length: int) -> None:
        w, count, total = self.w, self.count, length * self.count
        row, whole = f"<{length} x i{self.bits}>", f"<{total} x i{self.bits}>"
        for number, pointer in enumerate(pointers):
            cells = [self._cell(str(number * length), element) for element in range(count)]
            rows = w.concatenate([w.emit(f"load {row}, ptr {cell}, align 1") for cell in cells], length, self.bits)
            ordered = w.shuffle(whole, rows, "poison", [at % count * length + at // count for at in range(total)])
            w.do(f"store {whole} {ordered}, ptr {pointer}, align 1")

    def _load_chunks(self, pointers: list[str], length: int) -> None:
        w, count, total = self.w, self.count, length * self.count
        whole = f"<{total} x i{self.bits}>"
        chunks = [w.emit(f"load {whole}, ptr {pointer}, align 1") for pointer in pointers]
        for element in range(count):
            parts = [w.shuffle(whole, chunk, "poison", range(element, total, count)) for chunk in chunks]
            self._store_whole(self._cell("0", element), w.type(self.bits), w.concatenate(parts, length, self.bits))

    def _store_whole(self, cell: str, kind: str, value: str) -> None:
        """The caller's load of a register stalls on narrower stores. Volatile keeps LLVM from splitting this one."""
        self.w.do(f"store volatile {kind} {value}, ptr {cell}, align 1")

    def _in_direction(self, memory: str, cell: str) -> tuple[str, str]:
        return (cell, memory) if self.store else (memory, cell)

    def _lane_pointer(self, lane: str) -> str:
        w = self.w
        # Volatile, or LLVM would pick the index out of the vector register, which is slower.
        index = w.emit(f"load volatile i32, ptr {w.emit(f'getelementptr i32, ptr {self.indices}, i64 {lane}')}")
        pointer = w.at(self.host, self._offset(index))
        return w.at(pointer, w.emit(f"mul i64 {lane}, {self.stride}")) if self.local else pointer

    def _cell(self, lane: str, element: int) -> str:
        row = self.w.at(self.scratch, element * self.w.lanes * self.bits // 8)
        return self.w.emit(f"getelementptr i{self.bits}, ptr {row}, i64 {lane}")

    def _copy_lane(self, lane: str) -> None:
        w, pointer = self.w, self._lane_pointer(lane)
        for element in range(self.count):
            source, target = self._in_direction(w.at(pointer, element * self.bits // 8), self._cell(lane, element))
            w.do(f"store i{self.bits} {w.emit(f'load i{self.bits}, ptr {source}, align 1')}, ptr {target}, align 1")

    def _all_lanes(self) -> None:
        w = self.w
        length = 2 * _CHUNK if w.host.avx512 and self.count == 1 and self.bits <= 32 else _CHUNK
        chunk = f"<{length} x i{self.bits}>"
        w.start("all")
        w.do("br label %chunk")
        w.start("chunk")
        w.do("%lane = phi i64 [0, %all], [%following, %chunk]")
        rows = ["poison"] * self.count
        for offset in range(length):
            lane = w.emit(f"add nuw nsw i64 %lane, {offset}")
            if self.store:
                self._copy_lane(lane)
                continue
            pointer = self._lane_pointer(lane)
            for element in range(self.count):
                value = w.emit(f"load i{self.bits}, ptr {w.at(pointer, element * self.bits // 8)}, align 1")
                rows[element] = w.emit(f"insertelement {chunk} {rows[element]}, i{self.bits} {value}, i32 {offset}")
        if not self.store:
            for element in range(self.count):
                self._store_whole(self._cell("%lane", element), chunk, rows[element])
        w.do(f"%following = add nuw nsw i64 %lane, {length}")
        w.do(f"br i1 {w.emit(f'icmp eq i64 %following, {w.lanes}')}, label %done, label %chunk")

    def _some_lanes(self) -> None:
        w = self.w
        w.start("some")
        w.do("br label %one")
        w.start("one")
        w.do("%left = phi i64 [%mask, %some], [%rest, %one]")
        self._copy_lane(w.emit("call i64 @llvm.cttz(i64 %left, i1 true)"))
        w.do(f"%rest = and i64 %left, {w.emit('sub i64 %left, 1')}")
        w.do(f"br i1 {w.emit('icmp eq i64 %rest, 0')}, label %done, label %one")
