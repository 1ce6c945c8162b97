"""Code built for link-time optimisation. Its format is NVIDIA's own, so their nvJitLink turns it into PTX."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence

from vgpu.ptx import fatbin
from vgpu.ptx.choice import NoCodeForDevice
from vgpu.toolkit import find_library

_ANY_INPUT = 10
_WAY_OUT = "build it with PTX too: give nvcc `-arch=sm_{0} -dlto`, or `code=[compute_{0},lto_{0}]` in each -gencode"


def with_ptx(parts: Sequence[bytes], capability: int) -> list[bytes]:
    """The fatbins that were linked into one program, with PTX text in place of those that only have LTO code."""
    fitting: dict[bytes, int] = {}  # the newest LTO code that the GPU can run, for each part that has some
    lacks_ptx = False
    for part in parts:
        offered = {(entry.kind, entry.architecture) for entry in fatbin.entries(part)}
        if usable := [number for kind, number in offered if kind == fatbin.LTO and number <= capability]:
            fitting[part] = max(usable)
            lacks_ptx |= (fatbin.PTX, max(usable)) not in offered
    if not lacks_ptx:
        return list(parts)
    architecture = max(fitting.values())
    try:
        text = _linked_ptx(list(fitting), architecture)
    except NoCodeForDevice as error:
        raise NoCodeForDevice(
            f"the program has LTO code for sm_{architecture} and no PTX, which is what vgpu runs. {error}, or "
            f"{_WAY_OUT.format(architecture)}."
        ) from None
    return [text, *(part for part in parts if part not in fitting)]


def linked_with_source(code: bytes, source: str, architecture: int, beside: str) -> str:
    """The PTX of some LTO code and of CUDA text that calls it. NVIDIA's libraries are looked for `beside` a file."""
    return _linked_ptx([code, _compiled(source, architecture, beside)], architecture, beside).decode()


def _compiled(source: str, architecture: int, beside: str) -> bytes:
    path = find_library("libnvrtc.so.*", beside)
    if not path:
        raise NoCodeForDevice("Calling LTO code needs NVRTC: `pip install nvidia-cuda-nvrtc` beside vgpu")
    if builtins := find_library("libnvrtc-builtins.so.*", path):
        ctypes.CDLL(builtins)  # NVRTC asks for it by name, and its folder is not on the library path
    library, program, size = ctypes.CDLL(path), ctypes.c_void_p(), ctypes.c_size_t()
    options = [b"-dlto", b"-rdc=true", b"-arch=compute_%d" % architecture]
    library.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"vgpu.cu", 0, None, None)
    try:
        if status := library.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options)):
            raise NoCodeForDevice(f"{path} could not compile a call of it for sm_{architecture} (status {status})")
        library.nvrtcGetLTOIRSize(program, ctypes.byref(size))
        code = ctypes.create_string_buffer(size.value)
        library.nvrtcGetLTOIR(program, code)
        return code.raw
    finally:
        library.nvrtcDestroyProgram(ctypes.byref(program))


def _linked_ptx(fatbins: Sequence[bytes], architecture: int, beside: str = "") -> bytes:
    path = find_library("libnvJitLink.so.*", beside)
    if not path:
        raise NoCodeForDevice("NVIDIA's nvJitLink can make PTX of it: `pip install nvidia-nvjitlink` beside vgpu")
    library, link = ctypes.CDLL(path), ctypes.c_void_p()

    def text(kind: str) -> bytes:
        size = ctypes.c_size_t()
        library[f"nvJitLinkGet{kind}Size"](link, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value + 1)
        library[f"nvJitLinkGet{kind}"](link, buffer)
        return buffer.value

    def check(status: int) -> None:
        if status:
            log = text("ErrorLog").decode(errors="replace").strip().partition("\n")[0] or f"status {status}"
            problem = f"{os.path.realpath(path)} could not make it ({log}). Use that of the program's CUDA version"
            raise NoCodeForDevice(problem)

    options = [b"-lto", b"-ptx", b"-lineinfo", b"-no-cache", b"-arch=sm_%d" % architecture]
    try:
        check(library.nvJitLinkCreate(ctypes.byref(link), len(options), (ctypes.c_char_p * len(options))(*options)))
        for data in fatbins:
            check(library.nvJitLinkAddData(link, _ANY_INPUT, data, ctypes.c_size_t(len(data)), b"program"))
        check(library.nvJitLinkComplete(link))
        return text("LinkedPtx")
    finally:
        library.nvJitLinkDestroy(ctypes.byref(link))
