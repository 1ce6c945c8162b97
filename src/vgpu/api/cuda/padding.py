"""Allocations in whole words, for a program that says it needs them.

XLA updates a byte or a half atomically through the word that holds it, even at an array's end. Its own allocators
leave room for that, but those with which each array is an allocation do not.
"""

import threading
from collections.abc import Callable

from vgpu.alignment import align_up
from vgpu.device.work.copies import Extent, Fill, Region
from vgpu.device.work.streams import Work
from vgpu.server.state import PerProgram
from vgpu.server.thread import Thread

_WORD = 4

wants_whole_words: PerProgram[threading.Event] = PerProgram(threading.Event)


def allocate_padded(thread: Thread, size: int, allocate: Callable[[int], int], start: Callable[[Work], object]) -> int:
    """`start` runs the fill that clears the padding, so that comparing the last word is no use of unwritten memory."""
    if not size % _WORD or not wants_whole_words.of(thread).is_set():
        return allocate(size)
    address = allocate(align_up(size, _WORD))
    start(Fill(thread.system, thread.site, Region(address + size), Extent(-size % _WORD), b"\0"))
    return address
