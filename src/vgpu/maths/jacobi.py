"""Jacobi's method, for programs that ask for what only it gives: unsorted values, or a stop before convergence.

The rotations and their order are those that a card uses for small matrices.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from vgpu.maths.elements import Values


class Outcome(NamedTuple):
    """The matrix is left @ diag(values) @ right', to within the residual, a fraction of its norm."""

    values: Values
    left: Values
    right: Values
    sweeps: int
    residual: float
    failed: bool = False  # what `info` is to say


@functools.cache
def _rounds(n: int) -> list[tuple[Values, Values]]:
    """Every pair of indices, in rounds of pairs that share none."""
    order, rounds = list(range(n + n % 2)), []
    for _ in range(len(order) - 1):
        pairs = [sorted(pair) for pair in zip(order[::2], order[1::2], strict=True) if max(pair) < n]
        p, q = np.array(pairs, int).reshape(-1, 2).T
        rounds.append((p, q))
        # As in a round-robin tournament, the first index stays and the others move one seat round the table.
        firsts, seconds = order[2::2], order[:0:-2]
        ring = [seconds[-1], *firsts, *seconds[:-1]]
        order[2::2], order[:0:-2] = ring[: len(firsts)], ring[len(firsts) :]
    return rounds


def _rotation(first: Values, second: Values, beside: Values) -> tuple[Values, Values]:
    """The cosine and the sine of the smaller rotation that makes a Hermitian 2x2 matrix diagonal."""
    size = abs(beside)
    ratio = (second.real - first.real) / (2 * size)
    tangent = np.where(size > 0, np.copysign(1, ratio) / (abs(ratio) + np.hypot(1, ratio)) * beside / size, 0)
    cosine = 1 / np.hypot(1, abs(tangent))
    return cosine, cosine * tangent


def _rotate(p: Values, q: Values, cosine: Values, sine: Values, *matrices: Values) -> None:
    for a in matrices:
        a[:, p], a[:, q] = cosine * a[:, p] - sine.conj() * a[:, q], sine * a[:, p] + cosine.conj() * a[:, q]


def _residual(a: Values) -> float:
    return float(np.linalg.norm(a - np.diag(a.diagonal())) / (np.linalg.norm(a) or 1))


def _widened(a: Values) -> Values:
    return a.astype(np.promote_types(a.dtype, "f8"))


def eigen(hermitian: Values, tolerance: float, most_sweeps: int) -> Outcome:
    a = _widened(hermitian)
    vectors, sweeps = np.eye(len(a), dtype=a.dtype), 0
    while _residual(a) > tolerance and sweeps < most_sweeps:
        sweeps += 1
        for p, q in _rounds(len(a)):
            cosine, sine = _rotation(a[p, p], a[q, q], a[p, q])
            _rotate(p, q, cosine, sine, a, vectors)
            _rotate(p, q, cosine, sine.conj(), a.T)
            a[p, q] = a[q, p] = 0
    return Outcome(a.diagonal().real, vectors, vectors, sweeps, _residual(a))


def _column_rotation(w: Values, x: Values, y: Values, z: Values) -> tuple[Values, Values]:
    """Makes the columns of [[w, x], [y, z]] orthogonal."""
    return _rotation(abs(w) ** 2 + abs(y) ** 2, abs(x) ** 2 + abs(z) ** 2, w.conj() * x + y.conj() * z)


def _row_rotation(w: Values, x: Values, y: Values, z: Values) -> tuple[Values, Values]:
    """Makes it diagonal, once its columns are orthogonal. The longer column tells the angle more exactly."""
    first, second = np.hypot(abs(w), abs(y)), np.hypot(abs(x), abs(z))
    cosine, sine = np.where(first >= second, (w / first, -y.conj() / first), (z.conj() / second, x / second))
    return np.where(first + second > 0, cosine, 1), np.where(first + second > 0, sine, 0)


def singular(matrix: Values, tolerance: float, most_sweeps: int) -> Outcome:
    """Rotates from both sides, after a QR if the matrix is not square. Both sets of vectors are complete."""
    m, n = matrix.shape
    if m < n:
        turned = singular(matrix.conj().T, tolerance, most_sweeps)
        return turned._replace(left=turned.right, right=turned.left)
    a = _widened(matrix)
    left, a = np.linalg.qr(a, mode="complete") if m > n else (np.eye(n, dtype=a.dtype), a)
    a, right, sweeps = a[:n], np.eye(n, dtype=a.dtype), 0
    while _residual(a) > tolerance and sweeps < most_sweeps:
        sweeps += 1
        for p, q in _rounds(n):
            _rotate(p, q, *_column_rotation(a[p, p], a[p, q], a[q, p], a[q, q]), a, right)
            cosine, sine = _row_rotation(a[p, p], a[p, q], a[q, p], a[q, q])
            _rotate(p, q, cosine, sine, left)
            _rotate(p, q, cosine.conj(), sine.conj(), a.T)
            a[p, q] = a[q, p] = 0
    values = abs(a.diagonal())
    left[:, :n] *= np.where(values > 0, a.diagonal() / values, 1)
    return Outcome(values, left, right, sweeps, _residual(a))
