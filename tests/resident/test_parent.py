"""A forked device process is as good as a new one, or else the program gets a new one."""

import ctypes
import os
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from support.processes import has_ended, wait_for
from support.programs import environment, output_of
from support.resident import Paused, program

from vgpu.resident import inheritance, places, spare, variables
from vgpu.shim.locate import PACKAGE


@pytest.fixture
def ours(runtime):
    given = {"VGPU_RUNTIME_DIR": runtime, "VGPU_RESIDENT": "auto"}
    words = shlex.split(output_of("--print-env", env=given))
    return environment(**given | dict(word.split("=", 1) for word in words if word != "export"))


def is_served(given, **options):
    paused = Paused([program()], given, **options)
    assert (paused.value, paused.finish()) == (7, (0, ""))
    return paused.is_forked


def start_parent(given):
    wait_for(lambda: is_served(given))
    return psutil.Process(places.parent_at(given[places.SOCKET_VARIABLE]))


def test_a_forked_device_has_the_programs_settings_folder_and_standard_error(ours, tmp_path):
    start_parent(ours)
    paused = Paused([program(), "overrun"], {**ours, "VGPU_ERROR_EXITCODE": "9"}, cwd=tmp_path)
    assert paused.is_forked
    assert paused.device.cwd() == str(tmp_path)
    status, errors = paused.finish()
    assert (status, "vgpu: out-of-bounds: 4-byte write" in errors) == (9, True)
    assert Paused([program(), "overrun"], ours).finish()[0] == 66
    assert is_served(ours)  # nothing is left of those


def test_a_program_that_would_pass_on_something_else_is_not_served(ours, tmp_path):
    start_parent(ours)
    changes = {
        "umask": lambda: os.umask(0o007),
        "limit": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200)),
        "priority": lambda: os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0)),
    }
    if len(cores := os.sched_getaffinity(0)) > 1:
        changes["affinity"] = lambda: os.sched_setaffinity(0, [min(cores)])
    for name, change in changes.items():
        assert not is_served(ours, preexec_fn=change), name
        start_parent(ours)
    for name, value in (("VGPU_CACHE_MB", "999"), ("LC_ALL", "POSIX"), ("VGPU_RESIDENT", "off")):
        assert not is_served({**ours, name: value}), name
        start_parent(ours)


def test_another_namespace_is_another_inheritance():
    def unshare():
        if ctypes.CDLL(None).unshare(0x4000000):  # the host's name
            raise OSError

    def inheritance_of(**options):
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, **options) as child:
            return inheritance.inheritance_of(child.pid, child.pid)

    assert inheritance_of() == inheritance_of()
    try:
        assert inheritance_of() != inheritance_of(preexec_fn=unshare)
    except subprocess.SubprocessError:
        pytest.skip("this user may make no namespace")


def test_a_relative_cache_is_the_programs_own(ours, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ours["VGPU_CACHE_DIR"] = "cache"
    start_parent(ours)
    (tmp_path / "other").mkdir()
    assert not is_served(ours, cwd="other")


def test_an_edit_is_run_at_once(ours, tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "vgpu")
    ours["VGPU_PYTHON_PATH"] = f"{tmp_path}:{ours['VGPU_PYTHON_PATH']}"
    time.sleep(2)  # no parent starts from newer files
    parent = start_parent(ours)
    with open(tmp_path / "vgpu/server/process.py", "a") as source:
        source.write("say('edited')\n")
    assert Paused([program()], ours).finish() == (0, "vgpu: edited\n")
    wait_for(lambda: has_ended(parent))


def test_source_in_the_code_caches_keys_is_watched_though_it_is_not_loaded():
    code = "from vgpu.resident import installation, warming; warming.warm_up(); print(*installation._files_in_use())"
    watched = subprocess.check_output([sys.executable, "-c", code], text=True)
    for name in ("amdgpu/decoder.py", "api/cuda/runtime_statuses.txt", "llvmlite/binding/libllvmlite.so"):
        assert name in watched


def test_killing_the_parent_harms_no_program(ours):
    parent = start_parent(ours)
    paused = Paused([program()], ours)
    wait_for(lambda: len(parent.children()) == 2)
    (waiting,) = set(parent.children()) - {paused.device}
    parent.kill()
    wait_for(lambda: has_ended(waiting))
    assert paused.finish() == (0, "")
    assert start_parent(ours) != parent


def test_a_forked_device_ends_with_its_program(ours):
    start_parent(ours)
    paused = Paused([program()], ours)
    paused.process.kill()
    assert (paused.is_forked, paused.finish()) == (True, (-signal.SIGKILL, ""))
    wait_for(lambda: has_ended(paused.device))


def test_a_parent_that_is_stopped_is_passed_over(ours):
    parent = start_parent(ours)
    wait_for(lambda: len(parent.children()) == 1)
    (waiting,) = parent.children()
    waiting.suspend()
    try:
        assert not is_served(ours)
    finally:
        waiting.resume()
    start_parent(ours)


def test_the_parent_is_private_and_keeps_nothing_of_its_first_program(ours, runtime):
    reading, writing = os.pipe()
    assert not is_served({**ours, "JOB": "1"}, pass_fds=[writing])
    os.close(writing)
    parent = start_parent(ours)
    with open(reading) as pipe:
        assert pipe.read() == ""
    assert (parent.cwd(), os.getsid(parent.pid), "JOB" in parent.environ()) == ("/", parent.pid, False)
    assert Path(ours[places.SOCKET_VARIABLE]).parent.stat().st_mode & 0o077 == 0
    shutil.rmtree(runtime)
    wait_for(lambda: has_ended(parent))


def test_a_parent_serves_only_descendants_of_the_process_that_adopted_it():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        assert inheritance.has_same_keeper(child.pid, child.pid)
        assert not inheritance.has_same_keeper(os.getppid(), child.pid)


def test_warming_imports_all_that_a_small_program_needs(ours, tmp_path):
    """And not NumPy, whose libraries start threads and read variables unseen."""
    listing = "import sys; from vgpu.resident import parent; parent.warm_up(); print(*sys.modules)"
    warm = set(subprocess.check_output([sys.executable, "-c", listing], text=True).split())
    assert "numpy" not in warm
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -X importtime "$@"\n')
    python.chmod(0o700)
    given = {**ours, "VGPU_PYTHON": str(python), "VGPU_RESIDENT": "off"}
    subprocess.run([program()], env=given, stdin=subprocess.DEVNULL, capture_output=True, check=True)  # fills the cache
    lines = subprocess.run([program()], env=given, stdin=subprocess.DEVNULL, capture_output=True, text=True).stderr
    needed = {name for name in lines.split() if name.startswith("vgpu.")}
    assert "vgpu.engine.engine" in needed
    assert needed <= warm


def test_variables_that_warming_reads_are_noted():
    with variables.noting_reads() as names:
        os.environ.get("FIRST")
        os.getenv("SECOND")
    os.getenv("THIRD")
    assert names == {b"FIRST", b"SECOND"}


@pytest.mark.slow
def test_an_idle_parent_gives_way_and_then_ends(ours):
    parent = start_parent(ours)
    time.sleep(spare.GIVE_WAY_SECONDS)
    successor = start_parent({**ours, "VGPU_CACHE_MB": "999"})
    assert has_ended(parent)
    wait_for(lambda: has_ended(successor))
