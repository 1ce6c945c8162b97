"""PyTorch's random operators give the numbers, offsets and refusals that PyTorch 2.11 gave on an H200."""

import json
import lzma
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pytest
from support.programs import run
from support.python_stack import python_with, python_with_conda_torch

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
CASES = HERE / "scripts/torch_random_cases.py"


def records_in(file):
    return json.loads(lzma.decompress(file.read_bytes()))


CARD = records_in(HERE / "answers/torch_random.json.xz")

# These go through a card's approximate logarithms, sines and tangents, or end in a double's last bit, so only their
# samples are compared. All others must have the card's checksum.
ROUNDED = [
    *("normal*", "log_normal*", "exponential*", "cauchy*", "gamma*", "dirichlet*", "geometric rarely*"),
    *("poisson: * from 64", "binomial: many", "dropout: infinities", "rrelu*float64*", "rrelu: * large"),
]
TOLERANCES = {"torch.float16": 2**-10, "torch.bfloat16": 2**-7, "torch.float64": 1e-12, "torch.complex128": 1e-12}
FROM_FLOATS = ["gamma*", "dirichlet*"]  # whose doubles are made from normal numbers in single precision
OTHER_NUMBERS = ["multinomial with replacement: *float16"]  # that release adds up the weights in 16 bits


def among(label, patterns):
    return any(fnmatchcase(label, pattern) for pattern in patterns)


def recorded(file, gpu, python, *prefixes, **options):
    result = run("--gpu", gpu, python, CASES, file, *prefixes, timeout=3600, **options)
    assert result.returncode == 0, result.stderr
    return records_in(file)


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    return recorded(tmp_path_factory.mktemp("random") / "ours.json.xz", "h200", python_with("pypi-torch"))


def test_the_same_calls_are_refused(ours):
    refused, by_card = ({label for label in records if "error" in records[label]} for records in (ours, CARD))
    assert refused == by_card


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


def test_another_gpu_gives_what_pytorchs_own_kernels_give_on_it(tmp_path):
    labels = "uniform: torch.float32 large", "dropout: torch.float16 large", "dropout: torch.float64 large"
    words = "rtx5090", python_with_conda_torch(), *labels
    bridged = recorded(tmp_path / "bridged", *words)
    assert bridged == recorded(tmp_path / "kernels", *words, env={"VGPU_PYTORCH": "kernels"})
    assert all(bridged[label]["results"] != CARD[label]["results"] for label in labels)


@pytest.mark.parametrize("release", ["pypi-torch", "torch-2.15", "torch-2.16"])
def test_what_changed_between_releases(release):
    """With no bridge every launch fails, but only after PyTorch has advanced the generator."""
    words = python_with(release), HERE / "scripts/torch_random_releases.py"
    bridged = run(*words, "numbers", timeout=3600)
    assert bridged.returncode == 0, bridged.stderr
    assert bridged.stdout == run(*words, env={"VGPU_PYTORCH": "kernels"}, timeout=3600).stdout != ""


def test_a_bad_probability_is_a_failed_assertion_even_if_the_program_never_asks():
    program = "import torch, time; torch.bernoulli(torch.full((3,), 2.0, device='cuda')); time.sleep(2)"
    result = run(python_with("pypi-torch"), "-c", program, timeout=3600)
    assert result.returncode == 66 and "not between 0 and 1" in result.stderr, result.stderr
