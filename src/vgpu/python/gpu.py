"""Loads device code, and launches its kernels on NumPy arrays."""

from __future__ import annotations

import hashlib
import os
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vgpu import settings as configuration
from vgpu.api.cuda.images import image_of
from vgpu.device.host import CallSite
from vgpu.device.memory import Allocation, Kind
from vgpu.device.status import DeviceError
from vgpu.device.work import modules
from vgpu.device.work.copies import Copy, Extent, Region
from vgpu.device.work.kernels import KernelWork, Shape, require_cluster, validate
from vgpu.engine.launch import KernelFault
from vgpu.errors import VgpuError
from vgpu.findings import finding as findings
from vgpu.findings.demangle import demangle
from vgpu.findings.records import NOT_RUN
from vgpu.ir.module import Dim3
from vgpu.paths import cache_folder
from vgpu.ptx.assembler import shared_memory_complaint
from vgpu.python.own_process import simulator_for
from vgpu.python.results import Finding, KernelError, Location, Run
from vgpu.spelling import suggestion
from vgpu.toolkit import nvcc_command, nvcc_target

_SITE = CallSite("Kernel.launch", b"", 0)
_SETTINGS = ("vram_mb", "threads", "max_steps", "ptx", "check", "race", "strict", "scheduler", "scheduler_seed",
             "unordered", "suppressions", "counters")  # fmt: skip
Size = int | Sequence[int]
_Copied = tuple[NDArray[np.generic], Allocation]  # an argument, and its copy on the GPU


class Gpu:
    """A simulated GPU. `settings` are those of `vgpu run`, by key; variables and settings files are not read."""

    def __init__(self, gpu: str = "nvidia/h100", **settings: object) -> None:
        if unknown := sorted(settings.keys() - _SETTINGS):
            raise VgpuError(f"a Gpu has no setting {unknown[0]}. It has {', '.join(_SETTINGS)}.")
        try:
            resolved = configuration.resolve({"config": "", "gpu": gpu, **settings}, {}).settings
        except VgpuError as error:  # it begins with a flag, which the caller has not used
            raise VgpuError(str(error).removeprefix("--")) from None
        self._simulator = simulator_for(resolved._replace(quiet=True))
        self._profile = self._simulator.system.profile
        if self._profile.vendor != "nvidia":
            raise VgpuError(f"the Python API runs CUDA and PTX, and {gpu} runs HIP. Use `vgpu run` for that.")
        self._context = self._simulator.system.create_context(self._simulator.system.gpu(0))
        # The collector may run in the middle of another's launch, while locks are held that a reset needs.
        weakref.finalize(self, self._simulator.abandoned.append, self._context)

    @property
    def name(self) -> str:
        return self._profile.name

    def load(self, code: str | bytes | os.PathLike[str]) -> Module:
        """PTX as text, or a path or the bytes of a PTX file or a fatbin."""
        if not isinstance(code, str | bytes | os.PathLike) or not code:
            raise VgpuError(
                f"cannot load {code!r}: give PTX as text, or a path or the bytes of a PTX file or a fatbin."
            )
        with self._simulator.lock:
            self._simulator.reset_abandoned()
        try:
            return Module(self, image_of(_contents(code), self._simulator.system))
        except (DeviceError, OSError) as error:
            raise VgpuError(f"cannot load the code: {error}") from None

    def compile(self, source: str | os.PathLike[str], options: Sequence[str] = ()) -> Module:
        """CUDA source as text, or the path of a file. `options` go to nvcc."""
        path = _saved(source) if isinstance(source, str) else Path(source).absolute()
        nvcc = nvcc_command()
        has_target = any(option.startswith(("-arch", "--gpu-architecture")) for option in options)
        target = [] if has_target else [nvcc_target(nvcc, self._profile.capability)]
        with tempfile.TemporaryDirectory() as folder:
            code = Path(folder, "module.fatbin")
            command = [nvcc[0], "-fatbin", "-lineinfo", *target, *options, str(path), "-o", str(code)]
            result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
            if result.returncode:
                raise VgpuError(f"the source did not compile:\n{result.stderr.strip()}")
            if "_90a" not in " ".join(options) and (complaint := shared_memory_complaint([code.read_bytes()])):
                raise VgpuError(f"the source did not compile: {complaint}.")
            return self.load(code)


