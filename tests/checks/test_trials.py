"""A large launch is tried on every core. Its findings and its output must be those of the run on one."""

import functools
import random
import re
import subprocess
import sys

import numpy as np
import pytest
from support.findings import PROGRAMS, checked, lines_of, marked_cases, program
from support.programs import build, environment

import vgpu
from vgpu.checks.trials import Trials

KINDS = re.search(r"enum Kind \{(.*?)\}", (PROGRAMS / "plan.cu").read_text(), re.DOTALL)[1].replace(",", "").split()
BLOCKS, THREADS = 48, 64
REGION = BLOCKS * THREADS * 4 + 64
REGIONS = 6


def random_step(rng, kind, usual):
    """Mostly in the way that its region is usually reached, so that many programs have no race."""
    is_shared = "SHARED" in kind
    region = rng.randrange(2 if is_shared else REGIONS)
    offset, per_block, per_thread, flip = region * (256 if is_shared else REGION), *usual[region]
    threads, first, last = rng.choice([THREADS] * 4 + [1, 20, 33]), 0, BLOCKS
    if rng.random() < 0.15:
        flip = rng.choice([1, 31, 32])
    if rng.random() < 0.1:
        per_thread = 0
    if rng.random() < 0.12:  # one late block reaches into the first one's part, or past the end
        first = last = rng.randrange(BLOCKS // 2, BLOCKS)
        per_block, offset = 0, offset + (1 << 20 if rng.random() < 0.1 else 0)
    if kind == "LOAD_WIDE":
        offset //= 4
    if kind.endswith("BYTE"):
        offset *= 4
    return KINDS.index(kind), offset, per_block, per_thread, flip, threads, first, last


def random_plan(seed):
    rng = random.Random(seed)
    usual = [(THREADS * stride, stride, 0) for stride in rng.choices([1, 1, 2, 3], k=REGIONS)]
    weights = [0.1 if kind == "ADD_AND_USE" else 1 for kind in KINDS]
    steps = [random_step(rng, kind, usual) for kind in rng.choices(KINDS, weights, k=rng.randint(2, 8))]
    if rng.random() < 0.8:
        fills = [(KINDS.index("STORE_SHARED"), start, 0, 1, 0, THREADS, 0, BLOCKS) for start in range(0, 640, THREADS)]
        steps = [*fills, (KINDS.index("BARRIER"), *[0] * 7), *steps]
    return np.array(steps, np.int32)


@pytest.fixture(scope="module")
def ptx():
    return build(PROGRAMS / "plan.cu", "-ptx", "-lineinfo", "-arch=compute_90")


def outcome_of(ptx, plan, threads):
    memory, results = np.arange(REGIONS * REGION, dtype=np.int32), np.zeros(BLOCKS * THREADS, np.int32)
    kernel = vgpu.Gpu("nvidia/h100", check="all", threads=threads).load(ptx)["follow"]
    run = kernel.launch(BLOCKS, THREADS, plan, np.int32(len(plan)), memory, results, raises=False)
    findings = [
        (re.sub("0x[0-9a-f]+", "", each.message), [place.role for place in each.locations]) for each in run.findings
    ]
    return findings, run.error, run.not_run, run.output, memory.tobytes(), results.tobytes()


@pytest.mark.parametrize(
    "seeds", [range(60), pytest.param(range(60, 1000), marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_random_programs_fare_as_on_one_core(ptx, seeds, monkeypatch):
    passed, run_trial = [], Trials.run

    def as_if_first(trials, *args):
        events = run_trial(trials, *args)
        trials.failed.clear()
        trials._careful.clear()
        passed.append(events is not None)
        return events

    for seed in seeds:
        plan = random_plan(seed)
        monkeypatch.setattr(Trials, "run", lambda *args: None)
        expected = outcome_of(ptx, plan, 1)
        monkeypatch.setattr(Trials, "run", as_if_first)
        for threads in (1, 3):
            assert outcome_of(ptx, plan, threads) == expected, f"seed {seed} on {threads} threads"
        assert passed[-1] == passed[-2], f"seed {seed}"
    assert min(passed.count(True), passed.count(False)) > len(passed) // 5


@pytest.mark.parametrize(
    "name",
    ["bugs", "correct", "bounds", *(pytest.param(name, marks=pytest.mark.slow) for name in ("idioms", "subtle"))],
)
def test_trying_every_launch_changes_no_finding(name):
    def summary(trials):
        result, findings = checked("--check", "all", "--threads", "3", program(name), env={"VGPU_TRIALS": trials})
        kinds = sorted((finding["kind"], min(lines_of(finding, f"{name}.cu"), default=0)) for finding in findings)
        return kinds, result.stdout, result.returncode, re.findall("let through.*", result.stderr)

    assert summary("always") == summary("never")


CASES = {name: lines for name, lines in marked_cases(PROGRAMS / "large.cu").items() if name}


@functools.cache
def large_run(threads, trials="always"):
    return checked("--check", "all,-leak", "--threads", threads, program("large"), env={"VGPU_TRIALS": trials})


@pytest.mark.parametrize("case", CASES)
def test_a_large_launch_has_just_its_marked_findings(case):
    lines, (_, findings) = CASES[case], large_run(4)
    own = [finding for finding in findings if lines_of(finding, "large.cu") & lines.keys()]
    named = {(line, finding["kind"]) for finding in own for line in lines_of(finding, "large.cu")}
    wanted = {(line, kind) for line, kind in lines.items() if kind}
    assert wanted <= named
    assert {finding["kind"] for finding in own} == {kind for _, kind in wanted}


def test_the_report_is_the_same_at_any_thread_count():
    def text(threads):
        result, _ = large_run(threads)
        return (result.stdout + re.sub("to replay.*", "", result.stderr)).splitlines()

    assert text(1) == text(4)


def test_a_failed_trial_leaves_no_trace_in_the_output():
    assert large_run(4)[0].stdout == large_run(1, "never")[0].stdout


@pytest.mark.parametrize("case", [name for name in CASES if name.startswith("passes_")])
def test_everyday_kernels_pass_their_trial(case):
    """Each is followed by a race with another stream, whose report shows that no thread was recorded."""
    (finding,) = [finding for finding in large_run(4)[1] if lines_of(finding, "large.cu") & CASES[case].keys()]
    assert finding["locations"][0]["role"].endswith("by one of its threads")


def test_only_a_launch_with_much_to_do_is_tried_by_default():
    cases = "passes_streaming", "passes_tree_sum"
    _, findings = checked("--check", "all,-leak", program("large"), *cases)
    assert ["one of its threads" in finding["locations"][0]["role"] for finding in findings] == [False, True]


@pytest.mark.parametrize("how", ["once", "forever"])
def test_what_an_endless_kernel_prints_comes_out(how):
    words = ["timeout", "100", sys.executable, "-m", "vgpu", "run", "--check", "race", program("endless_printer"), how]
    with subprocess.Popen(words, env=environment(), stdout=subprocess.PIPE, text=True) as run:
        try:
            assert run.stdout.readline() == "still here\n"
        finally:
            run.terminate()
