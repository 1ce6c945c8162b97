"""Compiles the source file that `vgpu run` was given. The program is kept until a file that went into it changes."""

from __future__ import annotations

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from vgpu import hip_toolchain
from vgpu.errors import VgpuError
from vgpu.paths import cache_folder
from vgpu.profiles import Profile
from vgpu.settings import Settings, profile_of
from vgpu.shim.locate import shim_folder
from vgpu.toolkit import nvcc_architecture, nvcc_command

PROGRAMS_KEPT = 64
FLAG_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "HIPCC_COMPILE_FLAGS_APPEND")


class CompileFailed(VgpuError):
    exit_status = 1


def _command(source: Path, profile: Profile) -> list[str]:
    if profile.vendor == "amd":
        return hip_toolchain.any_command(["-g", f"--offload-arch={profile.target}", str(source)], shim_folder())
    if source.suffix == ".hip":
        raise VgpuError(f"{source} is HIP, and {profile.id} is not an AMD GPU. Choose one, as in --gpu amd/mi300x.")
    nvcc = nvcc_command()
    architecture = nvcc_architecture(nvcc, profile.capability)
    # The shim's libraries are there to link with, and only those that the program calls are kept.
    libraries = [f"-l{path.stem[3:]}" for path in Path(shim_folder()).glob("libcu*.so") if "cudart" not in path.name]
    linking = [f"-L{shim_folder()}", "-Xlinker", "--as-needed", *libraries]
    return [*nvcc, "-g", "-lineinfo", f"-gencode=arch={architecture},code={architecture}", str(source), *linking]


def _is_fresh(program: Path) -> bool:
    try:
        inputs = shlex.split(program.with_name(".inputs").read_text().replace("\\\n", " ").partition(":")[2])
        return bool(inputs) and all(os.stat(path).st_ctime_ns < program.stat().st_mtime_ns for path in inputs)
    except (OSError, ValueError):
        return False


def _compile(source: Path, program: Path, profile: Profile) -> None:
    program.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=program.parent) as scratch:
        draft, inputs = Path(scratch, "program"), Path(scratch, "inputs")
        began = Path(scratch).stat().st_mtime_ns
        command = [*_command(source, profile), "-MD", "-MF", str(inputs), "-o", str(draft)]
        if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode:
            variable = "HIPCC_COMPILE_FLAGS_APPEND" if profile.vendor == "amd" else "NVCC_APPEND_FLAGS"
            raise CompileFailed(f"{source} did not compile. For other options, set {variable} or build it yourself.")
        os.utime(draft, ns=(began, began))  # so that an edit made during the build counts
        if inputs.exists():
            inputs.replace(program.with_name(".inputs"))
        draft.replace(program)


def compile_program(path: str, settings: Settings) -> str:
    source, profile = Path(path).absolute(), profile_of(settings)
    if not source.is_file():
        raise VgpuError(f"cannot compile {path}: there is no such file.")
    compilers = [shutil.which("nvcc"), shutil.which("hipcc"), hip_toolchain.is_installed()]
    recipe = repr([source, profile.target, compilers, os.getcwd(), *map(os.environ.get, FLAG_VARIABLES)])
    programs = Path(cache_folder("programs"))
    program = programs / hashlib.sha256(recipe.encode()).hexdigest()[:16] / source.stem
    if not _is_fresh(program):
        try:
            programs.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _compile(source, program, profile)
        except OSError as error:
            raise VgpuError(f"cannot compile {path} in {programs}: {error.strerror}. See VGPU_CACHE_DIR.") from None
        for old in sorted(programs.iterdir(), key=os.path.getmtime)[:-PROGRAMS_KEPT]:
            shutil.rmtree(old, ignore_errors=True)
    return str(program)
