"""Where the cores note what they touch in global memory, and keep what they overwrite."""

from __future__ import annotations

from vgpu.checks.runtime.bitmaps import set_range
from vgpu.checks.runtime.codes import Trait
from vgpu.checks.runtime.pages import ALL_UNDEFINED, bits_of, in_page, page_of, prefetch_footprint, set_whole
from vgpu.checks.runtime.state import (
    BITMAP_WORDS,
    LEAF_SHIFT,
    PAGE,
    PAGE_SHIFT,
    RECENT_SHIFT,
    STAMP,
    WRITES,
    Arena,
    Draft,
    Footprint,
    Page,
    Probe,
    Run,
    Trial,
)
from vgpu.checks.runtime.tables import take
from vgpu.native.functions import apart, inlined, native
from vgpu.native.intrinsics import (
    OnlyNative,
    atomic_load,
    atomic_update,
    compare_and_swap,
    copy_bytes,
    fence,
    fill_bytes,
    intrinsic,
    prefetch,
    rarely,
)
from vgpu.native.types import I64, Ptr
from vgpu.runtime.locks import acquire, release

_PLACES_APART = 613  # in the table of recent footprints, where neighbouring pages lie side by side
_PAGES_AHEAD, _BYTES_AHEAD = 3, 2048  # for prefetching
_LINE = 64
_PIECE = 128 << 10
_DRAFT, _NEXT = Page.field("draft").offset, Arena.field("next").offset


@native
def _take(run: Run, piece: Arena, size: int) -> int:
    """From a piece of the trial's arena. When that is used up, the share counts as full."""
    if rarely(piece.next + size > piece.end):
        arena = run.trial.arena
        piece.next = atomic_update(arena.address + _NEXT, _PIECE, operation="add", bits=64)
        piece.end = piece.next + _PIECE
        if piece.end > arena.end:
            run.arena.end = 0
    return take(piece, size)


@native
def _programs_page(trial: Trial, host: int) -> Page:
    shadow = trial.run.shadow
    if rarely(not atomic_load(shadow.leaves[host >> LEAF_SHIFT :].address)):
        acquire(trial.lock)
        page_of(shadow, host)
        release(trial.lock)
    return page_of(shadow, host)


@native
def _new_draft(run: Run, page: Page, host: int) -> Draft:
    draft = Draft(_take(run, run.notes[0], Draft.sizeof()))
    fill_bytes(draft.address, 0, Draft.sizeof())
    draft.page, draft.host = page, host
    return draft


@native
def _append(run: Run, draft: Draft) -> None:
    if run.drafts:
        run.last_draft.next = draft
    else:
        run.drafts = draft
    run.last_draft = draft
    run.draft_count += 1


@intrinsic(
    "{r}.from = inttoptr i64 {source} to ptr",
    "{r}.to = inttoptr i64 {target} to ptr",
    "{r}.line = load <8 x i64>, ptr {r}.from, align 64",
    "store <8 x i64> {r}.line, ptr {r}.to, align 64, !nontemporal !{{i32 1}}",
)
def _copy_line_past_cache(target: int, source: int) -> None:
    """For a copy that is hardly ever read."""
    raise OnlyNative


@native
def _keep_original(run: Run, draft: Draft) -> None:
    draft.original = _take(run, run.originals[0], PAGE)
    for offset in range(0, PAGE, _LINE):
        _copy_line_past_cache(draft.original + offset, draft.host + offset)


@native
def _draft_of(run: Run, host: int) -> Draft:
    """It is on the list of the core that touched its page first."""
    page = _programs_page(run.trial, host)
    prefetch(page.address + _PAGES_AHEAD * Page.sizeof())
    if not atomic_load(page.address + _DRAFT):
        draft = _new_draft(run, page, host)
        if compare_and_swap(page.address + _DRAFT, 0, draft.address, bits=64):
            _append(run, draft)
    return page.draft


@native
def _borrow_page(run: Run, draft: Draft) -> None:
    """The core's own shadow takes a copy of the undefined bits, for the full checks to work on."""
    page, own = draft.page, page_of(run.shadow, draft.host)
    if own.draft:
        return
    own.draft = _new_draft(run, own, draft.host)
    own.draft.next, run.borrowed = run.borrowed, own.draft
    own.tracked = page.tracked
    set_whole(run.shadow, own, min(page.undefined, ALL_UNDEFINED))
    if page.undefined > ALL_UNDEFINED:
        copy_bytes(bits_of(run.shadow, own), page.undefined, PAGE)


@native
def _add_footprint(run: Run, draft: Draft, probe: Probe) -> Footprint:
    """The list is in order of stamps, so that it does not depend on which core came first."""
    footprint = Footprint(_take(run, run.notes[0], Footprint.sizeof()))
    fill_bytes(footprint.address, 0, Footprint.sizeof())
    footprint.home = run.shadow
    prefetch_footprint(Footprint(footprint.address + _BYTES_AHEAD))
    footprint.record, footprint.is_careful = probe.stamp & STAMP, probe.traits & Trait.CAREFUL
    acquire(draft.lock)
    if probe.stamp & WRITES and not draft.original:
        _keep_original(run, draft)
    before, after = Footprint(0), draft.footprints
    while after and after.record < footprint.record:
        before, after = after, after.next
    footprint.next = after
    fence(order="release")  # others walk the list without the lock
    if before:
        before.next = footprint
    else:
        draft.footprints = footprint
    release(draft.lock)
    if footprint.is_careful:
        _borrow_page(run, draft)
    return footprint


@apart
def _find_footprint(run: Run, probe: Probe, host: int) -> Footprint:
    draft, stamp = _draft_of(run, host & -PAGE), probe.stamp & STAMP
    footprint = draft.footprints
    while footprint:
        if footprint.record == stamp and footprint.home.address == run.shadow.address:
            return footprint
        footprint = footprint.next
    return _add_footprint(run, draft, probe)


@inlined
def footprint_at(run: Run, probe: Probe, host: int) -> Footprint:
    """Of this core, at the probe's place, in the page that holds an address."""
    key = (host >> PAGE_SHIFT) * (STAMP + 1) + (probe.stamp & STAMP)
    recent = run.recent[((host >> PAGE_SHIFT) + probe.stamp * _PLACES_APART) & ((1 << RECENT_SHIFT) - 1)]
    if rarely(recent.key != key):
        recent.key, recent.footprint = key, _find_footprint(run, probe, host)
    return recent.footprint


@apart
def before_bulk_store(share: Run, host: int, size: int) -> None:
    """Its probe comes only after it, and not at all if it faults halfway. So it must be possible to undo it now."""
    end = host + size
    while host < end:
        draft, length = _draft_of(share, host & -PAGE), in_page(host, end)
        acquire(draft.lock)
        if not draft.original:
            _keep_original(share, draft)
        if not draft.stored_in_bulk:
            draft.stored_in_bulk = Ptr[I64](_take(share, share.notes[0], 8 * BITMAP_WORDS))
            fill_bytes(draft.stored_in_bulk.address, 0, 8 * BITMAP_WORDS)
        set_range(draft.stored_in_bulk, host & (PAGE - 1), length)
        release(draft.lock)
        host += length
