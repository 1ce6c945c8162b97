"""Page sizes, and rounding to them."""

import mmap

PAGE = mmap.PAGESIZE
HUGE_PAGE = 2 << 20


def round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit
