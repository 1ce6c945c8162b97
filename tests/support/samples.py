"""NVIDIA's CUDA samples, from Debian: which of them count, and how each is built and run.

`python -m support.samples [PATTERN ...]`, in tests/, runs them and prints a line for each.
"""

import argparse
import fnmatch
import re
import resource
import shutil
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from support import debian, short_samples
from support.programs import BUILDS, complaints, run
from support.toolkits import older_nvcc
from vgpu.shim.locate import shim_folder
from vgpu.toolkit import nvcc_command

TIME_LIMIT_SECONDS = 300
WAIVED = 2
OWN_LIBRARIES = {"cuda", "cudadevrt", "cudart_static", "dl", "gomp", "omp", "pthread", "rt"}
# Not programs of their own: one needs MPI, and the other is a library that is preloaded into another.
NOT_PROGRAMS = {"simpleMPI", "cuHook"}
NEED_TWO_GPUS = ("P2P", "p2p", "MultiGPU", "MultiDevice", "IPC", "topology")
FAILURE = re.compile(r"\bFAIL(ED|URE)?\b|[Tt]est failed|ERROR!|[Mm]ismatch at")


class Sample(NamedTuple):
    folder: Path
    short: bool = False

    @property
    def name(self):
        return self.folder.name

    @property
    def makefile(self):
        return (self.folder / "Makefile").read_text()

    @property
    def libraries(self):
        lines = re.findall(r"(?m)^\s*LIBRARIES\s*\+?=(.*)$", self.makefile)
        return set(re.findall(r" -l(\w+)", " ".join(lines)))

    @property
    def work_folder(self):
        return BUILDS / ("short-samples" if self.short else "samples") / self.name


def root():
    package = debian.unpacked("samples", {"nvidia-cuda-samples": ["*"]})
    return package / "usr/share/doc/nvidia-cuda-toolkit/examples"


def samples(short=False):
    """Those that need no display and no vendor library."""
    found = [Sample(makefile.parent) for makefile in sorted(root().glob("Samples/*/*/Makefile"))]
    plain = [sample for sample in found if sample.libraries <= OWN_LIBRARIES and "D3D" not in sample.name]
    programs = [sample for sample in plain if sample.name not in NOT_PROGRAMS]
    return [sample._replace(short=short and sample.name in short_samples.CONSTANTS) for sample in programs]


def _compile(sample, nvcc):
    folder, makefile, common = sample.work_folder, sample.makefile, root() / "Common"
    nvcc = [*nvcc, "-w", "-O2", "-lineinfo", "-std=c++17", "-arch=compute_90", "-I.", "-Iinc", f"-I{common}"]
    sources = [path for pattern in ("*.cu", "*.cpp", "*.c", "src/*.c*") for path in folder.glob(pattern)]
    sources = [path for path in sources if f"{path.stem}.o" in makefile or f"{path.name}.o" in makefile]
    sources += [
        path for path in common.glob("*.cpp") if f"{path.stem}.o" in makefile and not (folder / path.name).exists()
    ]
    commands = []
    for form, output, kernel in (
        ("-fatbin", r"FATBIN_FILE := (\S+)", r"\$\(FATBIN_FILE\): *(\S+)"),
        ("-ptx", r"PTX_FILE := (\S+)", r"\$\(PTX_FILE\): *(\S+)"),
    ):
        if named := re.search(output, makefile):
            name = named[1].replace("${TARGET_SIZE}", "64")
            commands.append([*nvcc, form, re.search(kernel, makefile)[1], "-o", name])
    flags = [f"-l{name}" for name in sample.libraries & {"cuda", "cudadevrt"}]
    flags += ["-rdc=true", "-arch=sm_90"] if "-dc " in makefile else []
    flags += ["-Xcompiler", "-fopenmp"] if "openmp" in makefile else []
    commands.append([*nvcc, *map(str, sources), *flags, f"-L{shim_folder()}", "-o", sample.name])
    for command in commands:
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if result.returncode:
            return next((line for line in result.stderr.splitlines() if "error" in line), result.stderr)
    return None


def build_error(sample):
    """Builds it if need be, and returns the compiler's first complaint, if any.

    The samples date from CUDA 11.8. Those that use what CUDA 13 removed are built with an older toolkit.
    """
    folder = sample.work_folder
    if not (folder / sample.name).exists() and not (folder / "error.txt").exists():
        shutil.copytree(sample.folder, folder, dirs_exist_ok=True, ignore_dangling_symlinks=True)
        if sample.short:
            short_samples.shorten(folder, sample.name)
        for version in ("13", "12.9", "11.8"):
            (folder / "toolkit.txt").write_text(version)
            if not (error := _compile(sample, nvcc_command() if version == "13" else older_nvcc(version))):
                break
        else:
            (folder / "error.txt").write_text(error)
    return (folder / "error.txt").read_text().strip() if (folder / "error.txt").exists() else None


def failure(sample, *options, seconds=TIME_LIMIT_SECONDS):
    """Why the sample did not pass its own check, or None."""
    count = 2 if any(word in sample.name for word in NEED_TWO_GPUS) else 1
    command = ["--count", count, *options, f"./{sample.name}"]
    try:
        result = run(*command, cwd=sample.work_folder, timeout=seconds, stdin=subprocess.DEVNULL)
    except subprocess.TimeoutExpired as late:
        output, errors = ((text or b"").decode(errors="replace") for text in (late.stdout, late.stderr))
        result = subprocess.CompletedProcess(command, None, output, errors)
    (sample.work_folder / "output.txt").write_text(result.stdout[-100_000:] + result.stderr[-100_000:])
    ours = [line for line in complaints(result).splitlines() if line.startswith("vgpu:")]
    if result.returncode is None:
        return f"took over {seconds} s" + (f", after {ours[0][:300]}" if ours else "")
    if result.returncode or ours or FAILURE.search(result.stdout):
        lines = ours or (result.stdout + result.stderr).strip().splitlines()[-1:] or [""]
        return f"{'waived' if result.returncode == WAIVED else f'exit {result.returncode}'}: {lines[0][:300]}"
    return None


def _processor_seconds():
    """Of all the runs that have ended, with their device processes."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--build-only", action="store_true")
    parser.add_argument("--short", action="store_true", help="make the benchmarks among them smaller")
    parser.add_argument("--check", help="passed on to `vgpu run`")
    parser.add_argument("--seconds", type=int, default=TIME_LIMIT_SECONDS, help="the limit for each")
    arguments = parser.parse_args()
    built = passed = 0
    for sample in samples(arguments.short):
        if any(fnmatch.fnmatch(sample.name, pattern) for pattern in arguments.patterns):
            if error := build_error(sample):
                print(f"{sample.name}: does not build: {error[:200]}", flush=True)
                continue
            built += 1
            if not arguments.build_only:
                began, used = time.monotonic(), _processor_seconds()
                reason = failure(
                    sample, *(["--check", arguments.check] if arguments.check else []), seconds=arguments.seconds
                )
                passed += not reason
                cost = f"{time.monotonic() - began:.0f} s, {_processor_seconds() - used:.0f} s of CPU"
                toolkit = (sample.work_folder / "toolkit.txt").read_text()
                print(f"{sample.name}: {reason or 'ok'} (CUDA {toolkit}, {cost})", flush=True)
    print(f"{built} build" + ("" if arguments.build_only else f", {passed} pass"))


if __name__ == "__main__":
    main()
