"""nvcc: the real compiler, told what the machine's GPU is, and made to keep the PTX that vgpu runs."""

import os
import re
import subprocess
from collections.abc import Iterator

from vgpu.machine.machine import Machine
from vgpu.shell.cuda_home import Toolkit
from vgpu.toolkit import find_tool, nvcc_architectures, nvcc_command

RELEASE_VARIABLE = "VGPU_NVCC_RELEASE"  # set where the user chose a CUDA version

_ARCHITECTURE = ("-arch", "--gpu-architecture")
_CODE = ("-code", "--gpu-code")
_GENERATE = ("-gencode", "--generate-code")
_ONE_OUTPUT = {"-ptx", "--ptx", "-cubin", "--cubin", "-optix-ir", "--optix-ir", "-ltoir", "--ltoir"}


def main(machine: Machine, words: list[str]) -> int:
    release = os.environ.get(RELEASE_VARIABLE)
    if release and words in (["--version"], ["-V"]):
        print(_version_text(release), end="")
        return 0
    nvcc, toolkit = nvcc_command()[0], Toolkit.find()
    libraries = [f"-L{toolkit.library_folder()}"] if toolkit else []  # after the user's own
    ptx = ptx_beside_all(words, nvcc, machine.profile.capability)
    os.execv(nvcc, [nvcc, *rewritten(words, machine.profile.target), *ptx, *libraries])


def _version_text(release: str) -> str:
    short = ".".join(release.split(".")[:2])
    nvcc = find_tool("nvcc")
    real = subprocess.run([nvcc, "--version"], capture_output=True, text=True).stdout if nvcc else ""
    if f"release {short}," in real:
        return real
    return f"nvcc: NVIDIA (R) Cuda compiler driver\nCuda compilation tools, release {short}, V{short}.0\n"


def _options(words: list[str]) -> Iterator[tuple[str, str | None]]:
    """Joins each option about architectures with its value. Other words have None."""
    rest = iter(words)
    for word in rest:
        name, equals, value = word.partition("=")
        if name in (*_ARCHITECTURE, *_CODE, *_GENERATE):
            yield name, value if equals else next(rest, "")
        else:
            yield word, None


def ptx_beside_all(words: list[str], nvcc: str, capability: int) -> list[str]:
    """`-arch=all` and `all-major` keep the newest PTX only. This adds that of the code which the card would run."""
    asked = next((value for name, value in _options(words) if name in _ARCHITECTURE), None)
    if asked not in ("all", "all-major"):
        return []
    family = [each for each in nvcc_architectures(nvcc) if each // 10 == capability // 10 and each <= capability]
    return [
        f"-gencode=arch=compute_{each},code=compute_{each}" for each in (family[-1:] if asked == "all" else family[:1])
    ]


def rewritten(words: list[str], target: str) -> list[str]:
    options = [
        (name, target if name in _ARCHITECTURE and value == "native" else value) for name, value in _options(words)
    ]
    result = [name if value is None else f"{name}={value}" for name, value in options]
    if _ONE_OUTPUT & set(words):
        return result
    generated = [value or "" for name, value in options if name in _GENERATE]
    for virtual in dict.fromkeys(re.findall(r"arch=(compute_\w+),.*\b(?:sm|lto)_", "\n".join(generated))):
        if not any(re.search(rf"code=.*\b{virtual}\b", value) for value in generated):
            result.append(f"-gencode=arch={virtual},code={virtual}")
    virtual = next((value or "" for name, value in options if name in _ARCHITECTURE), "")
    codes = [value or "" for name, value in options if name in _CODE]
    if virtual.startswith("compute_") and codes and not any(virtual in code for code in codes):
        result.append(f"-code={virtual}")
    return result
