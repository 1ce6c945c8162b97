"""tcgen05.mma against NumPy, with layouts as the PTX manual and CuTe's headers give them. No sum here is rounded."""

from typing import NamedTuple

import numpy as np
import pytest
from support.blackwell import FLOATS, Blocks, packed, random_elements, sparsified
from support.profiling import Bench, small_card

from vgpu.engine.launch import KernelFault
from vgpu.runtime.codes import FaultKind

NUMBERS = {"f16": 0, "bf16": 1, "tf32": 2, "e4m3": 0, "e5m2": 1, "e2m3": 3, "e3m2": 4, "e2m1": 5, "u8": 0, "s8": 1}
ROOMS = {"f16": 16, "tf32": 32, "mxf4": 4, "mxf4nvf4": 4}
SUM_TYPES = {"f16": (0, np.float16), "f32": (1, np.float32), "s32": (2, np.int32)}
SUMS, LEFT, METADATA, LEFT_SCALES, RIGHT_SCALES = 32, 320, 340, 360, 380  # columns


class Case(NamedTuple):
    kind: str
    a: str
    b: str
    d: str = "f32"
    m: int = 128
    n: int = 32
    blocks: int = 1
    span: int = 128
    flips: str = ""
    sparse: bool = False
    stationary: bool = False
    in_lanes: bool = False
    lane: int = 0
    scales: int = 0
    scale_byte: int = 0
    powers: bool = True

    def __str__(self):
        changed = (
            f"{name}={value}" for name, value in self._asdict().items() if value != self._field_defaults.get(name)
        )
        return ",".join(changed)


