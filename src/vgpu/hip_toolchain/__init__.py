"""A HIP compiler for machines without ROCm: conda-forge's clang and device libraries, with ROCm's headers."""

from vgpu.hip_toolchain.commands import any_command, command, needs_target, with_target
from vgpu.hip_toolchain.installing import PACKAGES, install
from vgpu.hip_toolchain.places import FOLDER_VARIABLE, HEADERS_VARIABLE, folder, headers, is_installed, tool, version

__all__ = [
    "FOLDER_VARIABLE",
    "HEADERS_VARIABLE",
    "PACKAGES",
    "any_command",
    "command",
    "folder",
    "headers",
    "install",
    "is_installed",
    "needs_target",
    "tool",
    "version",
    "with_target",
]
