"""Finds the runtime's entry points in a program that has it linked in but has no symbols.

The runtime is one block of code, so an unchanged copy of libcudart_static.a says where each entry point is. Only the
bytes are compared, leaving out those that a linker rewrites.
"""

from __future__ import annotations

import contextlib
import glob
import hashlib
import itertools
import json
import mmap
import os
import re
import struct
from typing import NamedTuple

from vgpu.binaries import archive, elf
from vgpu.findings.records import Cause
from vgpu.paths import cache_folder
from vgpu.server.library import internal
from vgpu.server.state import PerProgram
from vgpu.server.thread import Thread
from vgpu.server.types import Pointer, Text
from vgpu.toolkit import runtimes_folder, static_runtimes

# NVIDIA's own libraries carry private builds of the runtime. They fail by name when they first call the driver.
VENDOR_PREFIXES = tuple(
    f"lib{name}"
    for name in (
        "cublas",
        "cudnn",
        "cufft",
        "cufile",
        "curand",
        "cusolver",
        "cusparse",
        "cutensor",
        "nccl",
        "npp",
        "nv",
    )
)
REWRITTEN_BYTES = 20  # on each side of a relocation, since a linker may replace a whole instruction sequence
COMPILER_MARK = b"NVRTC_ERROR_BUILTIN_OPERATION_FAILURE"

with_compiler: PerProgram[set[str]] = PerProgram(set)  # the files that have NVRTC linked in as well
unmatched: PerProgram[set[str]] = PerProgram(set)  # the files whose own runtime still runs


class Runtime(NamedTuple):
    pieces: list[tuple[int, bytes]]  # of its code, by offset
    entries: dict[str, int]


def read_runtime(path: str) -> Runtime:
    with open(path, "rb") as library:
        file = elf.Elf(max(archive.members(library.read()), key=len))
    sections = {section.name: section for section in file.sections}
    text = sections[".text"]
    entries = {
        symbol.name: symbol.address
        for symbol in file.symbols(sections[".symtab"])
        if (symbol.kind, symbol.binding, symbol.section) == (elf.FUNCTION, elf.GLOBAL, text.number)
        and symbol.name.startswith(("cuda", "__cuda"))
    }
    code = file.contents(text)
    places = sorted(relocation.place for relocation in file.relocations(sections[".rela.text"]))
    gaps = ((first + REWRITTEN_BYTES, second - REWRITTEN_BYTES) for first, second in itertools.pairwise(places))
    return Runtime([(start, code[start:end]) for start, end in gaps if start < end], entries)


def _start_in(image: bytes | mmap.mmap, runtime: Runtime) -> int | None:
    offset, anchor = max(runtime.pieces, key=lambda piece: len(piece[1]))
    position = image.find(anchor, 0)
    while position >= 0:
        start = position - offset
        if start >= 0 and all(image[start + at : start + at + len(piece)] == piece for at, piece in runtime.pieces):
            return start
        position = image.find(anchor, position + 1)
    return None


def match_entries(path: str) -> dict[str, int]:
    """Each entry point's address in the file; none if no runtime on this machine is the same."""
    for library in static_runtimes(near=path):
        try:
            program, runtime = elf.Elf.open(path), read_runtime(library)
            start = _start_in(program.data, runtime)
            base = None if start is None else program.address_of(start)
        except (OSError, ValueError, KeyError):
            continue  # not a runtime that we can read
        if base is not None:
            return {name: base + offset for name, offset in runtime.entries.items()}
    return {}


def _examine(path: str) -> tuple[dict[str, int], str]:
    """The file's entry points, and the version of the compiler that is linked into it, if one is.

    Matching takes most of a second for each runtime, and a Python package would pay that on every import.
    """
    states = [(file, os.stat(file).st_size, os.stat(file).st_ctime_ns) for file in (path, *static_runtimes(near=path))]
    note = os.path.join(cache_folder("stripped"), hashlib.sha256(repr(states).encode()).hexdigest()[:32])
    with contextlib.suppress(OSError, ValueError), open(note) as file:
        entries, compiler = json.load(file)
        return entries, compiler
    entries = match_entries(path)
    compiler = _likely_version(path) if _search(path, COMPILER_MARK) else ""
    with contextlib.suppress(OSError), open(note, "w") as file:
        json.dump([entries, compiler], file)
    return entries, compiler


def _search(path: str, pattern: bytes) -> bytes:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as image:
        found = re.search(pattern, image)
        return found[found.re.groups] if found else b""


def _likely_version(path: str) -> str:
    """Of the toolkit that built the file: cuda.bindings is numbered after it, and nvcc signs its code."""
    packages, is_bindings, _ = path.partition("/cuda/bindings/")
    for name in glob.glob("cuda_bindings-*", root_dir=packages) if is_bindings else ():
        return ".".join(name.partition("-")[2].split(".")[:2])
    return _search(path, rb"Cuda compilation tools, release (\d+\.\d+)").decode()


def stripped_advice(path: str) -> str:
    version = _likely_version(path)
    install = f"pip install --no-deps --target {runtimes_folder()}/{version} 'nvidia-cuda-runtime=={version}.*'"
    return (
        f"{path} has the CUDA runtime linked in and its symbols stripped, and no libcudart_static.a on this machine "
        "is the same version, so vgpu cannot take over its CUDA calls. Name that version's file in "
        "VGPU_CUDART_STATIC, leave the program unstripped, or link it with the shared runtime: `-cudart shared` for "
        "nvcc, `-lcudart` for other compilers."
    ) + (f" It seems to be version {version}, which this fetches:\n  {install}" if version >= "13" else "")


@internal.entry
def find_entries(thread: Thread, path: Text, table: Pointer) -> None:
    """Fills in a `struct symbols` of shim/c/redirect.c."""
    if not path or os.path.basename(path).startswith(VENDOR_PREFIXES):
        return
    entries, compiler = _examine(path)
    if compiler:
        with_compiler.of(thread).add(path)
        thread.session.offer_cuda_version(compiler)
    if not entries:
        unmatched.of(thread).add(path)
        if ".so" not in os.path.basename(path):  # a library may be loaded and never called
            thread.session.findings.add_not_run(Cause.UNSUPPORTED, stripped_advice(path))
        return
    symbols, names = elf.function_table(entries)
    client = thread.client
    client.write(table, struct.pack("<4Q", client.allocate(symbols), len(entries), client.allocate(names), len(names)))
