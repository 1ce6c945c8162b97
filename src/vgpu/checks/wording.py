"""How findings name kernels, threads and memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from vgpu.checks.runtime.state import OFFSETS, TENSOR_OFFSET
from vgpu.device.diagnostics import describe
from vgpu.engine.launch import Launch
from vgpu.engine.workers import thread_position
from vgpu.findings.demangle import demangle
from vgpu.ir.spaces import Array, Space
from vgpu.runtime.tensor_memory.state import BAND, COLUMNS

if TYPE_CHECKING:
    from vgpu.device.memory import Allocation
    from vgpu.device.memory.pieces import Piece, When
    from vgpu.device.system import System


def kernel_name(launch: Launch) -> str:
    return demangle(launch.kernel.name)


def _coordinates(triple: Sequence[int], sizes: Sequence[int]) -> str:
    """Without the last axes, where the launch does not use them."""
    used = max(axis + 1 for axis, size in enumerate(sizes) if size > 1 or not axis)
    return str(triple[0] if used == 1 else tuple(triple[:used]))


def thread_name(launch: Launch, thread: int) -> str:
    return f"thread {_coordinates(thread_position(thread, launch.block), launch.block)}"


def block_name(launch: Launch, block: int) -> str:
    return f"block {_coordinates(thread_position(block, launch.grid), launch.grid)}"


def position(launch: Launch, block: int, thread: int) -> str:
    return f"{thread_name(launch, thread)} of {block_name(launch, block)}"


def array_name(array: Array) -> str:
    return demangle(array.name).rpartition("::")[2]


def shared_variable(arrays: Sequence[Array], address: int) -> Array | None:
    """None in dynamic shared memory."""
    return next((each for each in arrays if 0 <= (address & OFFSETS) - each.offset < each.size), None)


def shared_place(arrays: Sequence[Array], address: int) -> str:
    offset, array = address & OFFSETS, shared_variable(arrays, address)
    if offset >= TENSOR_OFFSET:
        band, column = divmod((offset - TENSOR_OFFSET) // 4, COLUMNS)
        return f"tensor memory at column {column}, lane {band * BAND}"
    if array:
        return f"byte {offset - array.offset} of the shared variable {array_name(array)}"
    return f"address {offset:#x} of shared memory"


def holder_of(system: System, address: int, when: When) -> Allocation | Piece | None:
    return system.memory.pieces.at(address, when) or system.memory.find(address)


def place_of(
    system: System, space: int, address: int, arrays: Sequence[Array], when: When
) -> tuple[str, Allocation | Piece | None]:
    if space == Space.SHARED:
        return shared_place(arrays, address), None
    if space == Space.LOCAL:
        return "a local variable", None
    holder = holder_of(system, address, when) or system.memory.find_freed(address)
    return f"byte {address - holder.address} of {describe(holder)}" if holder else f"{address:#x}", holder
