"""Conversions of 8, 6 and 4 bits against ml_dtypes. Values are in v16, scales in v48, seeds in v49, results in v52."""

import numpy as np
import pytest
from support.amd import FORMATS, WAVE_SIZES, WIDE_REGISTERS, packed_rows, run_on_rows, words_of

CDNA4, RDNA4 = "gfx950", "gfx1201"
SCALE, SEED, RESULT, OLD = 32, 33, 36, 0xA5A5A5A5
EXPONENTS = np.arange(64)[:, None] % 7 - 3
SCALES = np.float32(2.0**EXPONENTS)


def run(target, text, words, seeds=0):
    """The scales have a sign and a fraction, which do not count."""
    rows = np.full((WAVE_SIZES[target], WIDE_REGISTERS), OLD, np.uint32)
    rows[:, : words.shape[1]] = words[: len(rows)]
    rows[:, SCALE], rows[:, SEED] = (SCALES * np.float32(-1.75)).view(np.uint32)[: len(rows), 0], seeds
    return run_on_rows(target, text, rows)


def table_of(kind):
    dtype, bits = FORMATS[kind]
    return np.arange(1 << bits, dtype=np.uint8).view(dtype).astype(np.float32)


def hard_values(kind):
    """The format's numbers, the ties between them and their neighbours, and some that are too large."""
    exact = np.unique(table_of(kind)[np.isfinite(table_of(kind))])
    ties = np.float32([*(exact[1:] + exact[:-1]) / 2, exact[-1] + (exact[-1] - exact[-2]) / 2])
    near = [np.nextafter(ties, np.float32(way)) for way in (np.inf, -np.inf)]
    return np.concatenate([exact, ties, *near, np.float32([1e6, -1e6, np.inf, -np.inf, -0.0, 1e-30])])


