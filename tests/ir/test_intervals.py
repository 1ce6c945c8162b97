"""Accesses go unchecked on the word of the intervals, so every rule is held to what its operation really gives."""

import itertools
import random

import pytest

from vgpu.ir import intervals
from vgpu.ir.attributes import Relation
from vgpu.ir.emitter import Emitter
from vgpu.ir.folding import evaluate
from vgpu.ir.nodes import Function, Node
from vgpu.ir.ops import ICMP, SELECT, SEXT, TRUNC, ZEXT

WIDTHS = {ICMP: ((8, 8), 1), SELECT: ((1, 8, 8), 8), ZEXT: ((8,), 16), SEXT: ((8,), 16), TRUNC: ((16,), 8)}
STARTS = [0, 0, 1, 2, 6, 14, 30, 62, 64, 124, 127, 128, 192, 240, 248, 252, 254, 255]


def some_values(rng, bits):
    start = rng.choice(STARTS) + rng.choice([0, 256, 0xFF00])
    return [(start + step) % (1 << bits) for step in range(rng.choice([1, 1, 2, 5, 9]))]


@pytest.mark.parametrize("code", intervals._RULES, ids=str)
def test_every_result_lies_in_its_interval(code):
    rng, narrowed = random.Random(1), 0
    widths, bits = WIDTHS.get(code, ((8, 8), 8))
    for _ in range(1000):
        attr = rng.choice(list(Relation)) if code is ICMP else None
        values = [some_values(rng, width) for width in widths]
        emitter, function = Emitter(32), Function("f")
        args = [emitter.literal(width, tuple(each)) for width, each in zip(widths, values, strict=True)]
        (result,) = emitter.effect(code, (bits,), args, attr)
        function.blocks = [emitter.block]
        low, high = intervals.Intervals(function, 1).of(result)
        narrowed += high - low < (1 << bits) - 1
        for row in itertools.product(*values):
            operands = [Node(width, constant=value) for width, value in zip(widths, row, strict=True)]
            assert low <= evaluate(code, bits, operands, attr, 32) <= high, (attr, values)
    assert narrowed > 200
