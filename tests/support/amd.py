"""Runs a few lines of AMD assembly on the engine.

The encoding of each line is kept in amdgpu/encodings.txt, so that the tests need no assembler. A line that is not
there yet is added, if `vgpu hipcc --install` has been run.
"""

import functools
import re
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np

from support.kernels import run_kernel
from vgpu import hip_toolchain
from vgpu.amdgpu.bundle import Bundle, reader_of
from vgpu.amdgpu.code_object import Argument, CodeObject, KernelInfo, Section
from vgpu.amdgpu.image import Image
from vgpu.amdgpu.isa import isa_of
from vgpu.amdgpu.module import AmdModule

ENCODINGS = Path(__file__).parent.parent / "amdgpu/encodings.txt"
KERNELS = ENCODINGS.with_name("kernels.co")
WAVE_SIZES = {"gfx90a": 64, "gfx942": 64, "gfx1030": 32, "gfx1100": 32, "gfx950": 64, "gfx1201": 32}
NEWER = ("gfx950", "gfx1201")  # their kernels are in a file of their own
REGISTERS = 8  # v1 and the following ones are loaded before the lines run, and stored after
WIDE_REGISTERS = 48
# The number formats of CDNA4 and RDNA4, with their widths.
FORMATS = {
    "f32": (np.float32, 32), "f16": (np.float16, 16), "bf16": (ml_dtypes.bfloat16, 16),
    "fp8": (ml_dtypes.float8_e4m3fn, 8), "bf8": (ml_dtypes.float8_e5m2, 8), "fp6": (ml_dtypes.float6_e2m3fn, 6),
    "bf6": (ml_dtypes.float6_e3m2fn, 6), "fp4": (ml_dtypes.float4_e2m1fn, 4),
    "i32": (np.int32, 32), "i8": (np.int8, 8), "iu8": (np.int8, 8), "iu4": (ml_dtypes.int4, 4),
}  # fmt: skip
KERNARG_POINTER, KEEP_SUBNORMALS = 1 << 3, 0xF0 << 12


def llvm_encoding(target, line):
    command = [hip_toolchain.tool("llvm-mc"), "-triple=amdgcn-amd-amdhsa", f"-mcpu={target}", "-show-encoding"]
    command += ["-mattr=+real-true16"] if re.search(r"v\d+\.[lh]", line) else []
    result = subprocess.run(command, input=line, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return "".join(re.findall(r"0x(..)", result.stdout.partition("encoding:")[2]))


@functools.cache
def recorded():
    rows = (line.split(maxsplit=2) for line in ENCODINGS.read_text().splitlines())
    return {(target, line): code for target, code, line in rows}


def assemble(target, text):
    lines = [line.strip() for line in re.split("[;\n]", text) if line.strip()]
    for line in lines:
        if (target, line) not in recorded():
            assert hip_toolchain.is_installed(), f"assembling '{line}' needs `vgpu hipcc --install`"
            recorded()[target, line] = llvm_encoding(target, line)
            ENCODINGS.write_text("".join(f"{t} {code} {each}\n" for (t, each), code in sorted(recorded().items())))
    return bytes.fromhex("".join(recorded()[target, line] for line in lines))


class Snippet(AmdModule):
    """A kernel named k, whose one argument is a pointer. The pointer to its arguments is in s[0:1]."""

    def __init__(self, target, code, wave_size=None):
        self.code = CodeObject.__new__(CodeObject)
        arguments = (Argument("global_buffer", 0, 8),)
        settings = KEEP_SUBNORMALS, 2 << 1, KERNARG_POINTER, 0
        kernel = KernelInfo("k", 0, 1024, 64, *settings, arguments, 8, wave_size or WAVE_SIZES[target], 1024, 64, False)
        vars(self.code).update(data=target.encode() + code, functions={}, pointers={}, sections=[], has_lines=False)
        self.code.text, self.code.kernels = Section(".text", 0, len(code), code, False), {"k": kernel}
        self.isa, self.image = isa_of(target), Image(self.code)


def run_lines(target, text, inputs, **options):
    """`inputs` are the first registers from v1 on. Gives v1 to v8, a row each. s[2:3] points at them in memory."""
    size = WAVE_SIZES[target]
    memory = np.zeros((REGISTERS, 64), np.uint32)
    memory[: len(inputs), :size] = inputs
    word, pair = ("b32", "b64") if isa_of(target).generation >= 11 else ("dword", "dwordx2")
    lines = [f"s_load_{pair} s[2:3], s[0:1], 0", "v_lshlrev_b32 v15, 2, v0"]
    lines += [f"global_load_{word} v{n + 1}, v15, s[2:3] offset:{256 * n}" for n in range(REGISTERS)]
    lines += [text, "s_mov_b64 exec, -1" if size == 64 else "s_mov_b32 exec_lo, -1"]
    lines += [f"global_store_{word} v15, v{n + 1}, s[2:3] offset:{256 * n}" for n in range(REGISTERS)]
    run_kernel(Snippet(target, assemble(target, ";".join([*lines, "s_endpgm"]))), memory, block=size, **options)
    return memory[:, :size]


def run_on_rows(target, text, rows, **options):
    """For wide operands. `rows` has one for each lane, with the words of v16 to v63. Gives them as they are after."""
    memory = np.array(rows, np.uint32, order="C")
    pair, quad = ("b64", "b128") if isa_of(target).generation >= 11 else ("dwordx2", "dwordx4")
    places = [(f"v[{16 + n}:{19 + n}]", f"s[2:3] offset:{4 * n}") for n in range(0, WIDE_REGISTERS, 4)]
    lines = [f"s_load_{pair} s[2:3], s[0:1], 0", f"v_mul_u32_u24 v15, {4 * WIDE_REGISTERS}, v0"]
    lines += [*(f"global_load_{quad} {registers}, v15, {place}" for registers, place in places), text]
    lines += [f"global_store_{quad} v15, {registers}, {place}" for registers, place in places]
    code = assemble(target, ";".join([*lines, "s_endpgm"]))
    run_kernel(Snippet(target, code, len(memory)), memory, block=len(memory), **{"tier": 1, **options})
    return memory


def packed_rows(codes, bits):
    """Each row's codes side by side, as words."""
    spread = np.asarray(codes).astype(np.uint64)[..., None] >> np.arange(bits, dtype=np.uint64) & 1
    spread = spread.reshape(len(spread), -1).astype(np.uint8)
    return np.packbits(np.pad(spread, ((0, 0), (0, -spread.shape[1] % 32))), 1, "little").view(np.uint32)


def words_of(values, kind):
    """Each row's values in a format, rounded to nearest."""
    dtype, bits = FORMATS[kind]
    stored = np.ascontiguousarray(values).astype(dtype)
    return packed_rows(stored.view(f"u{stored.itemsize}"), bits)


def marked_lines(mark):
    lines = (KERNELS.parent / "kernels.hip").read_text().splitlines()
    return [number for number, line in enumerate(lines, 1) if line.endswith(f"// {mark}")]


@functools.cache
def compiled(target, name=None):
    """The kernels of amdgpu/kernels.hip."""
    path = KERNELS.with_name(name or ("newer.co" if target in NEWER else "kernels.co"))
    return AmdModule(Bundle(reader_of(path.read_bytes())).code_for(target))