def in_batches(values, lanes, count):
    return np.resize(values, (-(-len(values) // (lanes * count)), lanes, count))


def assert_same(words, wanted, kind):
    found = np.ascontiguousarray(words).view(FORMATS[kind][0]).astype(np.float32)[:, : wanted.shape[1]]
    with np.errstate(all="ignore"):
        wanted = wanted.astype(FORMATS[kind][0]).astype(np.float32)
    np.testing.assert_array_equal(found, wanted)
    assert (np.signbit(found) == np.signbit(wanted))[~np.isnan(wanted)].all()


@pytest.mark.parametrize(
    ("target", "text", "first", "count"),
    [
        (CDNA4, "v_cvt_f32_fp8_sdwa v52, v16 src0_sel:BYTE_2", 2, 1),
        (CDNA4, "v_cvt_pk_f32_bf8_sdwa v[52:53], v16 src0_sel:WORD_1", 2, 2),
        (RDNA4, "v_cvt_f32_fp8 v52, v16 byte_sel:1", 1, 1),
        (RDNA4, "v_cvt_pk_f32_bf8 v[52:53], v16 op_sel:[1,0]", 2, 2),
        (CDNA4, "v_cvt_scalef32_f32_bf8 v52, v16, v48 op_sel:[1,0,0]", 1, 1),
        (CDNA4, "v_cvt_scalef32_pk_f16_fp8 v52, v16, v48 op_sel:[1,0,0]", 2, 2),
        (CDNA4, "v_cvt_scalef32_pk_bf16_fp4 v52, v16, v48 op_sel:[0,1,0]", 4, 2),
        (CDNA4, "v_cvt_scalef32_pk32_f16_fp6 v[16:31], v[16:21], v48", 0, 32),
        (CDNA4, "v_cvt_scalef32_pk32_f32_bf6 v[16:47], v[16:21], v48", 0, 32),
    ],
)
def test_every_code_widens(target, text, first, count):
    result, kind = text.split()[0].removesuffix("_sdwa").split("_")[-2:]
    bits, lanes = FORMATS[kind][1], WAVE_SIZES[target]
    for codes in in_batches(np.arange((1 << bits) + 1) % (1 << bits), lanes, count):
        found = run(target, text, packed_rows(np.pad(codes, ((0, 0), (first, 0)), constant_values=3), bits))
        wanted = table_of(kind)[codes] * (SCALES if "scale" in text else 1)
        assert_same(found[:, 0 if count == 32 else RESULT :], wanted, result)


@pytest.mark.parametrize(
    ("target", "text", "shift"),
    [
        (CDNA4, "v_cvt_pk_fp8_f32 v52, v16, v17 op_sel:[0,0,1]", 16),
        (RDNA4, "v_cvt_pk_bf8_f32 v52, v16, v17", 0),
        (CDNA4, "v_cvt_scalef32_pk_fp8_f32 v52, v16, v17, v48", 0),
        (CDNA4, "v_cvt_scalef32_pk_bf8_bf16 v52, v16, v48 op_sel:[0,0,1]", 16),
        (CDNA4, "v_cvt_scalef32_pk_fp4_f32 v52, v16, v17, v48 op_sel:[0,0,1,0]", 8),
        (CDNA4, "v_cvt_scalef32_pk_fp4_f16 v52, v16, v48 op_sel:[0,0,0,1]", 16),
        (CDNA4, "v_cvt_scalef32_pk32_bf6_bf16 v[52:57], v[16:31], v48", 0),
        (CDNA4, "v_cvt_scalef32_2xpk16_fp6_f32 v[52:57], v[16:31], v[32:47], v48", 0),
    ],
)
def test_narrowing_rounds_to_nearest_and_keeps_the_rest_of_the_register(target, text, shift):
    *_, form, kind, source = text.split()[0].split("_")
    count, scales = 2 if form == "pk" else 32, SCALES if "scale" in text else 1
    for values in in_batches(hard_values(kind), WAVE_SIZES[target], count):
        with np.errstate(all="ignore"):
            values = (values * scales).astype(FORMATS[source][0]).astype(np.float32)
            wanted = words_of(values / scales, kind)
        if form == "2xpk16":
            values = np.hstack([values[:, ::2], values[:, 1::2]])
        if count == 2:
            wanted = OLD & ~((1 << 2 * FORMATS[kind][1]) - 1 << shift) | wanted << shift
        found = run(target, text, words_of(values, source))
        assert found[:, RESULT : RESULT + wanted.shape[1]].tolist() == wanted.tolist()


@pytest.mark.parametrize(
    ("target", "text", "below", "above"),
    [
        (CDNA4, "v_cvt_sr_fp8_f32 v52, v16, v49", -1.125, -1.25),
        (CDNA4, "v_cvt_sr_fp8_f32 v52, v16, v49", 2**-9, 2**-8),
        (RDNA4, "v_cvt_sr_bf8_f32 v52, v16, v49", 1.75, 2),
        (CDNA4, "v_cvt_sr_f16_f32 v52, v16, v49", 1024, 1025),
        (CDNA4, "v_cvt_sr_bf16_f32 v52, v16, v49", 256, 258),
        (CDNA4, "v_cvt_scalef32_sr_bf8_f16 v52, v16, v49, 1.0", 4, 5),
    ],
)
def test_stochastic_rounding_goes_up_as_often_as_the_value_lies_high(target, text, below, above):
    (kind, source), lanes = text.split()[0].split("_")[-2:], WAVE_SIZES[target]
    seeds = np.arange(lanes) * ((1 << 32) // lanes)
    found = run(target, text, words_of(np.full((lanes, 1), below + (above - below) / 4), source), seeds)
    assert_same(found[:, RESULT:], np.where(seeds < 3 << 30, below, above)[:, None], kind)


def test_stochastic_rounding_of_a_pair_steps_its_seed():
    seeds = np.arange(64) << 26
    text = "v_cvt_scalef32_sr_pk_fp4_f32 v52, v[16:17], v49, v48"
    found = run(CDNA4, text, words_of(SCALES * [2.5, 2.5], "f32"), seeds)
    wanted = words_of(np.stack([2 + (seeds >> 31), 2 + (seeds >> 30 & 1)], 1), "fp4")
    assert (found[:, RESULT] & 255).tolist() == wanted[:, 0].tolist()


@pytest.mark.parametrize(
    ("target", "name", "codes"),
    [
        ("gfx942", "v_cvt_pk_fp8_f32", [0xA5A5FF7F, 0xA5A58040]),
        (CDNA4, "v_cvt_pk_fp8_f32", [0xA5A5FE7E, 0xA5A57F38]),
        (RDNA4, "v_cvt_pk_bf8_f32", [0xA5A5FB7B, 0xA5A57F3C]),
        (CDNA4, "v_cvt_pk_f16_f32", [0xFC007BFF, 0x7E003C00]),
    ],
)
def test_the_mode_that_clamps_overflow(target, name, codes):
    text = f"s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1; {name} v52, v16, v17"
    found = run(target, text, words_of(np.tile([[1e6, -np.inf], [1, np.nan]], (32, 1)), "f32"))
    assert found[:2, RESULT].tolist() == codes


def test_dot_product_of_bytes():
    a, b = np.random.default_rng(1).integers(-4, 5, (2, 32, 4))
    words = np.hstack([words_of(a, "fp8"), words_of(b, "bf8")])
    found = run(RDNA4, "v_dot4_f32_fp8_bf8 v52, v16, v17, 2.0", words)
    assert_same(found[:, RESULT:], (a * b).sum(1, keepdims=True) + 2, "f32")
