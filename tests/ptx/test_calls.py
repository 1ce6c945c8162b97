"""Arguments, frames and pointers to functions, whether or not the callee is inlined."""

import numpy as np
import pytest
from support.kernels import TIERS, run_kernel
from support.ptx import HEADER, compute

from vgpu.engine.launch import KernelFault
from vgpu.ptx import lowering
from vgpu.runtime.codes import FaultKind

pytestmark = pytest.mark.parametrize("tier", TIERS)
LANES = range(32)


@pytest.fixture(params=["inlined", "called"])
def callee(request, monkeypatch):
    """Marks a function's text, so that the two ways do not share a place in the cache."""
    if request.param == "called":
        monkeypatch.setattr(lowering, "_LARGEST_INLINED", -1)
    return lambda text: f"{text} // {request.param}"


def test_a_structure_of_mixed_fields_crosses_both_ways(tier, callee):
    function = """.func (.param .align 8 .b8 out[16]) turn(.param .align 8 .b8 in[16]) {
        .reg .b32 a, b; .reg .b64 w;
        ld.param.s8 a, [in+1]; ld.param.u16 b, [in+2]; ld.param.b64 w, [in+8];
        st.param.b64 [out], w; st.param.v2.b32 [out+8], {a, b}; ret; }"""
    body = """{ .param .align 8 .b8 p[16]; .param .align 8 .b8 r[16];
        neg.s32 %r0, %t; st.param.b16 [p+2], %t; st.param.v2.b8 [p], {9, %r0};
        mul.wide.u32 %rd0, %t, 0x80000000; st.param.b64 [p+8], %rd0;
        call.uni (r), turn, (p); ld.param.v4.b32 {_, %r1, %r2, %r3}, [r]; }
        mad.lo.s32 %d, %r2, -100, %r1; mad.lo.s32 %d, %r3, 10000, %d;"""
    assert compute(body, callee(function), tier=tier) == [t // 2 + 10100 * t for t in LANES]


@pytest.mark.parametrize(
    "read", ["ld.local.u32 r, [p];", "ld.param.u32 r, [p];", "cvta.local.u64 p, p; ld.u32 r, [p];"]
)
def test_a_function_takes_the_address_of_its_parameter(tier, callee, read):
    function = f""".func (.reg .b32 r) pick(.param .align 4 .b8 pair[8], .reg .b32 index) {{
        .reg .b64 p; mov.u64 p, pair; mad.wide.u32 p, index, 4, p; {read} ret; }}"""
    body = """{ .param .align 4 .b8 p[8]; st.param.b32 [p], 70; st.param.b32 [p+4], %t;
        and.b32 %r0, %t, 1; call (%d), pick, (p, %r0); }"""
    assert compute(body, callee(function), tier=tier) == [t if t % 2 else 70 for t in LANES]


@pytest.mark.parametrize("read", ["ld.param.u32 r, [p];", "cvta.param.u64 p, p; ld.u32 r, [p];"])
def test_a_kernel_indexes_its_parameter(tier, read):
    text = f"""{HEADER}.entry k(.param .u64 out, .param .align 4 .b8 table[128]) {{
        .reg .b64 p, q; .reg .b32 r, t; mov.u32 t, %tid.x; mov.u64 p, table; mad.wide.u32 p, t, 4, p; {read}
        ld.param.u64 q, [out]; mad.wide.u32 q, t, 4, q; st.u32 [q], r; }}"""
    out, table = np.zeros(32, np.uint32), np.arange(32, dtype=np.uint32) * 3
    run_kernel(text, out, table.tobytes(), tier=tier)
    assert out.tolist() == table.tolist()


def test_frames_do_not_overlap_and_keep_their_alignment(tier, callee):
    function = """.func (.reg .b32 r) scribble() { .local .align 64 .b32 own[4];
        st.local.v4.b32 [own], {-1, -1, -1, -1}; mov.u32 r, own; and.b32 r, r, 63; ret; }"""
    body = """.local .b32 kept; st.local.b32 [kept], %t; call (%r0), scribble;
        ld.local.b32 %d, [kept]; add.u32 %d, %d, %r0;"""
    assert compute(body, callee(function), tier=tier) == list(LANES)


def test_exit_in_a_function_ends_the_thread(tier, callee):
    function = ".func leave(.reg .b32 t) { .reg .pred p; setp.lt.u32 p, t, 5; @p exit; }"
    assert compute("call leave, (%t); mov.b32 %d, 99;", callee(function), tier=tier) == [*range(5), *[99] * 27]


TWO_FUNCTIONS = """.func (.reg .b32 r) twice(.reg .b32 x) { add.u32 r, x, x; ret; }
    .func (.reg .b32 r) square(.reg .b32 x) { mul.lo.u32 r, x, x; ret; }
    .func (.reg .b32 r) again(.reg .b32 x); .alias again, square;
    .global .u64 table[2] = {twice, again};"""
FROM_TABLE = "and.b32 %r0, %t, 1; mov.u64 %rd0, table; mad.wide.u32 %rd0, %r0, 8, %rd0; ld.global.u64 %rd0, [%rd0];"


@pytest.mark.parametrize(
    "call",
    [
        "shape: .callprototype (.reg .b32 _) _ (.reg .b32 _); call (%d), %rd0, (%t), shape;",
        "some: .calltargets twice, square; call (%d), %rd0, (%t), some;",
        "call (%d), %rd0, (%t), table;",
    ],
)
def test_indirect_call(tier, call):
    assert compute(FROM_TABLE + call, TWO_FUNCTIONS, tier=tier) == [t * t if t % 2 else 2 * t for t in LANES]


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        (f"{FROM_TABLE} add.u64 %rd0, %rd0, 8; call (%d), %rd0, (%t), table;", "names no function"),
        (f"{FROM_TABLE} other: .callprototype _ (); call %rd0, other;", "names no function"),
        ("arms: .branchtargets one, one; brx.idx %t, arms; one:", "past its list"),
    ],
)
def test_wild_control_flow_is_a_fault(tier, body, detail):
    with pytest.raises(KernelFault, match=detail) as caught:
        compute(body, TWO_FUNCTIONS, tier=tier)
    assert caught.value.kind is FaultKind.ILLEGAL


