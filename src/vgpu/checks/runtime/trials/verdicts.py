"""Judges a trial by its footprints. Each core takes the pages that it touched first."""

from __future__ import annotations

from vgpu.checks.runtime.bitmaps import include, next_clear, next_set, overlap
from vgpu.checks.runtime.cells import enter_footprints
from vgpu.checks.runtime.codes import Outcome
from vgpu.checks.runtime.pages import is_defined
from vgpu.checks.runtime.records import is_strong, is_write, time_of
from vgpu.checks.runtime.rule import came_before_launch
from vgpu.checks.runtime.state import (
    BITMAP_WORDS,
    CELL_RECORDS,
    PAGE,
    PAGE_SHIFT,
    TIME_SHIFT,
    Draft,
    Footprint,
    Page,
    Run,
    Trial,
)
from vgpu.checks.runtime.trials.accesses import ask_for_care, decide
from vgpu.native.functions import native, vectorized
from vgpu.native.intrinsics import fill_bytes, stack_array
from vgpu.native.types import I64
from vgpu.runtime.locks import acquire, release


@native
def _may_conflict(first: int, second: int) -> bool:
    """On trial every strong access is an atomic update of the device's scope."""
    return (is_write(first) or is_write(second)) and not (is_strong(first) and is_strong(second))


@native
def _has_overwritten_bytes(draft: Draft) -> bool:
    """Spares most pages the comparison of every pair. The list has reads before writes."""
    touched, footprint = stack_array(I64, BITMAP_WORDS), draft.footprints
    if not draft.original or not footprint.next:
        return False
    fill_bytes(touched.address, 0, 8 * BITMAP_WORDS)
    while footprint:
        if is_write(footprint.record) and overlap(touched, footprint.bits):
            return True
        include(touched, footprint.bits)
        footprint = footprint.next
    return False


@native
def _compare_with_rest(trial: Trial, footprint: Footprint) -> None:
    """One core's accesses can be left to the rule, if both places get the full checks. Two cores' are a race."""
    other = footprint.next
    while other:
        if _may_conflict(footprint.record, other.record) and overlap(footprint.bits, other.bits):
            if footprint.home.address != other.home.address:
                decide(trial, Outcome.FAILED)
            elif not (footprint.is_careful and other.is_careful):
                ask_for_care(trial, footprint.record)
                ask_for_care(trial, other.record)
        other = other.next


@native
def _check_definedness(trial: Trial, page: Page, footprint: Footprint) -> None:
    is_update = is_strong(footprint.record)
    if not is_update and (is_write(footprint.record) or footprint.is_careful):
        return
    start = next_set(footprint.bits, 0)
    while start < PAGE:
        end = next_clear(footprint.bits, start)
        if not is_defined(page, start, end - start):
            if is_update:
                decide(trial, Outcome.FAILED)
            else:
                ask_for_care(trial, footprint.record)
            return
        start = next_set(footprint.bits, end)


@native
def _follows_cell(run: Run, page: Page, index: int, stamp: int) -> bool:
    for slot in range(CELL_RECORDS):
        earlier = page.cells[(slot << page.cell_bits) + index]
        if not earlier or not (is_write(stamp) or is_write(earlier)):
            continue
        if not came_before_launch(run, earlier):
            return False
        if is_strong(stamp) and is_write(earlier) and not is_strong(earlier) and time_of(earlier) >= run.horizon:
            return False  # the rule would keep it beside the update
    return True


@native
def _follows_earlier_work(trial: Trial, page: Page, footprint: Footprint) -> bool:
    run, stamp = trial.run, footprint.record
    horizon = run.horizon << TIME_SHIFT
    if page.latest_write < horizon and (page.latest_read < horizon or not is_write(stamp)):
        return True
    if page.footprints:
        acquire(trial.lock)
        enter_footprints(run.shadow, page)
        release(trial.lock)
    shift, start = PAGE_SHIFT - page.cell_bits, next_set(footprint.bits, 0)
    while page.cells and start < PAGE:
        index = start >> shift
        if not _follows_cell(run, page, index, stamp):
            return False
        start = next_set(footprint.bits, (index + 1) << shift)
    return True


@vectorized
def judge(share: Run) -> None:
    """Other cores may still be running, and then it judges what they have done so far."""
    trial, draft = share.trial, share.drafts
    while draft and trial.outcome != Outcome.FAILED:
        has_overwritten_bytes, footprint = _has_overwritten_bytes(draft), draft.footprints
        while footprint:
            if has_overwritten_bytes:
                _compare_with_rest(trial, footprint)
            if draft.page.undefined:
                _check_definedness(trial, draft.page, footprint)
            if not _follows_earlier_work(trial, draft.page, footprint):
                decide(trial, Outcome.FAILED)
            footprint = footprint.next
        draft = draft.next
