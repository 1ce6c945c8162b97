"""What `vgpu doctor` can tell from a program's file: how it reaches the GPU, and whether vgpu has all that it uses."""

from __future__ import annotations

import os
import re
import subprocess
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from vgpu.api.cuda.images import entries_of, takes_nearest_ptx
from vgpu.binaries.elf import DYNAMIC_SYMBOLS, MAGIC, Elf
from vgpu.cli.loading import cannot_load, opened
from vgpu.errors import VgpuError
from vgpu.ptx import choice, cubin, fatbin, lto, objects
from vgpu.settings import Settings, profile_of

if TYPE_CHECKING:
    from vgpu.ir.code_module import CodeModule
    from vgpu.profiles import Profile

OK, NOTE, PROBLEM = "ok", "note", "problem"
Remark = tuple[str, str]

GPU_LIBRARIES = (
    "libcuda",
    "libcub",
    "libcudnn",
    "libcuf",
    "libcurand",
    "libcus",
    "libnccl",
    "libnpp",
    "libamdhip",
    "libhipblas",
    "libnvidia-ml",
)
RUNTIME_MARK = b"cudaErrorInsufficientDriver\0"
SECONDS_FOR_KERNELS = 20
MOST_NAMED = 8


def _some(names: Iterable[str]) -> str:
    listed = sorted(names)
    return ", ".join(listed[:MOST_NAMED]) + (f" and {len(listed) - MOST_NAMED} more" if listed[MOST_NAMED:] else "")


def _libraries(elf: Elf) -> Iterator[Remark]:
    from vgpu.shim.generate import all_libraries, exports

    ours = {soname: (library, version) for library in all_libraries() for version, soname in library.files.items()}
    imported = {symbol.name for symbol in elf.symbols(*elf.sections_of(DYNAMIC_SYMBOLS)) if not symbol.section}
    for soname in elf.needed_libraries():
        if soname in ours:
            library, version = ours[soname]
            missing = {item.name for item in exports(library, version) if not item.entry} - set(library.native)
            yield OK, f"it links {soname}, which vgpu provides"
            if imported & missing:
                yield PROBLEM, f"these calls are not supported, and fail if it makes them: {_some(imported & missing)}"
        elif soname.startswith(GPU_LIBRARIES):
            versions = [name for name in ours if name.partition(".so")[0] == soname.partition(".so")[0]]
            instead = f" Rebuild it for {' or '.join(versions)}." if versions else ""
            yield PROBLEM, f"it links {soname}, which vgpu does not provide.{instead}"


def _static_runtime(path: str, elf: Elf) -> Iterator[Remark]:
    from vgpu.api.cuda.stripped import match_entries, stripped_advice

    if RUNTIME_MARK not in elf.contents(elf.section(".rodata")):
        return
    if b"cudaGetDeviceCount\0" in elf.contents(elf.section(".strtab")):
        yield OK, "it has the CUDA runtime linked in, with its symbols"
    elif match_entries(path):
        yield OK, "it has the CUDA runtime linked in and stripped; a libcudart_static.a on this machine matches it"
    else:
        yield PROBLEM, stripped_advice(path)
        return
    yield NOTE, "which calls of that runtime it makes was not examined: only a run shows that."


def _kernels(modules: list[CodeModule], profile: Profile, deadline: float) -> Iterator[Remark]:
    from vgpu.ir.module import Target

    kernels = [(module, name) for module in modules for name in module.kernel_names]
    problems, tried = [], 0
    for module, name in kernels:
        if time.monotonic() > deadline:
            break
        tried += 1
        try:
            module.lower(name, Target(profile.capability, None, False))
        except VgpuError as error:
            problems.append(str(error))
    yield from ((PROBLEM, problem) for problem in problems[:MOST_NAMED])
    if tried:
        yield PROBLEM if problems else OK, f"{tried - len(problems)} of {tried} kernels use only what vgpu supports"
    if tried < len(kernels):
        yield NOTE, f"{len(kernels) - tried} kernels were not examined, for lack of time."


