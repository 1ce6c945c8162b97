"""Turns what a program hands over as device code, a fatbin, a cubin or PTX, into an `Image`."""

from __future__ import annotations

import contextlib
import os
import struct
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from vgpu.binaries import elf
from vgpu.device.status import DeviceError, NotDone, Status
from vgpu.device.work.modules import Image, Resources
from vgpu.errors import InvalidCode
from vgpu.findings.records import Cause
from vgpu.frameworks.companions import COMPANIONS_OF_PYTORCH
from vgpu.ptx import choice, cubin, fatbin, lto
from vgpu.ptx.choice import DeviceCode, NoCodeForDevice, Request
from vgpu.ptx.fatbin import Entry

if TYPE_CHECKING:
    from vgpu.device.system import System
    from vgpu.profiles import Profile
    from vgpu.ptx.index import Unit
    from vgpu.ptx.limits import Limits
    from vgpu.server.client import Client

WRAPPER_MAGIC = struct.pack("<I", 0x466243B1)
_WRAPPER = struct.Struct("<4xIQQ")  # version, the fatbin, and in version 2 the list of fatbins that were linked into it

# Packages whose own kernels run from the nearest PTX, by the folder that they are installed in. Each is held to its
# right answers that way by the slow tests under tests/python/.
PACKAGES_THAT_TAKE_NEAREST_PTX = ("cupy", "warp", "xgboost", "jax_plugins", "jax_cuda13_plugin", "tensorflow")
_BYTES_TO_JUDGE_BY = 4 << 20  # of device code, in picking a GPU; a large program has a thousand times that


def read_blob(client: Client, address: int) -> bytes:
    """Reads a fatbin, a cubin or PTX, none of which comes with its size."""
    magic = client.read(address, 4)
    if magic == WRAPPER_MAGIC:
        address, magic = _WRAPPER.unpack(client.read(address, _WRAPPER.size))[1], fatbin.MAGIC
    try:
        if magic == fatbin.MAGIC:
            return client.read(address, fatbin.total_size(client.read(address, fatbin.HEADER.size)))
        if magic == elf.MAGIC:
            return client.read(address, cubin.total_size(lambda offset, size: client.read(address + offset, size)))
    except DeviceError:
        raise InvalidCode("the device code is cut short or damaged; build or copy the program again.") from None
    return client.read_string(address)


def entries_of(blob: bytes) -> list[Entry]:
    if blob.startswith(fatbin.MAGIC):
        return list(fatbin.entries(blob))
    if blob.startswith(elf.MAGIC):
        return [Entry(fatbin.CUBIN, cubin.architecture(blob), 0, memoryview(blob), len(blob))]
    target = choice.target_of(blob[: blob.find(b".target") + 64].decode(errors="replace"))
    return [Entry(fatbin.PTX, target.number, 0, memoryview(blob), len(blob))]


def request_of(system: System) -> Request:
    forced = system.ignores_machine_code
    return Request(system.profile.capability, system.settings.ptx == "nearest" or forced, forced)


@contextlib.contextmanager
def _needing_code() -> Iterator[None]:
    try:
        yield
    except NoCodeForDevice as error:
        raise NotDone(Status.NO_CODE_FOR_DEVICE, str(error), Cause.NO_CODE) from None


@_needing_code()
def choose(blob: bytes, system: System) -> DeviceCode:
    return choice.choose(entries_of(blob), request_of(system))


def limited(code: DeviceCode, limits: Limits | None) -> list[str]:
    """The compiler's options do not touch code that a card would not compile."""
    if code.cubin or not limits:
        return code.texts
    from vgpu.ptx.limits import with_limits

    return [with_limits(text, limits) for text in code.texts]


def image_of(blob: bytes, system: System, limits: Limits | None = None, address: int = 0) -> Image:
    """`address` is where the program has the blob, which may be in a package that takes the nearest PTX."""
    request = request_of(system)
    code = choice.find(entries_of(blob), request)
    if not code and address and takes_nearest_ptx(*_files_at(system.host.pid, address)):
        code = choice.find(entries_of(blob), request._replace(nearest=True))
    code = code or choose(blob, system)
    return linked_image(limited(code, limits), system.profile, code.cubin, options_of([blob]))


def options_of(blobs: Sequence[bytes]) -> str:
    """What the build has left for the driver's assembler."""
    return next((entry.options for blob in blobs for entry in entries_of(blob) if entry.options), "")


def linked_image(texts: Sequence[str], profile: Profile, machine_code: Entry | None = None, options: str = "") -> Image:
    from vgpu.ptx.grid_groups import with_grid_groups
    from vgpu.ptx.module import PtxModule

    code = PtxModule(with_grid_groups(texts))
    finder = _ResourceFinder(code.units[: len(texts)], profile.capability, machine_code, options)
    image = Image(code, code.architecture, finder.find)
    if any(mark in text for text in texts for mark in ("__cudaCDP2", "cudaLaunchDevice")):
        from vgpu.api.cuda.device_runtime import SERVICES

        image.services = SERVICES
    return image