def _contents(code: str | bytes | os.PathLike[str]) -> bytes:
    if isinstance(code, os.PathLike):
        return Path(code).read_bytes()
    return code.encode() if isinstance(code, str) else code


def _saved(source: str) -> Path:
    """The file stays, so that findings can quote its lines."""
    path = Path(cache_folder("sources"), hashlib.sha256(source.encode()).hexdigest()[:16], "source.cu")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists() or path.read_text() != source:
            path.write_text(source)
    except OSError as error:
        raise VgpuError(f"cannot save the source in {path.parent}: {error.strerror}. See VGPU_CACHE_DIR.") from None
    return path


class Module:
    """`module[name]` is a kernel, by its plain name, its C++ signature or its symbol."""

    def __init__(self, gpu: Gpu, image: modules.Image) -> None:
        self._gpu = gpu
        self._image = image

    @property
    def kernels(self) -> list[str]:
        return [demangle(symbol) for symbol in self._image.code.kernel_names]

    def __getitem__(self, name: str) -> Kernel:
        plain = {
            symbol: demangle(symbol).partition("(")[0].removeprefix("void ") for symbol in self._image.code.kernel_names
        }
        found = [symbol for symbol in plain if name in (symbol, demangle(symbol), plain[symbol])]
        if len(found) > 1:
            raise VgpuError(f"{name} could be {' or '.join(map(demangle, found))}. Give the whole signature.")
        if not found:
            raise VgpuError(f"the module has no kernel {name}.{suggestion(str(name), plain.values())}")
        return Kernel(self, found[0])

    def _loaded(self) -> modules.Module:
        """A fault resets the context, and the module's variables with it."""
        context = self._gpu._context
        context.activate()
        if self._image not in context.modules:
            context.modules[self._image] = modules.Module(context, self._image)
        return context.modules[self._image]


def _dim3(size: Size, what: str) -> Dim3:
    sides = np.atleast_1d(np.asarray(size))
    if sides.dtype.kind not in "iu" or sides.ndim > 1 or not 1 <= len(sides) <= 3:
        raise VgpuError(f"the {what} is {size!r}; give one to three whole numbers.")
    x, y, z = [*map(int, sides), 1, 1][:3]
    return x, y, z


