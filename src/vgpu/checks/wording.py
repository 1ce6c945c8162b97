"""How findings name kernels, threads and shared memory."""

from __future__ import annotations

from collections.abc import Sequence

from vgpu.engine.launch import Launch
from vgpu.engine.workers import thread_position
from vgpu.findings.demangle import demangle
from vgpu.ir.spaces import CLUSTER_SHIFT, Array

OFFSETS = (1 << CLUSTER_SHIFT) - 1  # the bits of an address that lie within one block's memory


def kernel_name(launch: Launch) -> str:
    return demangle(launch.kernel.name)


def _coordinates(triple: Sequence[int], sizes: Sequence[int]) -> str:
    """Without the last axes, where the launch does not use them."""
    used = max(axis + 1 for axis, size in enumerate(sizes) if size > 1 or not axis)
    return str(triple[0] if used == 1 else tuple(triple[:used]))


def thread_name(launch: Launch, thread: int) -> str:
    return f"thread {_coordinates(thread_position(thread, launch.block), launch.block)}"


def position(launch: Launch, block: int, thread: int) -> str:
    return f"{thread_name(launch, thread)} of block {_coordinates(thread_position(block, launch.grid), launch.grid)}"


def array_name(array: Array) -> str:
    return demangle(array.name).rpartition("::")[2]


def shared_place(arrays: Sequence[Array], address: int) -> str:
    offset = address & OFFSETS
    array = next((each for each in arrays if 0 <= offset - each.offset < each.size), None)
    if array:
        return f"byte {offset - array.offset} of the shared variable {array_name(array)}"
    return f"address {offset:#x} of shared memory"
