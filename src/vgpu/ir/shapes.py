"""How a value varies across a warp, and how integer operations carry that along.

Most addresses are a scalar plus constant lane offsets. Knowing so turns vector arithmetic into scalar arithmetic,
and a gather into one bounds check and a plain load.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from vgpu.ir.addressing import Wrap
from vgpu.ir.attributes import Offsets, Relation
from vgpu.ir.folding import evaluate, signed
from vgpu.ir.nodes import MOST_WARPS, Node
from vgpu.ir.opcodes import Opcode
from vgpu.ir.ops import (
    ADD,
    AND,
    ASHR,
    ICMP,
    INTEGER,
    LSHR,
    MUL,
    OR,
    RESIZES,
    SEXT,
    SHIFTS,
    SHL,
    SUB,
    TRUNC,
    UDIV,
    UMIN,
    UREM,
    XOR,
    ZEXT,
)
from vgpu.ir.specials import Special

SMALLEST_GROUP = 8  # lanes; with fewer, the scalar copies cost more than a vector
UNBOUNDED = 1 << 64
_WARP_INDEX, _LAST_WARP_INDEX = Special.WARP_INDEX, MOST_WARPS - 1
BITWISE: dict[Opcode, Callable[[int, int], int]] = {AND: operator.and_, OR: operator.or_, XOR: operator.xor}


class Shape(NamedTuple):
    """A lane's value is its group's base plus its offset. A value with no shape (None) is a plain vector."""

    bases: tuple[Node, ...]  # one for each equal group of lanes, as the rows of a 16x16 block need
    offsets: Offsets = ()  # empty when all are 0
    zeros: int = 0  # low bits known to be 0 in every base
    wrap: Wrap | None = None
    rooms: tuple[Node, ...] = ()  # with `wrap`: how far each 32-bit base was from overflowing
    constant: int | Offsets | None = None
    upper_bound: int = UNBOUNDED  # no base is above it, read without sign

    @property
    def uniform(self) -> bool:
        return len(self.bases) == 1 and not self.offsets

    @property
    def structure(self) -> tuple[Hashable, ...]:
        """What the analysis knows of it, which leaves out the nodes."""
        return len(self.bases), self.offsets, self.zeros, self.wrap, self.constant

    def in_groups(self, groups: int) -> Shape:
        copies = groups // len(self.bases)
        if copies == 1:
            return self
        bases = tuple(base for base in self.bases for _ in range(copies))
        return self._replace(bases=bases, rooms=tuple(room for room in self.rooms for _ in range(copies)))


def common_shape(a: Shape | None, b: Shape | None) -> Shape | None:
    """The shape that a phi of the two has. Only its `structure` counts: the bases are the first one's."""
    if a is None or b is None or a.offsets != b.offsets or a.wrap != b.wrap:
        return None
    constant = a.constant if a.constant == b.constant else None
    return a.in_groups(max(len(a.bases), len(b.bases)))._replace(
        zeros=min(a.zeros, b.zeros), constant=constant, upper_bound=UNBOUNDED
    )


def _trailing_zeros(value: int, bits: int) -> int:
    return min((value & -value).bit_length() - 1, bits) if value else bits


def _normalised(offsets: Sequence[int], bits: int) -> Offsets:
    """Signed numbers of this width, or none if all are 0."""
    mask = (1 << bits) - 1
    if not any(offset & mask for offset in offsets):
        return ()
    return tuple(signed(offset & mask, bits) for offset in offsets)


@functools.lru_cache(maxsize=4096)
def _scaled(offsets: Offsets, factor: int, bits: int) -> Offsets:
    return _normalised([offset * factor for offset in offsets], bits)


def low_bits(shape: Shape) -> int | None:
    """How many low bits the offsets use, if the bases leave those bits clear."""
    if not shape.offsets:
        return 0
    used = max(shape.offsets).bit_length()
    return used if min(shape.offsets) >= 0 and used <= shape.zeros and not shape.wrap else None


