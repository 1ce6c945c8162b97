"""About what an instruction costs on a card, from its IR operations and the `Demand` that the lowering left on them.

The prices of PTX allow for the assembler: moves vanish, an address takes one multiply-add, a division is a routine.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from vgpu.ir.attributes import Fence, MemoryScope, Proxy
from vgpu.ir.demands import Category, Demand, Format, MatrixProduct
from vgpu.ir.nodes import Op
from vgpu.ir.ops import MEMORY, STORE
from vgpu.ir.spaces import Space


class Price(NamedTuple):
    issue: float  # machine instructions
    latency: float  # cycles until an instruction that needs the result can issue
    pipes: Mapping[str, float] = {}  # instructions on fp32, integer, fp64, special, lsu or barrier; flops on tensor


_Table = dict[Category | tuple[Category, Format], Price]  # the entry for a format comes before its category's
_ARITHMETIC = (Category.ADD, Category.MULTIPLY, Category.MULTIPLY_ADD)

_INTEGER, _LONG = Price(1, 4, {"integer": 1}), Price(2, 8, {"integer": 2})
_SINGLE, _DOUBLE = Price(1, 4, {"fp32": 1}), Price(1, 8, {"fp64": 1})
_MERGED = Price(0.3, 2)  # into a neighbour, most of the time
_DOUBLE_ROUTINE = Price(24, 110, {"fp64": 9, "special": 1})
_PTX: _Table = {
    Category.SIMPLE: _INTEGER,
    (Category.SIMPLE, Format.PREDICATE): _MERGED,
    (Category.SIMPLE, Format.LONG): _LONG,
    (Category.SIMPLE, Format.HALF): Price(1, 6, {"integer": 1}),
    (Category.SIMPLE, Format.DOUBLE): _DOUBLE,
    Category.MOVE: Price(0.2, 0),
    Category.SIGN: Price(0, 0),
    Category.SELECT: _INTEGER,
    (Category.SELECT, Format.LONG): _LONG,
    (Category.SELECT, Format.DOUBLE): _LONG,
    Category.ADD: Price(0.9, 4, {"integer": 0.6}),
    Category.MULTIPLY: Price(1, 4, {"fp32": 2}),
    (Category.MULTIPLY, Format.LONG): Price(4, 14, {"fp32": 6}),
    Category.MULTIPLY_ADD: Price(1, 4, {"fp32": 2}),
    (Category.MULTIPLY_ADD, Format.LONG): Price(4, 14, {"fp32": 6}),
    **{(category, Format.HALF): Price(1, 6, {"fp32": 1}) for category in _ARITHMETIC},
    **{(category, Format.SINGLE): _SINGLE for category in _ARITHMETIC},
    **{(category, Format.DOUBLE): _DOUBLE for category in _ARITHMETIC},
    Category.SCALE_INDEX: _MERGED,
    Category.DIVIDE: Price(20, 130, {"integer": 12, "special": 3}),
    (Category.DIVIDE, Format.LONG): Price(40, 200, {"integer": 20, "special": 3}),
    (Category.DIVIDE, Format.SINGLE): Price(13, 60, {"fp32": 5, "special": 1}),
    (Category.DIVIDE, Format.DOUBLE): _DOUBLE_ROUTINE,
    Category.APPROXIMATE: Price(2.5, 26, {"special": 1}),
    (Category.APPROXIMATE, Format.DOUBLE): _DOUBLE_ROUTINE,
    Category.COUNT_BITS: Price(1, 18, {"special": 1}),
    Category.RESIZE: Price(0.5, 2, {"integer": 0.5}),
    Category.CONVERT: Price(1, 6, {"integer": 1}),
    Category.SPECIAL_CONVERT: Price(1, 18, {"special": 1}),
    Category.LOAD_STORE: Price(1, 0),  # the model of the caches supplies the wait
    Category.MEMORY: Price(1, 0),
    Category.MATRIX: Price(1, 0),  # only its issue, where the shape is not known before it runs
    Category.SHARED_UNIT: Price(1, 23),
    Category.TEXTURE: Price(1, 100, {"lsu": 8}),
    Category.FENCE: Price(1, 20),
    Category.VOTE: Price(1, 12),
    Category.SHUFFLE: Price(1, 26, {"lsu": 1}),
    Category.BARRIER: Price(1, 0, {"barrier": 1}),
    Category.BRANCH: Price(1, 0),
    Category.CALL: Price(4, 40),
    Category.CONTROL: Price(1, 0),
}
_MACHINE_CODE: _Table = {
    Category.SIMPLE: _INTEGER,
    (Category.SIMPLE, Format.LONG): _LONG,
    **{(category, Format.HALF): _SINGLE for category in (Category.SIMPLE, *_ARITHMETIC)},
    **{(category, Format.SINGLE): _SINGLE for category in (Category.SIMPLE, *_ARITHMETIC)},
    **{(category, Format.DOUBLE): _DOUBLE for category in (Category.SIMPLE, *_ARITHMETIC)},
    Category.MOVE: Price(0.5, 2),
    Category.APPROXIMATE: Price(1, 16, {"special": 1}),
    Category.CONVERT: _SINGLE,
    Category.SCALAR: Price(0.25, 2),
    Category.MEMORY: Price(1, 0),
    Category.SHARED_UNIT: Price(1, 64),
    Category.FENCE: Price(1, 0),
    Category.SHUFFLE: Price(1, 8),
    Category.BARRIER: Price(1, 0, {"barrier": 1}),
    **dict.fromkeys((Category.BRANCH, Category.CALL, Category.CONTROL), Price(0.25, 0)),
}
_PARAMETER = Price(0.5, 4)
_CONSTANT_LATENCY, _FAR_FENCE_LATENCY, _MATRIX_LATENCY = 20, 500, 32
# How long a flop takes, against one of half precision, by the bits of an input.
_MATRIX_SLOWNESS = {64: 16, 32: 2, 16: 1, 8: 1 / 2, 4: 1 / 4, 1: 1 / 16}


def price_of(demand: Demand, ops: Sequence[Op]) -> Price:
    """Of one instruction, given those of its operations that are left."""
    if demand.category is Category.LOAD_STORE and not any(op.code in MEMORY for op in ops):
        return _PARAMETER  # of the kernel or of a call, which is held in registers
    price = _listed_price(demand)
    waits = [_latency_of(op, demand.is_machine_code) for op in ops]
    return price._replace(latency=max([price.latency, *waits]))


def tensor_work(product: MatrixProduct) -> float:
    """In flops of half precision that would take as long."""
    flops = product.multiply_adds if product.sparse else 2 * product.multiply_adds
    return flops * _MATRIX_SLOWNESS[product.input_bits]


@functools.cache
def _listed_price(demand: Demand) -> Price:
    if product := demand.product:
        return Price(1, _MATRIX_LATENCY, {"tensor": tensor_work(product)})
    table = _MACHINE_CODE if demand.is_machine_code else _PTX
    return table.get((demand.category, demand.format)) or table[demand.category]


def _latency_of(op: Op, is_machine_code: bool) -> float:
    """The waits that the model of the caches does not supply."""
    reads = op.code in MEMORY and op.code is not STORE
    if reads and op.access.space is Space.SHARED:
        return _listed_price(Demand(Category.SHARED_UNIT, is_machine_code=is_machine_code)).latency
    if is_machine_code:
        return 0
    if reads and op.access.space is Space.CONSTANT:
        return _CONSTANT_LATENCY
    if isinstance(op.attr, Fence) and op.attr.proxy is Proxy.GENERIC:
        return _FAR_FENCE_LATENCY if op.attr.scope in (MemoryScope.GPU, MemoryScope.SYSTEM) else 0
    return 0
