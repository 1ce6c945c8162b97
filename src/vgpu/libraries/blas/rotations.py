"""Level 1: plane rotations."""

from vgpu.libraries.blas.kinds import LenientKind, dtypes
from vgpu.libraries.blas.routines import BlasCall, routine
from vgpu.libraries.blas.vectors import ANY_TYPE, combinations
from vgpu.libraries.calls import Count, each
from vgpu.maths import vectors
from vgpu.maths.elements import Dtype, real_of
from vgpu.server.types import Pointer

_ROT = combinations("{data} {data} {data} {wide}") | combinations("{data} {data} {real_data} {wide}")


def _submit(call: BlasCall, n: int, x: int, incx: int, y: int, incy: int, c: int, s: int, sine: Dtype) -> None:
    angle = call.scalar(c, real_of(sine)), call.scalar(s, sine)
    call.compute(vectors.rotate, *angle, call.vector(x, n, incx).output, call.vector(y, n, incy).output)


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


@routine(each("rotg"), wide=False)
def rotg(call: BlasCall, a: Pointer, b: Pointer, c: Pointer, s: Pointer) -> None:
    results = call.result(a), call.result(b), call.result(c, real_of(call.dtype)), call.result(s)
    call.compute(vectors.make_rotation, call.scalar(a), call.scalar(b), *results)


@routine(each("rotm", "SD"))
def rotm(call: BlasCall, n: Count, x: Pointer, incx: Count, y: Pointer, incy: Count, parameters: Pointer) -> None:
    matrix = [call.scalar(parameters + index * call.dtype.itemsize) for index in range(5)]
    call.compute(vectors.rotate_modified, call.vector(x, n, incx).output, call.vector(y, n, incy).output, *matrix)