def _registered_blobs(client: Client, wrapper: int) -> tuple[bytes, list[bytes]]:
    """With -rdc the fatbin holds only machine code, and the PTX is in the fatbins that went into it."""
    version, _, linked = _WRAPPER.unpack(client.read(wrapper, _WRAPPER.size))
    parts = [read_blob(client, part) for part in client.read_pointers(linked)] if version == 2 and linked else []
    own = [part for part in parts if entries_of(part) and not fatbin.is_device_runtime(entries_of(part))]
    return read_blob(client, wrapper), own


def _package_of(path: str) -> str:
    return path.partition("-packages/")[2].partition("/")[0]


def takes_nearest_ptx(path: str) -> bool:
    return _package_of(path) in PACKAGES_THAT_TAKE_NEAREST_PTX


def _is_pytorch(path: str) -> bool:
    return os.path.basename(path).startswith("libtorch_")


def _files_at(pid: int, *addresses: int) -> Iterator[str]:
    from vgpu.device.host_symbols import files_at

    return files_at(pid, addresses)


@_needing_code()
def registered_image(client: Client, wrapper: int, system: System) -> Image:
    whole, parts = _registered_blobs(client, wrapper)
    request, texts = request_of(system), []
    for entries in map(entries_of, lto.with_ptx(parts, request.capability) or [whole]):
        code = choice.find(entries, request)
        if not code:
            (path,) = _files_at(client.pid, wrapper)
            if _is_pytorch(path):
                raise NoCodeForDevice(_advice_for_pytorch(entries, request.capability, system.settings.pytorch))
            code = choice.choose(entries, request._replace(nearest=request.nearest or takes_nearest_ptx(path)))
        texts += code.texts
    machine_code = choice.cubin_for(entries_of(whole), request.capability)
    return linked_image(texts, system.profile, machine_code, options_of(parts or [whole]))


def _advice_for_pytorch(entries: Sequence[Entry], capability: int, setting: str) -> str:
    """Its users cannot rebuild it, and would otherwise get another message for each of its many modules."""
    matching = choice.matching_capability([entries], capability)
    if matching and matching != capability:
        return (
            f"this build of PyTorch has PTX, which is what vgpu runs, only for capability {matching / 10}. "
            f"Choose such a GPU (--gpu {choice.EXAMPLE_GPUS[matching]})."
        )
    cause = "this build of PyTorch has no PTX, which is what vgpu runs"
    if setting == "bridge":
        cause += (
            ", and launched a kernel that the bridge does not cover. The bridge is off in C++ programs, "
            "in releases before 2.10, and in a Python that was started with -I, -E or -S"
        )
    return (
        f"{cause}. conda-forge's build has PTX:\n"
        "  CONDA_OVERRIDE_CUDA=12.9 micromamba create -p DIR -c conda-forge 'pytorch=2.10.0=cuda129_mkl*'"
    )


def gpu_for(client: Client, wrappers: Iterable[int], capability: int, is_bridged: bool) -> str | None:
    """Another GPU, if the card would run these modules' PTX on that and not on one of this capability."""

    def matters(path: str) -> bool:
        never_runs = is_bridged and (_is_pytorch(path) or _package_of(path) in COMPANIONS_OF_PYTORCH)
        return not never_runs and not takes_nearest_ptx(path)

    modules, size = {}, 0
    with contextlib.suppress(InvalidCode):  # using the module will say so
        for wrapper in wrappers:
            whole, parts = _registered_blobs(client, wrapper)
            modules[wrapper] = [entries_of(blob) for blob in parts or [whole]]
            size += len(whole) + sum(map(len, parts))
            if size > _BYTES_TO_JUDGE_BY:
                break
        if choice.matching_capability([each for parts in modules.values() for each in parts], capability) != capability:
            found = zip(_files_at(client.pid, *modules), modules.values(), strict=True)
            strict = [each for path, parts in found if matters(path) for each in parts]
            matching = choice.matching_capability(strict, capability)
            return choice.EXAMPLE_GPUS[matching] if matching and matching != capability else None
    return None


class _ResourceFinder:
    def __init__(self, units: Sequence[Unit], capability: int, machine_code: Entry | None, options: str) -> None:
        self._options = options
        self._units = units
        self._capability = capability
        self._machine_code = machine_code

    @cached_property
    def _shipped(self) -> dict[str, cubin.Usage]:
        return cubin.usage(self._machine_code.unpacked()) if self._machine_code else {}

    def find(self, kernel: str, assemble: bool) -> Resources | None:
        usage = self._shipped.get(kernel)
        if assemble and not usage:
            from vgpu.ptx.assembler import assembled_usage

            usage = assembled_usage(self._units, kernel, self._capability, self._options)
        return Resources(*usage) if usage else None
