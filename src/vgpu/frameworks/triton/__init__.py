"""Gives conda-forge's Triton the tools and the header that PyPI's brings along, and any Triton a driver for AMD."""

from __future__ import annotations

import ctypes
import glob
import os
import shutil
import sys
from types import ModuleType

import triton

from .. import device, importing

_OWN = os.path.join(os.path.dirname(triton.__file__), "backends", "nvidia")
_ASSEMBLERS = ("TRITON_PTXAS_PATH", "TRITON_PTXAS_BLACKWELL_PATH")


def install() -> None:
    importing.after_import("triton.runtime.driver", _offer_amd_driver)
    if not os.path.exists(f"{_OWN}/bin/ptxas"):
        _name_assembler()
    if not os.path.exists(f"{_OWN}/include/cuda.h") and not glob.glob("targets/*/include/cuda.h", root_dir=sys.prefix):
        importing.after_import("triton.backends.nvidia.driver", _supply_header)
    if os.environ.get("VGPU_COVERAGE"):  # a cached kernel names the file in which it was first seen
        os.environ.setdefault("TRITON_ALWAYS_COMPILE", "1")


def _offer_amd_driver(drivers: ModuleType) -> None:
    """Triton looks for an AMD GPU only through ROCm's PyTorch, which PyPI does not have."""
    create_usual = drivers._create_driver

    def create() -> object:
        vendor = device.library.vgpuVendor
        vendor.restype = ctypes.c_char_p
        torch = sys.modules.get("torch")
        if vendor() != b"amd" or (torch and torch.version.hip):
            return create_usual()
        from .amd import Driver

        return Driver()

    vars(drivers)["_create_driver"] = create


def _name_assembler() -> None:
    """Its environment has one, which is not on the path unless the environment is active."""
    if assembler := shutil.which("ptxas", path=f"{sys.prefix}/bin") or shutil.which("ptxas"):
        for variable in _ASSEMBLERS:
            os.environ.setdefault(variable, assembler)


def _supply_header(driver: ModuleType) -> None:
    """Only once it builds something, since that may take a download, and PyTorch imports Triton without using it."""
    find_libraries = driver.library_dirs

    def library_dirs() -> list[str]:
        find = device.library.vgpuCudaHeaders
        find.restype = ctypes.c_char_p
        if (folder := find()) and os.fsdecode(folder) not in driver.include_dirs:
            driver.include_dirs.append(os.fsdecode(folder))
        folders: list[str] = find_libraries()
        return folders

    vars(driver)["library_dirs"] = library_dirs
