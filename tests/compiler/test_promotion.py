"""The second tier is compiled beside the run, and nothing that befalls its compiler changes a result."""

import subprocess
import sys
import threading
import uuid
from pathlib import Path

import numpy as np
import psutil
import pytest
from support.kernels import run_kernel
from support.processes import has_ended, wait_for
from support.ptx import compute, kernel_text

from vgpu import messages
from vgpu.compiler import promotion, second_tier
from vgpu.compiler.jit import shared_jit
from vgpu.engine.engine import Engine
from vgpu.engine.launch import EngineOptions
from vgpu.errors import VgpuError

# Lanes part and meet, and warps trade floats across barriers.
MIXING = """
.shared .b32 row[64]; mov.u32 %r0, row; mad.lo.u32 %r1, %t, 4, %r0; xor.b32 %r2, %t, 33; mad.lo.u32 %r2, %r2, 4, %r0;
cvt.rn.f32.u32 %d, %a; mov.u32 %r3, 0;
again: st.shared.b32 [%r1], %d; bar.sync 0; ld.shared.b32 %r4, [%r2]; bar.sync 0;
and.b32 %r5, %r4, 1; setp.eq.u32 %p0, %r5, 0; @%p0 bra even; sin.approx.f32 %r4, %r4;
even: fma.rn.f32 %d, %d, 0f3F000000, %r4; ex2.approx.f32 %r5, 0fBF000000; mul.f32 %d, %d, %r5;
add.f32 %d, %d, 0f3E000000; add.u32 %r3, %r3, 1; setp.lt.u32 %p1, %r3, 3000; @%p1 bra again;
"""


class NewKernel:
    """One that no cache has seen."""

    def __init__(self):
        self.text = kernel_text(f"{MIXING} // {uuid.uuid4()}")
        self.expected = self._run(Engine(EngineOptions(tier=1)))
        assert len(set(self.expected)) > 16
        self.start_again()

    def start_again(self):
        """As a later run would."""
        self.engine = Engine(EngineOptions())

    def _run(self, engine):
        words = np.arange(64, dtype=np.uint32)
        run_kernel(self.text, words, block=64, engine=engine)
        return words.tolist()

    def run(self):
        """Gives the variant."""
        assert self._run(self.engine) == self.expected
        (variant,) = self.engine._variants.values()
        return variant


def is_idle():
    return all(thread.name != "vgpu compiler" for thread in threading.enumerate())


@pytest.fixture
def kernel(monkeypatch):
    """Its compile is due at once, in a worker."""
    wait_for(is_idle)
    monkeypatch.setattr(promotion, "_COMPILE_BASE", 1e-9)
    monkeypatch.setattr(promotion, "_COMPILE_EACH", 0)
    monkeypatch.setattr(promotion, "WORKER_START_SECONDS", 0)
    monkeypatch.setattr(promotion, "_BUDGET", 60e9)
    yield NewKernel()
    wait_for(is_idle)


def idle_worker(note):
    """Its program. It writes its process id to that file."""
    return (
        f"import os, time; open('{note}~', 'w').write(str(os.getpid())); os.rename('{note}~', '{note}'); time.sleep(99)"
    )


def worker_that_wrote(note):
    wait_for(note.exists)
    return psutil.Process(int(note.read_text()))


@pytest.mark.parametrize("is_brief", [False, True])
def test_the_bits_stay_the_same_and_a_later_run_starts_in_the_second_tier(kernel, monkeypatch, is_brief):
    monkeypatch.setattr(promotion, "WORKER_START_SECONDS", int(is_brief))
    monkeypatch.delattr(promotion, "compile_in_worker" if is_brief else "compile_here")
    wait_for(lambda: kernel.run().tier == 2)
    kernel.run()
    kernel.start_again()
    variant = kernel.run()
    assert (variant.tier, variant._promotion) == (2, None)


def test_kernels_run_and_others_compile_while_the_worker_is_busy(kernel, monkeypatch, tmp_path):
    monkeypatch.setattr(second_tier, "_BOOT", idle_worker(tmp_path / "pid"))
    kernel.run()
    worker = worker_that_wrote(tmp_path / "pid")
    try:
        assert kernel.run().tier == 1
        assert compute(f"add.u32 %d, %a, 1; // {uuid.uuid4()}", tier=2) == list(range(1, 33))
        assert not has_ended(worker)
    finally:
        worker.kill()


def test_an_overrun_is_dropped_and_is_tried_again_only_after_a_longer_run(kernel, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(second_tier, "_BOOT", "while True: pass")
        patch.setattr(promotion.Promotion, "_budget", lambda self: 1)
        kernel.run()
        wait_for(is_idle)
    assert (kernel.run().tier, is_idle()) == (1, True)
    kernel.start_again()
    variant = kernel.run()
    assert (variant.tier, is_idle()) == (1, True)
    monkeypatch.setattr(promotion.Promotion, "_budget", lambda self: 60)
    variant.account(1e12)
    wait_for(lambda: kernel.run().tier == 2)


def test_a_run_that_ends_too_soon_gives_the_next_one_a_head_start(monkeypatch):
    jit, job = shared_jit(), second_tier.Job(uuid.uuid4().hex, 32, b"")
    begun = []

    def never_finish(*arguments):
        begun.append(True)
        raise VgpuError("the run has ended")

    def begins_after(seconds):
        begun.clear()
        promotion.Promotion(jit, job, 3333, enter=None).account(seconds)  # the estimate is about a second
        wait_for(is_idle)
        return bool(begun)

    monkeypatch.setattr(promotion, "compile_in_worker", never_finish)
    runs = [(0.5, False), (1.5, True), (0.5, True), (1.5, False), (2.5, True)]
    assert [(seconds, begins_after(seconds)) for seconds, _ in runs] == runs


@pytest.mark.parametrize(
    ("before", "reason"),
    [
        ("raise SystemExit('no LLVM')", "no LLVM"),
        ("import os; os._exit(3)", "its worker ended with status 3"),
        ("import sys; sys.version += 'b'", "vgpu was changed while the program ran"),
    ],
)
def test_a_worker_that_fails_is_reported_and_the_first_tier_goes_on(kernel, monkeypatch, capfd, before, reason):
    monkeypatch.setattr(messages, "_said", set())
    monkeypatch.setattr(second_tier, "_BOOT", f"{before}; {second_tier._BOOT}")
    kernel.run()
    wait_for(is_idle)
    assert kernel.run().tier == 1
    assert capfd.readouterr().err == f"vgpu: a kernel stays in the slower first tier, with the same results: {reason}\n"


PROGRAM = """
import sys, uuid
from support.ptx import compute
from vgpu.compiler import promotion, second_tier
promotion._COMPILE_BASE = promotion._COMPILE_EACH = promotion.WORKER_START_SECONDS = 0
promotion.Promotion._budget = lambda self: 60
second_tier._BOOT = sys.argv[1]
compute(f"mov.u32 %d, 1; // {uuid.uuid4()}")
sys.stdin.read()
"""


@pytest.mark.parametrize("is_killed", [False, True])
def test_the_worker_ends_with_the_program(tmp_path, is_killed):
    command = [sys.executable, "-c", PROGRAM, idle_worker(tmp_path / "pid")]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], stdin=subprocess.PIPE) as program:
        worker = worker_that_wrote(tmp_path / "pid")
        if is_killed:
            program.kill()
    assert program.returncode == (-9 if is_killed else 0)
    wait_for(lambda: has_ended(worker))
