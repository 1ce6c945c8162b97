"""BLAS's level 1: vectors and plane rotations."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from vgpu.maths.blas import times
from vgpu.maths.elements import Values, assign, widened

_IDENTITY, _UNIT_DIAGONAL, _UNIT_CORNERS = -2, 0, 1  # the flags of a modified rotation


def _magnitudes(x: Values) -> Values:
    return np.abs(widened(x).real) + np.abs(widened(x).imag)


def scale(alpha: Values, x: Values) -> None:
    assign(x, times(alpha, x))


def add_scaled(alpha: Values, x: Values | None, y: Values) -> None:
    if x is not None:
        assign(y, widened(alpha) * widened(x) + widened(y))


def exchange(a: Values, b: Values) -> None:
    a[...], b[...] = b.copy(), a.copy()


def dot(x: Values, y: Values, result: Values) -> None:
    assign(result, widened(x) @ widened(y))


def norm(x: Values, result: Values) -> None:
    sizes = np.abs(widened(x)).astype("f8")
    largest = sizes.max(initial=0)
    assign(result, largest * np.linalg.norm(sizes / largest) if 0 < largest < np.inf else largest)


def sum_magnitudes(x: Values, result: Values) -> None:
    assign(result, _magnitudes(x).sum())


def find_extreme(extreme: Callable[[Values], Values], x: Values, index: Values) -> None:
    """NaNs are passed over, unless there is nothing else."""
    sizes = _magnitudes(x)
    index[...] = np.argmax(sizes == extreme(sizes)) + 1 if x.size else 0


def rotate(cosine: Values, sine: Values, x: Values, y: Values) -> None:
    rotated = times(cosine, x) + times(sine, y), times(cosine, y) - times(np.conj(widened(sine)), x)
    assign(x, rotated[0])
    assign(y, rotated[1])


def _real_rotation(a: float, b: float) -> tuple[float, ...]:
    """Gives r, the number from which c and s can be had again, c and s."""
    if a == b == 0:
        return 0, 0, 1, 0
    length = np.copysign(np.hypot(a, b), a if abs(a) > abs(b) else b)
    cosine, sine = a / length, b / length
    if abs(a) > abs(b):
        return length, sine, cosine, sine
    return length, 1 / cosine if cosine else 1, cosine, sine


def _complex_rotation(a: complex, b: complex) -> tuple[complex, ...]:
    if a == 0:
        return b, b, 0, 1
    length, phase = np.hypot(abs(a), abs(b)), a / abs(a)
    return phase * length, b, abs(a) / length, phase * b.conjugate() / length


def make_rotation(a: Values, b: Values, *results: Values) -> None:
    """The results are the new a and b, the cosine and the sine."""
    rotation = _complex_rotation if a.dtype.kind == "c" else _real_rotation
    for result, value in zip(results, rotation(a.item(), b.item()), strict=True):
        result[...] = value


def rotate_modified(x: Values, y: Values, flag: Values, *elements: Values | int) -> None:
    """`elements` is a 2 by 2 matrix, by columns. The flag says which of them are implied."""
    h11, h21, h12, h22 = elements
    if flag == _UNIT_DIAGONAL:
        h11 = h22 = 1
    elif flag == _UNIT_CORNERS:
        h21, h12 = -1, 1
    if flag != _IDENTITY:
        x[...], y[...] = h11 * x + h12 * y, h21 * x + h22 * y