def test_alloca_past_our_limit_is_work_that_was_not_done(tier):
    with pytest.raises(KernelFault, match="alloca passed") as caught:
        compute("alloca.u64 %rd0, 0x100000000;", tier=tier)
    assert caught.value.kind is FaultKind.UNSUPPORTED


def test_alloca_gives_separate_memory_until_the_stack_is_restored(tier):
    body = """mad.wide.u32 %rd0, %t, 4, 4; alloca.u64 %rd1, %rd0, 4; st.local.b32 [%rd1], %t; mov.b32 %r0, 0;
        again: stacksave.u64 %rd3; alloca.u64 %rd2, 4000, 32; st.local.b32 [%rd2], 1000; stackrestore.u64 %rd3;
        add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 50; @%p0 bra again;
        ld.local.b32 %d, [%rd1]; cvt.u32.u64 %r1, %rd2; and.b32 %r1, %r1, 31; add.u32 %d, %d, %r1;"""
    assert compute(body, tier=tier) == list(LANES)


def test_a_function_with_no_body_is_a_service(tier):
    body = """{ .param .b32 small; .param .align 4 .b8 shape[12]; .param .b64 answer;
        st.param.b32 [small], %t; st.param.v2.b32 [shape], {1, 2}; st.param.b32 [shape+8], 3;
        call (answer), serve, (small, shape); ld.param.b32 %d, [answer+4]; }"""

    def serve(call):
        assert call.arguments[1:] == (2 << 32 | 1, 3)
        return call.arguments[0] + 5 << 32

    assert compute(body, services={"serve": serve}, tier=tier) == [t + 5 for t in LANES]
