"""Level 1: vectors."""

from collections.abc import Callable

import numpy as np

from vgpu.libraries.blas.kinds import Kind, LenientKind, dtypes
from vgpu.libraries.blas.library import Result, refusal
from vgpu.libraries.blas.routines import BlasCall, routine
from vgpu.libraries.calls import Count, each
from vgpu.libraries.operands import Array, Scalar, Scaled, vector
from vgpu.maths import vectors
from vgpu.maths.elements import Dtype, real_of
from vgpu.server.types import Pointer

ANY_TYPE = "S"  # for routines whose types are parameters
# Each type of data, with the type that it is computed in.
_COMPUTED_IN = {"32F": "32F", "64F": "64F", "16F": "32F", "16BF": "32F", "C32F": "C32F", "C64F": "C64F"}


def combinations(pattern: str) -> set[str]:
    """The types that a routine takes. The pattern names the `data`'s, the `wide` one, and their real parts."""
    return {
        pattern.format(data=data, wide=wide, real_data=data.removeprefix("C"), real_wide=wide.removeprefix("C"))
        for data, wide in _COMPUTED_IN.items()
    }


_SCAL, _AXPY = combinations("{wide} {data} {wide}"), combinations("{wide} {data} {data} {wide}")
_DOT, _NRM2 = combinations("{data} {data} {data} {wide}"), combinations("{data} {real_data} {real_wide}")
_ASUM, _PAIRS = combinations("{data} {real_wide} {wide}"), combinations("{data} {data}")
_AMD_SCAL = {"16F 16F 16F", "16F 16F 32F", "16BF 16BF 32F", "32F C32F C32F", "64F C64F C64F"}
_AMD_AXPY = {"16F 16F 16F 16F", "16F 16F 16F 32F", "16BF 16BF 16BF 32F"}


def _forward(x: int, dtype: Dtype, n: int, step: int) -> Array:
    """Routines with one vector do nothing unless its step is positive."""
    return vector(x, dtype, n if step > 0 else 0, step)


@routine(each("scal"), real=False)
@routine({"Csscal": "C", "Zdscal": "Z"}, real=True)
def scal(call: BlasCall, n: Count, alpha: Pointer, x: Pointer, incx: Count, *, real: bool) -> None:
    scale = call.scalar(alpha, real_of(call.dtype) if real else None)
    call.compute(vectors.scale, scale, _forward(x, call.dtype, n, incx).output.used_with(scale))


@routine({"ScalEx": ANY_TYPE}, suffix="")
def scal_ex(
    call: BlasCall, n: Count, alpha: Pointer, alpha_kind: Kind, x: Pointer, x_kind: Kind, incx: Count, execution: Kind
) -> None:
    scale, data, _ = dtypes(call, [alpha_kind, x_kind, execution], _SCAL, _AMD_SCAL)
    factor = call.scalar(alpha, scale)
    call.compute(vectors.scale, factor, _forward(x, data, n, incx).output.used_with(factor))


def _add_scaled(call: BlasCall, scale: Scalar, x: Array, y: Array) -> None:
    call.compute(vectors.add_scaled, scale, Scaled(scale, x.used), y.output.used_with(scale))


@routine(each("axpy"))
def axpy(call: BlasCall, n: Count, alpha: Pointer, x: Pointer, incx: Count, y: Pointer, incy: Count) -> None:
    _add_scaled(call, call.scalar(alpha), call.vector(x, n, incx), call.vector(y, n, incy))


@routine({"AxpyEx": ANY_TYPE}, suffix="")
def axpy_ex(
    call: BlasCall, n: Count, alpha: Pointer, alpha_kind: Kind, x: Pointer, x_kind: Kind, incx: Count,
    y: Pointer, y_kind: Kind, incy: Count, execution: Kind,
) -> None:  # fmt: skip
    scale_type, data, *_ = dtypes(call, [alpha_kind, x_kind, y_kind, execution], _AXPY, _AMD_AXPY)
    _add_scaled(call, call.scalar(alpha, scale_type), vector(x, data, n, incx), vector(y, data, n, incy))


@routine(each("copy"))
def copy(call: BlasCall, n: Count, x: Pointer, incx: Count, y: Pointer, incy: Count) -> None:
    call.compute(np.copyto, call.vector(y, n, incy).output, call.vector(x, n, incx))


@routine({"CopyEx": ANY_TYPE}, suffix="")
def copy_ex(
    call: BlasCall, n: Count, x: Pointer, x_kind: LenientKind, incx: Count, y: Pointer, y_kind: LenientKind, incy: Count
) -> None:
    call.dtype, _ = dtypes(call, [x_kind, y_kind], _PAIRS)
    copy(call, n, x, incx, y, incy)


