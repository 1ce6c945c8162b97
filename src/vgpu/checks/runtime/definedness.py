"""Which bits of memory have been written, and where undefined ones were first read."""

from __future__ import annotations

from vgpu.checks.runtime.codes import Problem, Trait
from vgpu.checks.runtime.events import probe_number, report
from vgpu.checks.runtime.pages import (
    ALL_UNDEFINED,
    bits_of,
    drop_cells,
    in_page,
    is_defined,
    origins_of,
    page_of,
    set_whole,
)
from vgpu.checks.runtime.state import COMPUTED, PAGE, Page, Shadow, WarpState, access_of, warp_of
from vgpu.ir.spaces import Space
from vgpu.native.functions import cold, native
from vgpu.native.intrinsics import copy_bytes, fill_bytes, lanes, peek, poke, rarely
from vgpu.native.types import U8, U32, Ptr
from vgpu.runtime.state import Strand


@native
def read_element(address: int, size: int) -> int:
    if size == 4:
        return peek(address, bits=32)
    if size == 8:
        return peek(address, bits=64)
    return peek(address, bits=16) if size == 2 else peek(address, bits=8)


@native
def _write_element(address: int, size: int, value: int) -> None:
    if size == 4:
        poke(address, value, bits=32)
    elif size == 8:
        poke(address, value, bits=64)
    elif size == 2:
        poke(address, value, bits=16)
    else:
        poke(address, value, bits=8)


@native
def mark(shadow: Shadow, host: int, size: int, undefined: int) -> None:
    """Marks a range as written, or with `undefined` as 1, as fresh memory that is followed from now on."""
    end = host + size
    while host < end:
        page, length, offset = page_of(shadow, host), in_page(host, end), host & PAGE - 1
        page.tracked |= undefined
        if length == PAGE:
            set_whole(shadow, page, undefined)
        elif page.undefined != undefined:
            fill_bytes(bits_of(shadow, page) + offset, -undefined, length)
            if undefined and page.origins:
                fill_bytes(page.origins.address + (offset & -4), 0, length & -4)
        host += length


@native
def mark_rows(shadow: Shadow, host: int, size: int, rows: int, pitch: int) -> None:
    """As written."""
    for row in range(rows):
        mark(shadow, host + row * pitch, size, 0)


@native
def count_defined(shadow: Shadow, host: int, size: int) -> int:
    """The bytes of a range that come before its first undefined one."""
    at, end = host, host + size
    while at < end:
        page, length = page_of(shadow, at), in_page(at, end)
        if not is_defined(page, at & PAGE - 1, length):
            while is_defined(page, at & PAGE - 1, 1):
                at += 1
            return at - host
        at += length
    return size


@native
def export_bits(shadow: Shadow, host: int, size: int, bits: int) -> None:
    end = host + size
    while host < end:
        page, length = page_of(shadow, host), in_page(host, end)
        if page.undefined <= ALL_UNDEFINED:
            fill_bytes(bits, -page.undefined, length)
        else:
            copy_bytes(bits, page.undefined + (host & PAGE - 1), length)
        host += length
        bits += length


@native
def add_bits(shadow: Shadow, host: int, size: int, bits: Ptr[U8], origin: int) -> None:
    """Makes each byte undefined for which `bits` has one that is not 0."""
    for index in range(size):
        page, offset = page_of(shadow, host + index), (host + index) & (PAGE - 1)
        if bits[index] and page.tracked:
            poke(bits_of(shadow, page) + offset, -1, bits=8)
            origins_of(shadow, page)[offset >> 2] = origin


@native
def origin_at(shadow: Shadow, host: int) -> int:
    """Of an undefined byte; 0 if it is as it was allocated."""
    page = page_of(shadow, host)
    return page.origins[(host & (PAGE - 1)) >> 2] & (COMPUTED - 1) if page.origins else 0


@native
def forget(shadow: Shadow, host: int, size: int) -> None:
    """For pages that have been freed."""
    for start in range(host & -PAGE, host + size, PAGE):
        page = page_of(shadow, start)
        if page.tracked or page.cells or page.footprints:
            page.tracked = 0
            set_whole(shadow, page, 0)
            drop_cells(shadow, page)


@native
def copy(shadow: Shadow, target: int, source: int, size: int) -> None:
    end = target + size
    while target < end:
        page, origin = page_of(shadow, target), page_of(shadow, source)
        length = min(in_page(target, end), in_page(source, source + end - target))
        if page.tracked and origin.undefined <= ALL_UNDEFINED:
            mark(shadow, target, length, origin.undefined)
        elif page.tracked:
            copy_bytes(bits_of(shadow, page) + (target & PAGE - 1), origin.undefined + (source & PAGE - 1), length)
            if origin.origins or page.origins:
                to, of = origins_of(shadow, page).address, origins_of(shadow, origin).address
                copy_bytes(to + (target & PAGE - 4), of + (source & PAGE - 4), length & -4)
        target += length
        source += length


