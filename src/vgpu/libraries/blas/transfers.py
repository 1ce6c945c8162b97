"""The copies of vectors and matrices between the host and the device that BLAS offers."""

from collections.abc import Callable
from typing import get_type_hints

from vgpu.device.work.copies import Copy, Extent, Region
from vgpu.device.work.streams import Stream
from vgpu.libraries.blas.library import Result, cublas, hipblas, refusal, require_sizes, rocblas
from vgpu.libraries.calls import Count
from vgpu.server.handles import StreamHandle
from vgpu.server.thread import Thread
from vgpu.server.types import Long, Pointer


def _both_ways(stem: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Exports a function as Set and Get for both vendors, and with 64-bit counts for cuBLAS and rocBLAS."""

    def declare(function: Callable[..., None]) -> Callable[..., None]:
        def wide(*arguments: object) -> None:
            function(*arguments)

        hints = get_type_hints(function, include_extras=True)
        wide.__annotations__ = {name: Long if hint == Count else hint for name, hint in hints.items()}
        cublas.entry(f"cublasSet{stem}", f"cublasGet{stem}")(function)
        cublas.entry(f"cublasSet{stem}_64", f"cublasGet{stem}_64")(wide)
        hipblas.share(function, f"hipblasSet{stem}", f"hipblasGet{stem}")
        name = stem.replace("Async", "_async").lower()
        rocblas.share(function, f"rocblas_set_{name}", f"rocblas_get_{name}")
        rocblas.share(wide, f"rocblas_set_{name}_64", f"rocblas_get_{name}_64")
        return function

    return declare


def _copy(
    thread: Thread, rows: int, columns: int, size: int, a: int, lda: int, b: int, ldb: int, stream: Stream | None
) -> None:
    require_sizes(min(rows, columns) >= 0 and min(size, lda, ldb) > 0, thread, "a size or a step is not valid")
    if not rows or not columns:
        return
    if min(lda, ldb) < rows:
        raise refusal(Result.MAPPING_ERROR, thread, f"a leading dimension is less than the {rows} rows")
    source, target = Region(a, lda * size), Region(b, ldb * size)
    copy = Copy.between(thread.system, thread.site, target, source, Extent(rows * size, columns))
    copy.start(stream or thread.default_stream, wait=stream is None)


@_both_ways("MatrixAsync")
def copy_matrix_later(
    thread: Thread, rows: Count, columns: Count, size: Count, a: Pointer, lda: Count, b: Pointer, ldb: Count,
    stream: StreamHandle,
) -> None:  # fmt: skip
    _copy(thread, rows, columns, size, a, lda, b, ldb, stream)


@_both_ways("Matrix")
def copy_matrix(
    thread: Thread, rows: Count, columns: Count, size: Count, a: Pointer, lda: Count, b: Pointer, ldb: Count
) -> None:
    _copy(thread, rows, columns, size, a, lda, b, ldb, None)


@_both_ways("VectorAsync")
def copy_vector_later(
    thread: Thread, n: Count, size: Count, x: Pointer, incx: Count, y: Pointer, incy: Count, stream: StreamHandle
) -> None:
    _copy(thread, 1, n, size, x, incx, y, incy, stream)


@_both_ways("Vector")
def copy_vector(thread: Thread, n: Count, size: Count, x: Pointer, incx: Count, y: Pointer, incy: Count) -> None:
    _copy(thread, 1, n, size, x, incx, y, incy, None)
