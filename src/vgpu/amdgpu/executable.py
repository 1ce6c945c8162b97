"""A code object with what its instructions refer to: their instruction set, variables and source lines."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from vgpu.amdgpu import hostcall
from vgpu.amdgpu.code_object import CodeObject
from vgpu.amdgpu.image import Image
from vgpu.amdgpu.isa import ALL, isa_of
from vgpu.ir.module import Lines, Variable

if TYPE_CHECKING:
    from vgpu.binaries.source_lines import SourceFrame, SourceLines


class Executable:
    """Raises `InvalidCode` for a malformed file, and `Unsupported` for another processor."""

    def __init__(self, data: bytes) -> None:
        self.code = CodeObject(data)
        processor = self.code.target.partition(":")[0]
        self.isa = next((isa for isa in ALL if isa.generic_target == processor), None) or isa_of(processor)
        self.image = Image(self.code)

    @cached_property
    def variables(self) -> Sequence[Variable]:
        kinds = {argument.kind for kernel in self.code.kernels.values() for argument in kernel.arguments}
        extras = {"hidden_hostcall_buffer": hostcall.buffer(), "hidden_heap_v1": hostcall.HEAP}
        return self.image.variables() + [variable for kind, variable in extras.items() if kind in kinds]

    def indirect_targets(self) -> list[int]:
        """Each address that a call through a pointer may reach."""
        code = self.code
        pointed_at = {target for target in code.pointers.values() if 0 <= target - code.text.address < code.text.size}
        return sorted({*code.functions, *pointed_at} - {kernel.entry for kernel in code.kernels.values()})

    def frames_at(self, address: int) -> list[SourceFrame]:
        return self._source_lines.frames_at(address)

    def lines_at(self, address: int) -> Lines:
        return self._source_lines.lines_at(address) if self.code.has_lines else ()

    @cached_property
    def _source_lines(self) -> SourceLines:
        from vgpu.binaries.source_lines import SourceLines

        return SourceLines.of_bytes(self.code.data)
