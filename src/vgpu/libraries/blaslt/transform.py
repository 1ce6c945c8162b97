"""C = alpha op(A) + beta op(B), where each matrix has its own type and its own order in memory."""

import math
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
from vgpu.libraries.operands import Array, Built, Computation, Scaled
from vgpu.maths.elements import Values, assign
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
        return math.prod(length for length, _ in self.rows)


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
_OPERATION = Choice("operation", dict(enumerate("NTC")))
_COL32 = 2
# Between plain orders: the terms' type, the result's, and the scales'.
_PLAIN_TYPES = {
    *(f"{kind} {kind} {kind}" for kind in ("32F", "64F", "16F", "16BF", "32I", "C32F", "C64F")),
    *(f"{a} {c} 32F" for short in ("16F", "16BF") for a in (short, "32F") for c in (short, "32F")),
    *("32I 32I 32F", "8I 8I 32F", "8I 8I 32I"),
}


class _Form(NamedTuple):
    kind: str
    order: int

    @property
    def is_tiled(self) -> bool:
        return isinstance(_ORDERS[self.order], _Tile)


def _form_of(thread: Thread, layout: Attributes) -> _Form:
    _ORDER(thread, layout["order"])
    return _Form(KIND(thread, layout["type"]), layout["order"])


def _check_forms(a: _Form, b: _Form | None, c: _Form, scale: str) -> None:
    """The rules are those of Hopper cards."""
    if a.is_tiled or c.is_tiled:
        tiled, plain = (a, c) if a.is_tiled else (c, a)
        supported(not plain.is_tiled and (c.is_tiled or a.order == _COL32), "no transform goes between these orders")
        is_integer = tiled.kind == "8I" or tiled == _Form("32I", _COL32)
        supported(is_integer and scale == "32F", "a tiled matrix holds integers")
        supported(b is None or (b == c if c.is_tiled else b.kind == c.kind and not b.is_tiled), "B must be like C")
        if a.kind != c.kind:
            raise Unsupported("a tiled order goes with one type only: a card accepts two, but does not convert")
    else:
        supported(f"{a.kind} {c.kind} {scale}" in _PLAIN_TYPES, f"no transform takes {a.kind} to {c.kind} in {scale}")
        supported(b is None or (b.kind == a.kind and not b.is_tiled), "B must be like A")


def _stored(thread: Thread, address: int, layout: Attributes, batch: int) -> Array:
    """In a tiled order, its rows and its columns each have several axes, and fill whole tiles."""
    order, rows, columns, leading = _ORDERS[layout["order"]], layout["rows"], layout["columns"], layout["leading"]
    if layout["plane_offset"] or layout["batch_mode"]:
        raise Unsupported("a transform of matrices in two planes, or of a batch of pointers, is not supported")
    if isinstance(order, _Tile):
        down, across = (-(-rows // order.height), order.height * _WIDTH), (-(-columns // _WIDTH), leading)
        axes = down, *order.rows, across, *order.columns
    else:
        axes = ((rows, leading), (columns, 1)) if order == _BY_ROWS else ((rows, 1), (columns, leading))
    shape, strides = zip(*axes, strict=True)
    return Array(address, DTYPES[KIND(thread, layout["type"])], shape, strides).repeated(batch, layout["batch_stride"])


def _as_matrices(stored: Values, columns: int) -> Values:
    """With one axis for the rows and one for the columns, those that only fill a tile included."""
    width = columns if stored.ndim == 3 else columns + -columns % _WIDTH
    return stored.reshape(len(stored), -1, width)


def _read(stored: Values, rows: int, columns: int, operation: str) -> Values:
    values = _as_matrices(stored, columns)[:, :rows, :columns]
    if operation == "N":
        return values
    return (values.conj() if operation == "C" else values).swapaxes(1, 2)


def _combine(
    rows: int, columns: int, alpha: Values, a: Values | None, beta: Values, b: Values | None, stored: Values
) -> None:
    """It computes in the scales' type. A float is cut to a 32-bit integer, and wraps from there to 8 bits."""
    total = np.zeros(_as_matrices(stored, columns).shape, alpha.dtype)
    for factor, values in ((alpha, a), (beta, b)):
        if values is not None:
            total[:, :rows, :columns] += factor * values.astype(factor.dtype)
    if stored.dtype.kind == "i":
        whole = np.zeros(total.shape, "i4")
        assign(whole, np.trunc(np.nan_to_num(total.astype("f8"))))
        total = whole
    stored[...] = total.reshape(stored.shape)


def _term(thread: Thread, address: int, layout: Attributes, operation: str, c: Attributes) -> Built:
    """As on a card, only C's batch count is looked at."""
    shape = layout["rows"], layout["columns"]
    is_fitting = (shape if operation == "N" else shape[::-1]) == (c["rows"], c["columns"])
    require(is_fitting or not address, "the shapes do not fit")
    return Built(_read, (_stored(thread, address, layout, c["batch"]), *shape, operation))


@cublaslt.entry
def cublasLtMatrixTransform(
    thread: Thread, settings: Handle, transform: Transform, alpha: Pointer, a: Pointer, a_layout: Pointer,
    beta: Pointer, b: Pointer, b_layout: Pointer, c: Pointer, c_layout: Layout, stream: StreamHandle,
) -> None:  # fmt: skip
    require(c, "C's pointer is null")
    left = layouts.find(thread, a_layout) if a else c_layout
    right = layouts.find(thread, b_layout) if b else c_layout
    scale_kind, rows, columns = KIND(thread, transform["scale_type"]), c_layout["rows"], c_layout["columns"]
    _check_forms(_form_of(thread, left), _form_of(thread, right) if b else None, _form_of(thread, c_layout), scale_kind)
    first_term = _term(thread, a, left, _OPERATION(thread, transform["ta"]), c_layout)
    second_term = _term(thread, b, right, _OPERATION(thread, transform["tb"]), c_layout)
    target = _stored(thread, c, c_layout, c_layout["batch"]).output
    if 0 in target.shape:
        return
    places = FACTORS(thread, transform["pointer_mode"])
    first = factor_at(thread, alpha, places.alpha, scale_kind, (1, rows))
    is_left_out = places.beta == "host" and not beta
    second = factor_at(thread, beta, "zero" if is_left_out else places.beta, scale_kind, (1, rows))
    operands = rows, columns, first, Scaled(first, first_term), second, Scaled(second, second_term), target
    Computation(thread.site, _combine, operands).start(stream)
