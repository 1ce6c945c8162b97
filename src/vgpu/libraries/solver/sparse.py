"""cuSOLVER's direct solvers for sparse systems."""

from collections.abc import Callable
from typing import Annotated

from vgpu.device.status import require
from vgpu.libraries.calls import Call, declare_handle, export
from vgpu.libraries.operands import Array
from vgpu.libraries.solver.library import cusolver
from vgpu.libraries.sparse.descriptors import Descriptor
from vgpu.libraries.sparse.matrices import INDEX
from vgpu.libraries.sparse.merging import rows_of
from vgpu.maths.sparse import solve_positive, solve_system
from vgpu.server.accepted import Choice, numbers
from vgpu.server.types import Double, Float, Int, Pointer

declare_handle(cusolver, "cusolverSp{}")
# A reordering saves work, and does not change the solution.
Reordering = Annotated[int, Choice("reordering", numbers(range(4)))]


def _declare(stem: str, method: Callable[..., None], letters: str, tolerance_type: object) -> None:
    def solve(
        call: Call, m: Int, count: Int, descriptor: Descriptor, values: Pointer, offsets: Pointer, columns: Pointer,
        b: Pointer, tolerance: Double, reorder: Reordering, x: Pointer, singularity: Pointer,
    ) -> None:  # fmt: skip
        require(m > 0 and count > 0 and singularity, "the matrix is empty, or the result's pointer is null")
        a = rows_of((m, m), call.dtype, descriptor, count, offsets, columns, values)
        results = call.vector(x, m, 1).output, Array(singularity, INDEX, written=True, on_host=True)
        call.compute(method, a.entries(), call.vector(b, m, 1), tolerance, *results)

    solve.__annotations__["tolerance"] = tolerance_type
    export(cusolver, solve, {f"cusolverSp{letter}{stem}": (stem, letter) for letter in letters})


for _stem, _method in (("csrlsvqr", solve_system), ("csrlsvchol", solve_positive)):
    _declare(_stem, _method, "SC", Float)
    _declare(_stem, _method, "DZ", Double)
