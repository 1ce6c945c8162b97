"""PyTorch's random operators give the numbers, offsets and refusals that PyTorch 2.11 gave on an H200."""

import json
import lzma
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pytest
from support.programs import run
from support.python_stack import python_with

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
CARD = json.loads(lzma.decompress((HERE / "answers/torch_random.json.xz").read_bytes()))

# These go through a card's approximate logarithms, sines and tangents, or end in a double's last bit, so only their
# samples are compared. All others must have the card's checksum.
ROUNDED = [
    *("normal*", "log_normal*", "exponential*", "cauchy*", "gamma*", "dirichlet*", "geometric rarely*"),
    *("poisson: * from 64", "binomial: many", "dropout: infinities", "rrelu*float64*", "rrelu: * large"),
]
TOLERANCES = {"torch.float16": 2**-10, "torch.bfloat16": 2**-7, "torch.float64": 1e-12, "torch.complex128": 1e-12}
FROM_FLOATS = ["gamma*", "dirichlet*"]  # whose doubles are made from normal numbers in single precision
OTHER_NUMBERS = ["multinomial with replacement: *float16"]  # a card adds up the weights in 16 bits
ALLOWED_SINCE = ["randperm: torch.bfloat16"]


def among(label, patterns):
    return any(fnmatchcase(label, pattern) for pattern in patterns)


def python(*words):
    return run("--gpu", "nvidia/h200", python_with("pypi-torch"), *words, timeout=900)


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    file = tmp_path_factory.mktemp("random") / "ours.json.xz"
    result = python(HERE / "torch_random_cases.py", file)
    assert result.returncode == 0, result.stderr
    return json.loads(lzma.decompress(file.read_bytes()))


def test_the_same_calls_are_refused(ours):
    refused, by_card = ({label for label in records if "error" in records[label]} for records in (ours, CARD))
    assert refused == by_card - set(ALLOWED_SINCE)


def test_the_generators_advance_as_far(ours):
    wanted = {label: (each["offset"], each["host untouched"]) for label, each in CARD.items() if "offset" in each}
    assert {label: (ours[label].get("offset"), ours[label].get("host untouched")) for label in wanted} == wanted


def agrees(label, result, cards):
    if result["form"] != cards["form"]:
        return False
    if not among(label, ROUNDED):
        return result["checksum"] == cards["checksum"] or among(label, OTHER_NUMBERS)
    tolerance = max(TOLERANCES.get(cards["form"][0], 5e-6), 5e-6 * among(label, FROM_FLOATS))
    return np.allclose(result["sample"], cards["sample"], rtol=tolerance, atol=tolerance, equal_nan=True)


def test_the_numbers_are_the_cards(ours):
    differing = [
        label
        for label, record in CARD.items()
        if "results" in record
        for pair in zip(ours[label]["results"], record["results"], strict=True)
        if not agrees(label, *pair)
    ]
    assert differing == []
