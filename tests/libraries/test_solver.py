"""What the sweep of cuSOLVER leaves out. The expected numbers are an H200's."""

import sys
from pathlib import Path

from support.programs import run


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
