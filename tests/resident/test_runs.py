"""Which parent a run uses, and what `time` counts."""

import os
import resource
import sys

import pytest
from support.processes import has_ended, wait_for
from support.programs import VGPU, environment
from support.resident import Paused, program

from vgpu.resident import choice, places
from vgpu.settings import Settings


def suite(runtime, *command):
    """Starts the program again and again, as a test runner does, until one is forked."""
    loop = f"{program()}; while read -r line; do {program()}; done"
    paused = Paused([*VGPU, *command, loop], environment(VGPU_RUNTIME_DIR=runtime))

    def next_is_forked():
        print(file=paused.process.stdin)
        paused.go_on()
        return paused.is_forked

    wait_for(next_is_forked)
    return paused


def seconds_of_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def seconds_of(*processes):
    return sum(sum(process.cpu_times()[:4]) for process in processes)


@pytest.mark.parametrize("command", [("run", "sh", "-c"), ("shell", "--quiet", "-c")])
def test_a_runs_parent_ends_with_it_and_is_counted(runtime, command):
    program()
    before = seconds_of_children()
    paused = suite(runtime, *command)
    parent = paused.device.parent()
    launcher = parent.parent()
    assert launcher.pid == paused.process.pid
    least = seconds_of(launcher, parent, paused.device)
    assert paused.finish() == (0, "")
    assert not parent.is_running()
    assert not paused.device.is_running()
    assert seconds_of_children() - before >= least
    assert os.listdir(f"{runtime}/resident") == []


def test_a_runs_parent_ends_when_the_run_is_killed(runtime):
    paused = suite(runtime, "run", "sh", "-c")
    parent = paused.device.parent()
    paused.process.kill()
    paused.finish()
    wait_for(lambda: has_ended(parent))
    Paused([*VGPU, "run", "--resident=run", program()], environment(VGPU_RUNTIME_DIR=runtime)).finish()
    assert os.listdir(f"{runtime}/resident") == []


@pytest.mark.parametrize("mode", ["run", "off"])
def test_one_program_starts_no_parent_and_its_device_process_is_counted(runtime, mode):
    command = [*VGPU, "run", f"--resident={mode}", program()]
    before = seconds_of_children()
    paused = Paused(command, environment(VGPU_RUNTIME_DIR=runtime))
    launcher = paused.device.parent()
    assert (launcher.pid, len(launcher.children())) == (paused.process.pid, 2)
    least = seconds_of(launcher, paused.device)
    assert paused.finish() == (0, "")
    assert seconds_of_children() - before >= least


def test_a_finding_from_the_shared_parents_child_fails_the_run(runtime):
    runs = []

    def is_forked():
        command = [*VGPU, "run", "--resident=always", "sh", "-c", f"{program()} overrun; true"]
        runs.append(Paused(command, environment(VGPU_RUNTIME_DIR=runtime)))
        assert runs[-1].finish()[0] == 66
        return runs[-1].is_forked

    wait_for(is_forked)


def test_only_a_command_that_was_brief_uses_the_shared_parent(runtime, tmp_path, monkeypatch):
    monkeypatch.setenv("VGPU_RUNTIME_DIR", runtime)
    monkeypatch.setenv("VGPU_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv(places.SOCKET_VARIABLE, raising=False)
    script = tmp_path / "script.py"
    script.write_text("")

    def shares(*words, is_brief=True, is_typical=True, **settings):
        monkeypatch.setattr(choice, "BRIEF_SECONDS", 1000 if is_brief else 0)
        chosen = choice.Choice([sys.executable, str(script), *words], Settings(**settings), may_share=True)
        chosen.finish(is_typical)
        return chosen.variables[places.SOCKET_VARIABLE] == places.shared_socket()

    assert [shares(), shares(), shares(is_brief=False), shares(), shares()] == [False, True, True, False, True]
    assert not shares("other")
    assert not shares(check="all")
    assert [shares(resident="run"), shares(resident="run"), shares(resident="always")] == [False, False, True]
    script.write_text("edited")
    assert [shares(is_typical=False), shares(), shares()] == [False, False, True]
