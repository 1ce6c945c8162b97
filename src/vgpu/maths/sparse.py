"""Products, sums, solves and factors of sparse matrices."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vgpu.maths.blas import combine, update
from vgpu.maths.elements import Values, widened
from vgpu.maths.lapack import lapack

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array


class Entries(NamedTuple):
    """A sparse matrix. `values` may be a view of its owner's memory, and be written through."""

    shape: tuple[int, int]
    rows: Values
    columns: Values
    values: Values

    def under(self, operation: str = "N") -> csr_array | csc_array:
        """As a SciPy array."""
        from scipy import sparse

        result = sparse.csr_array((widened(self.values), (self.rows, self.columns)), self.shape)
        if operation == "N":
            return result
        return result.T if operation == "T" else result.T.conj()


def multiply_dense(operation: str, scale: Values, left: Entries, right: Values, kept: Values, target: Values) -> None:
    update(target, scale, left.under(operation) @ widened(right), kept)


def sample_product(scale: Values, left: Values, right: Values, kept: Values, target: Entries) -> None:
    combine(target.values, scale, (widened(left)[target.rows] * widened(right).T[target.columns]).sum(axis=1), kept)


def _pattern(entries: Entries) -> csr_array | csc_array:
    """An entry of a result stays even where its terms cancel."""
    return entries._replace(values=np.ones(len(entries.rows))).under()


def _entries_of(pattern: csr_array | csc_array, whole: csr_array | csc_array) -> Entries:
    pattern.sort_indices()
    rows, columns = pattern.tocoo().coords
    return Entries(pattern.shape, rows, columns, whole[rows, columns] if len(rows) else np.zeros(0, whole.dtype))


def _substituted(part: csr_array, x: Values, lower: bool) -> Values:
    """Divides by a zero pivot, as a card does. SciPy refuses."""
    pivots = part.diagonal()
    for row in range(len(x))[:: 1 if lower else -1]:
        span = slice(*part.indptr[row : row + 2])
        beside = part.indices[span] != row
        x[row] = (x[row] - part.data[span][beside] @ x[part.indices[span][beside]]) / pivots[row]
    return x


def solve_system(entries: Entries, b: Values, tolerance: float, x: Values, singularity: Values) -> None:
    """SciPy has no sparse QR, so this is an LU factorisation. Only a matrix that looks singular gets a dense QR."""
    from scipy.linalg import qr, solve_triangular
    from scipy.sparse.linalg import splu

    a = entries.under().tocsc()
    singularity[...] = -1
    try:
        factors = splu(a)
        if abs(factors.U.diagonal()).min() > tolerance:
            x[...] = factors.solve(b)
            return
    except RuntimeError:  # it is exactly singular
        pass
    q, r = qr(a.toarray(), check_finite=False)
    small = np.flatnonzero(abs(r.diagonal()) <= tolerance)
    if small.size:
        singularity[...] = small[0]
    x[...] = solve_triangular(r, q.conj().T @ b, check_finite=False) if r.diagonal().all() else np.nan


def solve_positive(entries: Entries, b: Values, tolerance: float, x: Values, singularity: Values) -> None:
    """From the lower triangle. With no pivoting, the pivots of LU are the squares of those of Cholesky."""
    from scipy.sparse import tril
    from scipy.sparse.linalg import splu

    whole = entries.under()
    a = (tril(whole) + tril(whole, -1).conj().T).tocsc()
    try:
        factors = splu(a, permc_spec="NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError:  # it is exactly singular
        x[...], singularity[...] = np.nan, lapack("potrf", b)(a.toarray())[1] - 1
        return
    is_positive = (factors.U.diagonal().real > tolerance**2) & (factors.perm_r == factors.perm_c)
    x[...] = factors.solve(b)
    singularity[...] = -1 if is_positive.all() else is_positive.argmin()


def missing_pivots(entries: Entries) -> Values:
    """The rows with no entry on the diagonal."""
    on_diagonal = entries.rows[entries.rows == entries.columns]
    return np.flatnonzero(np.bincount(on_diagonal, minlength=entries.shape[0]) == 0)


def factor_incompletely(entries: Entries) -> Values:
    """LU in place, dropping what falls outside the pattern. Gives the rows whose pivot is zero or missing."""
    values, pivots = entries.values, np.zeros(entries.shape[0], entries.values.dtype)
    places: list[dict[int, int]] = [{} for _ in pivots]  # in each row, by column
    for place, (row, column) in enumerate(zip(entries.rows.tolist(), entries.columns.tolist(), strict=True)):
        places[row][column] = place
    for row, own in enumerate(places):
        for above in sorted(column for column in own if column < row):
            values[own[above]] /= pivots[above]
            shared = [column for column in places[above] if column > above and column in own]
            subtracted = values[own[above]] * values[[places[above][column] for column in shared]]
            values[[own[column] for column in shared]] -= subtracted
        if row in own:
            pivots[row] = values[own[row]]
    return np.flatnonzero(pivots == 0)


def product_of(scale: Values, left: Entries, right: Entries) -> Entries:
    return _entries_of(_pattern(left) @ _pattern(right), left.under() @ right.under() * widened(scale)[()])


def sum_of(first_scale: Values, first: Entries, second_scale: Values, second: Entries) -> Entries:
    whole = first.under() * first_scale[()] + second.under() * second_scale[()]
    return _entries_of(_pattern(first) + _pattern(second), whole)


def offsets_of_sum(first: Entries, second: Entries) -> Values:
    """Where each row of the sum starts, and then the number of its entries."""
    return (_pattern(first) + _pattern(second)).indptr


def solved_triangle(entries: Entries, upper: bool, unit: bool, operation: str, right: Values) -> Values:
    """Entries outside the triangle are ignored. `right` may be overwritten."""
    from scipy.sparse.linalg import spsolve_triangular

    shape, rows, columns, values = entries
    inside = rows <= columns if upper else rows >= columns
    part = Entries(shape, rows[inside], columns[inside], values[inside]).under(operation).tocsr()
    missing = missing_pivots(entries)
    if missing.size:  # a card takes a pivot that is not stored for 1
        part = part + Entries(shape, missing, missing, np.ones(missing.size, values.dtype)).under()
    lower = not upper if operation == "N" else upper
    pivots = part.diagonal()
    if unit or (pivots.all() and np.isfinite(pivots).all()):
        return spsolve_triangular(part, right, lower=lower, unit_diagonal=unit)
    return _substituted(part, right, lower)
