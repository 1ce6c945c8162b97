"""Matrix products against NumPy's, with operands placed as the ISA manuals' tables place them.

A is in v16, B in v24, the sums in v32, and selectors or scales in v48 and v49. All sums are exact.
"""

import numpy as np
import pytest
from support.amd import FORMATS, WIDE_REGISTERS, packed_rows, run_on_rows, words_of

from vgpu.engine.launch import KernelFault

A, B, SUMS, EXTRA = 0, 8, 16, 32


def numbers(shape, seed):
    """Every format holds them, CDNA3's aside."""
    return np.random.default_rng(seed).choice([-4, -3, -2, -1, 0, 1, 2, 3, 4], shape)


def by_lane(matrix, wave, place):
    """`place` gives, for an index along the rows, the group of lanes and the element there."""
    size, depth = matrix.shape
    places = [place(k) for k in range(depth)]
    lanes = np.zeros((wave, max(item for _, item in places) + 1), matrix.dtype)
    for k, (group, item) in enumerate(places):
        lanes[group * size : (group + 1) * size, item] = matrix[:, k]
    return lanes


def dealt(stretch, groups):
    return lambda k: (k // stretch % groups, k // (stretch * groups) * stretch + k % stretch)


def registers(first, words):
    return f"v[{16 + first}:{15 + first + words.shape[1]}]"


def operands_of(*parts):
    """Each is its first register and its words."""
    rows = np.zeros((len(parts[0][1]), WIDE_REGISTERS), np.uint32)
    for first, words in parts:
        rows[:, first : first + words.shape[1]] = words
    return rows


def thinned(matrix):
    """Keeps two of each four. Gives the whole matrix, the elements that are kept, and their places among the four."""
    size, depth = matrix.shape
    selectors = np.sort(np.random.default_rng(5).random((size, depth // 4, 4)).argsort()[..., :2])
    fours, whole = matrix.reshape(size, -1, 4), np.zeros((size, depth // 4, 4), int)
    kept = np.take_along_axis(fours, selectors, 2)
    np.put_along_axis(whole, selectors, kept, 2)
    return whole.reshape(size, depth), kept.reshape(size, -1), selectors.reshape(size, -1)


def check(target, name, wave, places, *, modifiers="", kinds=None, chosen_set=0, lengths=None, **options):
    """`places` are those of A, of B, and of a column of the sums."""
    _, family, result, shape, *named = name.split("_")
    (size, _, depth), (left, right) = map(int, shape.split("x")), kinds or (named[0], named[-1])
    a, b, c = numbers((size, depth), 1), numbers((size, depth), 2), numbers((size, size), 3)
    stored, extra = a, []
    if is_sparse := family in ("smfmac", "swmmac"):
        a, stored, selectors = thinned(a)
        selectors = by_lane(selectors, wave, places[0])
        extra = [(EXTRA, packed_rows(selectors, 2) << 2 * selectors.shape[1] * chosen_set)]
    parts = [
        (first, words_of(by_lane(matrix, wave, place), kind))
        for first, matrix, place, kind in zip(
            (A, B, SUMS), (stored, b, c.T), places, (left, right, result), strict=True
        )
    ]
    # The assembler expects waves of 32 on RDNA. An encoding holds only the first register of each operand.
    lengths = lengths or [words.shape[1] for _, words in parts]
    x, y, sums = (f"v[{16 + first}:{15 + first + n}]" for (first, _), n in zip(parts, lengths, strict=True))
    text = f"{name} {sums}, {x}, {y}, {'v48' if is_sparse else sums} {modifiers}"
    wanted = words_of(by_lane((a @ b.T + c).T, wave, places[2]), result)
    found = run_on_rows(target, text, operands_of(*parts, *extra), **options)
    assert found[:, SUMS : SUMS + wanted.shape[1]].tolist() == wanted.tolist()


def mfma_places(size, left_stretch, right_stretch):
    return dealt(left_stretch, 64 // size), dealt(right_stretch, 64 // size), dealt(4, 64 // size)


@pytest.mark.parametrize(
    ("target", "name", "stretches", "modifiers", "chosen_set"),
    [
        ("gfx942", "v_mfma_f32_32x32x8_bf16", (4, 4), "", 0),
        ("gfx950", "v_mfma_f32_16x16x32_f16", (8, 8), "", 0),
        ("gfx950", "v_mfma_f32_32x32x16_bf16", (8, 8), "", 0),
        ("gfx950", "v_mfma_i32_32x32x32_i8", (16, 16), "", 0),
        ("gfx950", "v_mfma_f32_16x16x32_bf8_fp8", (8, 8), "", 0),
        ("gfx942", "v_smfmac_f32_16x16x32_f16", (4, 8), "abid:3", 3),
        ("gfx942", "v_smfmac_i32_32x32x32_i8", (8, 16), "cbsz:1 abid:1", 0),
        ("gfx950", "v_smfmac_f32_32x32x32_bf16", (8, 8), "abid:1", 1),
        ("gfx950", "v_smfmac_f32_16x16x128_fp8_bf8", (16, 16), "abid:1", 0),
    ],
)
def test_mfma(target, name, stretches, modifiers, chosen_set):
    size = int(name.split("_")[3][:2])
    check(target, name, 64, mfma_places(size, *stretches), modifiers=modifiers, chosen_set=chosen_set)


def test_mfma_in_the_second_tier():
    check("gfx950", "v_mfma_f32_32x32x16_bf16", 64, mfma_places(32, 8, 8), tier=2)


def test_mfma_of_several_blocks_broadcasts_and_swizzles():
    """Every block takes A from block 1, and B from the 16 lanes after its own."""
    a, b = numbers((4, 16, 4), 1), numbers((4, 16, 4), 2)
    rows = operands_of((A, words_of(a.reshape(64, 4), "f16")), (B, words_of(b.reshape(64, 4), "f16")))
    text = "v_mfma_f32_16x16x4_4b_f16 v[32:47], v[16:17], v[24:25], 0 cbsz:2 abid:1 blgp:3"
    found = run_on_rows("gfx942", text, rows).view(np.float32)
    for block in range(4):
        wanted = by_lane(b[(block + 1) % 4] @ a[1].T, 64, dealt(4, 4))
        assert found[:, SUMS + 4 * block : SUMS + 4 * block + 4].tolist() == wanted.tolist()


MIXED = ("fp8", "bf8", "fp6", "bf6", "fp4")


def mixed_places(size, kinds):
    return mfma_places(size, *(16 if FORMATS[kind][1] == 8 else 32 for kind in kinds))


@pytest.mark.parametrize(("shape", "left", "right"), [("16x16x128", 0, 2), ("32x32x64", 3, 1), ("16x16x128", 4, 4)])
def test_mfma_of_mixed_formats(shape, left, right):
    kinds, name = (MIXED[left], MIXED[right]), f"v_mfma_f32_{shape}_f8f6f4"
    check("gfx950", name, 64, mixed_places(int(shape[:2]), kinds), modifiers=f"cbsz:{left} blgp:{right}", kinds=kinds)


@pytest.mark.parametrize(("size", "depth"), [(16, 128), (32, 64)])
def test_scaled_mfma(size, depth):
    """The scales are in bytes 1 and 2. One is NaN, and one pair would overflow a float if either came first."""
    a, b, places = numbers((size, depth), 1), numbers((size, depth), 2), mixed_places(size, ("fp8", "fp4"))
    scales = np.random.default_rng(3).integers(124, 131, (2, size, depth // 32))
    scales[0, 3, 1], scales[0, :, 0], scales[1, :, 0] = 255, 254, 0
    factors = np.repeat(np.where(scales == 255, np.nan, 2.0 ** (scales - 127)), 32, axis=2)
    x, y = (by_lane(each, 64, dealt(1, 64 // size)) for each in scales)
    left, right = words_of(by_lane(a, 64, places[0]), "fp8"), words_of(by_lane(b, 64, places[1]), "fp4")
    rows = operands_of((A, left), (B, right), (EXTRA, x << 8 | 0x11220033), (EXTRA + 1, y << 16 | 0x11002233))
    wanted = by_lane((b * factors[1]) @ (a * factors[0]).T, 64, places[2])
    text = f"v_mfma_scale_f32_{size}x{size}x{depth}_f8f6f4 {registers(SUMS, wanted)}, v[16:23], v[24:27], 0, v48, v49"
    found = run_on_rows("gfx950", text + " op_sel:[1,0,0] op_sel_hi:[0,1,0] blgp:4", rows).view(np.float32)
    np.testing.assert_array_equal(found[:, SUMS : SUMS + wanted.shape[1]], wanted)


def test_a_scale_in_a_scalar_register_is_refused():
    text = "v_mfma_scale_f32_16x16x128_f8f6f4 v[32:35], v[16:23], v[24:31], 0, s4, v49"
    with pytest.raises(KernelFault, match="neither a vector register nor a float"):
        run_on_rows("gfx950", text, np.zeros((64, WIDE_REGISTERS)))


def crossed(stretch):
    """In a wave of 64, the second and the third group of lanes change places."""
    return lambda k: ((0, 2, 1, 3)[k // stretch], k % stretch)


SIGNED = "neg_lo:[1,1,0]"


@pytest.mark.parametrize(
    ("name", "stretches", "modifiers", "chosen_set"),
    [
        ("v_wmma_f32_16x16x16_f16", (4, 4), "", 0),
        ("v_wmma_bf16_16x16x16_bf16", (4, 4), "", 0),
        ("v_wmma_f32_16x16x16_fp8_bf8", (8, 8), "", 0),
        ("v_wmma_i32_16x16x16_iu8", (8, 8), SIGNED + " clamp", 0),
        ("v_wmma_i32_16x16x32_iu4", (16, 16), SIGNED, 0),
        ("v_swmmac_f16_16x16x32_f16", (4, 8), "index_key:1", 1),
        ("v_swmmac_f32_16x16x32_bf8_fp8", (8, 16), "", 0),
        ("v_swmmac_i32_16x16x64_iu4", (16, 32), SIGNED, 0),
    ],
)
def test_wmma_of_rdna4(name, stretches, modifiers, chosen_set):
    places = [dealt(stretch, 2) for stretch in (*stretches, 8)]
    check("gfx1201", name, 32, places, modifiers=modifiers, chosen_set=chosen_set)


@pytest.mark.parametrize(
    ("name", "places", "lengths", "modifiers"),
    [
        ("v_wmma_f16_16x16x16_f16", (dealt(4, 4), dealt(4, 4)), (4, 4, 4), ""),
        ("v_wmma_i32_16x16x16_iu4", (dealt(8, 2), dealt(8, 2)), (1, 1, 8), SIGNED),
        ("v_swmmac_f32_16x16x32_bf16", (dealt(4, 4), dealt(8, 4)), (4, 8, 8), ""),
        ("v_swmmac_i32_16x16x32_iu8", (crossed(4), crossed(8)), (2, 4, 8), SIGNED),
        ("v_swmmac_i32_16x16x32_iu4", (dealt(8, 2), crossed(8)), (1, 2, 8), SIGNED),
    ],
)
def test_wmma_of_rdna4_in_a_wave_of_64(name, places, lengths, modifiers):
    check("gfx1201", name, 64, (*places, crossed(4)), modifiers=modifiers, lengths=lengths)


def test_wmma_of_rdna3_keeps_the_other_half_of_its_sums():
    a, b, c = numbers((16, 16), 1), numbers((16, 16), 2), numbers((32, 16), 3)
    rows = operands_of(*((first, words_of(each, "f16")) for first, each in ((A, [*a, *a]), (B, [*b, *b]), (SUMS, c))))
    text = "v_wmma_f16_16x16x16_f16 v[32:39], v[16:23], v[24:31], v[32:39] op_sel:[0,0,1]"
    c[:, 1::2] += by_lane(b @ a.T, 32, dealt(1, 2))
    assert run_on_rows("gfx1100", text, rows)[:, SUMS : SUMS + 8].tolist() == words_of(c, "f16").tolist()
