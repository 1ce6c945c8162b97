"""The Sobol generators give what NVIDIA's cuRAND 10.4 gave on the host."""

import json
import sys
from pathlib import Path

import pytest
from support.programs import output_of

HERE = Path(__file__).parent


def test_numbers_statuses_and_direction_vectors_are_nvidias():
    ours = json.loads(output_of(sys.executable, HERE / "sobol_numbers.py", "libcurand.so.10"))
    theirs = json.loads((HERE / "answers" / "sobol.json").read_text())
    assert ours == {
        label: pytest.approx(result, abs=1e-11 if "Double" in label else 2e-5) for label, result in theirs.items()
    }
