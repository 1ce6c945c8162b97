import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.machines import join

from vgpu import profiles, settings
from vgpu.errors import VgpuError
from vgpu.machine import folder, identity
from vgpu.machine.machine import Machine, machine_for
from vgpu.machine.readings import Gpu
from vgpu.shell import choice

MIB = 1 << 20


def test_memory_is_one_budget_for_each_gpu(serve):
    machine = serve(vram_mb=100, count=2)
    first, second = join(machine, memory=60 * MIB), join(machine)
    assert not second.reserve(0, 41 * MIB)
    assert second.reserve(1, 100 * MIB)
    first.release(0, MIB)
    assert second.reserve(0, 41 * MIB)
    assert Gpu(machine, 0).memory_free == 0


def test_a_killed_program_gives_its_memory_back(serve):
    machine = serve(vram_mb=100)
    code = """
import os, sys
from vgpu.machine.machine import Machine
from vgpu.machine.membership import Membership
member = Membership(Machine(sys.argv[1]), os.getpid())
member.set_context(0, True)
print(member.reserve(0, 100 << 20), flush=True)
sys.stdin.read()"""
    with subprocess.Popen([sys.executable, "-c", code, machine.path], stdin=-1, stdout=-1) as program:
        assert program.stdout.readline() == b"True\n"
        assert [process.pid for process in Gpu(machine, 0).processes] == [program.pid]
        program.kill()
    assert Gpu(machine, 0).processes == []
    assert join(machine).free_bytes(0) == 100 * MIB


def test_utilisation_follows_running_kernels(serve, monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    machine = serve()
    member = join(machine)
    idle = Gpu(machine, 0)
    member.add_running_kernels(0, 1)
    now[0] += 3
    busy = Gpu(machine, 0)
    assert (idle.utilization, busy.utilization) == (0, 100)
    assert busy.temperature > idle.temperature and idle.power < busy.power <= busy.power_limit
    member.add_running_kernels(0, -1)
    now[0] += 3
    assert Gpu(machine, 0).utilization == 0


def test_two_machines_do_not_see_each_other(serve, command):
    first, second = serve("first"), serve("second")
    join(first, memory=MIB)
    assert "--machine" in command("fault", "lose").err
    command("fault", "lose", "--machine", "first")
    assert Gpu(first, 0).faults.lost
    assert (Gpu(second, 0).faults.lost, Gpu(second, 0).processes) == (False, [])


def test_state_is_private(serve):
    machine = serve()
    assert (os.stat(machine.path).st_mode & 0o777, os.stat(folder.runtime_folder()).st_mode & 0o777) == (0o600, 0o700)
    os.chmod(machine.path, 0o666)
    with pytest.raises(VgpuError, match="not private"):
        Machine(machine.path)
    os.chmod(folder.runtime_folder(), 0o777)
    with pytest.raises(VgpuError, match="VGPU_RUNTIME_DIR"):
        folder.running()


def test_a_file_that_is_no_machine_is_left_as_it_is(monkeypatch):
    notes = Path("notes.txt").absolute()
    notes.touch(0o600)
    notes.write_text("mine")
    monkeypatch.setenv("VGPU_MACHINE", str(notes))
    with pytest.raises(VgpuError, match="damaged"):
        machine_for(settings.Settings())
    assert notes.read_text() == "mine"


def test_the_file_of_a_dead_machine_is_removed():
    Machine(folder.path_of("gone"), settings.Settings()).close()
    assert folder.running() == os.listdir(folder.runtime_folder()) == []


@pytest.mark.parametrize(("flags", "joins"), [({}, True), ({"gpu": "l4"}, True), ({"gpu": "h100"}, False)])
def test_a_run_joins_the_served_machine_unless_it_asks_for_other_gpus(serve, flags, joins):
    machine = serve(gpu="l4", count=2)
    chosen, variables = choice.machine_of_run(settings.resolve(flags))
    assert (variables["VGPU_MACHINE"] == machine.path, chosen.count == 2) == (joins, joins)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("", []), ("2,0", [3, 0]), ("1,7,0", [2]), ("-1", []), ("0,0", []), ("UUID,0", [3, 0]), (None, [0, 2, 3])],
)
def test_visible_devices(text, expected):
    card = profiles.load("l4")
    environment = {} if text is None else {"CUDA_VISIBLE_DEVICES": text.replace("UUID", identity.uuid(card, 3)[:12])}
    assert identity.visible(card, [0, 2, 3], environment) == expected
