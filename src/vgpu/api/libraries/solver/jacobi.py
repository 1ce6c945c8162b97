"""Jacobi's method, for programs that ask for what only it gives: unsorted values, or a stop before convergence."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from vgpu.api.libraries.elements import Values


class Outcome(NamedTuple):
    """The matrix is left @ diag(values) @ right', to within the residual."""

    values: Values
    left: Values
    right: Values
    sweeps: int
    residual: float
    converged: bool


@functools.cache
def _rounds(n: int) -> list[tuple[Values, Values]]:
    """Every pair of indices, in rounds of pairs that share none."""
    order, rounds = list(range(n + n % 2)), []
    for _ in range(len(order) - 1):
        pairs = [sorted(pair) for pair in zip(order[::2], order[1::2], strict=True) if max(pair) < n]
        p, q = np.array(pairs, int).reshape(-1, 2).T
        rounds.append((p, q))
        ring = order[2::2] + order[:0:-2]
        ring = ring[-1:] + ring[:-1]
        order[2::2], order[:0:-2] = ring[: len(order) // 2 - 1], ring[len(order) // 2 - 1 :]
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
        a[:, p], a[:, q] = cosine * a[:, p] - sine.conj() * a[:, q], sine * a[:, p] + cosine * a[:, q]


def _off_diagonal(a: Values) -> float:
    return float(np.linalg.norm(a - np.diag(a.diagonal())))


def eigen(hermitian: Values, tolerance: float, most_sweeps: int) -> Outcome:
    a = hermitian.astype(np.promote_types(hermitian.dtype, "f8"))
    vectors, limit, sweeps = np.eye(len(a), dtype=a.dtype), tolerance * np.linalg.norm(a), 0
    while _off_diagonal(a) > limit and sweeps < most_sweeps:
        sweeps += 1
        for p, q in _rounds(len(a)):
            cosine, sine = _rotation(a[p, p], a[q, q], a[p, q])
            _rotate(p, q, cosine, sine, a, vectors)
            _rotate(p, q, cosine, sine.conj(), a.T)
            a[p, q] = a[q, p] = 0
    return Outcome(a.diagonal().real, vectors, vectors, sweeps, _off_diagonal(a), bool(_off_diagonal(a) <= limit))


def singular(matrix: Values, tolerance: float, most_sweeps: int) -> Outcome:
    """Rotates the columns until they are orthogonal. Both sets of vectors are complete."""
    if matrix.shape[0] < matrix.shape[1]:
        turned = singular(matrix.conj().T, tolerance, most_sweeps)
        return turned._replace(left=turned.right, right=turned.left)
    a = matrix.astype(np.promote_types(matrix.dtype, "f8"))
    n, scale, sweeps = a.shape[1], np.linalg.norm(a), 0
    right, limit = np.eye(n, dtype=a.dtype), max(tolerance, n * np.finfo(float).eps) * scale**2
    while _off_diagonal(a.conj().T @ a) > limit and sweeps < most_sweeps:
        sweeps += 1
        for p, q in _rounds(n):
            products = ((a[:, i].conj() * a[:, j]).sum(0) for i, j in ((p, p), (q, q), (p, q)))
            _rotate(p, q, *_rotation(*products), a, right)
    values, left_over = np.linalg.norm(a, axis=0), _off_diagonal(a.conj().T @ a)
    # QR gives the columns unit length, and completes them where they are 0. The longest must come first.
    order = np.argsort(-values, kind="stable")
    left, triangle = np.linalg.qr(a[:, order], mode="complete")
    left[:, order] = left[:, :n] * np.where(triangle.diagonal().real < 0, -1, 1)
    return Outcome(values, left, right, sweeps, left_over / (scale or 1), bool(left_over <= limit))
