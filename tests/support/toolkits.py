"""Older and newer CUDA toolkits, downloaded when a slow test first needs one."""

import os
import shutil
import subprocess

import pytest

from support import debian
from support.python_stack import unpacked_wheels

OLDER_VERSIONS = ("11.8", "12.0", "12.9")


def _from_conda_forge(version):
    home = debian.DOWNLOADS / f"cuda-{version}"
    if not home.exists():
        if not shutil.which("micromamba"):
            pytest.skip(f"installing CUDA {version} needs micromamba")
        packages = [f"{name}={version}" for name in ("cuda-nvcc-impl", "cuda-cudart-static", "cuda-cudart-dev")]
        subprocess.run(["micromamba", "create", "-y", "-q", "-p", home, "-c", "conda-forge", *packages], check=True)
    return [str(home / "bin/nvcc"), f"-L{home}/lib"]


def _from_debian():
    """conda-forge has no nvcc 11.8. Debian's expects to be installed in /usr, so it gets a profile for where it is."""
    packages = {
        "nvidia-cuda-toolkit": ["*"],
        "libcu++-dev": ["*"],
        "libcudart11.0": ["*"],
        "nvidia-cuda-dev": ["./usr/include/*", "*libcudart*", "*libcudadevrt*"],
    }
    usr = debian.unpacked("cuda-11.8", packages) / "usr"
    tools = usr / "lib/nvidia-cuda-toolkit"
    for name in ("nvcc.profile", "gcc", "g++"):
        (tools / "bin" / name).unlink(missing_ok=True)
    (tools / "bin/nvcc.profile").write_text(f"NVVMIR_LIBRARY_DIR = {tools}/libdevice\nPATH += {tools}/bin:{usr}/bin:\n")
    libraries = usr / f"lib/{os.uname().machine}-linux-gnu"
    return [str(tools / "bin/nvcc"), f"-L{libraries}", f"-I{usr}/include", "-allow-unsupported-compiler"]


def older_nvcc(version):
    """The command, whose second word names the folder with the toolkit's runtime."""
    return _from_debian() if version == "11.8" else _from_conda_forge(version)


def newest_toolkit():
    """The folder of CUDA 13.5, with nvJitLink."""
    parts = ("cuda-nvcc", "cuda-runtime", "cuda-crt", "nvvm", "nvjitlink")
    return (
        unpacked_wheels("cuda-13.5", *(f"nvidia-{part}==13.5.*" for part in parts), "nvidia-cuda-cccl") / "nvidia/cu13"
    )
