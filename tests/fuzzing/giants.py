"""Inputs that are small to write and huge to act on. `python -m fuzzing.giants` tries each, under caps."""

import resource
import sys
import time

import zstandard
from fuzzing.targets import compile_module, fatbin_of

from vgpu.api.cuda import images
from vgpu.errors import VgpuError
from vgpu.ptx import choice
from vgpu.ptx.module import PtxModule

HEAD = ".version 8.0\n.target sm_90\n.address_size 64\n"


def kernel(body, before=""):
    return f"{HEAD}{before}\n.entry k() {{\n.reg .b32 %r;\n.reg .pred %p;\nmov.u32 %r, %tid.x;\n{body}\n}}"


def nested_loops(depth):
    heads = "".join(f"L{level}: add.u32 %r, %r, 1;\n" for level in range(depth))
    return heads + "".join(f"setp.lt.u32 %p, %r, {level + 9}; @%p bra L{level};\n" for level in reversed(range(depth)))


def calls(depth, each):
    return ".func f0() { ret; }\n" + "".join(f".func f{n + 1}() {{ {f'call f{n};' * each} }}\n" for n in range(depth))


PTX = {
    "brackets in an expression": lambda: kernel("add.u32 %r, %r, " + "(" * 50_000 + "1" + ")" * 50_000 + ";"),
    "nested scopes": lambda: kernel("{" * 50_000 + "}" * 50_000),
    "nested initialiser": lambda: kernel("", ".global .u32 a[1] = " + "{" * 50_000 + "1" + "}" * 50_000 + ";"),
    "a huge shift": lambda: kernel("add.u32 %r, %r, 1 << 99999999999;"),
    "a long number": lambda: kernel("add.u32 %r, %r, " + "9" * 100_000 + ";"),
    "many registers": lambda: kernel(".reg .b32 %many<4000000000>;"),
    "a huge initialised array": lambda: kernel("", ".global .u8 a[2][999999999999] = {{1}, {1}};"),
    "a huge parameter": lambda: kernel(
        "{ .param .b8 p[999999999999]; call f, (p); }", ".func f(.param .b8 a[999999999999]) { ret; }"
    ),
    "huge local memory": lambda: kernel(".local .b8 a[999999999999]; st.local.u32 [a], %r;"),
    "huge shared memory": lambda: kernel(".shared .b8 a[99999999999999999999999]; st.shared.u32 [a], %r;"),
    "nested loops": lambda: kernel(nested_loops(1500)),
    "a deep chain of calls": lambda: kernel("call f1500;", calls(1500, 1)),
    "calls that double": lambda: kernel("call f60;", calls(60, 2)),
    "an open comment": lambda: kernel("/* " * 200_000),
}
FATBINS = {
    "zstd that claims 2 GiB": lambda: fatbin_of(zstandard.compress(b"x"), (1 << 31) - 1, 0x8000),
    "LZ4 that claims 2 GiB": lambda: fatbin_of(b"\x10x", (1 << 31) - 1, 0x2000),
    "zstd that holds more than it claims": lambda: fatbin_of(zstandard.compress(bytes(1 << 27)), 100, 0x8000),
}


def outcome(name):
    try:
        if name in PTX:
            compile_module(PtxModule([PTX[name]()]))
        else:
            choice.choose(images.entries_of(FATBINS[name]()), choice.Request(90))
    except VgpuError as error:
        return "refused" if len(str(error)) < 2000 else "refused at too great a length"
    except Exception as error:
        return type(error).__name__
    return "accepted"


if __name__ == "__main__":
    with open("/proc/self/statm") as sizes:
        cap = int(sizes.read().split()[0]) * resource.getpagesize() + (1 << 30)
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    for name in sys.argv[1:] or (*PTX, *FATBINS):
        resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 20, resource.RLIM_INFINITY))
        print(f"{name}: {outcome(name)}", flush=True)
