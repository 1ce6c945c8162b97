"""Tells the device what a pool hands out and takes back. These calls are only logged, so they take no time."""

from ctypes import c_char_p, c_uint64

from . import device

array_allocated = device.entry("vgpuArrayAllocated", c_uint64, c_uint64)
freed = device.entry("vgpuPieceFreed", c_uint64)
serves_graphs = device.entry("vgpuPoolServesGraphs", c_uint64)


def cannot_follow(framework: str) -> None:
    device.entry("vgpuCannotFollowPool", c_char_p)(framework.encode())
