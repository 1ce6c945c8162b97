"""Page sizes."""

import mmap

PAGE = mmap.PAGESIZE
HUGE_PAGE = 2 << 20
