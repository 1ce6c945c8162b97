"""Two warps load the same 32 words, and the first overwrites them. Can what the second read reach memory?"""

import sys

from support.findings import FINDING_EXIT, checked

# Each kernel stores its sum under %first, and again where %rest is 0. That comes from one of two paths.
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


def test_a_stores_guard_that_is_computed_on_two_paths():
    ptx = ".version 8.0\n.target sm_80\n.address_size 64\n"
    ptx += "".join(KERNEL.format(name, *paths) for name, paths in PATHS.items())
    result, findings = checked("--check", "all", sys.executable, "-c", SCRIPT, ptx, *PATHS)
    assert result.returncode == FINDING_EXIT, result.stderr
    found = {(each["kind"], each["kernel"]) for each in findings}
    assert found == {("global-race", name) for name in PATHS if name.startswith("racy")}
