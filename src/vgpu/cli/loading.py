"""Whether a program's file can load vgpu's libraries."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator
from typing import Any

from vgpu.errors import VgpuError

MACHINES = {"x86_64": "EM_X86_64", "aarch64": "EM_AARCH64"}


@contextlib.contextmanager
def opened(path: str) -> Iterator[Any]:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        with open(path, "rb") as file:
            yield ELFFile(file)
    except OSError as error:
        raise VgpuError(f"cannot read {path}: {error.strerror}.") from None
    except ELFError:
        raise VgpuError(f"{path} is damaged or cut short; build or copy it again.") from None


def cannot_load(path: str, elf: Any) -> str:
    if elf["e_machine"] != MACHINES.get(os.uname().machine):
        return f"it is built for {elf.get_machine_arch()}, not for this machine."
    if not elf.get_section_by_name(".dynsym"):
        return "it is fully static, so it cannot load vgpu's libraries. Link it without -static."
    if os.stat(path).st_mode & (stat.S_ISUID | stat.S_ISGID):
        return "it is set-user-ID, so the loader ignores vgpu's libraries. Run a copy without that bit."
    return ""


def why_kernels_cannot_run(path: str) -> str:
    """Empty if they can, or if it has none."""
    with contextlib.suppress(VgpuError), opened(path) as elf:
        if elf.has_section(".nv_fatbin") or elf.has_section(".hip_fatbin"):
            return cannot_load(path, elf)
    return ""
