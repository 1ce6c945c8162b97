"""The numbers that a kernel can ask the scheduler for."""

from __future__ import annotations

import enum


class Special(enum.IntEnum):
    """Each value is an index into `Worker.specials`, and y and z follow x."""

    BLOCK_ID_X = 0
    BLOCK_ID_Y = 1
    BLOCK_ID_Z = 2
    BLOCK_SIZE_X = 3
    BLOCK_SIZE_Y = 4
    BLOCK_SIZE_Z = 5
    GRID_SIZE_X = 6
    GRID_SIZE_Y = 7
    GRID_SIZE_Z = 8
    CLUSTER_SIZE_X = 9
    CLUSTER_SIZE_Y = 10
    CLUSTER_SIZE_Z = 11
    WARP_INDEX = 12  # in the block
    CLUSTER_RANK = 13  # of the block in its cluster
    EXPLICIT_CLUSTER = 14
    MULTIPROCESSOR = 15
    MULTIPROCESSORS = 16
    DYNAMIC_SHARED_BYTES = 17
    LAUNCH_NUMBER = 18
    GRID_WORKSPACE = 19  # the address of zeroed global memory that a cooperative launch synchronises through
    LOCAL_BASE = 20  # the local address of the running function's `local_bytes`
    TRACKS_FLIGHT = 21  # whether the block is one of those that are watched for missing waits

    @property
    def bits(self) -> int:
        return 64 if self in _WIDE_SPECIALS else 32

    def along(self, axis: int) -> Special:
        """Of one that ends in X: itself, or the one for y or z."""
        return Special(self + axis)


_WIDE_SPECIALS = (Special.LAUNCH_NUMBER, Special.GRID_WORKSPACE)
