"""The limits and preferences that a program sets on a context."""

import enum

from vgpu.alignment import align_up
from vgpu.device.status import Status, require
from vgpu.profiles import Profile

STACK_ALIGNMENT = 16
L2_SET_ASIDE_STEPS = 16
LARGEST_L2_FETCH = 128
FEWEST_PENDING_LAUNCHES, MOST_PENDING_LAUNCHES = 32, 599_186
HEAP_STEP, SMALLEST_HEAP = 1 << 16, 4 << 20
PRINTF_BUFFER_STEP, SMALLEST_PRINTF_BUFFER, LARGEST_PRINTF_BUFFER = 256, 1 << 19, 1 << 31


class Limit(enum.IntEnum):
    STACK = 0
    PRINTF_BUFFER = 1
    HEAP = 2
    SYNC_DEPTH = 3
    PENDING_LAUNCHES = 4
    L2_FETCH_GRANULARITY = 5
    PERSISTING_L2 = 6
    SHARED_MEMORY = 7
    SHARED_WITH_GRAPHICS = 8
    GRAPHICS_FALLBACK = 9


class CachePreference(enum.IntEnum):
    NONE = 0
    SHARED = 1
    L1 = 2
    EQUAL = 3


def granted_limit(profile: Profile, limit: Limit, value: int, heap_is_used: bool) -> int:
    """What a card makes of the value that the program asks for."""
    require(limit < Limit.SHARED_MEMORY, "that limit can only be read", Status.NOT_PERMITTED)
    if limit is Limit.PENDING_LAUNCHES:
        value = min(max(value, FEWEST_PENDING_LAUNCHES), MOST_PENDING_LAUNCHES)
    elif limit is Limit.STACK:
        require(value <= profile.local_bytes_per_thread, "a thread cannot have that much local memory")
        value = align_up(value, STACK_ALIGNMENT)
    elif limit is Limit.HEAP:
        require(not heap_is_used, "a kernel has already used the heap")
        value = max(align_up(value, HEAP_STEP), SMALLEST_HEAP)
    elif limit is Limit.PRINTF_BUFFER:
        value = min(max(align_up(value, PRINTF_BUFFER_STEP), SMALLEST_PRINTF_BUFFER), LARGEST_PRINTF_BUFFER)
    elif limit is Limit.L2_FETCH_GRANULARITY:
        require(value <= LARGEST_L2_FETCH, f"the most is {LARGEST_L2_FETCH} bytes")
    elif limit is Limit.PERSISTING_L2:
        require(profile.persisting_l2_bytes, "this GPU has no persisting L2", Status.UNSUPPORTED_LIMIT)
        require(value <= profile.persisting_l2_bytes, f"the most is {profile.persisting_l2_bytes} bytes")
        value = min(align_up(value, profile.l2_bytes // L2_SET_ASIDE_STEPS), profile.persisting_l2_bytes)
    return value
