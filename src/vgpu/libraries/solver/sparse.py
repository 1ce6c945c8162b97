"""cuSOLVER's direct solver for sparse systems."""

from typing import Annotated

from vgpu.device.status import require
from vgpu.libraries.calls import Call, declare_handle, export
from vgpu.libraries.operands import Array
from vgpu.libraries.solver.library import cusolver
from vgpu.libraries.sparse.descriptors import Descriptor
from vgpu.libraries.sparse.matrices import INDEX
from vgpu.libraries.sparse.merging import rows_of
from vgpu.maths.sparse import solve_system
from vgpu.server.accepted import Choice, numbers
from vgpu.server.types import Double, Float, Int, Pointer

declare_handle(cusolver, "cusolverSp{}")
# A reordering saves work, and does not change the solution.
Reordering = Annotated[int, Choice("reordering", numbers(range(4)))]


def solve_in_double(
    call: Call, m: Int, count: Int, descriptor: Descriptor, values: Pointer, offsets: Pointer, columns: Pointer,
    b: Pointer, tolerance: Double, reorder: Reordering, x: Pointer, singularity: Pointer,
) -> None:  # fmt: skip
    require(m > 0 and count > 0 and singularity, "the matrix is empty, or the result's pointer is null")
    a = rows_of((m, m), call.dtype, descriptor, count, offsets, columns, values)
    results = call.vector(x, m, 1).output, Array(singularity, INDEX, written=True, on_host=True)
    call.compute(solve_system, a.entries(), call.vector(b, m, 1), tolerance, *results)


def solve_in_single(
    call: Call, m: Int, count: Int, descriptor: Descriptor, values: Pointer, offsets: Pointer, columns: Pointer,
    b: Pointer, tolerance: Float, reorder: Reordering, x: Pointer, singularity: Pointer,
) -> None:  # fmt: skip
    solve_in_double(call, m, count, descriptor, values, offsets, columns, b, tolerance, reorder, x, singularity)


for _function, _letters in ((solve_in_single, "SC"), (solve_in_double, "DZ")):
    export(cusolver, _function, {f"cusolverSp{letter}csrlsvqr": ("csrlsvqr", letter) for letter in _letters})
