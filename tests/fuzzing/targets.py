"""Each target takes any bytes. It says whether they were accepted; any error not written for users is a fault."""

import functools
import struct
from pathlib import Path

import lz4.block
import zstandard
from support.amd import KERNELS

from vgpu.amdgpu.bundle import Bundle, reader_of
from vgpu.amdgpu.module import AmdModule
from vgpu.api.cuda import images
from vgpu.compiler.pipeline import build_program
from vgpu.errors import VgpuError
from vgpu.ir.module import Target
from vgpu.ptx import choice, cubin, fatbin
from vgpu.ptx.module import PtxModule

HERE = Path(__file__).parent
PTX = (HERE / "seed.ptx").read_bytes()


def compile_module(module):
    assert all(variable.size >= len(variable.initial) for variable in module.variables)
    for name in list(module.kernel_names)[:2]:
        module.signature(name)
        build_program(module.lower(name, Target(90, (64, 1, 1), True)))


def target(function):
    @functools.wraps(function)
    def accepts(data):
        try:
            function(data)
        except VgpuError:
            return False
        return True

    return accepts


@target
def ptx(data):
    compile_module(PtxModule([data.decode(errors="replace")]))


@target
def container(data):
    entries = images.entries_of(data)
    fatbin.describe(entries)
    if machine_code := choice.choose(entries, choice.Request(90)).cubin:
        cubin.usage(machine_code.unpacked())


@target
def code_object(data):
    bundle = Bundle(reader_of(data))
    for name in bundle.targets[:1]:
        if code := bundle.code_for(name.partition(":")[0]):
            compile_module(AmdModule(code))


def messages(data):
    from fuzzing.calls import replay

    replay(data)


def fatbin_of(payload, size, flags=0, kind=fatbin.PTX):
    entry = struct.pack("<H2xIQI8xI8xQ8xQ", kind, 64, len(payload), len(payload) if flags else 0, 90, flags, size)
    return fatbin.HEADER.pack(fatbin.MAGIC, 1, 16, len(entry) + len(payload)) + entry + payload


def seeds(name):
    if name == "container":
        image = cubin.holding_ptx([PTX.decode()], 90)
        return [
            fatbin_of(PTX, 0),
            fatbin_of(zstandard.compress(PTX), len(PTX), 0x8000),
            fatbin_of(lz4.block.compress(PTX, store_size=False), len(PTX), 0x2000),
            fatbin_of(image, 0, kind=fatbin.CUBIN),
            image,
        ]
    if name == "code_object":
        bundle = Bundle(reader_of(KERNELS.read_bytes()))
        return [KERNELS.read_bytes(), *(bundle.code_for(name.partition(":")[0]) for name in bundle.targets)]
    return [PTX] if name == "ptx" else [bytes(range(256)), bytes(range(0, 256, 7)) * 9]


TARGETS = {each.__name__: each for each in (ptx, container, code_object, messages)}
