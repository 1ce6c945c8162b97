"""Whether a program's file can load vgpu's libraries."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator

from vgpu.binaries import elf
from vgpu.errors import VgpuError

_THIS_MACHINE = {"x86_64": elf.X86_64, "aarch64": elf.AARCH64}.get(os.uname().machine)
_MACHINE_NAMES = {elf.X86_64: "x64", elf.AARCH64: "AArch64", 3: "x86", 21: "64-bit PowerPC", 40: "ARM", 243: "RISC-V"}


@contextlib.contextmanager
def opened(path: str) -> Iterator[elf.Elf]:
    try:
        yield elf.Elf.open(path)
    except OSError as error:
        raise VgpuError(f"cannot read {path}: {error.strerror}.") from None
    except elf.Damaged:
        raise VgpuError(f"{path} is damaged or cut short; build or copy it again.") from None


def cannot_load(path: str, file: elf.Elf) -> str:
    if file.machine != _THIS_MACHINE:
        return f"it is built for {_MACHINE_NAMES.get(file.machine, 'another processor')}, not for this machine."
    if not file.section(".dynsym"):
        return "it is fully static, so it cannot load vgpu's libraries. Link it without -static."
    if os.stat(path).st_mode & (stat.S_ISUID | stat.S_ISGID):
        return "it is set-user-ID, so the loader ignores vgpu's libraries. Run a copy without that bit."
    return ""


def why_kernels_cannot_run(path: str) -> str:
    """Empty if they can, or if it has none."""
    with contextlib.suppress(VgpuError), opened(path) as file:
        if file.section(".nv_fatbin") or file.section(".hip_fatbin"):
            return cannot_load(path, file)
    return ""
