"""The commands that a simulated machine puts on PATH. Each is a script that calls its module's main(machine, words)."""

import contextlib
import importlib
import os
import sys
import zlib
from collections.abc import Mapping
from typing import NamedTuple

from vgpu.errors import VgpuError
from vgpu.paths import TOOLS_PREFIX, cache_folder, make_links


class Tool(NamedTuple):
    module: str
    vendor: str = ""  # empty for every machine
    shell_only: bool = False  # it hides a command of the host, so `vgpu run` leaves it out


TOOLS = {
    "nvidia-smi": Tool("vgpu.shell.nvidia_smi", "nvidia"),
    "nvcc": Tool("vgpu.shell.nvcc", "nvidia", shell_only=True),
    "compute-sanitizer": Tool("vgpu.cli.sanitizer", "nvidia", shell_only=True),
    "ncu": Tool("vgpu.cli.nsight", "nvidia", shell_only=True),
    "cuda-gdb": Tool("vgpu.shell.cuda_gdb", "nvidia", shell_only=True),
    "rocm-smi": Tool("vgpu.shell.rocm.rocm_smi", "amd"),
    "amd-smi": Tool("vgpu.shell.rocm.amd_smi", "amd"),
    "rocminfo": Tool("vgpu.shell.rocm.rocminfo", "amd"),
    "rocm_agent_enumerator": Tool("vgpu.shell.rocm.agent_enumerator", "amd"),
    "hipcc": Tool("vgpu.shell.rocm.hipcc", "amd", shell_only=True),
    "hipconfig": Tool("vgpu.shell.rocm.hipconfig", "amd", shell_only=True),
    "lspci": Tool("vgpu.shell.lspci", shell_only=True),
    "dmesg": Tool("vgpu.shell.dmesg", shell_only=True),
}


def tools_folder(vendor: str, shell: bool) -> str:
    names = [name for name, tool in TOOLS.items() if tool.vendor in ("", vendor) and (shell or not tool.shell_only)]
    search_path = [entry for entry in sys.path[1:] if entry]
    search_path.append(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
    links = _toolkit_links() if "nvcc" in names else _rocm_links() if "hipcc" in names else {}
    digest = zlib.crc32(ascii((__name__, names, sys.executable, search_path, links)).encode())
    home = cache_folder(f"{TOOLS_PREFIX}{digest:08x}")
    folder = os.path.join(home, "bin")
    for name in names:
        if not os.access(os.path.join(folder, name), os.X_OK):
            _write_script(folder, name, search_path)
    make_links(home, links)
    return folder


def _toolkit_links() -> dict[str, str]:
    """Builds look for the toolkit in the folder above nvcc's."""
    from vgpu.shell.cuda_home import Toolkit

    toolkit = Toolkit.find()
    return toolkit.layout() if toolkit else {}


def _rocm_links() -> dict[str, str]:
    from vgpu.hip_toolchain import home, is_installed
    from vgpu.shim.locate import shim_folder

    return home.layout(shim_folder()) if is_installed() else {}


def build_variables(tools: str, environment: Mapping[str, str]) -> dict[str, str]:
    """Those by which compilers, Make and CMake find the toolkit whose bin is `tools`."""
    home = os.path.dirname(tools)
    if os.path.exists(libraries := f"{home}/lib64"):
        variables = {name: environment.get(name) or home for name in ("CUDA_HOME", "CUDA_PATH")}
    elif os.path.exists(f"{home}/amdgcn"):
        libraries = f"{home}/lib"
        # Another ROCm's folder would give our clang its headers and device libraries.
        variables = {"ROCM_PATH": home, "HIP_PATH": home, "HIP_PLATFORM": "amd"}
        variables["CMAKE_PREFIX_PATH"] = ":".join(filter(None, (environment.get("CMAKE_PREFIX_PATH"), home)))
    else:
        return {}
    for name in ("LIBRARY_PATH", "CMAKE_LIBRARY_PATH"):
        variables[name] = ":".join(filter(None, (environment.get(name), libraries)))
    return variables


def _write_script(folder: str, name: str, search_path: list[str]) -> None:
    import shlex

    code = f"import sys; sys.path[:] = {search_path!a}; from vgpu.shell.tools import main; sys.exit(main())"
    command = shlex.join((sys.executable, "-I", "-c", code, name))
    draft = os.path.join(folder, f".{name}.{os.getpid()}")
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        with open(draft, "wb") as file:
            file.write(os.fsencode(f'#!/bin/sh\nexec {command} "$@"\n'))
        os.chmod(draft, 0o700)
        os.replace(draft, os.path.join(folder, name))
    except OSError as error:
        raise VgpuError(f"cannot write {name} in {folder}: {error.strerror}. Set VGPU_CACHE_DIR.") from None


def main() -> int:
    import signal

    from vgpu import settings
    from vgpu.machine.machine import machine_for

    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    name, *words = sys.argv[1:]
    with contextlib.suppress(KeyboardInterrupt):
        try:
            return importlib.import_module(TOOLS[name].module).main(machine_for(settings.from_environment()), words)
        except VgpuError as error:
            print(f"{name}: {error}", file=sys.stderr)
            return 2
    return 128 + signal.SIGINT
