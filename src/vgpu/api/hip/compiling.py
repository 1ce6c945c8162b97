"""hipRTC: compiling device code while the program runs, with the compiler of `vgpu hipcc`."""

from __future__ import annotations

import enum
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Annotated

from vgpu import hip_toolchain
from vgpu.device.status import LibraryError, Status, require
from vgpu.errors import Unsupported, VgpuError
from vgpu.server.handles import Handles
from vgpu.server.library import Library
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref, Size, Text, handle


class Result(enum.IntEnum):
    OUT_OF_MEMORY = 1
    PROGRAM_CREATION_FAILURE = 2
    INVALID_INPUT = 3
    INVALID_PROGRAM = 4
    INVALID_OPTION = 5
    COMPILATION = 6
    BUILTIN_OPERATION_FAILURE = 7
    NO_NAME_EXPRESSIONS_AFTER_COMPILATION = 8
    NO_LOWERED_NAMES_BEFORE_COMPILATION = 9
    NAME_EXPRESSION_NOT_VALID = 10
    INTERNAL_ERROR = 11
    LINKING = 100


_RESULTS = {Status.INVALID_VALUE: Result.INVALID_INPUT, Status.INVALID_HANDLE: Result.INVALID_PROGRAM}
_VERSION = 9, 0  # in every release of ROCm
_WITHOUT_EFFECT = ("-hip-pch",)
_ANCHOR = "__vgpu_name_"  # of the variables that point to what the name expressions name

hiprtc = Library(
    "hipRTC",
    {major: f"libhiprtc.so.{major}" for major in (7, 6, 5)},
    status=lambda status: _RESULTS.get(status, Result.INTERNAL_ERROR),
    names="hiprtc_names.txt",
    vendor="amd",
    preload=False,
)


