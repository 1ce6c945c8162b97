import os
import threading
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import psutil
import pytest

from vgpu.device.memory import host_room
from vgpu.device.memory.host_room import Room
from vgpu.device.memory.residence import Residence
from vgpu.device.status import DeviceError, Status
from vgpu.device.system import System
from vgpu.findings.records import Cause
from vgpu.settings import Settings

MIB, GIB = 1 << 20, 1 << 30


def spilled_mebibytes(folder):
    """The file has no name, so it is found among the open ones."""
    for descriptor in Path("/proc").glob("[0-9]*/fd/*"):
        try:
            if os.readlink(descriptor).startswith(f"{folder}/"):
                return descriptor.stat().st_blocks * 512 // MIB
        except OSError:
            pass
    return None


def test_memory_past_ram_mb_goes_to_disk_and_comes_back(start, tmp_path):
    probe = start("--ram-mb", 8, "--memory-dir", tmp_path / "spill")
    assert (probe("malloc 8"), probe("fill 1"), spilled_mebibytes(tmp_path / "spill")) == ("ok", "ok", None)
    assert [probe(order) for order in ("malloc 16", "fill 7", "kernel", "last")] == ["ok", "ok", "ok", "7"]
    assert (spilled_mebibytes(tmp_path / "spill"), os.listdir(tmp_path / "spill")) == (16, [])
    assert (probe("free"), spilled_mebibytes(tmp_path / "spill")) == ("ok", 0)


def test_a_whole_h200_can_be_allocated_and_cleared(start):
    probe = start("--gpu", "h200")
    assert [probe(order) for order in ("malloc 141000", "kernel", "fill 0", "last")] == ["ok", "ok", "ok", "0"]


def test_a_bad_memory_dir_fails_the_allocation(start, tmp_path, capfd):
    (tmp_path / "file").touch()
    assert start("--ram-mb", 1, "--memory-dir", tmp_path / "file")("malloc 2") == "cudaErrorMemoryAllocation"
    assert "Choose another memory_dir" in capfd.readouterr().err


def test_the_hosts_figures_agree_with_psutil():
    assert 0 < host_room.ram().free <= host_room.ram().total <= psutil.virtual_memory().total
    assert MIB < host_room.resident_bytes() <= psutil.Process().memory_info().rss + MIB


def test_a_control_groups_limit_counts(tmp_path, monkeypatch):
    group = tmp_path / "jobs"
    (group / "ours").mkdir(parents=True)
    for name, text in {"max": GIB, "current": 900 * MIB, "stat": f"anon 1\ninactive_file {100 * MIB}"}.items():
        (group / f"memory.{name}").write_text(str(text))
    (group / "ours/memory.max").write_text("max")
    read = host_room._read
    monkeypatch.setattr(host_room, "_read", lambda path: "0::/jobs/ours" if path == "/proc/self/cgroup" else read(path))
    monkeypatch.setitem(host_room._CONTROL_GROUPS, "", (str(tmp_path), "memory.max", "memory.current", ""))
    assert host_room.ram() == Room(224 * MIB, GIB)


class Block:
    def __init__(self, size):
        self.address, self.size = 1 << 40, size


@pytest.fixture
def host(monkeypatch, tmp_path):
    """A host of 8 GiB whose free memory the test sets, under a program with one context."""
    state = SimpleNamespace(free=4 * GIB, resident=0, aborted=[], on_disk=[], discarded=[])
    monkeypatch.setattr(host_room, "ram", lambda: Room(state.free, 8 * GIB))
    monkeypatch.setattr(host_room, "resident_bytes", lambda: state.resident)
    monkeypatch.setattr(host_room, "disk", lambda _: Room(100 * GIB, 100 * GIB))
    monkeypatch.setenv("VGPU_CACHE_DIR", str(tmp_path))
    space = SimpleNamespace(
        attach=lambda _, size, *rest: state.on_disk.append(size), discard=lambda _, size: state.discarded.append(size)
    )
    state.residence = Residence(Settings(), space, threading.RLock(), state.aborted.append)
    state.residence._watched = True  # the tests call `look` themselves
    return state


def test_promises_that_ram_could_not_keep_go_to_disk(host):
    for _ in range(5):
        host.residence.place(Block(GIB), can_spill=True)
    assert host.on_disk == [GIB, GIB]


def test_allocations_fail_when_the_host_is_short(host):
    host.free = GIB
    with pytest.raises(DeviceError, match="short of memory") as failure:
        host.residence.place(Block(GIB), can_spill=True)
    assert failure.value.status == Status.OUT_OF_MEMORY


def test_a_large_reserve_fails_allocations_or_sends_them_to_memory_dir(start, tmp_path):
    reserve = ("--host-reserve-mb", 1 << 30)
    assert start(*reserve)("malloc 32") == "cudaErrorMemoryAllocation"
    assert start(*reserve, "--host-guard", "off")("malloc 32") == "ok"
    probe = start(*reserve, "--memory-dir", tmp_path / "spill")
    assert (probe("malloc 32"), probe("fill 1"), spilled_mebibytes(tmp_path / "spill")) == ("ok", "ok", 32)


def test_work_stops_only_when_this_program_is_the_one_that_fills_the_host(host):
    host.residence.place(Block(GIB), can_spill=True)
    host.residence.look()
    host.free = 100 * MIB
    host.residence.look()
    assert host.aborted == []
    host.resident += 100 * MIB
    host.residence.look()
    (reason,) = host.aborted
    assert reason.startswith("the GPU's work was stopped: the host is short of memory")
    assert host.discarded == [GIB]


def test_stopping_work_fails_every_context_and_cancels_its_kernels():
    system = mock.Mock(contexts=[mock.Mock(), mock.Mock()], gpus=[mock.Mock()])
    System.stop_work(system, "why")
    for context in system.contexts:
        context.abort.assert_called_once_with(Status.OUT_OF_MEMORY, "why", Cause.HOST)
    system.gpus[0].cancel_kernels.assert_called_once()
