"""Kernels of two warps, as Triton makes them when the second only repeats the first one's work."""

import sys

from support.findings import FINDING_EXIT, checked

# Both load the same 32 words, and the first overwrites them. The sums are also stored where %rest is 0.
PATHS = {
    "equal_formulas": ("and.b32 %rest, %t, 96;", "and.b32 %rest, %t, 96;"),
    "equal_in_two_steps": ("shr.u32 %rest, %t, 5; and.b32 %rest, %rest, 3;",) * 2,
    "racy_other_formula": ("and.b32 %rest, %t, 64;", "and.b32 %rest, %t, 96;"),
    "racy_constant": ("mov.u32 %rest, 0;", "and.b32 %rest, %t, 96;"),
    "racy_parameter": ("and.b32 %rest, %t, %n;",) * 2,
}
KERNEL = """.entry {}(.param .u64 x, .param .u32 n) {{
    .reg .u64 %x, %at; .reg .u32 %t, %n, %v, %lane, %rest; .reg .pred %p, %first;
    ld.param.u64 %x, [x]; ld.param.u32 %n, [n]; mov.u32 %t, %tid.x; mov.u32 %v, 0;
    setp.eq.u32 %p, %n, 0; @%p bra idle;
    and.b32 %lane, %t, 31; mad.wide.u32 %at, %lane, 4, %x; ld.global.u32 %v, [%at]; add.u32 %v, %v, 1;
    setp.lt.u32 %first, %t, 32; @%first st.global.u32 [%at], %v;
    {} bra done;
    idle: {}
    done: mad.wide.u32 %at, %t, 4, %x; setp.eq.u32 %p, %rest, 0; @%p st.global.u32 [%at + 128], %v; ret; }}
"""
# Every lane stores its warp's sum to one word. The first step is fused, so the lanes' sums differ in their last bits.
SUMS = {
    "known_block": (".reqntid 64", "%lane", "shr.u32 %word, %t, 6;"),
    "scattered": ("", "%lane", "mul.lo.u32 %word, %t, %n; shr.u32 %word, %word, 12;"),
    "racy_other_terms": (".reqntid 64", "%t", "shr.u32 %word, %t, 6;"),
}
STEP = "shfl.sync.bfly.b32 %other, %sum, {}, 31, -1; add.f32 %sum, %sum, %other;"
SUM = """.entry {}(.param .u64 x, .param .u32 n) {} {{
    .shared .u32 total; .reg .u32 %t, %n, %lane, %word, %at; .reg .f32 %v, %w, %sum, %other; .reg .pred %p;
    ld.param.u32 %n, [n]; mov.u32 %t, %tid.x; and.b32 %lane, %t, 31;
    cvt.rn.f32.u32 %v, {}; fma.rn.f32 %v, %v, 0.001003, 1.0; setp.lt.u32 %p, %lane, 16; neg.f32 %w, %v;
    selp.f32 %w, %v, %w, %p; mul.f32 %sum, %v, %w;
    shfl.sync.bfly.b32 %other, %sum, 16, 31, -1; fma.rn.f32 %sum, %v, %w, %other; {steps}
    {} mov.u32 %at, total; mad.lo.u32 %at, %word, 4, %at; st.shared.f32 [%at], %sum; ret; }}
"""
# The same in 16 bits, with a word for each warp. Subtracting, or leaving out a step, gives the lanes different values.
NARROW_SUMS = {
    "halves": ("f16", "add", (8, 4, 2, 1)),
    "bfloats": ("bf16", "add", (8, 4, 2, 1)),
    "racy_differences": ("bf16", "sub", (8, 4, 2, 1)),
    "racy_partial_sums": ("bf16", "add", (8, 4, 2)),
}
NARROW_SHUFFLE = "cvt.u32.u16 %word, %sum; shfl.sync.bfly.b32 %word, %word, {}, 31, -1; cvt.u16.u32 %other, %word;"
NARROW_SUM = """.entry {name}(.param .u64 x, .param .u32 n) .reqntid 64 {{
    .shared .b16 totals[2]; .reg .u32 %t, %word, %at; .reg .f32 %f; .reg .b16 %v, %w, %sum, %other; .reg .pred %p;
    mov.u32 %t, %tid.x; cvt.rn.f32.u32 %f, %t; fma.rn.f32 %f, %f, 0.0173, 1.0; cvt.rn.{type}.f32 %v, %f;
    and.b32 %word, %t, 16; setp.eq.u32 %p, %word, 0; neg.{type} %w, %v; selp.b16 %w, %v, %w, %p;
    mul.{type} %sum, %v, %w; {shuffle} fma.rn.{type} %sum, %v, %w, %other; {steps}
    shr.u32 %word, %t, 5; mov.u32 %at, totals; mad.lo.u32 %at, %word, 2, %at; st.shared.b16 [%at], %sum; ret; }}
"""
SCRIPT = """
import ctypes, sys
from ctypes import addressof, byref, c_uint32, c_uint64, c_void_p
cuda, context, module = ctypes.CDLL("libcuda.so.1"), c_void_p(), c_void_p()
assert not cuda.cuInit(0) and not cuda.cuDevicePrimaryCtxRetain(byref(context), 0) and not cuda.cuCtxSetCurrent(context)
assert not cuda.cuModuleLoadData(byref(module), sys.argv[1].encode())
for name in sys.argv[2:]:
    kernel, x, n = c_void_p(), c_uint64(), c_uint32(64)
    assert not cuda.cuModuleGetFunction(byref(kernel), module, name.encode()) and not cuda.cuMemAlloc_v2(byref(x), 512)
    assert not cuda.cuMemsetD8_v2(x, 0, 512)
    assert not cuda.cuLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, None, (c_void_p * 2)(addressof(x), addressof(n)), None)
    assert not cuda.cuCtxSynchronize() and not cuda.cuMemFree_v2(x)
"""


def narrow_sum(name, type, operation, distances):
    steps = "".join(f"{NARROW_SHUFFLE.format(each)} {operation}.{type} %sum, %sum, %other;" for each in distances)
    return NARROW_SUM.format(name=name, type=type, shuffle=NARROW_SHUFFLE.format(16), steps=steps)


def test_only_what_can_change_a_result_is_a_race():
    ptx = ".version 8.0\n.target sm_90\n.address_size 64\n"
    ptx += "".join(KERNEL.format(name, *paths) for name, paths in PATHS.items())
    steps = "".join(map(STEP.format, (8, 4, 2, 1)))
    ptx += "".join(SUM.format(name, *parts, steps=steps) for name, parts in SUMS.items())
    ptx += "".join(narrow_sum(name, *parts) for name, parts in NARROW_SUMS.items())
    kinds = dict.fromkeys(PATHS, "global-race") | dict.fromkeys(SUMS | NARROW_SUMS, "shared-race")
    result, findings = checked("--gpu", "nvidia/h100", "--check", "all", sys.executable, "-c", SCRIPT, ptx, *kinds)
    assert result.returncode == FINDING_EXIT, result.stderr
    found = {(each["kind"], each["kernel"]) for each in findings}
    assert found == {(kind, name) for name, kind in kinds.items() if name.startswith("racy")}
