import contextlib
import os
import re
import subprocess
import sys
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import psutil
import pytest
from support.machines import until
from support.programs import VGPU, build, environment

from vgpu import profiles
from vgpu.ci.bounded import Finished, Limits, run_vgpu
from vgpu.ci.isolated import Result
from vgpu.ci.matrix import comparison, plan
from vgpu.ci.matrix.cells import Cell
from vgpu.settings import Settings

NEEDS_100_KIB = r"""
#include <cstdio>
__global__ void fill(int* out) {
  extern __shared__ int tile[];
  tile[25599] = 42;
  *out = tile[25599];
}
int main() {
  cudaDeviceProp card;
  cudaGetDeviceProperties(&card, 0);
  int* out;
  cudaMallocManaged(&out, sizeof(int));
  cudaFuncSetAttribute(fill, cudaFuncAttributeMaxDynamicSharedMemorySize, 100 << 10);
  fill<<<1, 1, 100 << 10>>>(out);
  cudaGetLastError();
  cudaDeviceSynchronize();
  printf("on %s\nresult %d\n", card.name, *out);
}
"""
THREE_CARDS = ("--gpus", "nvidia/h100,nvidia/a100,nvidia/l4")


@pytest.fixture(scope="module")
def program():
    return build(NEEDS_100_KIB, "-cudart", "shared")


@pytest.fixture
def matrix(command):
    return lambda *words: command("test", "--matrix", *words)


def script(text):
    Path("script").write_text(f"#!/bin/sh\n{text}\n")
    Path("script").chmod(0o755)
    return "./script"


def check_that_only_the_l4_differs(outcome):
    assert outcome.status == 3, outcome
    assert re.search(r"nvidia/a100 .* agrees\nnvidia/l4 .* DIFFERS: other output", outcome.out)
    assert "\n-result 42\n+result 0\n" in outcome.out


def test_a_program_that_works_on_some_cards_only(matrix, program):
    check_that_only_the_l4_differs(matrix(*THREE_CARDS, "--junit", "out/junit.xml", program))
    suite = ElementTree.parse("out/junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("3", "1", "0")
    assert suite.find("testcase[failure]").get("name") == "nvidia/l4"


def test_a_baseline_that_does_not_run(matrix, program):
    assert matrix("./absent").status == 4
    status, out, _ = matrix("--gpus", "t4,h100", program)
    assert (status, "The baseline did not run" in out) == (4, True)


def test_seeds_ignored_lines_and_output_that_is_not_text(matrix):
    noisy = script(r'echo "seed $VGPU_SCHEDULER_SEED"; printf "\033[2J\377<a>\n"')
    assert matrix("--gpus", "l4", "--seeds", "1", "--ignore", "^seed", noisy).status == 0
    with pytest.raises(SystemExit, match="2"):
        matrix("--gpus", "l4", "--ignore", "", noisy)
    status, out, _ = matrix("--gpus", "l4", "--seeds", "9,", "--junit", "junit.xml", noisy)
    assert (status, "+seed 9" in out, "\x1b" in out) == (3, True, False)
    assert ElementTree.parse("junit.xml").findtext(".//system-out").endswith("\\x1b[2J\\xff<a>\n")


@pytest.mark.parametrize(
    ("statuses", "kinds", "verdict"),
    [((0, 0), "", 0), ((0, 1), "", 3), ((1, 0), "", 3), ((1, 1), "", 4), ((127, 0), "", 4), ((0, 0), "leak", 3)],
)
def test_verdicts(statuses, kinds, verdict):
    findings = ([], [{"kind": kinds}] if kinds else [])
    runs = [
        (Cell("gpu", Settings(), "name"), Result(Finished(status, "", "", 0, ""), found, []))
        for status, found in zip(statuses, findings, strict=True)
    ]
    assert comparison.verdict(comparison.compare(runs, [])) == verdict


def test_a_late_difference_keeps_its_line_number():
    lines = [str(number) for number in range(1, 100_001)]
    diff = comparison._diff(lines, [*lines[:89_999], "other", *lines[90_000:]], "a", "b")
    assert diff[2] == "@@ -89998,5 +89998,5 @@"


def test_the_usual_gpus_begin_with_the_chosen_one():
    chosen = Settings(gpu="nvidia/l4")
    assert plan.gpus(chosen, None, False)[:2] == ["nvidia/l4", "nvidia/t4"]
    assert len(plan.gpus(chosen, None, True)) > 39
    assert set(plan.gpus(Settings(gpu="amd/mi300x"), None, False)) <= set(profiles.ids())


@pytest.mark.parametrize(
    ("text", "limits", "limit"),
    [
        ("sleep 100", Limits(1, 1000), "time"),
        ("yes", Limits(60, 1000), "output"),
        ("head -c 300M /dev/zero | tail -c 300M | sleep 100", Limits(60, 1000, 150 << 20), "memory"),
        ("", Limits(60, 1000), ""),
    ],
)
def test_limits_end_a_run_and_its_daemons(text, limits, limit):
    run = run_vgpu(("run", script(f"setsid sleep 100 & echo $! > pid; {text}")), limits)
    assert (run.stopped, len(run.stdout) <= 1000) == (limit, True)
    if Path("pid").exists():
        assert not psutil.pid_exists(int(Path("pid").read_text()))


@pytest.fixture
def cluster(tmp_path):
    """A scheduler here, and two workers in processes and folders of their own."""
    from distributed import LocalCluster

    options = {"n_workers": 0, "processes": False, "protocol": "tcp", "host": "127.0.0.1", "scheduler_port": 0}
    with contextlib.ExitStack() as stack:
        local = stack.enter_context(LocalCluster(**options, dashboard_address=None, scheduler_kwargs=NO_DASHBOARD))
        words = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address, "--host", "127.0.0.1"]
        words += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = []
        for name in ("first", "second"):
            (tmp_path / name).mkdir()
            worker = subprocess.Popen([*words, "--local-directory", "."], cwd=name, env=environment(), stderr=-3)
            stack.enter_context(worker)
            stack.callback(worker.kill)
            workers.append(worker)
        until(lambda: len(local.scheduler.workers) == 2)
        yield local.scheduler_address, workers


