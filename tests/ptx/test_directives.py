"""Kernels' directives, and the compiler's options that stand for them."""

import pytest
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
