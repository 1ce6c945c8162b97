"""Triton's AMD back end, from PyPI's wheel."""

from pathlib import Path

import pytest
from support.programs import complaints, run
from support.python_stack import python_with

SCRIPT = Path(__file__).with_name("scripts") / "triton_amd.py"


@pytest.mark.slow
@pytest.mark.parametrize("gpu", ["amd/mi300x", "amd/mi355x", "amd/rx9070xt"])
def test_kernels_agree_with_numpy(gpu, tmp_path):
    python = python_with("torch-2.16")  # for its Triton
    result = run("--gpu", gpu, python, SCRIPT, env={"TRITON_CACHE_DIR": str(tmp_path)}, timeout=3600)
    assert (result.returncode, result.stdout) == (0, "ok\n"), result.stderr[-3000:]
    assert "vgpu:" not in complaints(result)
