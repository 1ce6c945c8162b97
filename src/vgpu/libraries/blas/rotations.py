"""Level 1: plane rotations."""

from typing import Any

import numpy as np

from vgpu.libraries.blas.kinds import LenientKind, dtypes
from vgpu.libraries.blas.routines import BlasCall, routine
from vgpu.libraries.blas.vectors import ANY_TYPE, combinations
from vgpu.libraries.calls import Count, each
from vgpu.maths.blas import times
from vgpu.maths.elements import Dtype, Values, assign, real_of, widened
from vgpu.server.types import Pointer

_ROT = combinations("{data} {data} {data} {wide}") | combinations("{data} {data} {real_data} {wide}")
_IDENTITY, _UNIT_DIAGONAL, _UNIT_CORNERS = -2, 0, 1  # the flags of a modified rotation


def _rotate(cosine: Any, sine: Any, x: Values, y: Values) -> None:
    rotated = times(cosine, x) + times(sine, y), times(cosine, y) - times(np.conj(widened(sine)), x)
    assign(x, rotated[0])
    assign(y, rotated[1])


def _submit(call: BlasCall, n: int, x: int, incx: int, y: int, incy: int, c: int, s: int, sine: Dtype) -> None:
    angle = call.scalar(c, real_of(sine)), call.scalar(s, sine)
    call.compute(_rotate, *angle, call.vector(x, n, incx).output, call.vector(y, n, incy).output)


@routine(each("rot"), real=False)
@routine({"Csrot": "C", "Zdrot": "Z"}, real=True)
def rot(
    call: BlasCall, n: Count, x: Pointer, incx: Count, y: Pointer, incy: Count, c: Pointer, s: Pointer, *, real: bool
) -> None:
    _submit(call, n, x, incx, y, incy, c, s, real_of(call.dtype) if real else call.dtype)


@routine({"RotEx": ANY_TYPE}, suffix="")
def rot_ex(
    call: BlasCall, n: Count, x: Pointer, x_kind: LenientKind, incx: Count, y: Pointer, y_kind: LenientKind,
    incy: Count, c: Pointer, s: Pointer, angle_kind: LenientKind, execution: LenientKind,
) -> None:  # fmt: skip
    call.dtype, _, sine, _ = dtypes(call, [x_kind, y_kind, angle_kind, execution], _ROT)
    _submit(call, n, x, incx, y, incy, c, s, sine)


def _real_rotation(a: float, b: float) -> tuple[float, ...]:
    """Gives r, the number from which c and s can be had again, c and s."""
    if a == b == 0:
        return 0, 0, 1, 0
    length = np.copysign(np.hypot(a, b), a if abs(a) > abs(b) else b)
    cosine, sine = a / length, b / length
    return length, sine if abs(a) > abs(b) else 1 / cosine if cosine else 1, cosine, sine


def _complex_rotation(a: complex, b: complex) -> tuple[complex, ...]:
    if a == 0:
        return b, b, 0, 1
    length, phase = np.hypot(abs(a), abs(b)), a / abs(a)
    return phase * length, b, abs(a) / length, phase * b.conjugate() / length


@routine(each("rotg"), wide=False)
def rotg(call: BlasCall, a: Pointer, b: Pointer, c: Pointer, s: Pointer) -> None:
    def construct(first: Any, second: Any, *results: Values) -> None:
        rotation = _complex_rotation if call.dtype.kind == "c" else _real_rotation
        for result, value in zip(results, rotation(first.item(), second.item()), strict=True):
            result[...] = value

    results = call.result(a), call.result(b), call.result(c, real_of(call.dtype)), call.result(s)
    call.compute(construct, call.scalar(a), call.scalar(b), *results)


@routine(each("rotm", "SD"))
def rotm(call: BlasCall, n: Count, x: Pointer, incx: Count, y: Pointer, incy: Count, parameters: Pointer) -> None:
    def apply(a: Values, b: Values, flag: Any, h11: Any, h21: Any, h12: Any, h22: Any) -> None:
        if flag == _UNIT_DIAGONAL:
            h11 = h22 = 1
        elif flag == _UNIT_CORNERS:
            h21, h12 = -1, 1
        if flag != _IDENTITY:
            a[...], b[...] = h11 * a + h12 * b, h21 * a + h22 * b

    matrix = [call.scalar(parameters + index * call.dtype.itemsize) for index in range(5)]
    call.compute(apply, call.vector(x, n, incx).output, call.vector(y, n, incy).output, *matrix)
