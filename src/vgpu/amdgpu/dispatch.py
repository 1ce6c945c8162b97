"""What the runtime tells a kernel beyond its own arguments. All of it travels in the parameter bytes.

They hold the arguments, hidden ones included, then the dispatch packet, then the queue.
"""

from __future__ import annotations

from collections.abc import Iterator

from vgpu.alignment import align_up
from vgpu.amdgpu import hostcall
from vgpu.amdgpu.code_object import KernelInfo
from vgpu.ir.module import Dim3, LaunchFacts
from vgpu.ir.spaces import WINDOWS, Space

ARGUMENTS = WINDOWS[Space.PARAMETER]
SHARED_APERTURE, PRIVATE_APERTURE = WINDOWS[Space.SHARED] >> 32, WINDOWS[Space.LOCAL] >> 32
_PACKET_BYTES, _QUEUE_BYTES = 64, 128
_KERNEL_DISPATCH = 2  # the packet's type
# Offsets in HSA's dispatch packet
_TYPE, _DIMENSIONS, _BLOCK_SIZES, _RESERVED, _GRID_SIZES = 0, 2, 4, 10, 12
_PRIVATE_SIZE, _SHARED_SIZE, _ARGUMENTS_ADDRESS = 24, 28, 40
# Offsets in AMD's queue
_SHARED_BASE, _PRIVATE_BASE = 64, 68

Field = tuple[int, int, int]  # offset, size, value


class Dispatch:
    def __init__(self, kernel: KernelInfo) -> None:
        self._kernel = kernel
        self._arguments = {each.kind: each for each in kernel.arguments}
        self.packet = align_up(kernel.argument_bytes, 64) + 64  # the compiler may read past the last argument
        self.queue = self.packet + _PACKET_BYTES
        self.size = self.queue + _QUEUE_BYTES

    def fixed_bytes(self, block: Dim3 | None) -> dict[int, int]:
        """Those that are the same in every launch with this shape of block, by offset."""
        fields = self._fixed_fields(block)
        return {offset + index: (value >> (8 * index)) & 255 for offset, size, value in fields for index in range(size)}

    def complete(self, explicit: bytes, launch: LaunchFacts) -> bytes:
        data = bytearray(explicit.ljust(self.size, b"\0"))
        for offset, size, value in (*self._fixed_fields(launch.block), *self._launch_fields(launch)):
            data[offset : offset + size] = (value % (1 << (8 * size))).to_bytes(size, "little")
        return bytes(data)

    def _hidden(self, **values: int) -> Iterator[Field]:
        for kind, value in values.items():
            if argument := self._arguments.get(f"hidden_{kind}"):
                yield argument.offset, argument.size, value

    def _fixed_fields(self, block: Dim3 | None) -> Iterator[Field]:
        yield self.packet + _TYPE, 2, _KERNEL_DISPATCH
        yield self.packet + _RESERVED, 2, 0
        yield self.packet + _PRIVATE_SIZE, 4, self._kernel.private_bytes
        yield self.packet + _ARGUMENTS_ADDRESS, 8, ARGUMENTS
        yield self.queue + _SHARED_BASE, 4, SHARED_APERTURE
        yield self.queue + _PRIVATE_BASE, 4, PRIVATE_APERTURE
        yield from self._hidden(
            shared_base=SHARED_APERTURE, private_base=PRIVATE_APERTURE, queue_ptr=ARGUMENTS + self.queue
        )
        for index, axis in enumerate("xyz"):
            yield from self._hidden(**{f"remainder_{axis}": 0, f"global_offset_{axis}": 0})
            if block:
                yield self.packet + _BLOCK_SIZES + 2 * index, 2, block[index]
                yield from self._hidden(**{f"group_size_{axis}": block[index]})

    def _launch_fields(self, launch: LaunchFacts) -> Iterator[Field]:
        grid, block, shared, symbols, workspace = launch
        yield self.packet + _DIMENSIONS, 2, 3
        yield self.packet + _SHARED_SIZE, 4, self._kernel.shared_bytes + shared
        for index, axis in enumerate("xyz"):
            yield self.packet + _GRID_SIZES + 4 * index, 4, grid[index] * block[index]
            yield from self._hidden(**{f"block_count_{axis}": grid[index]})
        yield from self._hidden(grid_dims=3, dynamic_lds_size=shared, hostcall_buffer=symbols.get(hostcall.BUFFER, 0))
        yield from self._hidden(multigrid_sync_arg=workspace, heap_v1=symbols.get(hostcall.HEAP.name, 0))