class Program:
    def __init__(self, source: bytes, name: str, headers: dict[str, bytes]) -> None:
        self.source, self.name, self.headers = source, name, headers
        self.expressions: list[str] = []
        self.lowered: dict[str, str] = {}
        self.code = self.log = b""

    def compile(self, options: list[str], folder: Path, cwd: str) -> bool:
        """The source and the headers go in `folder`. Relative paths in the options start at `cwd`."""
        source, output = folder / "source.hip", folder / "output"
        source.write_bytes(self._text())
        # It is deep enough for names such as ../common.h to stay inside.
        include = folder.joinpath(*["include"] * (1 + max((name.count("..") for name in self.headers), default=0)))
        for name, text in self.headers.items():
            path = Path(os.path.normpath(include / name))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text)
        include.mkdir(parents=True, exist_ok=True)
        words = ["-std=c++17", "-include", "hip/hip_runtime.h", f"-I{include}", *options, str(source), f"-o{output}"]
        self.code = b""
        if self.expressions:
            if not self._run([*words, "--offload-device-only", "-S", "-emit-llvm", "-O0"], cwd):
                return False
            found = dict(re.findall(rf'^@{_ANCHOR}(\d+) = [^@]*@"?([\w.$]+)', output.read_text(), re.MULTILINE))
            self.lowered = {self.expressions[int(index)]: symbol for index, symbol in found.items()}
        if self._run([*words, "--genco", "--no-gpu-bundle-output"], cwd):
            self.code = output.read_bytes()
        return bool(self.code)

    def _text(self) -> bytes:
        """Taking an address makes the compiler instantiate a template, and spell its symbol."""
        name = re.sub(r'["\\\n]', "_", self.name)
        anchors = (
            f'extern "C" {{ __attribute__((used)) __device__ const void* {_ANCHOR}{index} = '
            f"(const void*)&{expression.strip().removeprefix('&')}; }}\n"
            for index, expression in enumerate(self.expressions)
        )
        return os.fsencode(f'#line 1 "{name}"\n') + self.source + os.fsencode("\n" + "".join(anchors))

    def _run(self, words: list[str], cwd: str) -> bool:
        try:
            command = hip_toolchain.any_command(words, "")
        except VgpuError as error:
            raise Unsupported(str(error)) from None
        environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        result = subprocess.run(command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
        self.log = result.stderr
        return not result.returncode


_programs: Handles[Program] = Handles("program")
ProgramHandle = Annotated[Program, handle(_programs.find)]


def _strings(thread: Thread, array: Ref[int], count: int) -> list[bytes]:
    require(count == 0 or (count > 0 and array), "a list of strings is null, or its length is negative")
    return [thread.client.read_string(address) for address in array.get_many(count)] if count else []


@hiprtc.entry
def hiprtcVersion(thread: Thread, major: Out[Int], minor: Out[Int]) -> None:
    major.set(_VERSION[0])
    minor.set(_VERSION[1])


@hiprtc.entry
def hiprtcGetErrorString(thread: Thread, result: Int) -> Text:
    names = {0: "HIPRTC_SUCCESS"} | {each: f"HIPRTC_ERROR_{each.name}" for each in Result}
    return names.get(result, "Invalid HIPRTC error code")


@hiprtc.entry
def hiprtcCreateProgram(
    thread: Thread, created: Out[Pointer], source: Pointer, name: Text, count: Int, texts: Ref[Pointer],
    names: Ref[Pointer],
) -> None:  # fmt: skip
    require(source, "the source is null")
    headers = dict(zip(map(os.fsdecode, _strings(thread, names, count)), _strings(thread, texts, count), strict=True))
    require(all(headers), "a header's name is empty")
    if any(map(os.path.isabs, headers)):
        raise Unsupported("a header whose name is an absolute path is not supported.")
    created.set(_programs.add(thread, Program(thread.client.read_string(source), name or "default_program", headers)))


@hiprtc.entry
def hiprtcDestroyProgram(thread: Thread, program: Out[Pointer]) -> None:
    _programs.remove(thread, program.get())


@hiprtc.entry
def hiprtcAddNameExpression(thread: Thread, program: ProgramHandle, expression: Text) -> None:
    require(expression, "the expression is null or empty")
    if program.code:
        raise LibraryError(Result.NO_NAME_EXPRESSIONS_AFTER_COMPILATION, "the program has been compiled")
    program.expressions.append(expression or "")


@hiprtc.entry
def hiprtcCompileProgram(thread: Thread, program: ProgramHandle, count: Int, given: Ref[Pointer]) -> None:
    options = [os.fsdecode(each) for each in _strings(thread, given, count)]
    options = [re.sub("^--gpu-architecture=", "--offload-arch=", each) for each in options]
    options = [each for each in options if each and each not in _WITHOUT_EFFECT]
    if "-fgpu-rdc" in options:
        raise Unsupported("compiling to bitcode, with -fgpu-rdc, is not supported.")
    if hip_toolchain.needs_target(options):
        options = hip_toolchain.with_target(options, thread.system.profile.target)
    with tempfile.TemporaryDirectory(prefix="vgpu-hiprtc-") as folder:
        if not program.compile(options, Path(folder), f"/proc/{thread.client.pid}/cwd"):
            raise LibraryError(Result.COMPILATION, "the compiler failed, and the log says why")


@hiprtc.entry
def hiprtcGetLoweredName(thread: Thread, program: ProgramHandle, expression: Text, name: Out[Pointer]) -> None:
    if not program.code:
        raise LibraryError(Result.NO_LOWERED_NAMES_BEFORE_COMPILATION, "the program has not been compiled")
    if expression not in program.lowered:
        raise LibraryError(Result.NAME_EXPRESSION_NOT_VALID, f"{expression} was not added")
    name.set(thread.client.intern(program.lowered[expression]))


@hiprtc.entry
def hiprtcGetCodeSize(thread: Thread, program: ProgramHandle, size: Out[Size]) -> None:
    size.set(len(program.code))


@hiprtc.entry
def hiprtcGetCode(thread: Thread, program: ProgramHandle, code: Pointer) -> None:
    require(code, "the pointer for the code is null")
    thread.client.write(code, program.code)


@hiprtc.entry
def hiprtcGetProgramLogSize(thread: Thread, program: ProgramHandle, size: Out[Size]) -> None:
    """Unlike NVRTC's, the log has no 0 at its end, so an empty one has no size."""
    size.set(len(program.log))


@hiprtc.entry
def hiprtcGetProgramLog(thread: Thread, program: ProgramHandle, log: Pointer) -> None:
    require(log, "the pointer for the log is null")
    thread.client.write(log, program.log)
