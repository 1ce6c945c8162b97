"""The numbers that the bridge asks for, with no PyTorch, against checksums of what PyTorch drew on an H200."""

import json
import lzma
import zlib
from pathlib import Path

import numpy as np
import pytest

from vgpu.maths.random import fills, samplers
from vgpu.maths.random.philox import Start, fill_by_turns

CARD = json.loads(lzma.decompress((Path(__file__).parents[1] / "frameworks/answers/torch_random.json.xz").read_bytes()))
START, THREADS = Start(7, 0), 132 * 2048


def spread(low, high, count=1000):
    return (low + (high - low) * (np.arange(count) * 389 % 1021 / 1020)).astype("f4")


def empty_result(label):
    result = CARD[label]["results"][-1]
    return np.empty(result["form"][1], result["form"][0].removeprefix("torch.")), result


@pytest.mark.parametrize(
    ("label", "name", "parameters", "run"),
    [
        ("uniform: torch.float32 large", "uniform", (-0.3, 1.7), 1),
        ("uniform: torch.float16", "uniform", (-0.3, 1.7), 1),
        ("uniform: torch.float64", "uniform", (-0.3, 1.7), 1),
        ("random between: torch.int8", "integers", (-100, 201, False), 1),
        ("random all: torch.int64", "integers", (0, 0, True), 1),
        ("geometric: torch.int32", "geometric", (0.2,), 1),
        ("dropout: torch.float16 large", "dropout", (float(np.float32(0.7)), False), 8),
        ("dropout: torch.float64 large", "dropout", (0.7, True), 2),
    ],
)
def test_fills(label, name, parameters, run):
    values, cards = empty_result(label)
    fill_by_turns(fills.DISTRIBUTIONS[name](values.dtype, *parameters), START, THREADS, run, values)
    assert zlib.crc32(values) == cards["checksum"]


@pytest.mark.parametrize(
    ("label", "name", "operands"),
    [
        ("bernoulli of: torch.float32", "bernoulli", [spread(0, 1)]),
        ("poisson: torch.float32", "poisson", [spread(0, 63)]),
        ("poisson: torch.float32 from 64", "poisson", [spread(64, 4000, 2000)]),
        ("poisson: torch.float32 from 4001", "poisson", [spread(4001, 60_000, 2000)]),
        ("gamma: torch.float32", "gamma", [spread(0, 4)]),
        ("binomial: torch.float32", "binomial", [spread(0, 90).round(), spread(0, 1)[::-1]]),
    ],
)
def test_samplers(label, name, operands):
    values, cards = empty_result(label)
    with np.errstate(all="ignore"):
        samplers.SAMPLERS[name](START, values, *operands)
    assert values[:: len(values) // 60 + 1] == pytest.approx(cards["sample"], rel=1e-5)


def test_parameters_on_which_a_card_never_ends_give_nan():
    values, bad = np.empty(2, "f4"), np.array([np.nan, -5], "f4")
    with np.errstate(all="ignore"):
        samplers.gamma(START, values, bad)
        assert np.isnan(values).all()
        samplers.binomial(START, values, np.array([np.nan, np.inf], "f4"), np.full(2, 0.3, "f4"))
        assert np.isnan(values).all()


def test_a_sequence_may_start_inside_a_block():
    whole, rest = np.empty((2, 40_003), "f4")
    samplers.sequence(Start(11, 8), whole)
    samplers.sequence(Start(11, 11), rest)
    assert np.array_equal(whole[3:], rest[:-3])
    assert whole[:378:7].tolist() == CARD["uniform: for attention"]["results"][0]["sample"]
