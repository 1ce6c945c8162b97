"""Jacobi's method. The expected numbers are an H200's."""

import numpy as np
import pytest

from vgpu.maths import jacobi

GENERAL = np.array([[770, 334, -7], [-502, -378, -976], [-899, -1012, -702]]) / 512


@pytest.mark.parametrize(
    ("method", "matrix", "values", "residual"),
    [
        (jacobi.eigen, GENERAL + GENERAL.T, [3.167517061165, 1.927591370373, -6.306045931538], 0.183371377387),
        (jacobi.singular, GENERAL, [3.586414592047, 0.489058336556, 0.727141674859], 0.428587613352),
    ],
)
def test_one_jacobi_sweep_ends_where_a_cards_does(method, matrix, values, residual):
    outcome = method(matrix, 1e-15, 1)
    assert [*outcome.values, outcome.residual] == pytest.approx([*values, residual], abs=1e-11)


@pytest.mark.parametrize("shape", [(1, 1), (5, 1), (7, 4), (4, 7), (9, 9)])
@pytest.mark.parametrize("content", ["complex", "zeros", "ones"])
def test_jacobis_singular_vectors_are_unitary_and_rebuild_the_matrix(shape, content):
    real, imaginary = np.random.default_rng(0).normal(size=(2, *shape))
    matrix = {"complex": real + 1j * imaginary, "zeros": np.zeros(shape), "ones": np.ones(shape)}[content]
    with np.errstate(all="ignore"):
        values, left, right, *_ = jacobi.singular(matrix, 1e-15, 15)
    assert left[:, : len(values)] * values @ right[:, : len(values)].conj().T == pytest.approx(matrix, abs=1e-13)
    for vectors in (left, right):
        assert vectors.conj().T @ vectors == pytest.approx(np.eye(len(vectors)), abs=1e-13)
