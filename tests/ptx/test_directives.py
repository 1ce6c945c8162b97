"""Kernels' directives, and the compiler's options that stand for them."""

import numpy as np
import pytest
from support.kernels import run_kernel
from support.ptx import HEADER

from vgpu.errors import InvalidCode
from vgpu.ptx.limits import Limits, with_limits
from vgpu.ptx.module import PtxModule


def text_with(directives):
    return f"{HEADER}.entry first(.param .u32 n) {directives} {{ ret; }}\n.func f() {{ ret; }}\n.entry last {{ ret; }}"


@pytest.mark.parametrize(
    ("directives", "message"),
    [
        (".fastest 1", "unknown directive .fastest"),
        (".maxntid 0", "cannot have the numbers"),
        (".maxntid 1, 1, 1, 1", "cannot have the numbers"),
        (".maxclusterrank", "cannot have the numbers"),
        (".maxntid 64 .reqntid 64", "cannot have both"),
        (".blocksareclusters .reqntid 64", "needs .reqntid and .reqnctapercluster"),
    ],
)
def test_a_directive_that_ptxas_refuses_is_named(directives, message):
    with pytest.raises(InvalidCode, match=message):
        PtxModule([text_with(directives)]).signature("first")


@pytest.mark.parametrize("directives", ['.language "cuda c++", 3', ".minperctamemory 100", ".local_maxnreg 32"])
def test_directives_that_only_inform_leave_the_others_alone(directives):
    assert PtxModule([text_with(f"{directives} .maxntid 64")]).signature("first").max_threads == 64


@pytest.mark.parametrize(("override", "expected"), [(False, [64, 128]), (True, [128, 128])])
def test_a_limit_reaches_every_kernel_and_moves_no_line(override, expected):
    text = text_with("\n.maxntid 32, 2\n")
    limited = with_limits(text, Limits(threads=128, override=override))
    assert [PtxModule([limited]).signature(name).max_threads for name in ("first", "last")] == expected
    assert limited.count("\n") == text.count("\n")


@pytest.mark.parametrize(
    ("mask", "size", "expected"),
    [("0xfff", 12, [1, 2, 3, 0]), ("0x3fff", 14, [1, 2, 3, 4]), ("0x1f0f", 13, [1, 0, 3, 4])],
)
def test_a_widened_load_reads_only_the_bytes_that_are_used(mask, size, expected):
    text = f"""{HEADER}.visible .entry probe(.param .u64 source, .param .u64 target) {{
    .reg .b32 %r<4>; .reg .b64 %from, %to;
    ld.param.u64 %from, [source]; ld.param.u64 %to, [target];
    .pragma "used_bytes_mask {mask}";
    ld.global.v4.b32 {{%r0, %r1, %r2, %r3}}, [%from];
    st.global.v4.b32 [%to], {{%r0, %r1, %r2, %r3}};
    }}"""
    source, target = np.array([1, 2, 3, 4], np.uint32).view(np.uint8)[:size], np.full(4, 9, np.uint32)
    run_kernel(text, source, target, block=1)
    assert target.tolist() == expected
