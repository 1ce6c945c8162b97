"""The compiler's work grows no faster than the kernel, in each of the benchmark's shapes."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from support.kernels import run_kernel
from support.ptx import lower

from vgpu.compiler.liveness import live_after_waits
from vgpu.compiler.pipeline import build_program
from vgpu.ir.inspection import VERIFY_VARIABLE

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/compile/shapes.py"))
SHAPES, text_of = BENCHMARK["SHAPES"], BENCHMARK["text_of"]


def lines_run(shape, size):
    """Of Python, to compile it. Unlike a time, the count is the same on a busy machine."""
    text, count, tracer = text_of(shape, size), 0, sys.gettrace()

    def count_line(frame, event, argument):
        nonlocal count
        count += 1
        return count_line

    sys.settrace(count_line)
    try:
        build_program(lower(text, shape))
    finally:
        sys.settrace(tracer)
    return count


@pytest.mark.parametrize("shape", SHAPES)
def test_four_times_the_instructions_take_four_times_the_work(shape, monkeypatch):
    monkeypatch.delenv(VERIFY_VARIABLE, raising=False)
    build_program(lower(text_of(shape, 300), shape))  # imports, and fills the compiler's own caches
    assert lines_run(shape, 1200) < 4.25 * lines_run(shape, 300)


@pytest.mark.parametrize("shape", SHAPES)
def test_both_tiers_agree(shape):
    before = np.arange(1024, dtype=np.uint32) * np.uint32(2654435761)
    first, second = before.copy(), before.copy()
    run_kernel(text_of(shape, 120), first, block=64, tier=1)
    run_kernel(text_of(shape, 120), second, block=64, tier=2)
    assert first.tolist() == second.tolist() != before.tolist()


def test_what_is_live_at_a_wait_does_not_grow_with_the_code_after_it():
    (function,) = lower(text_of("shuffles", 400), "shuffles").functions
    assert 0 < max(map(len, live_after_waits(function).values())) < 10
