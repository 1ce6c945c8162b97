"""gesv and gels, which factorise in a low precision and refine the solution. Their names have a letter for each."""

import numpy as np

from vgpu.device.status import LibraryError
from vgpu.libraries.calls import Call
from vgpu.libraries.operands import Array, vector
from vgpu.libraries.solver.library import WORK_SPACE, check, holds, reporting, routine
from vgpu.maths.elements import Dtype
from vgpu.maths.refinement import Limits, Method, by_lu, by_qr, solve_refining
from vgpu.server.types import Int, Out, Pointer, Size

PARAMETERS_INVALID, _WORK_SPACE_INVALID = 13, 31


def _valid_system(n: int, columns: int, lda: int, ldb: int, ldx: int) -> dict[int, object]:
    return {1: n >= 0, 2: columns >= 0, 4: holds(lda, n), 7: holds(ldb, n), 9: holds(ldx, n)}


def _valid_fit(m: int, n: int, columns: int, lda: int, ldb: int, ldx: int) -> dict[int, object]:
    return {1: m >= 0, 2: 0 <= n <= m, 3: columns >= 0, 5: holds(lda, m), 7: holds(ldb, m), 9: holds(ldx, n)}


def require_with(condition: object, status: int, reason: str) -> None:
    if not condition:
        raise LibraryError(status, reason)


def require_work_space(size: int) -> None:
    require_with(size >= WORK_SPACE, _WORK_SPACE_INVALID, "the work space is too small")


def _check_system(n: int, columns: int, lda: int, ldb: int, ldx: int) -> None:
    require_with(all(_valid_system(n, columns, lda, ldb, ldx).values()), PARAMETERS_INVALID, "a size is not valid")


def _check_fit(m: int, n: int, columns: int, lda: int, ldb: int, ldx: int) -> None:
    require_with(all(_valid_fit(m, n, columns, lda, ldb, ldx).values()), PARAMETERS_INVALID, "a size is not valid")


def _declare(precision: str, low_letters: str, low: Dtype) -> None:
    def names(stem: str) -> dict[str, str]:
        return {precision + letter + stem: precision for letter in low_letters}

    def submit(call: Call, method: Method, info: int, arrays: list[Array], steps: int, pivots: Array | None) -> None:
        count = Array(steps, call.index_type, written=True, on_host=True)
        reporting(call, info, solve_refining, method, low, Limits(), *arrays, count, pivots)

    @routine(names("gesv"), "n columns a lda pivots b ldb x ldx work *", _check_system, in_bytes=True)
    def gesv(
        call: Call, n: Int, columns: Int, a: Pointer, lda: Int, pivots: Pointer, b: Pointer, ldb: Int, x: Pointer,
        ldx: Int, work: Pointer, work_size: Size, steps: Out[Int], info: Pointer,
    ) -> None:  # fmt: skip
        check(call, info, _valid_system(n, columns, lda, ldb, ldx), status=PARAMETERS_INVALID)
        if n and columns:
            require_work_space(work_size)
            sides = call.matrix(b, n, columns, ldb), call.matrix(x, n, columns, ldx).output
            swaps = vector(pivots, call.index_type, n).output
            submit(call, by_lu, info, [call.matrix(a, n, n, lda).output, *sides], steps.address, swaps)

    @routine(names("gels"), "m n columns a lda b ldb x ldx work *", _check_fit, in_bytes=True)
    def gels(
        call: Call, m: Int, n: Int, columns: Int, a: Pointer, lda: Int, b: Pointer, ldb: Int, x: Pointer, ldx: Int,
        work: Pointer, work_size: Size, steps: Out[Int], info: Pointer,
    ) -> None:  # fmt: skip
        check(call, info, _valid_fit(m, n, columns, lda, ldb, ldx), status=PARAMETERS_INVALID)
        if n and columns:
            steps.set(0)
            require_work_space(work_size)
            sides = call.matrix(b, m, columns, ldb), call.matrix(x, n, columns, ldx).output
            submit(call, by_qr, info, [call.matrix(a, m, n, lda).output, *sides], steps.address, None)


# The precisions below single only change how many steps it takes, so single stands in for them.
_declare("S", "SHBX", np.dtype("f4"))
_declare("D", "SHBX", np.dtype("f4"))
_declare("D", "D", np.dtype("f8"))
_declare("C", "CKEY", np.dtype("c8"))
_declare("Z", "CKEY", np.dtype("c8"))
_declare("Z", "Z", np.dtype("c16"))
