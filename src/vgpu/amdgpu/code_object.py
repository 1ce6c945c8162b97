"""An AMD code object: a linked ELF file with a descriptor and metadata for each kernel."""

from __future__ import annotations

import struct
from typing import NamedTuple, NotRequired, TypedDict

import msgpack

from vgpu.amdgpu.isa import target_in
from vgpu.binaries import elf
from vgpu.errors import InvalidCode, Unsupported

_METADATA_NOTE = 32
_ABSOLUTE_64, _RELATIVE_64 = 3, 13
_DESCRIPTOR = struct.Struct("<II8xq24xIIHH")
_VERSIONS = (4, 5, 6)
_MOST_ARGUMENT_BYTES = 1 << 20


# The metadata's fields that are read. A file may hold anything there, which is why numbers go through `int`.
_ArgumentMetadata = TypedDict("_ArgumentMetadata", {".value_kind": str, ".offset": int, ".size": int})
_KernelMetadata = TypedDict(
    "_KernelMetadata",
    {
        ".name": str,
        ".symbol": str,
        ".args": NotRequired[list[_ArgumentMetadata]],
        ".kernarg_segment_size": int,
        ".wavefront_size": int,
        ".max_flat_workgroup_size": int,
        ".vgpr_count": int,
        ".uses_dynamic_stack": NotRequired[bool],
    },
)
_Metadata = TypedDict("_Metadata", {"amdhsa.target": str, "amdhsa.kernels": list[_KernelMetadata]})


class Section(NamedTuple):
    name: str
    address: int
    size: int
    data: bytes  # empty when it is all zeros
    writable: bool


class Argument(NamedTuple):
    kind: str  # by_value, global_buffer, hidden_block_count_x ...
    offset: int
    size: int


class KernelInfo(NamedTuple):
    name: str
    entry: int
    shared_bytes: int
    private_bytes: int
    resources1: int  # COMPUTE_PGM_RSRC1
    resources2: int
    properties: int
    preload: int
    arguments: tuple[Argument, ...]
    argument_bytes: int
    wave_size: int
    max_threads: int
    registers: int
    dynamic_stack: bool


class CodeObject:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.functions: dict[int, str] = {}  # by address; kernels too
        self.objects: dict[str, elf.Symbol] = {}
        self.pointers: dict[int, int] = {}  # the address that each relocated word holds
        self.sections: list[Section] = []  # of data
        self.text = Section(".text", 0, 0, b"", False)
        try:
            file = elf.Elf(data)
            _check_header(file.header)
            self._read_sections(file)
            self.has_lines = file.section(".debug_line") is not None
            metadata = _metadata_of(file)
            self.target = target_in(metadata["amdhsa.target"])
            self.kernels = {each[".name"]: self._kernel(each) for each in metadata["amdhsa.kernels"]}
        except (struct.error, ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
            raise InvalidCode(f"the AMD code object is malformed ({type(error).__name__}: {error})") from None

    def _read_sections(self, file: elf.Elf) -> None:
        for symbol in file.symbols(*file.sections_of(elf.SYMBOLS, elf.DYNAMIC_SYMBOLS)):
            if symbol.section and symbol.kind == elf.FUNCTION:
                self.functions[symbol.address] = symbol.name
            elif symbol.section and symbol.kind == elf.OBJECT:
                self.objects[symbol.name] = symbol
        for section in file.sections:
            if not section.flags & elf.ALLOCATED or section.name == ".relro_padding":
                continue
            if section.kind == elf.RELOCATIONS:
                self._add_pointers(file, section)
            elif section.kind in (elf.PROGRAM_BITS, elf.NO_BITS):
                writable = bool(section.flags & elf.WRITABLE)
                loaded = Section(section.name, section.address, section.size, file.contents(section), writable)
                if section.flags & elf.EXECUTABLE:
                    self.text = loaded
                else:
                    self.sections.append(loaded)

    def _add_pointers(self, file: elf.Elf, section: elf.Section) -> None:
        symbols = file.symbols(file.linked_to(section))
        for place, kind, index, addend in file.relocations(section):
            symbol = symbols[index]
            if kind not in (_ABSOLUTE_64, _RELATIVE_64):
                raise Unsupported(f"the AMD code object has a relocation of type {kind}, which vgpu does not apply")
            if kind == _ABSOLUTE_64 and not symbol.section:
                raise InvalidCode(f"the AMD code object needs {symbol.name}, which it does not define")
            self.pointers[place] = addend + (symbol.address if kind == _ABSOLUTE_64 else 0)

    def _descriptor_at(self, address: int) -> tuple[int, ...]:
        for section in self.sections:
            if section.address <= address < section.address + section.size:
                return _DESCRIPTOR.unpack_from(section.data, address - section.address)
        raise ValueError("a kernel's descriptor lies in no section")

    def _kernel(self, metadata: _KernelMetadata) -> KernelInfo:
        address = self.objects[metadata[".symbol"]].address
        shared, private, entry, resources1, resources2, properties, preload = self._descriptor_at(address)
        listed = metadata.get(".args", [])
        arguments = tuple(Argument(each[".value_kind"], int(each[".offset"]), int(each[".size"])) for each in listed)
        size, wave_size = int(metadata[".kernarg_segment_size"]), metadata[".wavefront_size"]
        fit = all(0 <= each.offset <= each.offset + each.size <= size for each in arguments)
        if wave_size not in (32, 64) or not fit or size >= _MOST_ARGUMENT_BYTES:
            raise ValueError(f"the metadata of {metadata['.name']} is out of range")
        return KernelInfo(
            name=metadata[".name"],
            entry=address + entry,
            shared_bytes=shared,
            private_bytes=private,
            resources1=resources1,
            resources2=resources2,
            properties=properties,
            preload=preload,
            arguments=arguments,
            argument_bytes=size,
            wave_size=wave_size,
            max_threads=int(metadata[".max_flat_workgroup_size"]),
            registers=int(metadata[".vgpr_count"]),
            dynamic_stack=bool(metadata.get(".uses_dynamic_stack")),
        )


def _check_header(header: elf.Header) -> None:
    if header.machine != elf.AMDGPU:
        raise InvalidCode("the device code is an ELF file, but not for an AMD GPU")
    if header.kind != elf.SHARED_FILE:
        raise InvalidCode("the AMD code object is not linked. Build it with hipcc --genco.")
    version = header.abi_version + 2
    if version not in _VERSIONS:
        raise Unsupported(f"vgpu does not read version {version} code objects. Add -mcode-object-version=5.")


def _metadata_of(file: elf.Elf) -> _Metadata:
    for note in file.notes():
        if note.owner == "AMDGPU" and note.kind == _METADATA_NOTE:
            return msgpack.unpackb(note.data)
    raise ValueError("it has no metadata")
