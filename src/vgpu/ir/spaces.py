"""The spaces of memory, and their places among generic addresses."""

from __future__ import annotations

import enum
from typing import NamedTuple


class Space(enum.IntEnum):
    GENERIC = 0
    GLOBAL = 1
    CONSTANT = 2  # addressed like global memory
    SHARED = 3
    LOCAL = 4
    PARAMETER = 5
    INTERLEAVED = 6  # the compiler's own: the local memory of a whole warp, with its lanes side by side

    @property
    def address_bits(self) -> int:
        return 32 if self in _SMALL_SPACES else 64


# A generic address is a global address, or one of these plus an offset. Each window is 4 GiB.
# AMD's code can name a window by its top 16 bits alone.
WINDOWS = {Space.SHARED: 1 << 48, Space.LOCAL: 2 << 48, Space.PARAMETER: 3 << 48}
WINDOW_BYTES = 1 << 32
# Bits of a shared address from here up hold 0 for the block's own memory, or 1 + a rank in its cluster.
CLUSTER_SHIFT = 24
_SMALL_SPACES = frozenset({*WINDOWS, Space.INTERLEAVED})


class Array(NamedTuple):
    """A variable in shared or local memory, for diagnostics. Dynamic shared memory has the size 0."""

    name: str
    offset: int
    size: int
