"""The GitHub Action's work: installs vgpu and a compiler, and sets the GPU for the job's later steps.

It runs before vgpu is there, so it uses only the standard library. Inputs arrive in the environment and leave as
arguments of programs; no shell ever reads them.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).resolve().parent.parent
USUAL_CUDA = "13.0"
COMMANDS = "vgpu-tools-action"  # by the first two words, vgpu knows that the nvcc there is not the real one

_FIND_TOOLS = """
import json, os, sys
from vgpu.shell import tools
folder = tools.tools_folder(sys.argv[1], shell=True)
print(json.dumps([folder, tools.build_variables(folder, os.environ)]))
"""
_FORMS = {
    "gpu": (r"[^\x00-\x1f\x7f]*", "a name such as nvidia/l4"),
    "count": (r"[1-9]|1[0-6]|", "a number from 1 to 16"),
    "cuda-toolkit": (r"1[23](\.\d\d?)?|apt|none|", "a version from 12.0 on, apt or none"),
    "rocm": (r"\d(\.\d\d?){0,2}|conda|apt|none|", "a version such as 6.4, conda, apt or none"),
}


class Failure(Exception):
    """Its text is for the user."""


class Inputs(NamedTuple):
    gpu: str
    devices: str
    cuda: str
    rocm: str


def read_inputs(environment: Mapping[str, str]) -> Inputs:
    values = []
    for name, (pattern, expected) in _FORMS.items():
        value = environment.get("INPUT_" + name.upper().replace("-", "_"), "").strip()
        if name != "gpu":
            value = {"true": "conda" if name == "rocm" else "", "false": "none"}.get(value.lower(), value.lower())
        if not re.fullmatch(pattern, value):
            raise Failure(f"the input {name} must be {expected}, not {value!a}.")
        values.append(value)
    gpu, count, cuda, rocm = values
    return Inputs(gpu or "nvidia/h100", count or "1", cuda, rocm)


def run(*command: str | Path, capture: bool = False) -> str:
    result = subprocess.run(command, text=True, capture_output=capture)
    if result.returncode:
        raise Failure((result.stderr or "").strip() or f"{Path(command[0]).name} failed; its output is above.")
    return (result.stdout or "").strip()


def pip_install(python: Path, requirement: str) -> None:
    run(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", requirement)


def apt_install(*packages: str) -> None:
    apt = ["apt-get", "-qq"] if os.geteuid() == 0 else ["sudo", "apt-get", "-qq"]
    run(*apt, "update")
    run(*apt, "install", "--yes", "--no-install-recommends", *packages)


def install_cuda(choice: str, python: Path, home: Path) -> list[Path]:
    """Returns the folders to put on PATH."""
    if choice == "apt":
        apt_install("nvidia-cuda-toolkit")
    elif choice.startswith("13"):
        pip_install(python, f"cuda-toolkit[nvcc,cccl,cudart]=={choice}.*")
        (toolkit,) = python.parent.parent.glob("lib/python*/site-packages/nvidia/cu13")
        # CMake looks for both, and the wheels have neither.
        link(toolkit / "lib64", Path("lib"))
        link(toolkit / "lib/libcudart.so", Path("libcudart.so.13"))
        return [toolkit / "bin"]
    elif choice.startswith("12"):
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if not conda:
            raise Failure(f"CUDA {choice} comes from conda-forge, and the runner has no conda. Use 13.0 or apt.")
        packages = ("cuda-nvcc-impl", "cuda-cudart-dev", "cuda-cccl", f"cuda-version={choice}")
        run(conda, "create", "-qy", "--prefix", home / "cuda", "--override-channels", "-c", "conda-forge", *packages)
        return [home / "cuda/bin"]
    return []


def install_rocm(choice: str, python: Path, home: Path) -> dict[str, str]:
    """Returns the variables that it needs."""
    if choice == "none":
        return {}
    variables = {"HIP_PLATFORM": "amd"} | ({"VGPU_ROCM_VERSION": choice} if choice[0].isdigit() else {})
    if choice == "apt":
        apt_install("hipcc", "libamdhip64-dev")
    elif choice == "conda" or not shutil.which("hipcc"):
        # Apart from the cache, which is saved after every job.
        variables["VGPU_HIP_TOOLCHAIN_DIR"] = os.environ.setdefault("VGPU_HIP_TOOLCHAIN_DIR", str(home / "hip"))
        run(python, "-m", "vgpu", "hipcc", "--install")
        hipcc = home / COMMANDS / "hipcc"
        hipcc.parent.mkdir(exist_ok=True)
        hipcc.write_text('#!/bin/sh\nexec vgpu hipcc "$@"\n')
        hipcc.chmod(0o755)
    return variables


def link(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def link_commands(python: Path, home: Path, vendor: str) -> dict[str, str]:
    """vgpu and the machine's tools, without the Python of our environment or stand-ins for the runner's own tools.

    Returns the variables by which builds find the toolkit and vgpu's libraries.
    """
    link(home / COMMANDS / "vgpu", python.with_name("vgpu"))
    tools, variables = json.loads(run(python, "-c", _FIND_TOOLS, vendor, capture=True))
    for tool in Path(tools).iterdir():
        if tool.name not in ("lspci", "dmesg"):
            link(home / COMMANDS / tool.name, tool)
    return variables


def machine_variables(python: Path, variables: Mapping[str, str]) -> dict[str, str]:
    """Those under which any program sees the GPUs. Starts the job's machine too."""
    os.environ.update(variables)
    run(python, "-m", "vgpu", "fault", "reset", capture=True)
    exports = shlex.split(run(python, "-m", "vgpu", "run", "--print-env", capture=True))
    pairs = (word.split("=", 1) for word in exports if word != "export")
    return {name: value for name, value in pairs if name != "PATH"}


