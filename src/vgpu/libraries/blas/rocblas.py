"""What rocBLAS spells or takes differently from hipBLAS. `routine` exports the rest."""

from typing import Annotated

from vgpu.libraries.blas import setup
from vgpu.libraries.blas.kinds import Compute, ComputeType, Kind
from vgpu.libraries.blas.library import Result, RocResult, hipblas, refusal, require_sizes, rocblas
from vgpu.libraries.blas.products import Algorithm, Batch, Stored, multiply
from vgpu.libraries.blas.routines import BlasCall, Extent, Leading, Operation, Stride, rocblas_routine
from vgpu.server.accepted import Flags
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Size, Text

_RELEASES = {4: b"4.4.1\0", 5: b"5.2.0\0"}
ProductFlags = Annotated[
    int,
    Flags(
        "flags of a product",
        {2: "use_cu_efficiency", 8: "check_solution_index"},
        {4: "fp16_alt_impl", 0x10: "fp16_alt_impl_rnz", 0x20: "stochastic_rounding"},
        RocResult.invalid_value,
    ),
]

rocblas.share(hipblas.function_of("hipblasCreate"), "rocblas_create_handle")
rocblas.share(hipblas.function_of("hipblasDestroy"), "rocblas_destroy_handle")
rocblas.share(setup.set_workspace, "rocblas_set_workspace")
for _setting in ("stream", "pointer_mode", "math_mode", "atomics_mode"):
    for _verb in ("set", "get"):
        _name = f"{_verb}_{_setting}"
        rocblas.share(hipblas.function_of("hipblas" + _name.title().replace("_", "")), f"rocblas_{_name}")


@rocblas.entry
def rocblas_initialize(thread: Thread) -> None:
    thread.context.check()


@rocblas.entry
def rocblas_status_to_string(thread: Thread, status: Int) -> Text:
    return (
        f"rocblas_status_{RocResult(status).name}" if status in set(RocResult) else "<undefined rocblas_status value>"
    )


@rocblas.entry
def rocblas_get_version_string_size(thread: Thread, size: Out[Size]) -> None:
    size.set(len(_RELEASES[thread.version]))


@rocblas.entry
def rocblas_get_version_string(thread: Thread, room: Pointer, size: Size) -> None:
    require_sizes(size >= len(_RELEASES[thread.version]), thread, "there is too little room for the version")
    thread.client.write(room, _RELEASES[thread.version])


def _multiply_into(
    call: BlasCall, operations: str, sizes: tuple[int, int, int], alpha: int, a: Stored, b: Stored, beta: int,
    c: Stored, d: Stored, compute: Compute, batch: Batch | None = None,
) -> None:  # fmt: skip
    if c.kind != d.kind:
        raise refusal(Result.NOT_SUPPORTED, call.thread, "C and D differ in type")
    require_sizes(c.address != d.address or c == d, call.thread, "in place, D must be stored as C is")
    multiply(call, operations, sizes, alpha, a, b, beta, d, compute, batch, c)


@rocblas_routine("GemmEx")
def gemm_ex(
    call: BlasCall, ta: Operation, tb: Operation, m: Extent, n: Extent, k: Extent, alpha: Pointer,
    a: Pointer, a_kind: Kind, lda: Leading, b: Pointer, b_kind: Kind, ldb: Leading, beta: Pointer,
    c: Pointer, c_kind: Kind, ldc: Leading, d: Pointer, d_kind: Kind, ldd: Leading,
    compute: ComputeType, _algorithm: Algorithm, _solution: Int, _flags: ProductFlags,
) -> None:  # fmt: skip
    factors = Stored(a, a_kind, lda), Stored(b, b_kind, ldb)
    results = Stored(c, c_kind, ldc), Stored(d, d_kind, ldd)
    _multiply_into(call, ta + tb, (m, n, k), alpha, *factors, beta, *results, compute)


@rocblas_routine("GemmBatchedEx")
def gemm_batched_ex(
    call: BlasCall, ta: Operation, tb: Operation, m: Extent, n: Extent, k: Extent, alpha: Pointer,
    a: Pointer, a_kind: Kind, lda: Leading, b: Pointer, b_kind: Kind, ldb: Leading, beta: Pointer,
    c: Pointer, c_kind: Kind, ldc: Leading, d: Pointer, d_kind: Kind, ldd: Leading, batch: Extent,
    compute: ComputeType, _algorithm: Algorithm, _solution: Int, _flags: ProductFlags,
) -> None:  # fmt: skip
    factors = Stored(a, a_kind, lda), Stored(b, b_kind, ldb)
    results = Stored(c, c_kind, ldc), Stored(d, d_kind, ldd)
    _multiply_into(call, ta + tb, (m, n, k), alpha, *factors, beta, *results, compute, Batch(batch, True))


@rocblas_routine("GemmStridedBatchedEx")
def gemm_strided_ex(
    call: BlasCall, ta: Operation, tb: Operation, m: Extent, n: Extent, k: Extent, alpha: Pointer,
    a: Pointer, a_kind: Kind, lda: Leading, stride_a: Stride, b: Pointer, b_kind: Kind, ldb: Leading, stride_b: Stride,
    beta: Pointer, c: Pointer, c_kind: Kind, ldc: Leading, stride_c: Stride,
    d: Pointer, d_kind: Kind, ldd: Leading, stride_d: Stride, batch: Extent,
    compute: ComputeType, _algorithm: Algorithm, _solution: Int, _flags: ProductFlags,
) -> None:  # fmt: skip
    factors = Stored(a, a_kind, lda, stride_a), Stored(b, b_kind, ldb, stride_b)
    results = Stored(c, c_kind, ldc, stride_c), Stored(d, d_kind, ldd, stride_d)
    _multiply_into(call, ta + tb, (m, n, k), alpha, *factors, beta, *results, compute, Batch(batch))
