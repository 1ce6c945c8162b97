import numpy as np

from vgpu.maths.rounding import as_tf32, round_to_half


def test_rounding_to_halves_by_addition_equals_a_cast():
    halves = np.arange(0x7C00, dtype="u2").view("f2").astype("f4")
    ties = (halves + np.append(halves[1:], np.float32(65536))) / 2
    values = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [1e30, np.inf, np.nan]])
    values = np.concatenate([values, -values]).astype("f4")
    with np.errstate(over="ignore"):
        expected = values.astype("f2").astype("f4")
        round_to_half(values)
    np.testing.assert_array_equal(values, expected)


def test_tf32_keeps_nans_and_rounds_both_parts():
    odd_nan = np.array([0x7F800001, 0xFFFFFFFF], "u4").view("f4")
    assert np.isnan(as_tf32(odd_nan)).all()
    assert as_tf32(np.array([1 + 2**-11 + (1 + 3 * 2**-11) * 1j], "c8")) == 1 + (1 + 2**-9) * 1j
