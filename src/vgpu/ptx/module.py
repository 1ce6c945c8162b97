"""A PTX module as the device sees it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from vgpu.errors import InvalidCode
from vgpu.ir.module import Dim3, Parameter, Placed, Relocation, Signature, Target, Variable
from vgpu.ptx.index import Global, Routine, Unit
from vgpu.ptx.linker import Program, parameter_offsets

if TYPE_CHECKING:
    from vgpu.ir.nodes import Kernel

ALL_REGISTERS = 255


class PtxModule:
    """One PTX text, or several that are linked. Implements `CodeModule`; raises `InvalidCode` for malformed text."""

    def __init__(self, texts: Sequence[str]) -> None:
        if not texts:
            raise InvalidCode("there is no PTX to load")
        self._program = Program([Unit(text) for text in texts])
        symbols = self._program.symbols
        self._kernels = {name: each for name, each in symbols.items() if isinstance(each, Routine) and each.is_kernel}
        self._signatures: dict[str, Signature] = {}

    @property
    def program(self) -> Program:
        return self._program

    @property
    def units(self) -> Sequence[Unit]:
        return self._program.units

    @property
    def architecture(self) -> int:
        """The newest that any of its texts targets: 80 for sm_80."""
        return max(unit.architecture for unit in self._program.units)

    @property
    def targets(self) -> list[str]:
        """As each text spells it, such as sm_90a."""
        return [unit.target for unit in self._program.units]

    @cached_property
    def digest(self) -> str:
        import hashlib

        return hashlib.sha256("\0".join(unit.text for unit in self._program.units).encode(errors="replace")).hexdigest()

    @property
    def kernel_names(self) -> Collection[str]:
        return self._kernels.keys()

    @cached_property
    def variables(self) -> Sequence[Variable]:
        symbols = [each for each in self._program.symbols.values() if isinstance(each, Global)]
        return [self._variable(each) for each in symbols if each.declaration.space in ("global", "const")]

    @property
    def function_addresses(self) -> Mapping[str, int]:
        """Kernels have one too, which a launch from the device names them by."""
        return self._program.function_addresses

    def placed_functions(self, is_wanted: Callable[[str], bool]) -> Iterator[list[Placed]]:
        from vgpu.ptx.places import placed_functions

        for unit in self._program.units:
            yield from placed_functions(unit, is_wanted)

    def signature(self, name: str) -> Signature:
        if name not in self._signatures:
            self._signatures[name] = self._signature(self._kernel(name))
        return self._signatures[name]

    def lower(self, name: str, target: Target) -> Kernel:
        from vgpu.ptx.lowering import lower_kernel

        return lower_kernel(self._program, self._kernel(name), target)

    def _kernel(self, name: str) -> Routine:
        if name not in self._kernels:
            raise InvalidCode(f"the module has no kernel named {name}")
        return self._kernels[name]

    def _variable(self, symbol: Global) -> Variable:
        declaration = symbol.declaration
        data, relocations = symbol.initialiser or (b"", ())
        return Variable(
            symbol.name,
            max(declaration.size, 1),
            declaration.alignment,
            constant=declaration.space == "const",
            managed=declaration.managed,
            initial=data,
            relocations=tuple(self._linked(symbol, each) for each in relocations),
        )

    def _linked(self, holder: Global, relocation: Relocation) -> Relocation:
        found = self._program.find(holder.unit, relocation.symbol)
        if found is None:
            raise InvalidCode(f"{holder.name} holds the address of {relocation.symbol}, which no linked PTX defines")
        return relocation._replace(symbol=found.name)

    def _signature(self, kernel: Routine) -> Signature:
        *offsets, end = parameter_offsets(kernel)
        sizes = [parameter.size for parameter in kernel.header.prototype.parameters]
        directives = kernel.header.directives
        largest = _dimensions(directives.get("maxntid"))
        routines = self._program.reachable(kernel)
        return Signature(
            name=kernel.name,
            parameters=tuple(map(Parameter, offsets, sizes)),
            parameter_bytes=end,
            shared_bytes=self._program.shared_layout(kernel).static_bytes,
            local_bytes=self._program.local_bytes(kernel),
            max_threads=largest[0] * largest[1] * largest[2] if largest else None,
            required_block=_dimensions(directives.get("reqntid")),
            required_cluster=_dimensions(directives.get("reqnctapercluster")),
            needs_cluster="explicitcluster" in directives,
            max_cluster=next(iter(directives.get("maxclusterrank", ())), None),
            grid_counts_clusters="blocksareclusters" in directives,
            most_registers=_most_registers(kernel),
            launches_dependents=any(each.has_instruction("griddepcontrol.launch_dependents") for each in routines),
            awaits_prerequisite=any(each.has_instruction("griddepcontrol.wait") for each in routines),
        )


def _most_registers(kernel: Routine) -> int:
    if {"maxntid", "reqntid"} & kernel.header.directives.keys():
        return 0
    return ALL_REGISTERS if kernel.calls else kernel.declared_registers


def _dimensions(numbers: tuple[int, ...] | None) -> Dim3 | None:
    if not numbers:
        return None
    x, y, z, *_ = *numbers, 1, 1
    return x, y, z
