"""The incomplete LU factorisation, which keeps the pattern of its matrix."""

from __future__ import annotations

from typing import Annotated

from vgpu.device.status import LibraryError, Status, require
from vgpu.libraries.calls import Call, each
from vgpu.libraries.sparse.descriptors import Descriptor
from vgpu.libraries.sparse.library import WORK_SPACE, ZERO_PIVOT, cusparse, declare_destroy, routine
from vgpu.libraries.sparse.matrices import INDEX, Sparse
from vgpu.libraries.sparse.merging import rows_of
from vgpu.maths.elements import Values
from vgpu.maths.sparse import Entries, factor_incompletely, missing_pivots
from vgpu.server.accepted import Choice, numbers
from vgpu.server.handles import Handles
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, handle

_NO_ZERO = -1


class Pivots:
    is_analysed = False
    first_zero = _NO_ZERO  # follows in stream order

    def note(self, zeros: Values, base: int) -> None:
        self.first_zero = int(zeros[0]) + base if zeros.size else _NO_ZERO


_pivots: Handles[Pivots] = Handles("information about an incomplete factorisation")
PivotsHandle = Annotated[Pivots, handle(_pivots.find)]
Policy = Annotated[int, Choice("policy", numbers(range(2)))]  # it changes only the order of the work
declare_destroy(_pivots, "DestroyCsrilu02Info")


@cusparse.entry
def cusparseCreateCsrilu02Info(thread: Thread, created: Out[Pointer]) -> None:
    created.set(_pivots.add(thread, Pivots()))


def _square(call: Call, m: int, count: int, described: dict[str, int], *addresses: int) -> Sparse:
    require(m > 0, "the matrix is empty")
    return rows_of((m, m), call.dtype, described, count, *addresses)


@routine(each("csrilu02_bufferSize"))
def size_for_factors(
    call: Call, m: Int, count: Int, described: Descriptor, values: Pointer, offsets: Pointer, columns: Pointer,
    pivots: PivotsHandle, size: Out[Int],
) -> None:  # fmt: skip
    _square(call, m, count, described, offsets, columns, values)
    size.set(WORK_SPACE)


@routine(each("csrilu02_analysis"))
def analyse(
    call: Call, m: Int, count: Int, described: Descriptor, values: Pointer, offsets: Pointer, columns: Pointer,
    pivots: PivotsHandle, policy: Policy, work: Pointer,
) -> None:  # fmt: skip
    def find_missing(entries: Entries) -> None:
        pivots.note(missing_pivots(entries), a.base)

    a = _square(call, m, count, described, offsets, columns, values)
    call.compute(find_missing, a.entries())
    pivots.is_analysed = True


@routine(each("csrilu02"))
def factor(
    call: Call, m: Int, count: Int, described: Descriptor, values: Pointer, offsets: Pointer, columns: Pointer,
    pivots: PivotsHandle, policy: Policy, work: Pointer,
) -> None:  # fmt: skip
    def run(entries: Entries) -> None:
        pivots.note(factor_incompletely(entries), a.base)

    a = _square(call, m, count, described, offsets, columns, values)
    require(pivots.is_analysed, "the matrix has not been analysed", Status.UNKNOWN)
    call.compute(run, a.entries(written=True))


@routine("Xcsrilu02_zeroPivot")
def tell_zero_pivot(call: Call, pivots: PivotsHandle, position: Pointer) -> None:
    require(pivots.is_analysed, "the matrix has not been analysed")
    call.compute(lambda result: result.fill(pivots.first_zero), call.result(position, INDEX), wait=True)
    if pivots.first_zero != _NO_ZERO:
        raise LibraryError(ZERO_PIVOT, f"the pivot of row {pivots.first_zero} is zero or missing")
