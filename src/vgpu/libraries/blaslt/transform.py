"""C = alpha op(A) + beta op(B), where each matrix has its own type and its own order in memory."""

from typing import NamedTuple

import numpy as np

from vgpu.device.status import require
from vgpu.errors import Unsupported
from vgpu.libraries.blas.kinds import DTYPES
from vgpu.libraries.blas.library import Result
from vgpu.libraries.blaslt.descriptors import Attributes, Layout, Transform, layouts
from vgpu.libraries.blaslt.library import cublaslt
from vgpu.libraries.blaslt.problem import FACTORS, KIND, factor_at, supported
from vgpu.libraries.calls import Handle
from vgpu.libraries.operands import Array, Built, Computation, Scalar, Scaled
from vgpu.maths.elements import Values, assign, widened
from vgpu.server.accepted import Choice
from vgpu.server.handles import StreamHandle
from vgpu.server.thread import Thread
from vgpu.server.types import Pointer

_Axes = tuple[tuple[int, int], ...]  # a length and a stride for each digit of an index, the highest first


class _Tile(NamedTuple):
    """Tiles have 32 columns, and lie one under another. The leading dimension leads to the next 32 columns."""

    rows: _Axes
    columns: _Axes

    @property
    def height(self) -> int:
        return int(np.prod([length for length, _ in self.rows]))


_WIDTH = 32
_BY_COLUMNS, _BY_ROWS = "by columns", "by rows"
_ORDERS: dict[int, _Tile | str] = {
    0: _BY_COLUMNS,
    1: _BY_ROWS,
    2: _Tile(rows=((1, 32),), columns=((32, 1),)),
    3: _Tile(rows=((4, 4), (2, 128)), columns=((8, 16), (4, 1))),
    4: _Tile(rows=((4, 64), (4, 256), (2, 32)), columns=((32, 1),)),
}
_ORDER = Choice("order", _ORDERS, status=Result.NOT_SUPPORTED)
_OPERATION = Choice("operation", dict(enumerate("NTC")), status=Result.NOT_SUPPORTED)
_KINDS = ("32F", "64F", "16F", "16BF", "8I", "32I", "C32F", "C64F")


def _stored(thread: Thread, address: int, layout: Attributes) -> Array:
    """A batch. In a tiled order, its rows and its columns each have several axes, and fill whole tiles."""
    order, kind = _ORDER(thread, layout["order"]), KIND(thread, layout["type"])
    rows, columns, leading = layout["rows"], layout["columns"], layout["leading"]
    supported(kind in _KINDS, f"a transform does not take {kind}")
    if layout["plane_offset"] or layout["batch_mode"]:
        raise Unsupported("a transform of matrices in two planes, or of a batch of pointers, is not supported")
    if isinstance(order, _Tile):
        tiles, size = -(-rows // order.height), order.height * _WIDTH
        axes, least = ((tiles, size), *order.rows, (-(-columns // _WIDTH), leading), *order.columns), tiles * size
    elif order == _BY_ROWS:
        axes, least = ((rows, leading), (columns, 1)), columns
    else:
        axes, least = ((rows, 1), (columns, leading)), rows
    require(leading >= least, f"a leading dimension of {leading} is too small")
    shape, strides = zip(*axes, strict=True)
    return Array(address, DTYPES[kind], shape, strides).repeated(layout["batch"], layout["batch_stride"])


def _whole_tiles(stored: Values, columns: int) -> Values:
    """A copy with one axis for the rows and one for the columns."""
    width = columns if stored.ndim == 3 else columns + -columns % _WIDTH
    return stored.reshape(len(stored), -1, width)


def _read(stored: Values, rows: int, columns: int, operation: str) -> Values:
    values = widened(_whole_tiles(stored, columns)[:, :rows, :columns])
    if operation == "N":
        return values
    return (values.conj() if operation == "C" else values).swapaxes(1, 2)


def _combine(
    shape: tuple[int, int], alpha: Values, a: Values | None, beta: Values, b: Values | None, stored: Values
) -> None:
    terms = [widened(factor) * values for factor, values in ((alpha, a), (beta, b)) if values is not None]
    result = _whole_tiles(stored, shape[1]).copy()
    assign(result[:, : shape[0], : shape[1]], sum(terms))
    stored[...] = result.reshape(stored.shape)


def _term(
    thread: Thread, factor: Scalar, address: int, described: int, transposed: int, c: Attributes
) -> Scaled | None:
    if not address:
        require(isinstance(factor, Array) or factor == 0, "a matrix's pointer is null, and its factor is not 0")
        return None
    layout, operation = layouts.find(thread, described), _OPERATION(thread, transposed)
    shape = layout["rows"], layout["columns"]
    require((shape if operation == "N" else shape[::-1]) == (c["rows"], c["columns"]), "the shapes do not fit")
    require(layout["batch"] == c["batch"], "the batch counts differ")
    return Scaled(factor, Built(_read, (_stored(thread, address, layout), *shape, operation)))


@cublaslt.entry
def cublasLtMatrixTransform(
    thread: Thread, settings: Handle, transform: Transform, alpha: Pointer, a: Pointer, a_layout: Pointer,
    beta: Pointer, b: Pointer, b_layout: Pointer, c: Pointer, c_layout: Layout, stream: StreamHandle,
) -> None:  # fmt: skip
    scale_kind, places = KIND(thread, transform["scale_type"]), FACTORS(thread, transform["pointer_mode"])
    supported(scale_kind in _KINDS, f"a transform does not compute in {scale_kind}")
    require(c, "C's pointer is null")
    target, shape = _stored(thread, c, c_layout).output, (c_layout["rows"], c_layout["columns"])
    first = factor_at(thread, alpha, places.alpha, scale_kind, (1, shape[0]))
    second = factor_at(thread, beta, places.beta if beta else "zero", scale_kind, (1, shape[0]))
    left = _term(thread, first, a, a_layout, transform["ta"], c_layout)
    right = _term(thread, second, b, b_layout, transform["tb"], c_layout)
    if 0 not in target.shape:
        Computation(thread.site, _combine, (shape, first, left, second, right, target)).start(stream)