class Examination:
    """Of a program and the libraries that it links, on the GPU that `vgpu run` would give it."""

    def __init__(self, settings: Settings, gpu_is_free: bool) -> None:
        self._profile = profile_of(settings)
        self._is_forced = os.environ.get("CUDA_FORCE_PTX_JIT") == "1"
        self._takes_nearest = settings.ptx == "nearest" or self._is_forced
        self._gpu_is_free = gpu_is_free and not self._takes_nearest
        self._deadline = time.monotonic() + SECONDS_FOR_KERNELS

    def remarks(self, path: str) -> Iterator[Remark]:
        with opened(path) as elf:
            if problem := cannot_load(path, elf):
                yield PROBLEM, problem
                return
        linked = dict(_linked_files(path))
        yield from ((PROBLEM, f"it links {name}, which cannot be found.") for name, file in linked.items() if not file)
        files = [path, *filter(None, linked.values())]
        if self._gpu_is_free:
            yield from self._pick_gpu(files)
        said = False
        for file in files:
            prefix = "" if file == path else f"{os.path.basename(file)}: "
            with opened(file) as elf:
                for part in (_libraries(elf), _static_runtime(file, elf), self._device_code(file, elf)):
                    for level, text in part:
                        said = True
                        yield level, prefix + text
        if not said:
            yield NOTE, "it has no GPU code and links no GPU library."
        yield NOTE, "libraries and device code that it loads as it runs were not examined."

    def _pick_gpu(self, files: list[str]) -> Iterator[Remark]:
        modules = []
        for file in files:
            with opened(file) as elf:
                modules += [] if takes_nearest_ptx(file) else [entries_of(blob) for blob in objects.fatbins_in(elf)]
        matching = choice.matching_capability(modules, self._profile.capability)
        if matching and matching != self._profile.capability:
            gpu, usual = choice.EXAMPLE_GPUS[matching], self._profile.id
            yield NOTE, f"it will run on {gpu}, since it has no PTX for what {usual} would run."
            self._profile = profile_of(Settings(gpu=gpu))

    def _device_code(self, path: str, elf: Elf) -> Iterator[Remark]:
        profile = self._profile
        bundles, blobs = elf.contents(elf.section(".hip_fatbin")), objects.fatbins_in(elf)
        for vendor, present in (("nvidia", blobs), ("amd", bundles)):
            if present and profile.vendor != vendor:
                yield PROBLEM, f"its kernels are not for {profile.id}. Choose a GPU with --gpu {vendor}/..."
                return
        if bundles:
            yield from _amd_code(bundles, profile)
        if blobs:
            request = choice.Request(
                profile.capability, self._takes_nearest or takes_nearest_ptx(path), self._is_forced
            )
            yield from self._cuda_code(blobs, bool(elf.section(objects.RELOCATABLE_SECTION)), request)

    def _cuda_code(self, blobs: list[bytes], relocatable: bool, request: choice.Request) -> Iterator[Remark]:
        from vgpu.ptx.module import PtxModule

        modules, problems, inexact = [], [], False
        for entries in map(entries_of, lto.with_ptx(blobs, request.capability) if relocatable else blobs):
            try:
                modules.append(choice.choose(entries, request).texts)
                inexact |= request.nearest and not choice.find(entries, choice.Request(request.capability))
            except choice.NoCodeForDevice as error:
                if _has_kernels(entries):
                    problems.append(str(error))
        described = fatbin.describe([entry for blob in blobs for entry in entries_of(blob)])
        yield NOTE if problems else OK, f"its device code: {described}"
        yield from ((PROBLEM, problem) for problem in dict.fromkeys(problems))
        if inexact:
            yield NOTE, "it will run PTX of another architecture than the card would."
        if modules:
            linked = [[text for texts in modules for text in texts]] if relocatable else modules
            yield from _kernels([PtxModule(texts) for texts in linked], self._profile, self._deadline)


def _amd_code(section: bytes, profile: Profile) -> Iterator[Remark]:
    from vgpu.amdgpu.bundle import bundles_in
    from vgpu.amdgpu.module import AmdModule

    try:
        bundles = list(bundles_in(section))
        found = [bundle.code_for(profile.target) for bundle in bundles]
        targets = dict.fromkeys(name for each in bundles for name in each.targets)
        yield NOTE if None in found else OK, f"its device code: {', '.join(targets)}"
        if None in found:
            yield PROBLEM, f"it lacks code for {profile.id}. Build it with --offload-arch={profile.target}."
        modules = [AmdModule(data) for data in found if data]
    except VgpuError as error:
        yield PROBLEM, str(error)
        return
    for what in sorted({what for module in modules for what in module.unsupported()}):
        yield PROBLEM, f"a kernel that reaches {what} will stop: vgpu does not support it."


def _has_kernels(entries: list[fatbin.Entry]) -> bool:
    """nvcc's link step adds a module of machine code that is empty."""
    return any(entry.kind != fatbin.CUBIN or cubin.usage(entry.unpacked()) for entry in entries)


def _linked_files(path: str) -> Iterator[tuple[str, str]]:
    """Each library's name, and its file if the loader finds one. The vendors' libraries are judged by name."""
    listing = subprocess.run(["ldd", os.path.abspath(path)], capture_output=True, text=True, errors="surrogateescape")
    for line in listing.stdout.splitlines():
        name, _, file = re.sub(r" \(0x\w+\)$", "", line.strip()).partition(" => ")
        if (file or os.path.isfile(name)) and not os.path.basename(name).startswith(GPU_LIBRARIES):
            yield name, "" if file == "not found" else file or name


def examine(path: str, settings: Settings, gpu_is_free: bool) -> Iterator[Remark]:
    with open(path, "rb") as file:
        start = file.read(4)
    if start[:2] == b"#!":
        yield NOTE, f"{path} is a script, so nothing was examined. Examine the programs that it starts."
    elif start != MAGIC:
        yield PROBLEM, f"{path} is not a program."
    else:
        yield from Examination(settings, gpu_is_free).remarks(path)
