"""The start and the end of one core's share of a trial: its footprints are kept, or its stores undone."""

from __future__ import annotations

from vgpu.checks.runtime.bitmaps import exclude, include, next_clear, next_set
from vgpu.checks.runtime.cells import enter_footprints, note_latest
from vgpu.checks.runtime.clocks import lease
from vgpu.checks.runtime.codes import Outcome, Trait
from vgpu.checks.runtime.definedness import mark
from vgpu.checks.runtime.pages import (
    drop_cells,
    give_back_footprints,
    prefetch_footprint,
    set_whole,
    take_footprint,
)
from vgpu.checks.runtime.records import is_write
from vgpu.checks.runtime.state import (
    BITMAP_WORDS,
    PAGE,
    PLACES,
    RECENT_SHIFT,
    SOME_BLOCK,
    TIME_SHIFT,
    BlockState,
    Draft,
    Footprint,
    Page,
    Probe,
    Recent,
    Run,
    Trial,
)
from vgpu.checks.runtime.tables import take
from vgpu.native.functions import native, vectorized
from vgpu.native.intrinsics import copy_bytes, fill_bytes, prefetch, stack_array
from vgpu.native.types import I64, U64, Ptr
from vgpu.runtime.locks import acquire, release

_MOST_KEPT = 40  # footprints of a page, beyond which its cells are smaller
_FOOTPRINTS, _NEXT = Page.field("footprints").offset, Footprint.field("next").offset
_BYTES_AHEAD = 4096  # for prefetching
_RECENT_BYTES = Recent.sizeof() << RECENT_SHIFT


@native
def begin_trial(trial: Trial) -> None:
    block = stack_array(BlockState, 1)[0]
    block.run, block.number = trial.run, SOME_BLOCK
    lease(block)
    trial.time, trial.outcome = block.now, Outcome.CLEAN


@native
def begin_share(share: Run, trial: Trial) -> None:
    """It is like the launch's own `Run`, with probes of its own, since they remember ranges."""
    run = trial.run
    share.trial, share.piece_version, share.first_origin = trial, run.piece_version, run.first_origin
    share.tracks_definedness, share.has_volatile_data = run.tracks_definedness, run.has_volatile_data
    share.manners, share.probe_count = run.manners, run.probe_count
    share.probes = Ptr[Probe](take(share.arena, run.probe_count * Probe.sizeof()))
    copy_bytes(share.probes.address, run.probes.address, run.probe_count * Probe.sizeof())
    for index in range(run.probe_count):
        if trial.careful_now[share.probes[index].stamp & (PLACES - 1)]:
            share.probes[index].traits |= Trait.CAREFUL
    share.recent = Ptr[Recent](take(share.arena, _RECENT_BYTES))
    fill_bytes(share.recent.address, 0, _RECENT_BYTES)


@native
def _gather(draft: Draft, written: Ptr[I64], read: Ptr[I64]) -> None:
    """Joins the cores' footprints of each place. Any one reader of a byte will do, so the first place keeps it."""
    fill_bytes(written.address, 0, 8 * BITMAP_WORDS)
    fill_bytes(read.address, 0, 8 * BITMAP_WORDS)
    last, footprint = Footprint(0), draft.footprints
    while footprint:
        following = footprint.next
        prefetch_footprint(Footprint(footprint.address + _BYTES_AHEAD))
        is_needed = is_write(footprint.record) or exclude(footprint.bits, read)
        include(written if is_write(footprint.record) else read, footprint.bits)
        if last and last.record == footprint.record:
            include(last.bits, footprint.bits)
            is_needed = False
        if is_needed or not last:
            last = footprint
        else:
            last.next = following
        footprint = following


@native
def _undo(draft: Draft, written: Ptr[I64]) -> None:
    """Only the bytes that were written, since the host or a copy may have changed the others."""
    if draft.stored_in_bulk:
        include(written, draft.stored_in_bulk)
    start = next_set(written, 0)
    while start < PAGE:
        end = next_clear(written, start)
        copy_bytes(draft.host + start, draft.original + start, end - start)
        start = next_set(written, end)


@native
def _mark_written(trial: Trial, draft: Draft, written: Ptr[I64]) -> None:
    start = next_set(written, 0)
    acquire(trial.lock)
    while start < PAGE:
        end = next_clear(written, start)
        mark(trial.run.shadow, draft.host + start, end - start, 0)
        start = next_set(written, end)
    release(trial.lock)


@native
def _keep_footprints(share: Run, draft: Draft, written: Ptr[I64], read: Ptr[I64]) -> None:
    """They join the end of the page's list, and take from earlier ones the bytes that they can stand in for."""
    trial, page = share.trial, draft.page
    horizon, count = trial.run.horizon << TIME_SHIFT, 0
    link, spare = Ptr[U64](page.address + _FOOTPRINTS), Footprint(0)
    while link[0]:
        earlier = Footprint(link[0])
        is_needed = not draft.original or exclude(earlier.bits, written)
        if is_needed and not is_write(earlier.record) and earlier.record < horizon:
            is_needed = exclude(earlier.bits, read)
        if is_needed:
            link, count = Ptr[U64](earlier.address + _NEXT), count + 1
        else:
            link[0] = earlier.next.address
            earlier.next, spare = spare, earlier
    footprint = draft.footprints
    while footprint:
        kept = spare if spare else take_footprint(share.shadow)  # to give one back to another core is slow
        spare, kept.next = kept.next, Footprint(0)
        kept.record, kept.horizon = footprint.record | trial.time << TIME_SHIFT, horizon
        copy_bytes(kept.bits.address, footprint.bits.address, 8 * BITMAP_WORDS)
        note_latest(page, kept.record)
        link[0], link = kept.address, Ptr[U64](kept.address + _NEXT)
        footprint, count = footprint.next, count + 1
    give_back_footprints(spare)
    if count > _MOST_KEPT:
        acquire(trial.lock)
        enter_footprints(trial.run.shadow, page)
        release(trial.lock)


@native
def _return_borrowed_pages(share: Run) -> None:
    draft = share.borrowed
    while draft:
        drop_cells(share.shadow, draft.page)
        set_whole(share.shadow, draft.page, 0)
        draft.page.draft = Draft(0)
        draft = draft.next


@vectorized
def end_share(share: Run) -> None:
    """Once every core has stopped, and the trial's outcome stands."""
    trial, draft = share.trial, share.drafts
    written, read = stack_array(I64, BITMAP_WORDS), stack_array(I64, BITMAP_WORDS)
    has_passed = trial.outcome == Outcome.CLEAN
    while draft:
        if draft.next and draft.next.next:
            prefetch(draft.next.next.page.address + _FOOTPRINTS)
            prefetch_footprint(draft.next.page.footprints)
        _gather(draft, written, read)
        if not has_passed:
            _undo(draft, written)
        elif draft.original and draft.page.undefined:
            _mark_written(trial, draft, written)
        if has_passed and trial.keeps_footprints:
            _keep_footprints(share, draft, written, read)
        draft.page.draft = Draft(0)
        draft = draft.next
    _return_borrowed_pages(share)
