"""Tridiagonal systems, each given as three diagonals."""

from vgpu.device.status import require
from vgpu.libraries.calls import Call, declare_work_size, each
from vgpu.libraries.sparse.library import WORK_SPACE, Works, cusparse, in_steps, routine
from vgpu.maths.tridiagonal import Solver, solve_in_order, solve_with_pivots
from vgpu.server.types import Int, Pointer

_FEWEST_ROWS = 3


def _declare(stem: str, solve: Solver) -> None:
    @routine(each(stem))
    def solve_one(
        call: Call, m: Int, n: Int, lower: Pointer, middle: Pointer, upper: Pointer, b: Pointer, ldb: Int, work: Pointer
    ) -> None:
        require(m >= _FEWEST_ROWS, f"a system needs {_FEWEST_ROWS} rows")
        diagonals = (call.vector(address, m, 1) for address in (lower, middle, upper))
        call.compute(solve, *diagonals, call.matrix(b, m, n, ldb).output)

    declare_work_size(cusparse, [f"cusparse{name}_bufferSizeExt" for name in each(stem)], 7, WORK_SPACE)


_declare("gtsv2", solve_with_pivots)
_declare("gtsv2_nopivot", solve_in_order)


@in_steps(each("gtsv2StridedBatch_bufferSizeExt"), each("gtsv2StridedBatch"))
def solve_batch(
    call: Call, m: Int, lower: Pointer, middle: Pointer, upper: Pointer, x: Pointer, batch: Int, stride: Int
) -> Works:
    require(_FEWEST_ROWS <= m <= stride and batch > 0, "the systems are too small or overlap, or there are none")
    below, diagonal, above, sides = (call.matrix(address, m, batch, stride) for address in (lower, middle, upper, x))
    return [(solve_in_order, below, diagonal, above, sides.output)]