class Shapes:
    """The rules. They emit the scalar arithmetic through `scalar`, which an analysis can make a no-op."""

    def __init__(
        self,
        lanes: int,
        scalar: Callable[[Opcode, int, Sequence[Node], Hashable], Node],
        literal: Callable[[int, int], Node],
    ) -> None:
        self._lanes = lanes
        self._scalar = scalar
        self._literal = literal

    def of_constant(self, bits: int, value: int | Offsets) -> Shape:
        if not isinstance(value, int) and len(set(value)) == 1:
            value = value[0]
        if isinstance(value, int):
            zeros = _trailing_zeros(value, bits)
            return Shape((self._literal(bits, value),), zeros=zeros, constant=value, upper_bound=value)
        low = min(signed(lane, bits) for lane in value) if bits > 1 else 0
        offsets = _normalised([lane - low for lane in value], bits)
        upper_bound = low if low >= 0 else UNBOUNDED
        return Shape(
            (self._literal(bits, low),), offsets, _trailing_zeros(low, bits), constant=value, upper_bound=upper_bound
        )

    def apply(self, code: Opcode, bits: int, operands: Sequence[Shape | None], attr: Hashable) -> Shape | None:
        """The shape of an elementwise operation's result."""
        args = []
        for operand in operands:
            if operand is None:
                return None
            args.append(operand)
        if args[0].constant is not None and all(arg.constant is not None for arg in args):
            constants = [Node(arg.bases[0].bits, None, arg.constant) for arg in args]
            if (value := evaluate(code, bits, constants, attr, self._lanes)) is not None:
                return self.of_constant(bits, value)
        a, b = args[0], args[-1]
        if code in (LSHR, ASHR) and isinstance(b.constant, int) and _highest(a) < 1 << min(b.constant, bits - 1):
            return self.of_constant(bits, 0)
        if all(arg.uniform for arg in args):
            return self._by_group(code, bits, args, attr)
        if code is ICMP and isinstance(attr, Relation):
            return self._compare(args[0], args[1], attr)
        if bits == 1 or args[-1].bases[0].bits == 1 or not (code in INTEGER or code in RESIZES):
            return None
        if any(arg.offsets for arg in args) and (shape := self._linear(code, bits, args)):
            return shape
        flat = [self._without_offsets(arg) for arg in args]
        known = [arg for arg in flat if arg is not None]
        return self._by_group(code, bits, known, attr) if len(known) == len(args) else None

    def _by_group(self, code: Opcode, bits: int, args: Sequence[Shape], attr: Hashable = None) -> Shape:
        """Applies an operation to the bases alone."""
        row = [base for arg in args for base in arg.bases]
        if len(row) == len(args):
            bases: tuple[Node, ...] = (self._scalar(code, bits, row, attr),)
        else:
            groups = max(len(arg.bases) for arg in args)
            rows = zip(*(arg.in_groups(groups).bases for arg in args), strict=True)
            bases = tuple(self._scalar(code, bits, row, attr) for row in rows)
        return Shape(bases, zeros=_zeros(code, bits, args), upper_bound=_upper_bound(code, bits, args))

    def _without_offsets(self, shape: Shape) -> Shape | None:
        """Moves the offsets into the bases, if they are constant in each group of some size."""
        if not shape.offsets:
            return shape
        groups, bits = len(shape.bases), shape.bases[0].bits
        while not shape.wrap and (size := self._lanes // groups) >= SMALLEST_GROUP:
            steps = shape.offsets[::size]
            if all(offset == steps[lane // size] for lane, offset in enumerate(shape.offsets)):
                zeros = min(_trailing_zeros(step, bits) for step in steps)
                added = Shape(tuple(self._literal(bits, step) for step in steps), zeros=zeros)
                return self._by_group(ADD, bits, (shape, added))
            groups *= 2
        return None

    def _linear(self, code: Opcode, bits: int, args: Sequence[Shape]) -> Shape | None:
        a, b = args[0], args[-1]
        if code in (ADD, SUB):
            return self._sum(code, bits, a, b)
        if code in BITWISE:
            return self._bitwise(code, bits, a, b)
        if code is TRUNC:
            return self._by_group(code, bits, args)._replace(offsets=_normalised(a.offsets, bits))
        if code in (ZEXT, SEXT):
            return self._widen(code, bits, a)
        if code is MUL and isinstance(a.constant, int):
            a, b = b, a
        amount = b.constant
        if not isinstance(amount, int):
            return None
        if code is MUL or (code is SHL and amount < bits):
            factor = amount if code is MUL else 1 << amount
            offsets = _scaled(a.offsets, factor, bits)
            wrap = a.wrap and a.wrap._replace(scale=signed((a.wrap.scale * factor) & ((1 << 64) - 1), 64))
            product = self._by_group(code, bits, (a, b))
            return product._replace(offsets=offsets, wrap=wrap, rooms=a.rooms) if offsets or not wrap else None
        return self._divide(code, bits, a, b, amount)

    def _sum(self, code: Opcode, bits: int, a: Shape, b: Shape) -> Shape | None:
        if b.wrap and (a.wrap or code is SUB):
            return None
        added = _scaled(b.offsets, -1, bits) if code is SUB else b.offsets
        if a.offsets and added:
            offsets = _normalised(list(map(operator.add, a.offsets, added)), bits)
        else:
            offsets = a.offsets or added
        total = self._by_group(code, bits, (a, b))
        wrapped = (b if b.wrap else a).in_groups(len(total.bases))
        if wrapped.wrap and not offsets:  # it would pass for uniform
            return None
        return total._replace(offsets=offsets, wrap=wrapped.wrap, rooms=wrapped.rooms)

    def _bitwise(self, code: Opcode, bits: int, a: Shape, b: Shape) -> Shape | None:
        """The bits below the bases' alignment and those above it do not meet."""
        used = [low_bits(arg) for arg in (a, b) if arg.constant is None]
        if None in used:
            return None
        split = min(arg.zeros for arg in (a, b) if arg.constant is None)
        if max(each or 0 for each in used) > split:
            return None
        highs, lows = [], []
        for arg in (a, b):
            if arg.constant is None:
                highs.append(arg)
                lows.append(arg.offsets or (0,) * self._lanes)
                continue
            lanes = (arg.constant,) * self._lanes if isinstance(arg.constant, int) else arg.constant
            if len({lane >> split for lane in lanes}) > 1:
                return None
            highs.append(self.of_constant(bits, (lanes[0] >> split) << split))
            lows.append(tuple(lane & ((1 << split) - 1) for lane in lanes))
        low = tuple(map(BITWISE[code], *lows))
        if code is AND and 0 in (highs[0].constant, highs[1].constant):
            return self.of_constant(bits, low)
        high = self._by_group(code, bits, highs)
        if len(set(low)) == 1:
            return self._by_group(OR, bits, (high, self.of_constant(bits, low[0])))
        return high._replace(offsets=_normalised(low, bits))

    def _divide(self, code: Opcode, bits: int, a: Shape, b: Shape, amount: int) -> Shape | None:
        used = low_bits(a)
        if used is None:
            return None
        if code in (LSHR, ASHR):
            return self._by_group(code, bits, (a, b))._replace(
                offsets=_normalised([o >> amount for o in a.offsets], bits)
            )
        if code in (UDIV, UREM) and amount.bit_count() == 1:
            if code is UREM:
                return self._bitwise(AND, bits, a, self.of_constant(bits, amount - 1))
            shift = amount.bit_length() - 1
            return self._divide(LSHR, bits, a, self.of_constant(bits, shift), shift)
        if code in (UDIV, UREM) and amount and amount % (1 << used) == 0:
            return self._by_group(code, bits, (a, b))._replace(offsets=a.offsets if code is UREM else ())
        return None

    def _widen(self, code: Opcode, bits: int, a: Shape) -> Shape | None:
        narrow = a.bases[0].bits
        if ((used := low_bits(a)) is not None and used < narrow) or _highest(a) < 1 << (narrow - 1):
            return self._by_group(code, bits, (a,))._replace(offsets=a.offsets)
        if flat := self._without_offsets(a):
            return self._by_group(code, bits, (flat,))
        low = min(a.offsets)
        offsets = tuple(offset - low for offset in a.offsets)
        if narrow != 32 or max(offsets) >= 1 << 31:
            return None
        start = self._by_group(ADD, 32, (a, self.of_constant(32, low & 0xFFFFFFFF)))
        top = self.of_constant(32, 0x7FFFFFFF if code is SEXT else 0xFFFFFFFF)
        wide = self._by_group(code, bits, (start,))
        rooms = self._by_group(SUB, 32, (top, start)).bases
        return Shape(wide.bases, offsets, zeros=wide.zeros, wrap=Wrap(offsets, scale=1), rooms=rooms)

    def _compare(self, a: Shape, b: Shape, relation: Relation) -> Shape | None:
        """A whole warp is on one side of a limit that is aligned as its lanes are, as in `threadIdx.x < 32`."""
        used, bits = low_bits(a), a.bases[0].bits
        if used is None or used >= bits or len(a.bases) > 1 or not b.uniform or relation.is_equality:
            return None
        if relation.test in ("lt", "ge"):
            aligned = b.zeros >= used
        else:
            aligned = isinstance(b.constant, int) and _trailing_zeros(b.constant + 1, bits) >= used
        return self._by_group(ICMP, 1, (a, b), relation) if aligned else None


def _zeros(code: Opcode, bits: int, args: Sequence[Shape]) -> int:
    a, b = args[0], args[-1]
    if code in (ADD, SUB, OR, XOR, UREM):
        return min(a.zeros, b.zeros) if code is not UREM or b.constant else 0
    if code is AND:
        return max(a.zeros, b.zeros)
    if code is MUL:
        return min(a.zeros + b.zeros, bits)
    if code in RESIZES:
        return min(a.zeros, bits)
    if code in SHIFTS and isinstance(b.constant, int):
        return min(a.zeros + b.constant, bits) if code is SHL else max(a.zeros - b.constant, 0)
    return 0


def _highest(shape: Shape) -> int:
    """A bound on every lane's value."""
    offsets = shape.offsets or (0,)
    return UNBOUNDED if shape.wrap or min(offsets) < 0 else shape.upper_bound + max(offsets)


def _upper_bound(code: Opcode, bits: int, args: Sequence[Shape]) -> int:
    a, b = args[0].upper_bound, args[-1].upper_bound
    if code in (ADD, OR, XOR):
        upper_bound = a + b
    elif code is MUL:
        upper_bound = a * b
    elif code is SHL and b < bits:
        upper_bound = a << b
    elif code in (AND, UMIN):
        upper_bound = min(a, b)
    elif code in (LSHR, UREM, ZEXT, TRUNC) or (code is UDIV and args[-1].constant):
        upper_bound = a
    else:
        return UNBOUNDED
    return upper_bound if upper_bound < 1 << bits else UNBOUNDED


def scalar_shape(node: Node, attr: Hashable) -> Shape:
    """Of a uniform result that is not elementwise."""
    return Shape((node,), upper_bound=_LAST_WARP_INDEX if attr is _WARP_INDEX else UNBOUNDED)