@native
def first_origin(strand: Strand, mask: int) -> int:
    """An origin is this plus the number of a probe, so that it still names the probe in a later kernel."""
    return warp_of(strand).block.run.first_origin


@cold
def _origin(warp: WarpState, page: Page, offset: int, lane: int) -> int:
    """Of undefined bits: the load that they were copied by, or else the one in hand."""
    if page.origins and page.origins[offset >> 2]:
        return page.origins[offset >> 2]
    run, access = warp.block.run, access_of(warp)
    access.probe.undefined_address, access.probe.undefined_space = access.addresses[lane], access.space
    access.probe.undefined_work = run.work
    return run.first_origin + probe_number(run, access.probe)


@native
def load(warp: WarpState, mask: int, stride: int, rows: int, origins: Ptr[U32]) -> None:
    """Fills in the lanes that read undefined bits. `stride` lies between the lanes' own memories."""
    run, access = warp.block.run, access_of(warp)
    shadow, addresses, delta = run.shadow, access.addresses, access.delta
    element, size = access.probe.element, access.probe.size
    for lane in lanes(mask):
        host = addresses[lane] + delta + lane * stride
        page = page_of(shadow, host)
        if page.undefined:
            for start in range(0, size, element):
                offset = host + start & PAGE - 1
                bits = -1 if page.undefined == ALL_UNDEFINED else read_element(page.undefined + offset, element)
                if rarely(bits):
                    _write_element(rows + start * warp.width + lane * element, element, bits)
                    origins[lane] = max(origins[lane], _origin(warp, page, offset, lane))


@cold
def report_use(warp: WarpState, lane: int, probe: int, origin: int) -> None:
    event = report(warp, lane, Problem.UNDEFINED, probe, origin & COMPUTED - 1)
    if event:
        event.other = origin & COMPUTED - 1


@native
def used(strand: Strand, mask: int, probe: int, origins: Ptr[U32]) -> None:
    for lane in lanes(mask):
        report_use(warp_of(strand), lane, probe, origins[lane])


@cold
def _store_undefined(warp: WarpState, lane: int, host: int, rows: int, origin: int) -> bool:
    """Says whether the value stays undefined. Once reported it does not, so that one bug is one finding."""
    run, access = warp.block.run, access_of(warp)
    if origin & COMPUTED and access.space == Space.GLOBAL and not access.probe.traits & Trait.HANDS_ON:
        report_use(warp, lane, probe_number(run, access.probe), origin)
        return False
    page, element = page_of(run.shadow, host), access.probe.element
    if page.tracked:
        for start in range(0, access.probe.size, element):
            offset, bits = host + start & PAGE - 1, read_element(rows + start * warp.width + lane * element, element)
            _write_element(bits_of(run.shadow, page) + offset, element, bits)
            if bits:
                origins = origins_of(run.shadow, page)
                origins[offset >> 2] = origins[offset + element - 1 >> 2] = origin
    return True


@native
def store(warp: WarpState, mask: int, stride: int, rows: int, origins: Ptr[U32]) -> None:
    """`origins` is null where the values cannot be undefined."""
    run, access = warp.block.run, access_of(warp)
    shadow, addresses, delta = run.shadow, access.addresses, access.delta
    element, size = access.probe.element, access.probe.size
    for lane in lanes(mask):
        host = addresses[lane] + delta + lane * stride
        if origins and rarely(origins[lane]) and _store_undefined(warp, lane, host, rows, origins[lane]):
            continue
        page = page_of(shadow, host)
        if page.undefined:
            bits = bits_of(shadow, page) + (host & PAGE - 1)
            for start in range(0, size, element):
                _write_element(bits + start, element, 0)


@native
def update(warp: WarpState, mask: int, stride: int, rows: int, origins: Ptr[U32]) -> None:
    """For an atomic that computes with the old value, after `load` has described that."""
    run, access = warp.block.run, access_of(warp)
    for lane in lanes(mask):
        host = access.addresses[lane] + access.delta + lane * stride
        if rarely(origins[lane]) and not _store_undefined(warp, lane, host, rows, origins[lane] | COMPUTED):
            mark(run.shadow, host, access.probe.size, 0)
            _write_element(rows + lane * access.probe.element, access.probe.element, 0)
            origins[lane] = 0


@native
def define_all_but(shadow: Shadow, host: int, size: int, bits: int) -> None:
    """For one aligned element."""
    page = page_of(shadow, host)
    if page.undefined:
        held = bits_of(shadow, page) + (host & PAGE - 1)
        _write_element(held, size, read_element(held, size) & bits)


@native
def mark_frame(strand: Strand, mask: int, size: int, undefined: int) -> None:
    """The running function's local memory or, with no size, all of the thread's."""
    start = strand.frame.local_base if size else 0
    for lane in lanes(mask):
        host = strand.warp.local + lane * strand.worker.local_stride + start
        mark(warp_of(strand).block.run.shadow, host, size if size else strand.local_limit, undefined)
