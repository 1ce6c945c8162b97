"""Whichever process ends, and however, nothing is left running or waiting."""

import os
import re
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from support.programs import VGPU, environment, run


def device_process_of(mark):
    def is_ours(process):
        return "vgpu.server.process" in " ".join(process.cmdline()) and process.environ().get("TEST_MARK") == mark

    for process in psutil.process_iter():
        try:
            if is_ours(process):
                return process
        except psutil.Error:
            continue
    raise AssertionError("there is no device process")


def program_of(launcher):
    return psutil.Process(launcher.pid).children()[0]


def assert_ends(process):
    """Nothing may reap an orphan in a container, so a zombie has ended too."""
    for _ in range(600):
        try:
            if process.status() == psutil.STATUS_ZOMBIE:
                return
            process.wait(0.05)
        except psutil.NoSuchProcess:
            return
        except psutil.TimeoutExpired:
            continue
    raise AssertionError(f"{process} is still running")


@pytest.fixture
def start(simulated, tmp_path):
    started = []

    def start_scenario(scenario, *options, arguments=()):
        launcher = subprocess.Popen(
            [*VGPU, "run", *options, simulated, scenario, *arguments],
            env=environment(TEST_MARK=str(tmp_path)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        started.append(launcher)
        return launcher, launcher.stdout.readline(), device_process_of(str(tmp_path))

    yield start_scenario
    for launcher in started:
        launcher.kill()
        launcher.wait()


@pytest.mark.parametrize("options", [(), ("--check", "default")])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_signal_to_the_command_ends_everything(start, options, number):
    launcher, pid, device = start("wait_in_call", *options)
    program = psutil.Process(int(pid))
    launcher.send_signal(number)
    assert launcher.communicate(timeout=30) == ("", "")
    assert launcher.returncode == -number
    assert_ends(program)
    assert_ends(device)


@pytest.mark.parametrize("scenario", ["wait_in_call", "spin_on_memory"])
def test_killing_the_device_process_ends_the_program(start, scenario):
    launcher, _, device = start(scenario)
    os.kill(device.pid, signal.SIGKILL)
    assert "the device process ended" in launcher.communicate(timeout=30)[1]
    assert launcher.returncode == 70


def test_output_of_a_kernel_that_never_ends_is_shown(start):
    assert start("output_of_running_kernel")[1] == "waiting\n"


def test_allocating_and_freeing_leaves_no_page_tables_or_mappings(start):
    launcher, _, device = start("churn", arguments=["600"])

    def usage():
        folders = [Path(f"/proc/{pid}") for pid in (program_of(launcher).pid, device.pid)]
        kilobytes = sum(int(re.search(r"VmPTE:\s*(\d+)", (folder / "status").read_text())[1]) for folder in folders)
        return kilobytes, sum((folder / "maps").read_text().count("\n") for folder in folders)

    before = usage()
    print(file=launcher.stdin, flush=True)
    assert launcher.stdout.readline() == "paused\n"
    after = usage()
    assert after[0] - before[0] < 48  # each of three ranges has moved on by 80 kB of tables
    assert after[1] - before[1] < 10
    assert launcher.communicate("\n", timeout=30)[0] == "fetch(kept) = 1\n*kept_pinned = 2\n"


@pytest.mark.slow
def test_memory_stays_flat_over_a_million_launches_and_allocations(start):
    launcher, first, device = start("launch_and_allocate", arguments=["100000", "1000000"])

    def resident():
        return device.memory_info().rss + program_of(launcher).memory_info().rss

    before = resident()
    print(file=launcher.stdin, flush=True)
    assert first == launcher.stdout.readline() == "fetch(total) == expected = 1\n"
    assert resident() - before < 8 << 20


@pytest.mark.slow
def test_exit_does_not_wait_for_an_endless_kernel(simulated):
    result = run(simulated, "exit_while_running", timeout=60)
    assert result.returncode == 69
    assert "the program ended while the GPU was still working" in result.stderr