class Kernel:
    def __init__(self, module: Module, symbol: str) -> None:
        self.name = demangle(symbol)
        self._module = module
        self._symbol = symbol
        self._context = module._gpu._context
        self._simulator = module._gpu._simulator

    def launch(self, grid: Size, block: Size, *arguments: object, shared: int = 0, raises: bool = True) -> Run:
        """Runs to the end. Arrays are passed as pointers and changed in place; NumPy scalars and bytes by value.

        A finding or a fault raises `KernelError`, unless `raises` is false.
        """
        if not isinstance(shared, int | np.integer) or shared < 0:
            raise VgpuError(f"shared is {shared!r}; give a number of bytes.")
        shape = Shape(_dim3(grid, "grid"), _dim3(block, "block"), int(shared))
        with self._simulator.lock:
            self._simulator.reset_abandoned()
            copies: dict[int, _Copied] = {}
            try:
                function = self._module._loaded().function(self._symbol)
                if shared <= self._simulator.system.profile.shared_per_block_optin - function.signature.shared_bytes:
                    function.max_dynamic_shared = shared
                shape = validate(function, shape)
                require_cluster(function, shape)
                work = KernelWork(_SITE, function, shape, self._pack(function, arguments, copies))
                run = self._run(work, list(copies.values()))
            except DeviceError as error:
                raise VgpuError(f"cannot launch {self.name}: {error}.") from None
            finally:
                for _, allocation in copies.values():
                    self._simulator.system.memory.free(allocation)
                if self._context.fault:
                    self._context.reset()
        if raises and not run.ok:
            raise KernelError(run)
        return run

    def _pack(self, function: modules.Function, arguments: Sequence[object], copies: dict[int, _Copied]) -> bytes:
        layout, packed = function.signature.parameters, bytearray(function.signature.parameter_bytes)
        if len(arguments) != len(layout):
            raise VgpuError(f"{self.name} takes {len(layout)} arguments, not {len(arguments)}.")
        for number, ((offset, size), argument) in enumerate(zip(layout, arguments, strict=True), 1):
            if isinstance(argument, np.ndarray):
                data = self._upload(argument, copies).to_bytes(8, "little")
            elif isinstance(argument, np.generic):
                data = argument.tobytes()
            elif isinstance(argument, bytes):
                data = argument
            elif argument is None:
                data = bytes(8)
            else:
                kind = type(argument).__name__
                raise VgpuError(
                    f"argument {number} of {self.name} is a Python {kind}. Give its C type, as in np.int32(n)."
                )
            if len(data) != size:
                raise VgpuError(f"argument {number} of {self.name} must have {size} bytes, and has {len(data)}.")
            packed[offset : offset + size] = data
        return bytes(packed)

    def _upload(self, array: NDArray[np.generic], copies: dict[int, _Copied]) -> int:
        if id(array) not in copies:
            if array.dtype.hasobject or not array.flags.c_contiguous:
                raise VgpuError("an array must hold plain data, by rows and with no gaps. See np.ascontiguousarray.")
            if array.dtype != array.dtype.newbyteorder("<"):
                raise VgpuError("an array is big-endian, and a GPU is not. Use x.astype(x.dtype.newbyteorder('<')).")
            if any(np.may_share_memory(array, other) for other, _ in copies.values()):
                raise VgpuError("two arguments are different views of one array. Pass the array itself, and an offset.")
            if not array.nbytes:
                return 0
            copies[id(array)] = (
                array,
                self._simulator.system.memory.allocate(Kind.DEVICE, array.nbytes, self._context, None),
            )
            self._copy(copies[id(array)][1].address, array.ctypes.data, array.nbytes)
        return copies[id(array)][1].address

    def _copy(self, target: int, source: int, size: int) -> None:
        copy = Copy.between(self._simulator.system, _SITE, Region(target), Region(source), Extent(size))
        self._context.legacy_stream.perform(copy)

    def _run(self, work: KernelWork, copies: list[_Copied]) -> Run:
        simulator, stream = self._simulator, self._context.legacy_stream
        simulator.findings.forget()
        simulator.findings.kept.clear()
        simulator.process.output.clear()
        # On this thread, so that Ctrl-C ends it, and so that code which cannot run raises its own error.
        try:
            stream.perform(work)
        except KernelFault as error:
            self._context.fail(work, error)
        fault = self._context.fault
        for array, allocation in () if fault else copies:
            result = array if array.flags.writeable else np.empty_like(array)
            self._copy(result.ctypes.data, allocation.address, array.nbytes)
            if result is not array and result.tobytes() != array.tobytes():
                raise VgpuError(f"{self.name} changed a read-only array, which cannot take the result. Pass a copy.")
        found = tuple(
            Finding(each.kind, each.describe(), each.kernel, tuple(map(_location, each.locations)))
            for each in simulator.findings.kept
        )
        output = simulator.process.output.decode(errors="replace")
        bugs = tuple(each for each in found if each.kind != NOT_RUN)
        not_run = tuple(each for each in found if each.kind == NOT_RUN)
        return Run(bugs, output, fault.name if fault else None, simulator.take_counters(), not_run)


def _location(place: findings.Location) -> Location:
    fields = place.as_json()
    return Location(fields["role"], fields["file"], fields["line"])
