"""Marks the shared memory that operations use, and tests other accesses against the marks."""

from __future__ import annotations

from vgpu.ir.spaces import Space
from vgpu.native.functions import native
from vgpu.native.intrinsics import lanes, rarely, trailing_zeros
from vgpu.runtime.in_flight.operations import pending_at, report
from vgpu.runtime.in_flight.state import OFFSET_MASK, PAGE_SHIFT, PAGE_WORDS, WORD_SHIFT, Flight, Marks, block_at
from vgpu.runtime.state import Strand, ThreadBlock, Worker


@native
def _words_in_page(page: int, start: int, end: int) -> int:
    """A bit for each word of a page that a range of offsets overlaps."""
    first = max((start >> WORD_SHIFT) - page * PAGE_WORDS, 0)
    last = min((end - 1 >> WORD_SHIFT) - page * PAGE_WORDS, PAGE_WORDS - 1)
    return (2 << last) - (1 << first)


@native
def mark(worker: Worker, block: ThreadBlock, action: int, start: int, size: int, time: int) -> None:
    marks, end = Flight(block.flight).marks[action], min(start + size, worker.shared_limit)
    for page in range(start >> PAGE_SHIFT, (end - 1 >> PAGE_SHIFT) + 1):
        marks.pages[page] |= _words_in_page(page, start, end)
    times = marks.times
    for word in range(start >> WORD_SHIFT, end + 3 >> WORD_SHIFT):
        times[word] = time


@native
def _sweep(worker: Worker, block: ThreadBlock, marks: Marks, page: int) -> None:
    """Drops the marks of complete operations."""
    kept, known, is_pending = 0, -1, False
    for word in lanes(marks.pages[page]):
        time = marks.times[page * PAGE_WORDS + word]
        if time != known:
            known, is_pending = time, pending_at(block, time).address != 0
        if is_pending:
            kept |= 1 << word
    marks.pages[page], marks.swept[page] = kept, worker.waits


@native
def first_in_use(worker: Worker, block: ThreadBlock, action: int, start: int, end: int) -> int:
    """The first word in a range of offsets that is marked as read, or as written. -1 if there is none."""
    marks, end = Flight(block.flight).marks[action], min(end, worker.shared_limit)
    pages = marks.pages
    for page in range(start >> PAGE_SHIFT, (end - 1 >> PAGE_SHIFT) + 1):
        if rarely(pages[page]):
            if marks.swept[page] != worker.waits & 0xFFFFFFFF:
                _sweep(worker, block, marks, page)
            found = pages[page] & _words_in_page(page, start, end)
            if found:
                return page * PAGE_WORDS + trailing_zeros(found)
    return -1


@native
def check_shared(strand: Strand, lane: int, address: int, size: int, action: int, other_action: int) -> bool:
    """Reports an access if an operation may still be doing `other_action` there, and says whether it did."""
    block, start = block_at(strand, address), address & OFFSET_MASK
    if not block:
        return False
    word = first_in_use(strand.worker, block, other_action, start, start + size)
    if word < 0:
        return False
    operation = pending_at(block, Flight(block.flight).marks[other_action].times[word])
    if operation:
        report(strand, lane, Space.SHARED, max(word << WORD_SHIFT, start), action, operation, other_action)
    return operation.address != 0