@routine(each("swap"))
def swap(call: BlasCall, n: Count, x: Pointer, incx: Count, y: Pointer, incy: Count) -> None:
    call.compute(vectors.exchange, call.vector(x, n, incx).output, call.vector(y, n, incy).output)


@routine({"SwapEx": ANY_TYPE}, suffix="")
def swap_ex(
    call: BlasCall, n: Count, x: Pointer, x_kind: LenientKind, incx: Count, y: Pointer, y_kind: LenientKind, incy: Count
) -> None:
    call.dtype, _ = dtypes(call, [x_kind, y_kind], _PAIRS)
    swap(call, n, x, incx, y, incy)


@routine({**each("dot", "SD"), **each("dotu", "CZ")}, conjugated=False)
@routine(each("dotc", "CZ"), conjugated=True)
def dot(
    call: BlasCall, n: Count, x: Pointer, incx: Count, y: Pointer, incy: Count, result: Pointer, *, conjugated: bool
) -> None:
    if not result and not call.is_amd:
        raise refusal(Result.MAPPING_ERROR, call.thread, "the result's pointer is null")
    left = call.vector(x, n, incx)._replace(conjugated=conjugated)
    call.compute(vectors.dot, left.used, call.vector(y, n, incy).used, call.result(result))


@routine({"DotEx": ANY_TYPE}, suffix="", conjugated=False)
@routine({"DotcEx": ANY_TYPE}, suffix="", conjugated=True)
def dot_ex(
    call: BlasCall, n: Count, x: Pointer, x_kind: Kind, incx: Count, y: Pointer, y_kind: Kind, incy: Count,
    result: Pointer, result_kind: Kind, execution: Kind, *, conjugated: bool,
) -> None:  # fmt: skip
    call.dtype, *_ = dtypes(call, [x_kind, y_kind, result_kind, execution], _DOT, {"16F 16F 16F 16F"})
    dot(call, n, x, incx, y, incy, result, conjugated=conjugated)


@routine({**each("nrm2", "SD"), "Scnrm2": "C", "Dznrm2": "Z"}, reduce=vectors.norm)
@routine({**each("asum", "SD"), "Scasum": "C", "Dzasum": "Z"}, reduce=vectors.sum_magnitudes)
def size(call: BlasCall, n: Count, x: Pointer, incx: Count, result: Pointer, *, reduce: Callable[..., None]) -> None:
    call.compute(reduce, _forward(x, call.dtype, n, incx).used, call.result(result, real_of(call.dtype)))


@routine({"Nrm2Ex": ANY_TYPE}, suffix="")
def nrm2_ex(
    call: BlasCall, n: Count, x: Pointer, x_kind: Kind, incx: Count, result: Pointer, result_kind: Kind, execution: Kind
) -> None:
    data, total, _ = dtypes(call, [x_kind, result_kind, execution], _NRM2)
    call.compute(vectors.norm, _forward(x, data, n, incx).used, call.result(result, total))


@routine({"AsumEx": ANY_TYPE}, suffix="")
def asum_ex(
    call: BlasCall, n: Count, x: Pointer, x_kind: LenientKind, incx: Count, result: Pointer, result_kind: LenientKind,
    execution: LenientKind,
) -> None:  # fmt: skip
    data, total, _ = dtypes(call, [x_kind, result_kind, execution], _ASUM)
    call.compute(vectors.sum_magnitudes, _forward(x, data, n, incx).used, call.result(result, total))


@routine({f"I{letter.lower()}amax": letter for letter in "SDCZ"}, extreme=np.fmax)
@routine({f"I{letter.lower()}amin": letter for letter in "SDCZ"}, extreme=np.fmin)
def extreme_index(call: BlasCall, n: Count, x: Pointer, incx: Count, result: Pointer, *, extreme: np.ufunc) -> None:
    call.compute(
        vectors.find_extreme,
        extreme.reduce,
        _forward(x, call.dtype, n, incx).used,
        call.result(result, call.index_type),
    )


@routine({"IamaxEx": ANY_TYPE}, suffix="", extreme=np.fmax)
@routine({"IaminEx": ANY_TYPE}, suffix="", extreme=np.fmin)
def extreme_index_ex(
    call: BlasCall, n: Count, x: Pointer, x_kind: LenientKind, incx: Count, result: Pointer, *, extreme: np.ufunc
) -> None:
    (call.dtype,) = dtypes(call, [x_kind], _COMPUTED_IN)
    extreme_index(call, n, x, incx, result, extreme=extreme)