NO_DASHBOARD = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}


def test_on_dask_and_with_a_worker_killed(matrix, program, cluster, tmp_path):
    address, workers = cluster
    check_that_only_the_l4_differs(matrix(*THREE_CARDS, "--cluster", address, program))

    # The first run to start waits, so that its worker can be killed under it.
    Path("input.txt").write_text("shipped\n")
    Path("card.yaml").write_text("extends: l4")
    waiting = script(f'mkdir "{tmp_path}/lock" 2>&- && echo $$ > "{tmp_path}/pid" && exec sleep 100; cat "$1"')
    words = [*VGPU, "test", "--matrix", "--gpus", "t4,card.yaml,h100", "--cluster", address, waiting, "input.txt"]
    with subprocess.Popen(words, env=environment(), stdout=-1, text=True) as client:
        until(lambda: os.path.exists("pid") and Path("pid").read_text())
        sleeper = psutil.Process(int(Path("pid").read_text()))
        (victim,) = (worker for worker in workers if worker.pid in {parent.pid for parent in sleeper.parents()})
        victim.kill()
        assert client.communicate(timeout=300)[0].endswith("All 3 runs agree.\n")
    assert client.returncode == 0
    until(lambda: not sleeper.is_running())


def test_a_gpu_with_no_code_differs_even_if_the_output_does_not(matrix):
    silent = build(
        "__global__ void k() {}\nint main() { k<<<1, 1>>>(); cudaDeviceSynchronize(); }", "-cudart", "shared"
    )
    status, out, _ = matrix("--gpus", "h100,t4,amd/mi300x", silent)
    assert (status, out.count("work left undone (no-code), not all work done")) == (3, 2)


def test_a_finding_that_every_run_has_is_named(matrix):
    wild = build("__global__ void k(int* p) { *p = 1; }\nint main() { k<<<1, 1>>>(0); cudaDeviceSynchronize(); }")
    status, out, _ = matrix("--gpus", "h100,l4", "--error-exitcode", "0", wild)
    assert (status, "All have the same findings: out-of-bounds." in out) == (0, True)
    status, out, _ = matrix("--gpus", "h100,l4", "--junit", "junit.xml", wild)
    assert (status, "The baseline has findings (exit 66, out-of-bounds)" in out) == (4, True)
    assert ElementTree.parse("junit.xml").find("testsuite").get("failures") == "2"
