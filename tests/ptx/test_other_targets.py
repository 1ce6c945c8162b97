"""Instructions that an H100 cannot run, older and newer, against the PTX manual's definitions."""

import itertools
import math

import numpy as np
import pytest
from support.kernels import TIERS
from support.ptx import compute

pytestmark = pytest.mark.parametrize("tier", TIERS)
FORMATS = {"e2m1x2": (2, 1), "e2m3x2": (2, 3), "e3m2x2": (3, 2)}


def bits(numbers):
    return np.array(numbers, np.float32).view(np.uint32).tolist()


def positive_values(name):
    exponent_bits, mantissa_bits = FORMATS[name]
    steps, bias = 1 << mantissa_bits, (1 << exponent_bits - 1) - 1
    codes = (divmod(code, steps) for code in range(steps << exponent_bits))
    return [(bool(exponent) + mantissa / steps) * 2.0 ** (max(exponent, 1) - bias) for exponent, mantissa in codes]


@pytest.mark.parametrize("name", FORMATS)
def test_narrowing_to_six_and_four_bits(tier, name):
    values = positive_values(name)
    inputs = [step * values[-1] / 384 for step in range(400)] + [(a + b) / 2 for a, b in itertools.pairwise(values)]
    nearest = [
        min(range(len(values)), key=lambda code: (abs(values[code] - x), code % 2)) for x in np.float32(inputs).tolist()
    ]
    nearest += [len(values) - 1] * 2
    body = f"or.b32 %r0, %a, 0x80000000; cvt.rn.satfinite.{name}.f32 %d, %a, %r0;"
    found = compute(body, words=bits([*inputs, math.inf, math.nan]), tier=tier)
    shift = 4 if name == "e2m1x2" else 8
    assert [word >> shift for word in found] == nearest
    assert [word % (1 << shift) for word in found[:-1]] == [code + len(values) for code in nearest[:-1]]


@pytest.mark.parametrize("name", FORMATS)
def test_widening_from_six_and_four_bits(tier, name):
    values = positive_values(name)
    values += [-value for value in values]
    found = compute(f"cvt.rn.f16x2.{name} %d, %a;", words=range(len(values)), tier=tier)
    assert found == np.array(values, np.float16).view(np.uint16).tolist()


@pytest.mark.parametrize(
    ("modifiers", "codes"),
    [
        ("rz", [0, 0, 127, 127, 254, 255, 255]),
        ("rp", [0, 0, 127, 128, 255, 255, 255]),
        ("rp.satfinite", [0, 0, 127, 128, 254, 254, 255]),
    ],
)
def test_scales(tier, modifiers, codes):
    words = bits([0, 2.0**-127, 1, 1.25, 3e38, math.inf, math.nan])
    body = f"cvt.{modifiers}.ue8m0x2.f32 %h0, 0f00000000, %a; cvt.u32.u16 %d, %h0;"
    assert compute(body, words=words, tier=tier) == codes


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("mov.b16 %h0, 0xff80; cvt.rn.bf16x2.ue8m0x2 %d, %h0;", 0x7FFF4000),
        ("mov.b32 %r0, 0x40403f80; cvt.rp.ue8m0x2.bf16x2 %h0, %r0; cvt.u32.u16 %d, %h0;", 0x817F),
        ("mov.b64 %rd0, {0f40000000, 0f40400000}; fma.rn.f32x2 %rd1, %rd0, %rd0, %rd0; mov.b64 {_, %d}, %rd1;", 12.0),
        ("mov.b64 %rd0, {0f40000000, 0f40400000}; add.f32x2 %rd1, %rd0, %rd0; mov.b64 {%d, _}, %rd1;", 4.0),
        ("mov.b16 %h0, 0x3e00; fma.rn.f32.f16 %d, %h0, %h0, 1.0;", 3.25),
        ("mov.b16 %h0, 0x3fc0; sub.f32.bf16 %d, %h0, 4.0;", -2.5),
        ("max.abs.f32 %d, 1.0, -7.0, 3.0;", 7.0),
        ("min.NaN.f32 %d, 1.0, 2.0, 0f7FC00000;", 0x7FFFFFFF),
        ("cvt.rn.f32.s32 %r0, %t; neg.f32 %r0, %r0; redux.sync.max.abs.f32 %d, %r0, -1;", 31.0),
        ("cvt.rn.f32.s32 %r0, %t; div.rn.f32 %r0, %r0, %r0; redux.sync.min.f32 %d, %r0, -1;", 1.0),
        ("cvt.rn.f32.s32 %r0, %t; div.rn.f32 %r0, %r0, %r0; redux.sync.min.NaN.f32 %d, %r0, -1;", 0x7FFFFFFF),
        (
            ".local .align 32 .b32 eight[8]; st.local.v8.b32 [eight], {0, 1, 2, 3, 4, 5, 6, 7};"
            "ld.local.v4.b64 {_, _, _, %rd0}, [eight]; mov.b64 {_, %d}, %rd0;",
            7,
        ),
        (
            ".shared .align 8 .b32 tile[8]; st.shared.v2.b32 [tile+8], {1, 2}; st.shared.b32 [tile+16], 4;"
            "st.bulk.weak.shared::cta [tile], 16, 0; ld.shared.b32 %r0, [tile+12]; ld.shared.b32 %d, [tile+16];"
            "add.u32 %d, %d, %r0;",
            4,
        ),
        ("shfl.idx.b32 %d, %t, 9, 31;", 9),
        ("setp.lt.u32 %p0, %t, 4; vote.ballot.b32 %d, %p0;", 15),
        ("setp.lt.u32 %p0, %t, 4; vote.any.pred %p1, %p0; selp.b32 %d, 5, 6, %p1;", 5),
        ("mov.v4.u32 {%r0, %r1, %r2, %r3}, %ntid; add.u32 %d, %r0, %r1;", 33),
    ],
)
def test_one_result(tier, body, expected):
    assert compute(body, tier=tier) == (bits([expected]) if isinstance(expected, float) else [expected]) * 32


