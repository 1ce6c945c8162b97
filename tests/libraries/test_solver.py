"""What the sweep of cuSOLVER leaves out. The expected numbers are an H200's."""

import sys
from pathlib import Path

import numpy as np
import pytest
from support.programs import run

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


def test_gesvd_takes_a_matrix_with_no_rows_and_null_for_vectors_that_are_not_wanted():
    text = """
from sweep.areas._solver import *
for m in (0, 3):
    a, values = Matrix(np.diag([1, 3, 2]).astype("f4")), Device(np.zeros(3, "f4"))
    status = plainly("cusolverDnSgesvd", *b"NN", m, 3, *a, values, None, 3, None, 3, work(), 16, None)[0]
    print(status, values.get())
"""
    result = run(sys.executable, "-c", text, cwd=Path(__file__).parents[1])
    assert result.stdout == "0 [0. 0. 0.]\n0 [3. 2. 1.]\n", result.stderr
