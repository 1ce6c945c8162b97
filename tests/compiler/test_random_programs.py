"""Random control flow and address arithmetic, against a reference that runs one thread at a time."""

import math
import random

import numpy as np
import pytest
from support.ir_kernels import WORD, IrModule
from support.kernels import TIERS, run_kernel

from vgpu.ir.nodes import Block
from vgpu.ir.ops import POPCOUNT
from vgpu.ir.specials import Special
from vgpu.ir.values import S32, S64, U32, U64

MASK = 2**32 - 1
VARIABLES = 6
TABLE = 1 << 14
FUEL = 24
SHAPES = [(64, 1, 1), (16, 8, 1), (8, 4, 3), (45, 1, 1), (96, 2, 1), (5, 7, 2), (4, 16, 1)]
CONSTANTS = [0, 1, 2, 3, 4, 5, 7, 15, 16, 31, 32, 33, 63, 64, 96, 255, 2**31 - 9, 2**31, MASK - 31, MASK - 4, MASK]


def signed(value):
    return value - (value >> 31 << 32)


# name: (on IR values, on Python integers)
OPERATIONS = {
    "add": (lambda a, b: a + b, lambda a, b: a + b),
    "sub": (lambda a, b: a - b, lambda a, b: a - b),
    "mul": (lambda a, b: a * b, lambda a, b: a * b),
    "and": (lambda a, b: a & b, lambda a, b: a & b),
    "or": (lambda a, b: a | b, lambda a, b: a | b),
    "xor": (lambda a, b: a ^ b, lambda a, b: a ^ b),
    "shl": (lambda a, b: a << (b & 7), lambda a, b: a << (b & 7)),
    "lshr": (lambda a, b: a >> b, lambda a, b: a >> min(b, 32)),
    "ashr": (lambda a, b: (a.signed >> (b & 7)).unsigned, lambda a, b: signed(a) >> (b & 7)),
    "udiv": (lambda a, b: a / b, lambda a, b: a // b if b else MASK),
    "urem": (lambda a, b: a % b, lambda a, b: a % b if b else a),
    "sext": (lambda a, b: (a.signed.to(S64) * 12 + b.to(U64) >> 29).to(U32), lambda a, b: signed(a) * 12 + b >> 29),
    "zext": (lambda a, b: (a.to(U64) * 4 + b.to(U64) >> 7).to(U32), lambda a, b: a * 4 + b >> 7),
    "copy": (lambda a, b: b, lambda a, b: b),
}
RELATIONS = {
    "ult": (lambda a, b: a < b, lambda a, b: a < b),
    "ugt": (lambda a, b: a > b, lambda a, b: a > b),
    "sle": (lambda a, b: a.signed <= b, lambda a, b: signed(a) <= signed(b)),
    "sge": (lambda a, b: a.signed >= b, lambda a, b: signed(a) >= signed(b)),
    "bit": (lambda a, b: (a & b).ne(0), lambda a, b: a & b != 0),
}


def generate(seed):
    """Blocks of (statements, branch). An operand is a variable's number, or a constant in a tuple."""
    rng = random.Random(seed)

    def operand():
        return rng.randrange(VARIABLES) if rng.random() < 0.35 else (rng.choice(CONSTANTS),)

    names = [*OPERATIONS, "add", "add", "add", "load", "load"]
    count = rng.randrange(2, 9)

    def statement():
        return rng.choice(names), rng.randrange(VARIABLES), rng.randrange(VARIABLES), operand()

    def branch(index):
        test = rng.choice(list(RELATIONS)), rng.randrange(VARIABLES), operand()
        return *test, rng.randrange(count + 1), rng.randrange(index + 1, count + 1)

    return [([statement() for _ in range(rng.randrange(4))], branch(index)) for index in range(count)]


def reference(program, start, table):
    values, index, fuel = list(start), 0, FUEL

    def read(operand):
        return operand[0] if isinstance(operand, tuple) else values[operand]

    while index < len(program):
        statements, (relation, a, b, then, otherwise) = program[index]
        for name, target, x, y in statements:
            loads = name == "load"
            values[target] = int(table[read(x) % TABLE]) if loads else OPERATIONS[name][1](read(x), read(y)) & MASK
        fuel -= then <= index
        taken = RELATIONS[relation][1](read(a), read(b)) and (then > index or fuel > 0)
        index = then if taken else otherwise
    return values


def build(program, threads, thread):
    b = thread.b
    flat = b.special(Special.BLOCK_ID_X) * threads + thread.flat_id()
    start = [thread.id(0), thread.id(1), flat, b.special(Special.BLOCK_ID_X), b.constant(3, U32), thread.id(2)]
    for variable, value in enumerate(start):
        b.write(variable, value)
    b.write("fuel", b.constant(FUEL, S32))

    def read(operand):
        return b.constant(operand[0], U32) if isinstance(operand, tuple) else b.read(operand, U32)

    blocks = [Block() for _ in range(len(program) + 1)]
    b.jump(blocks[0])
    for index, (statements, (relation, x, y, then, otherwise)) in enumerate(program):
        b.enter(blocks[index])
        for name, target, left, right in statements:
            if name == "load":
                b.write(target, b.load(WORD, thread.word(1, read(left) % TABLE))[0])
            else:
                b.write(target, OPERATIONS[name][0](read(left), read(right)))
        taken = RELATIONS[relation][0](read(x), read(y))
        if then <= index:
            b.write("fuel", b.read("fuel", S32) - 1)
            taken &= b.read("fuel", S32) > 0
        b.branch(taken, blocks[then], blocks[otherwise])
    b.enter(blocks[-1])
    flat = b.special(Special.BLOCK_ID_X) * threads + thread.flat_id()
    for variable in range(VARIABLES):
        b.store(WORD, thread.word(0, flat + variable * 2 * threads), [read(variable)])
    b.store(WORD, thread.word(0, flat + VARIABLES * 2 * threads), [b.active().apply(POPCOUNT).to(U32)])


def check(seed, tier):
    program, shape, warp_size = generate(seed), SHAPES[seed % len(SHAPES)], 64 if seed % 5 == 0 else 32
    threads = math.prod(shape)
    table = np.random.default_rng(seed).integers(0, 300, TABLE, np.uint32)
    out = np.zeros((VARIABLES + 1, 2 * threads), np.uint32)
    module = IrModule(lambda thread: build(program, threads, thread), 2, warp_size)
    run_kernel(module, out, table, grid=2, block=shape, tier=tier)
    for flat in range(2 * threads):
        block, number = divmod(flat, threads)
        x, y, z = number % shape[0], number // shape[0] % shape[1], number // (shape[0] * shape[1])
        together = min(warp_size, threads - number // warp_size * warp_size)
        assert list(out[:, flat]) == [*reference(program, (x, y, flat, block, 3, z), table), together], flat


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize("seed", range(40))
def test_lanes_get_their_own_results_and_meet_again(seed, tier):
    check(seed, tier)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40, 2000))
def test_many_more_programs(seed):
    check(seed, 2 if seed % 8 == 0 else 1)
