"""Shadow memory: a `Page` for every 4 KiB of our addresses, whose parts exist only once they are needed."""

from __future__ import annotations

from vgpu.checks.runtime.state import CELL_RECORDS, LEAF_SHIFT, PAGE, PAGE_SHIFT, Footprint, Page, Shadow
from vgpu.checks.runtime.tables import take
from vgpu.native.functions import cold, inlined, native
from vgpu.native.intrinsics import (
    OnlyNative,
    atomic_load,
    atomic_update,
    compare_and_swap,
    fill_bytes,
    intrinsic,
    peek,
    poke,
    prefetch,
    rarely,
)
from vgpu.native.types import I64, U8, U32, Ptr

ALL_UNDEFINED = 1
_LEAF_PAGES = 1 << LEAF_SHIFT - PAGE_SHIFT
_FREE_PAGES = Shadow.field("free_pages").offset
_FREE_FOOTPRINTS = Shadow.field("free_footprints").offset
_RETURNED_FOOTPRINTS = Shadow.field("returned_footprints").offset
_CELL_BYTES = 8 * CELL_RECORDS


@native
def page_of(shadow: Shadow, host: int) -> Page:
    leaf = shadow.leaves[host >> LEAF_SHIFT]
    if rarely(not leaf):
        leaf = shadow.leaves[host >> LEAF_SHIFT] = take(shadow.arena, _LEAF_PAGES * Page.sizeof())
    return Ptr[Page](leaf)[host >> PAGE_SHIFT & _LEAF_PAGES - 1]


@native
def in_page(host: int, end: int) -> int:
    """How much of a range lies in its first page."""
    return min(end - host, PAGE - (host & PAGE - 1))


@native
def _take_reusing(shadow: Shadow, free_list: int, size: int) -> int:
    piece = peek(free_list, bits=64)
    if not piece:
        return take(shadow.arena, size)
    poke(free_list, peek(piece, bits=64), bits=64)
    return piece


@native
def _give_back(free_list: int, piece: int) -> None:
    poke(piece, peek(free_list, bits=64), bits=64)
    poke(free_list, piece, bits=64)


@inlined
def prefetch_footprint(footprint: Footprint) -> None:
    """It may be null."""
    for offset in range(0, Footprint.sizeof(), 64):
        prefetch(footprint.address + offset)


@native
def take_footprint(shadow: Shadow) -> Footprint:
    """To be kept after a trial. Its bits are not cleared."""
    if not shadow.free_footprints and shadow.returned_footprints:
        shadow.free_footprints = atomic_update(shadow.address + _RETURNED_FOOTPRINTS, 0, operation="xchg", bits=64)
    footprint = Footprint(_take_reusing(shadow, shadow.address + _FREE_FOOTPRINTS, Footprint.sizeof()))
    footprint.next, footprint.home = Footprint(0), shadow
    return footprint


@native
def give_back_footprint(footprint: Footprint) -> None:
    """Any core may do so, at any time."""
    returned = footprint.home.address + _RETURNED_FOOTPRINTS
    footprint.next = Footprint(atomic_load(returned))
    while not compare_and_swap(returned, footprint.next.address, footprint.address, bits=64):
        footprint.next = Footprint(atomic_load(returned))


@native
def give_back_footprints(footprint: Footprint) -> None:
    """With those that follow it."""
    while footprint:
        following = footprint.next
        give_back_footprint(footprint)
        footprint = following


@native
def _give_back_cells(shadow: Shadow, page: Page) -> None:
    if page.cells:
        _give_back(shadow.free_cells[page.cell_bits :].address, page.cells.address)


@native
def drop_cells(shadow: Shadow, page: Page) -> None:
    """Forgets who has touched a page."""
    _give_back_cells(shadow, page)
    give_back_footprints(page.footprints)
    page.cells, page.footprints = Ptr[I64](0), Footprint(0)
    page.cell_bits = page.latest_read = page.latest_write = 0


@cold
def split_cells(shadow: Shadow, page: Page, cell_bits: int) -> None:
    """A page's cells are as large as the smallest access that it has seen."""
    cells = Ptr[I64](_take_reusing(shadow, shadow.free_cells[cell_bits:].address, _CELL_BYTES << cell_bits))
    old, split = page.cells, cell_bits - page.cell_bits
    if old:
        for index in range(CELL_RECORDS << cell_bits):
            cells[index] = old[index >> split]
    else:
        fill_bytes(cells.address, 0, _CELL_BYTES << cell_bits)
    _give_back_cells(shadow, page)
    page.cells, page.cell_bits = cells, cell_bits


@native
def set_whole(shadow: Shadow, page: Page, undefined: int) -> None:
    """Makes all of a page defined, or with `undefined` as 1, undefined."""
    if page.undefined > ALL_UNDEFINED:
        _give_back(shadow.address + _FREE_PAGES, page.undefined)
    if page.origins:
        _give_back(shadow.address + _FREE_PAGES, page.origins.address)
    page.undefined, page.origins = undefined, Ptr[U32](0)


@cold
def _expand_bits(shadow: Shadow, page: Page) -> None:
    bits = _take_reusing(shadow, shadow.address + _FREE_PAGES, PAGE)
    fill_bytes(bits, -page.undefined, PAGE)
    page.undefined = bits


@native
def bits_of(shadow: Shadow, page: Page) -> int:
    """The address of a page's undefined bits."""
    if rarely(page.undefined <= ALL_UNDEFINED):
        _expand_bits(shadow, page)
    return page.undefined


@cold
def origins_of(shadow: Shadow, page: Page) -> Ptr[U32]:
    if not page.origins:
        page.origins = Ptr[U32](_take_reusing(shadow, shadow.address + _FREE_PAGES, PAGE))
        fill_bytes(page.origins.address, 0, PAGE)
    return page.origins


@intrinsic(
    "{r}.p = inttoptr i64 {address} to ptr",
    "{r}.v = load i128, ptr {r}.p, align 1",
    "{r} = icmp eq i128 {r}.v, 0",
)
def _sixteen_zeros(address: int) -> bool:
    raise OnlyNative


@inlined
def is_defined(page: Page, offset: int, size: int) -> bool:
    if page.undefined <= ALL_UNDEFINED:
        return not page.undefined
    start, end = page.undefined + offset, page.undefined + offset + size
    if size == 4:
        return not Ptr[U32](start)[0]
    while start + 16 <= end and _sixteen_zeros(start):
        start += 16
    while start < end and not Ptr[U8](start)[0]:
        start += 1
    return start == end