class Product:
    """Random operands in their places, and the instruction for them."""

    def __init__(self, case):
        self.case, self.blocks = case, Blocks(case.blocks)
        self.room, self.rows, random = ROOMS.get(case.kind, 8), case.m // case.blocks, self.blocks.random
        stored = 256 // self.room
        a_codes, self.a = random_elements(random, case.a, (case.m, stored))
        b_codes, self.b = random_elements(random, case.b, (case.n + 32, stored << case.sparse))
        self.c = random.integers(-4, 5, (case.m, case.n)).astype(float)
        self.descriptor = self._descriptor()
        self.operands = [f"[%base+{case.lane << 16 | SUMS}]", self._place_left(a_codes), self._place_right(b_codes)]
        if case.sparse:
            self.a, selectors = sparsified(random, self.a, run=2 if self.room == 4 else 1, tf32=case.kind == "tf32")
            self._place_selectors(selectors)
        self.scale_operands = self._place_scales() if case.scales else []
        self.blocks.tensor = self.with_sums(self.c)

    def lanes(self):
        """The block and the lane of each row, and the columns that it has there."""
        case = self.case
        spread = self.rows == 64 and not case.stationary and (case.blocks == 1 or case.sparse)
        parts = 1 if spread else 128 // self.rows
        for row, part in np.ndindex(case.m, parts):
            block, own = divmod(row, self.rows)
            lane = own // 16 * 32 + own % 16 + case.lane if spread else own + part * self.rows
            yield row, block, lane, slice(part * case.n // parts, (part + 1) * case.n // parts)

    def with_sums(self, sums):
        tensor, numbers = self.blocks.tensor.copy(), sums.astype(SUM_TYPES[self.case.d][1])
        for row, block, lane, columns in self.lanes():
            words = numbers[row, columns].view(f"u{numbers.itemsize}")
            tensor[block, lane, SUMS:][: len(words)] = words
        return tensor

    def _descriptor(self):
        case = self.case
        a, b = (1 if self.room == 4 else NUMBERS[name] for name in (case.a, case.b))
        bits = case.sparse << 2 | a << 7 | b << 10 | ("a" in case.flips) << 15 | ("b" in case.flips) << 16
        bits |= case.n >> 3 << 17 | case.m >> 4 << 24
        if case.scales:
            return bits | case.scale_byte << 4 | case.scale_byte << 29 | case.powers << 23
        return bits | SUM_TYPES[case.d][0] << 4 | (case.sparse and self.room >= 16)

    def _in_shared(self, start, parts, side):
        name = getattr(self.case, side)
        bits, flipped = min(1 + sum(FLOATS.get(name, (7,))), self.room), side in self.case.flips
        for block, part in enumerate(parts):
            descriptor = self.blocks.place_matrix(block, start, part, bits, self.room, self.case.span, flipped)
        return descriptor

    def _place_left(self, codes):
        if not self.case.in_lanes:
            return self._in_shared(1024, np.split(codes, self.case.blocks), "a")
        words = packed(codes << 2 if (self.case.a, self.room) == ("e2m1", 8) else codes, self.room).view(np.uint32)
        for row, block, lane, _ in self.lanes():
            self.blocks.tensor[block, lane, LEFT : LEFT + 8] = words[row]
        return f"[%base+{self.case.lane << 16 | LEFT}]"

    def _place_right(self, codes):
        """A stationary product may be shifted onto the spare columns."""
        return self._in_shared(
            17 << 10, np.split(codes[: None if self.case.stationary else -32], self.case.blocks), "b"
        )

    def _place_selectors(self, selectors):
        halves = packed(selectors, 4).view(np.uint16)
        for row, block, lane, _ in self.lanes():
            tensor = self.blocks.tensor[block].view(np.uint16)
            if self.room >= 16:
                tensor[[lane & ~8, lane | 8], 2 * (METADATA + 1) + (lane >> 3 & 1)] = halves[row]
            else:
                tensor[lane, 2 * METADATA :][:4] = halves[row]
        self.operands.append(f"[%base+{self.case.lane << 16 | METADATA}]")

    def _scaled(self, matrix):
        name = "e4m3" if not self.case.powers else "bf16"
        codes, values = random_elements(self.blocks.random, name, (len(matrix), self.case.scales))
        if self.case.powers:
            codes, values = codes >> 7 & 255, 2.0 ** ((codes >> 7 & 255) - 127)
        return codes & (255 if self.case.powers else 127), matrix * abs(values).repeat(
            matrix.shape[1] // len(codes[0]), 1
        )

    def _place_scales(self):
        (left, self.a), (right, self.b) = self._scaled(self.a), self._scaled(self.b)
        for row, block, lane, columns in self.lanes():
            quarter = self.blocks.tensor[block, lane & -32 :].view(np.uint8)[:, self.case.scale_byte :]
            own = row % self.rows
            quarter[own % 32, 4 * (LEFT_SCALES + own // 32) :][: self.case.scales] = left[row]
            for index, codes in enumerate(right[columns] if lane % 32 == 0 else ()):
                quarter[index % 32, 4 * (RIGHT_SCALES + index // 32) :][: self.case.scales] = codes
        return [f"[%base+{LEFT_SCALES}]", f"[%base+{RIGHT_SCALES}]"]

    def instruction(self, last="1", modifiers=""):
        case = self.case
        name = f"tcgen05.mma{'.ws' * case.stationary}{'.sp' * case.sparse}.cta_group::{case.blocks}.kind::{case.kind}"
        name += f".block_scale.scale_vec::{case.scales}X" if case.scales else modifiers
        return f"@%leader {name} {', '.join(map(str, [*self.operands, self.descriptor, *self.scale_operands, last]))};"

    @property
    def product(self):
        return self.a @ self.b[: self.case.n].T

    def check(self, sums, last="1", **options):
        expected = self.with_sums(sums)
        self.blocks.run(self.instruction(last), **options)
        assert np.array_equal(self.blocks.tensor, expected)


HALVES = Case("f16", "f16", "f16")
NARROW = Case("f8f6f4", "e4m3", "e5m2")
MXFP8 = Case("mxf8f6f4", "e4m3", "e2m1", scales=1, scale_byte=3)
NVFP4 = Case("mxf4nvf4", "e2m1", "e2m1", scales=4, powers=False)
QUICK = [
    HALVES._replace(n=256, span=32),
    HALVES._replace(n=8, span=16, d="f16"),
    HALVES._replace(a="bf16", b="bf16", span=64, flips="ab"),
    HALVES._replace(flips="ab", span=16),
    HALVES._replace(m=64),
    HALVES._replace(m=64, lane=16, in_lanes=True),
    HALVES._replace(m=256, blocks=2, flips="b"),
    HALVES._replace(m=128, blocks=2, in_lanes=True),
    HALVES._replace(m=32, n=64, stationary=True),
    HALVES._replace(m=64, n=128, stationary=True, in_lanes=True),
    HALVES._replace(sparse=True),
    HALVES._replace(sparse=True, blocks=2, lane=16),
    NVFP4._replace(n=192),
    NVFP4._replace(m=128, n=128, blocks=2, scales=2, scale_byte=2, powers=True),
]
SLOW = [
    Case("tf32", "tf32", "tf32"),
    Case("tf32", "tf32", "tf32", flips="ab"),
    Case("tf32", "tf32", "tf32", sparse=True, in_lanes=True),
    Case("i8", "u8", "s8", "s32", flips="a"),
    Case("i8", "s8", "u8", "s32", sparse=True, m=64),
    NARROW._replace(flips="ab"),
    NARROW._replace(a="e2m3", b="e3m2", d="f16"),
    NARROW._replace(a="e3m2", b="e2m1", flips="b"),
    NARROW._replace(a="e2m1", b="e2m3", in_lanes=True),
    NARROW._replace(sparse=True, stationary=True, m=32, n=64),
    MXFP8,
    MXFP8._replace(m=256, blocks=2, sparse=True),
    NVFP4._replace(sparse=True),
    Case("mxf4", "e2m1", "e2m1", scales=2, in_lanes=True),
]


@pytest.mark.parametrize("case", [*QUICK, *(pytest.param(case, marks=pytest.mark.slow) for case in SLOW)], ids=str)
def test_a_product_changes_its_sums_and_nothing_else(case):
    product = Product(case)
    product.check(product.product + product.c)


def test_the_second_tier_and_a_product_that_starts_from_zero():
    product = Product(HALVES)
    product.check(product.product, "0", tier=2)


def test_negation_and_halving():
    product = Product(HALVES)
    product.descriptor |= 1 << 14
    product.check(product.c / 8 - product.product, "1, 3")


def test_disabled_lanes_keep_their_sums():
    product = Product(HALVES._replace(m=256, blocks=2))
    masks = product.blocks.random.integers(0, 1 << 32, 8)
    kept = (masks[:, None] >> np.arange(32) & 1).reshape(-1, 1)
    product.check(product.c + np.where(kept, 0, product.product), f"{{{', '.join(map(str, masks))}}}, 1")


def test_zeroed_and_shifted_columns():
    """The masks are those of the manual's example for 32 rows."""
    product = Product(HALVES._replace(m=32, n=64, stationary=True))
    descriptor = 0x01020100 | 0b0011 << 32 | 1 << 39 | 2 << 40 | 3 << 48 | 2 << 56
    masks = "1110000111000011", "1100001110000111", "0011100001110000", "0001110000111000"
    used = np.array([bit == "0" for bit in "".join(masks)])
    product.check(product.c + product.a @ product.b[2:66].T * used, f"1, {descriptor}")


@pytest.mark.slow
def test_a_depth_of_96_goes_on_at_an_address_of_its_own():
    """Its rows start 32 bytes before the end of their span. Its three scales start at the last byte of a word."""
    product = Product(NVFP4._replace(n=256, scales=2, powers=True))
    blocks, values = product.blocks, []
    for side, (rows, column, start) in enumerate([(128, LEFT_SCALES, 1024), (256, RIGHT_SCALES, 17 << 10)]):
        codes, matrix = random_elements(blocks.random, "e2m1", (rows, 256))
        first = blocks.place_matrix(0, start, codes, 4, 4, 128)
        product.operands[1 + side] = (first + 6) & ~(0xFFFF << 16) | (start >> 4) + 1 << 16 | 1 << 52
        exponents, numbers = blocks.random.integers(-1, 2, (rows, 3)), np.arange(rows)[:, None]
        places = 4 * (column + numbers // 32) + [3, rows // 8, rows // 8 + 1]
        blocks.tensor.view(np.uint8).reshape(4, 32, -1)[:, numbers % 32, places] = exponents + 127
        values.append(matrix[:, np.r_[192:256, 32:64]] * (2.0**exponents).repeat(32, 1))
    product.descriptor |= 1 << 31 | 3 << 29 | 3 << 4
    product.check(values[0] @ values[1].T + product.c, capability=103)


def test_a_product_can_shift_its_left_matrix():
    product = Product(HALVES._replace(in_lanes=True))
    expected = product.with_sums(product.product + product.c)
    quarters = expected.reshape(4, 32, -1)[..., LEFT : LEFT + 8]
    quarters[:, :-1] = quarters[:, 1:].copy()
    product.blocks.run(product.instruction(modifiers=".ashift"))
    assert np.array_equal(product.blocks.tensor, expected)


@pytest.mark.slow
def test_integer_sums_saturate_on_request():
    product = Product(Case("i8", "u8", "u8", "s32"))
    product.blocks.tensor = product.with_sums(product.c + 2**31 - 9)
    product.descriptor |= 1 << 3
    product.check(np.full_like(product.c, 2**31 - 1))


@pytest.mark.parametrize(
    ("case", "flipped_bits", "words"),
    [
        (HALVES, 1 << 24, "an M, an N"),
        (HALVES, 1 << 7, "has types"),
        (HALVES, 1 << 2, "sparsity bit"),
        (HALVES._replace(lane=16, m=64), 12 << 24, "names a lane"),
        (NVFP4, 1 << 29, "byte of scales"),
        (NVFP4, 1 << 31, "or a K"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_descriptor_stops_the_kernel(case, flipped_bits, words):
    product = Product(case)
    product.descriptor ^= flipped_bits
    with pytest.raises(KernelFault, match=words) as caught:
        product.blocks.run(product.instruction())
    assert caught.value.kind is FaultKind.ILLEGAL


def test_only_transposed_words_have_atoms_of_32_bytes():
    product = Product(HALVES)
    product.operands[2] ^= 3 << 61
    with pytest.raises(KernelFault, match="has a swizzle"):
        product.blocks.run(product.instruction())


def test_the_profiler_counts_products_by_their_descriptors():
    def profile(columns):
        product, bench = Product(HALVES._replace(n=columns, span=32)), Bench(small_card())
        runner = lambda *args, hardware, **options: bench.profile(*args, **options)  # noqa: E731
        return product.blocks.run(product.instruction() * 64, runner)

    narrow, wide = profile(8), profile(256)
    assert [each.counted["tensor_flops"] for each in (narrow, wide)] == [64 * 2 * 128 * n * 16 for n in (8, 256)]
    assert wide.estimated["arithmetic_busy_ns"] > narrow.estimated["arithmetic_busy_ns"] + 64 * 100