def install(inputs: Inputs, home: Path) -> tuple[dict[str, str], list[Path]]:
    """Returns the variables and the PATH entries of later steps. The last entry comes first."""
    variables = {"VGPU_CACHE_DIR": str(home / "cache"), "VGPU_DEVICE_COUNT": inputs.devices, "VGPU_ANNOTATE": "github"}
    os.environ.update(variables)
    python = home / "venv/bin/python"
    run(sys.executable, "-m", "venv", home / "venv")
    pip_install(python, str(SOURCE))
    card = json.loads(run(python, "-m", "vgpu", "info", "--json", f"--gpu={inputs.gpu}", capture=True))
    variables["VGPU_GPU"] = card["id"]
    on_amd = card["vendor"] == "amd"
    folders = install_cuda(inputs.cuda or ("none" if on_amd else USUAL_CUDA), python, home)
    variables |= install_rocm(inputs.rocm or ("conda" if on_amd else "none"), python, home)
    # Source lines in findings need it.
    variables["NVCC_PREPEND_FLAGS"] = f"-lineinfo {os.environ.get('NVCC_PREPEND_FLAGS', '')}".strip().replace("\n", " ")
    (home / "machine").mkdir(mode=0o700, exist_ok=True)
    variables |= {"VGPU_RUNTIME_DIR": str(home / "machine"), "VGPU_MACHINE": str(home / "machine/job.machine")}
    variables |= machine_variables(python, variables)
    os.environ["PATH"] = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    variables |= link_commands(python, home, card["vendor"])
    print(f"vgpu is ready, with {inputs.devices} x {card['name']}.")
    return variables, [*folders, home / COMMANDS]


def main() -> int:
    try:
        inputs = read_inputs(os.environ)
        if sys.platform != "linux":
            raise Failure("vgpu needs a Linux runner.")
        variables, folders = install(inputs, Path(os.environ["RUNNER_TEMP"], "vgpu"))
    except (Failure, OSError) as error:
        print("::error title=vgpu::" + str(error).replace("%", "%25").replace("\n", "%0A"))
        return 1
    with open(os.environ["GITHUB_ENV"], "a") as file:
        file.writelines(f"{name}={value}\n" for name, value in variables.items())
    with open(os.environ["GITHUB_PATH"], "a") as file:
        file.writelines(f"{folder}\n" for folder in folders)
    return 0


if __name__ == "__main__":
    sys.exit(main())
