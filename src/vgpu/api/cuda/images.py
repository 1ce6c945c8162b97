"""Turns what a program hands over as device code, a fatbin, a cubin or PTX, into an `Image`."""

from __future__ import annotations

import os
import struct
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from vgpu.device.messages import say_once
from vgpu.device.modules import Image, Resources
from vgpu.device.status import DeviceError, Status
from vgpu.errors import InvalidCode
from vgpu.ptx import cubin, fatbin, lto
from vgpu.ptx.fatbin import DeviceCode, Entry, NoCodeForDevice

if TYPE_CHECKING:
    from vgpu.api.client import Client
    from vgpu.profiles import Profile

WRAPPER_MAGIC = struct.pack("<I", 0x466243B1)
_WRAPPER = struct.Struct("<4xIQQ")  # version, the fatbin, and in version 2 the list of fatbins that were linked into it


def read_blob(client: Client, address: int) -> bytes:
    """Reads a fatbin, a cubin or PTX, none of which comes with its size."""
    magic = client.read(address, 4)
    if magic == WRAPPER_MAGIC:
        address, magic = _WRAPPER.unpack(client.read(address, _WRAPPER.size))[1], fatbin.MAGIC
    try:
        if magic == fatbin.MAGIC:
            return client.read(address, fatbin.total_size(client.read(address, fatbin.HEADER.size)))
        if magic == cubin.MAGIC:
            return client.read(address, cubin.total_size(lambda offset, size: client.read(address + offset, size)))
    except DeviceError:
        raise InvalidCode("the device code is cut short or damaged; build or copy the program again.") from None
    return client.read_string(address)


def entries_of(blob: bytes) -> list[Entry]:
    if blob.startswith(fatbin.MAGIC):
        return list(fatbin.entries(blob))
    if blob.startswith(cubin.MAGIC):
        return [Entry(fatbin.CUBIN, cubin.architecture(blob), 0, memoryview(blob), len(blob))]
    return [Entry(fatbin.PTX, fatbin.ptx_architecture(blob), 0, memoryview(blob), len(blob))]


def choose(blob: bytes, profile: Profile) -> DeviceCode:
    try:
        return fatbin.choose(entries_of(blob), profile.capability)
    except NoCodeForDevice as error:
        raise DeviceError(Status.NO_CODE_FOR_DEVICE, str(error), tell_user=True) from None


def image_of(blob: bytes, profile: Profile) -> Image:
    code = choose(blob, profile)
    return linked_image(code.texts, profile, code.cubin)


def linked_image(texts: Sequence[str], profile: Profile, machine_code: Entry | None = None) -> Image:
    from vgpu.ptx.grid_groups import with_grid_groups
    from vgpu.ptx.module import PtxModule

    code = PtxModule(with_grid_groups(texts))
    image = Image(code, code.architecture, _ResourceFinder(texts, profile.capability, machine_code).find)
    if any(mark in text for text in texts for mark in ("__cudaCDP2", "cudaLaunchDevice")):
        from vgpu.api.cuda.device_runtime import SERVICES

        image.services = SERVICES
    return image


def registered_image(client: Client, wrapper: int, profile: Profile) -> Image:
    """With -rdc the fatbin holds only machine code, and the PTX is in the fatbins that went into it."""
    version, _, linked = _WRAPPER.unpack(client.read(wrapper, _WRAPPER.size))
    whole = read_blob(client, wrapper)
    parts = [read_blob(client, part) for part in client.read_pointers(linked)] if version == 2 and linked else []
    if not parts:
        try:
            return image_of(whole, profile)
        except DeviceError as error:
            raise _explained_for_pytorch(client, wrapper, whole) or error from None
    machine_code = fatbin.cubin_for(entries_of(whole), profile.capability)
    own = [part for part in parts if entries_of(part) and not fatbin.is_device_runtime(entries_of(part))]
    try:
        own = lto.with_ptx(own, profile.capability)
    except NoCodeForDevice as error:
        raise DeviceError(Status.NO_CODE_FOR_DEVICE, str(error), tell_user=True) from None
    texts = [text for part in own for text in choose(part, profile).texts]
    return linked_image(texts, profile, machine_code)


def _explained_for_pytorch(client: Client, wrapper: int, blob: bytes) -> DeviceError | None:
    """Its users cannot rebuild it, and would otherwise get a message for each of its many modules."""
    from vgpu.device.host_symbols import file_at

    if not os.path.basename(file_at(client.pid, wrapper)).startswith("libtorch_"):
        return None
    newer = [entry.architecture for entry in entries_of(blob) if entry.kind == fatbin.PTX]
    if newer:
        say_once(
            f"this build of PyTorch has PTX, which is what vgpu runs, only for capability {min(newer) / 10}. "
            f"Choose such a GPU{fatbin.example_gpu(min(newer))}."
        )
    else:
        say_once(
            "this build of PyTorch has no PTX, which is what vgpu runs; PyPI's wheels have none. Use conda-forge's, "
            "with --gpu nvidia/rtx5090:\n"
            "  CONDA_OVERRIDE_CUDA=12.9 micromamba create -p DIR -c conda-forge 'pytorch=2.10.0=cuda129_mkl*'"
        )
    return DeviceError(Status.NO_CODE_FOR_DEVICE, "PyTorch has no PTX for this GPU")


class _ResourceFinder:
    def __init__(self, texts: Sequence[str], capability: int, machine_code: Entry | None) -> None:
        self._texts = texts
        self._capability = capability
        self._machine_code = machine_code

    @cached_property
    def _shipped(self) -> dict[str, cubin.Usage]:
        return cubin.usage(self._machine_code.unpacked()) if self._machine_code else {}

    def find(self, kernel: str, assemble: bool) -> Resources | None:
        usage = self._shipped.get(kernel)
        if assemble and not usage:
            from vgpu.ptx.assembler import assembled_usage

            usage = assembled_usage(self._texts, kernel, self._capability)
        return Resources(*usage) if usage else None
