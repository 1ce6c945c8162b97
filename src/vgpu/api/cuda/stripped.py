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
from vgpu.fetching import FetchFailed, fetched
from vgpu.findings.records import Cause
from vgpu.paths import cache_folder
from vgpu.server.library import internal
from vgpu.server.state import PerProgram
from vgpu.server.thread import Thread
from vgpu.server.types import Pointer, Text
from vgpu.toolkit import static_runtimes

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
_BINDINGS = "/cuda/bindings/"
_PACKAGES = {"12": "nvidia-cuda-runtime-cu12", "13": "nvidia-cuda-runtime"}  # by major version
_RUNTIME_MARK = b"driver version is insufficient for CUDA runtime version"  # other files may name the status too
COMPILER_MARK = b"NVRTC_ERROR_BUILTIN_OPERATION_FAILURE"

with_compiler: PerProgram[set[str]] = PerProgram(set)  # the files that have NVRTC linked in as well
# The files whose own runtime still runs, each with a sentence on how fetching its archive went.
unmatched: PerProgram[dict[str, str]] = PerProgram(dict)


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


def _note_about(path: str) -> str:
    """A name in the cache, which changes with the file and with the runtimes that can be found."""
    states = [(file, os.stat(file).st_size, os.stat(file).st_ctime_ns) for file in (path, *static_runtimes(near=path))]
    return os.path.join(cache_folder("stripped"), hashlib.sha256(repr(states).encode()).hexdigest()[:32])


def _examine(path: str) -> tuple[dict[str, int], str]:
    """The file's entry points, and the version of the compiler that is linked into it, if one is.

    Matching takes most of a second for each runtime, and a Python package would pay that on every import.
    """
    note = _note_about(path)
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
    packages, is_bindings, _ = path.partition(_BINDINGS)
    for name in glob.glob("cuda_bindings-*", root_dir=packages) if is_bindings else ():
        return ".".join(name.partition("-")[2].split(".")[:2])
    return _search(path, rb"Cuda compilation tools, release (\d+\.\d+)").decode()


def _fetch_runtime(path: str, is_allowed: bool) -> str:
    """Tries the releases of the file's version, newest first, until one matches. Gives a sentence on how it went."""
    version = _likely_version(path) if _search(path, _RUNTIME_MARK) else ""
    package = _PACKAGES.get(version.partition(".")[0])
    if not package:
        return ""
    requirement = f"{package}=={version}.*"
    while not _examine(path)[0]:
        try:
            folder = fetched(requirement, os.path.basename(path), is_allowed)
        except FetchFailed as error:
            return f" It seems to be version {version}. {error}"
        found = re.search(r"-([\d.]+)\.dist-info", " ".join(os.listdir(folder)))
        if not found or requirement.endswith(f"<{found[1]}"):
            return f" {folder} does not hold {requirement}: delete it."
        requirement = f"{package}=={version}.*,<{found[1]}"
    return " vgpu has fetched it now, so the next run will work."


def _fetch_while_loading(path: str, is_allowed: bool) -> str:
    """A library may never be called, so it is tried for only once. After that, a call has to ask."""
    if _is_library(path) and (not is_allowed or os.path.exists(f"{_note_about(path)}.tried")):
        return ""
    outcome = _fetch_runtime(path, is_allowed)
    with contextlib.suppress(OSError), open(f"{_note_about(path)}.tried", "w"):
        pass
    return outcome


def _is_library(path: str) -> bool:
    return ".so" in os.path.basename(path)


def stripped_advice(path: str) -> str:
    return (
        f"{path} has the CUDA runtime linked in and its symbols stripped, and no libcudart_static.a on this machine "
        "is the same version, so vgpu cannot take over its CUDA calls. Name that version's file in "
        "VGPU_CUDART_STATIC, leave the program unstripped, or link it with the shared runtime: `-cudart shared` for "
        "nvcc, `-lcudart` for other compilers."
    )


def advice_when_called(thread: Thread, path: str) -> str:
    """For a file in `unmatched`, whose runtime has just asked the driver for something."""
    notes = unmatched.of(thread)
    notes[path] = notes[path] or _fetch_runtime(path, thread.session.settings.fetch)
    return stripped_advice(path) + notes[path]


@internal.entry
def find_entries(thread: Thread, path: Text, table: Pointer) -> None:
    """Fills in a `struct symbols` of shim/c/redirect.c."""
    if not path or os.path.basename(path).startswith(VENDOR_PREFIXES):
        return
    # Many packages import cuda.bindings and never call its runtime, and frameworks/cuda_bindings serves most that do.
    is_wanted = not _examine(path)[0] and _BINDINGS not in path
    note = _fetch_while_loading(path, thread.session.settings.fetch) if is_wanted else ""
    entries, compiler = _examine(path)
    if compiler:
        with_compiler.of(thread).add(path)
        thread.session.offer_cuda_version(compiler)
    if not entries:
        unmatched.of(thread)[path] = note
        if not _is_library(path):  # a library may be loaded and never called
            thread.session.findings.add_not_run(Cause.UNSUPPORTED, stripped_advice(path) + note)
        return
    symbols, names = elf.function_table(entries)
    client = thread.client
    client.write(table, struct.pack("<4Q", client.allocate(symbols), len(entries), client.allocate(names), len(names)))
