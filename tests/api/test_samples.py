"""NVIDIA's samples pass their own checks. docs/samples.md explains those that do not."""

from pathlib import Path

import pytest
from support import samples

PASSING = Path(__file__).with_name("passing_samples.txt").read_text().split()


@pytest.mark.slow
@pytest.mark.parametrize("name", PASSING)
def test_sample_passes(name):
    (sample,) = (each for each in samples.samples() if each.name == name)
    assert (samples.build_error(sample) or samples.failure(sample)) is None
