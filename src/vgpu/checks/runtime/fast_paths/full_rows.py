"""The fast path, in vector code, for a row of lanes that all run and that touch neighbouring elements or read one."""

from __future__ import annotations

from vgpu.checks.runtime.fast_paths.neighbours import are_consecutive
from vgpu.checks.runtime.fast_paths.obvious import OWN_RECORDS, ROW, all_before, ordered_lanes, spread
from vgpu.checks.runtime.fast_paths.one_cell import try_broadcast
from vgpu.checks.runtime.pages import bits_of, is_defined, page_of, set_whole
from vgpu.checks.runtime.records import for_lane
from vgpu.checks.runtime.state import FIRST, LAST, PAGE, PAGE_SHIFT, WRITE, Page, Shadow
from vgpu.native.functions import inlined
from vgpu.native.intrinsics import OnlyNative, below, fill_bytes, intrinsic, prefetch
from vgpu.native.types import I64, U64, Ptr

_PREFETCH_BYTES = 768
_ALL = -1  # as a mask of lanes


@intrinsic(*OWN_RECORDS, f"store {ROW} {{r}}.own, ptr {{slots}}, align 8")
def _put_records(slots: Ptr[I64], record: int, *, count: int) -> None:
    raise OnlyNative


@intrinsic(
    f"{{r}}.all = load {ROW}, ptr {{addresses}}, align 8",
    *spread("first"),
    f"{{r}}.differing = xor {ROW} {{r}}.all, {{r}}.first",
    f"{{r}}.any = call i64 @llvm.vector.reduce.or({ROW} {{r}}.differing)",
    "{r} = icmp eq i64 {r}.any, 0",
)
def _are_equal(addresses: Ptr[U64], first: int, *, count: int) -> bool:
    raise OnlyNative


@inlined
def _prefetch_ahead(slots: Ptr[I64], *, count: int) -> None:
    """Those of the warps that work a little further on."""
    for offset in range(_PREFETCH_BYTES, _PREFETCH_BYTES + 8 * count, 64):
        prefetch(slots.address + offset)


@inlined
def _slots(cells: Ptr[I64], stride: int, slot: int, *, count: int) -> Ptr[I64]:
    """One of the three records of each lane's cell."""
    return cells[slot * stride :][:count]


@inlined
def _try_reads(page: Page, cells: Ptr[I64], stride: int, record: int, horizon: int, *, count: int) -> bool:
    writes, firsts = _slots(cells, stride, WRITE, count=count), _slots(cells, stride, FIRST, count=count)
    lasts = _slots(cells, stride, LAST, count=count)
    if page.latest_write >= horizon and ordered_lanes(writes, record, horizon, count=count) != _ALL:
        return False
    page.latest_read = max(page.latest_read, record)
    _prefetch_ahead(firsts, count=count)
    ordered = _ALL if all_before(firsts, horizon, count=count) else ordered_lanes(firsts, record, horizon, count=count)
    if ordered == _ALL:
        _put_records(firsts, record, count=count)
    elif not ordered:
        _prefetch_ahead(lasts, count=count)
        _put_records(lasts, record, count=count)
    else:
        for lane in range(count):
            slots = firsts if ordered >> lane & 1 else lasts
            slots[lane] = for_lane(record, lane)
    return True


@inlined
def _try_writes(page: Page, cells: Ptr[I64], stride: int, record: int, horizon: int, *, count: int) -> bool:
    writes = _slots(cells, stride, WRITE, count=count)
    _prefetch_ahead(writes, count=count)
    if not all_before(writes, horizon, count=count) and ordered_lanes(writes, record, horizon, count=count) != _ALL:
        return False
    if page.latest_read >= horizon:
        firsts, lasts = _slots(cells, stride, FIRST, count=count), _slots(cells, stride, LAST, count=count)
        _prefetch_ahead(firsts, count=count)
        _prefetch_ahead(lasts, count=count)
        if ordered_lanes(firsts, record, horizon, count=count) != _ALL or not all_before(lasts, horizon, count=count):
            return False
        fill_bytes(firsts.address, 0, 8 * count)
    page.latest_write = max(page.latest_write, record)
    _put_records(writes, record, count=count)
    return True


@inlined
def try_full_row(
    shadow: Shadow,
    addresses: Ptr[U64],
    start: int,
    length: int,
    delta: int,
    shift: int,
    record: int,
    horizon: int,
    *,
    writes: int,
    count: int,
) -> bool:
    """Takes all `count` lanes or none, and says which. Each touches `1 << shift` bytes that must lie in the range."""
    address, size = addresses[0], 1 << shift
    host, is_broadcast = address + delta, addresses[1] == address
    span, offset = size if is_broadcast else size * count, host & (PAGE - 1)
    if offset + span > PAGE or host & (size - 1):
        return False
    if not below(address - start, length) or address - start + span > length:
        return False
    if is_broadcast:
        if writes or not _are_equal(addresses[:count], address, count=count):
            return False
    elif not are_consecutive(addresses[:count], address, shift, count=count):
        return False
    page = page_of(shadow, host)
    if page.cell_bits != PAGE_SHIFT - shift or page.footprints:
        return False  # each lane must have exactly one cell, and it must be up to date
    cells, stride = page.cells[offset >> shift :], PAGE >> shift

    if not writes:
        if not is_defined(page, offset, span):
            return False
        if not is_broadcast:
            return _try_reads(page, cells, stride, record, horizon, count=count)
        page.latest_read = max(page.latest_read, record)
        highest = for_lane(record, count - 1)
        return try_broadcast(cells, stride, record, highest, horizon, page.latest_write)

    if not _try_writes(page, cells, stride, record, horizon, count=count):
        return False
    if page.undefined:
        fill_bytes(bits_of(shadow, page) + offset, 0, span)
        # Pages are mostly filled from start to end. Shared memory keeps its bits, which the next block needs.
        if offset + span == PAGE and not page.work and is_defined(page, 0, PAGE):
            set_whole(shadow, page, 0)
    return True
