"""hipconfig: where the HIP toolchain is, and its version."""

import argparse
import os
import shutil

from vgpu import hip_toolchain
from vgpu.machine.machine import Machine
from vgpu.paths import path_without_tools
from vgpu.shell.tools import tools_folder


def main(machine: Machine, words: list[str]) -> int:
    own = shutil.which("hipconfig", path=path_without_tools(os.environ.get("PATH", os.defpath)))
    if own and not hip_toolchain.is_installed():  # it goes with the hipcc that the shell then uses
        os.execve(own, [own, *words], {**os.environ, "HIP_PLATFORM": "amd"})
    version = hip_toolchain.version()
    home = os.path.dirname(tools_folder(machine.profile.vendor, shell=True))
    answers = {
        ("--version", "-v"): ("HIP version", str(version)),
        ("--path", "-p"): ("HIP_PATH", home),
        ("--rocmpath", "-R"): ("ROCM_PATH", home),
        ("--compiler", "-c"): ("HIP_COMPILER", "clang"),
        ("--platform", "-P"): ("HIP_PLATFORM", "amd"),
        ("--runtime", "-r"): ("HIP_RUNTIME", "rocclr"),
        ("--cpp_config", "-C"): ("CPP_CONFIG", f" -D__HIP_PLATFORM_AMD__= -I{home}/include"),
        ("--hipclangpath", "-l"): ("HIP_CLANG_PATH", f"{home}/llvm/bin"),
    }
    parser = argparse.ArgumentParser(prog="hipconfig", description=__doc__)
    for flags, (title, value) in answers.items():
        parser.add_argument(*flags, dest="asked", action="append_const", const=value, help=title)
    parser.add_argument("--full", "-f", action="store_true", help="all of these, with their names")
    parser.add_argument("--newline", "-n", action="store_true", help="end the answer with a newline")
    arguments = parser.parse_args(words)
    if arguments.full or not arguments.asked:
        print("\n".join(f"{title}: {value}" for title, value in answers.values()))
    else:
        print("\n".join(arguments.asked), end="\n" if arguments.newline else "")  # CMake keeps a newline in a path
    return 0