@pytest.mark.parametrize(
    ("function", "inputs", "outputs"),
    [
        ("ex2", [0, 10, -140, -math.inf], [1, 1024, 2.0**-140, 0]),
        ("lg2", [1, 8, 2.0**-140], [0, 3, -140]),
        ("cos", [0, 1e-5], [1, 1]),
        ("sin", [0, -0.0, math.pi / 2], [0, -0.0, 1]),
        ("tanh", [-0.0, 20, -math.inf], [-0.0, 1, -1]),
    ],
)
def test_approximations_are_exact_where_programs_expect_it(tier, function, inputs, outputs):
    assert compute(f"{function}.approx.f32 %d, %a;", words=bits(inputs), tier=tier) == bits(outputs)


_TILE = ".shared .align 16 .b8 tile[64]; .shared .align 8 .b64 arrived;"
_FIRST_THREAD = "setp.eq.u32 %p0, %t, 0; ld.param.u64 %rd0, [words]; mov.u32 %r0, tile; mad.lo.u32 %r1, %t, 4, %r0;"


@pytest.mark.parametrize("chosen", [0x0FF0, 0x8001, 0])
def test_bulk_store_with_a_mask_of_bytes(tier, chosen):
    body = f"""{_FIRST_THREAD}
    st.shared.b32 [%r1], -1; fence.proxy.async; bar.sync 0; mov.b16 %h0, {chosen};
    @%p0 cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%rd0], [%r0], 32, %h0;
    cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; bar.sync 0; ld.global.b32 %d, [%word];"""
    found = np.array(compute(body, _TILE, words=[0] * 16, tier=tier), "u4").view("u1")
    assert found.tolist() == [255 * (chosen >> byte & 1) for byte in range(16)] * 2 + [0] * 32


@pytest.mark.parametrize(("size", "left", "right"), [(16, 3, 5), (32, 0, 15), (64, 15, 4)])
def test_bulk_load_that_ignores_its_ends(tier, size, left, right):
    """The array ends where the ignored bytes start, so reading those would be a fault."""
    body = f"""{_FIRST_THREAD}
    @%p0 mbarrier.init.shared.b64 [arrived], 1; fence.proxy.async; bar.sync 0;
    @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [arrived], {size};
    @%p0 cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes.ignore_oob
        [%r0], [%rd0], {size}, {left}, {right}, [arrived];
    again: mbarrier.try_wait.parity.shared.b64 %p1, [arrived], 0; @!%p1 bra again;
    ld.shared.b32 %d, [%r1];"""
    given = np.arange(1, size - right // 4 * 4 + 1, dtype="u1")
    found = np.array(compute(body, _TILE, words=given.view("u4"), tier=tier), "u4").view("u1")
    assert found[left : size - right].tolist() == given[left : size - right].tolist()
