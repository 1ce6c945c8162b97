"""rocm-smi, amd-smi, rocminfo and rocm_agent_enumerator."""

import csv
import importlib
import json

import pytest
from support.machines import clean_settings, command, join, serve  # noqa: F401
from support.programs import vgpu

from vgpu import profiles
from vgpu.errors import VgpuError
from vgpu.shell.tools import TOOLS

AMD = [gpu for gpu in profiles.ids() if gpu.startswith("amd/")]


@pytest.fixture
def machine(serve):  # noqa: F811
    return serve(gpu="amd/mi300x", count=2)


@pytest.fixture
def fault(command):  # noqa: F811
    def inject(words):
        assert command("fault", *words.split()).status == 0

    return inject


@pytest.fixture
def tool(capsys):
    def run(machine, line):
        name, *words = line.split()
        assert importlib.import_module(TOOLS[name].module).main(machine, words) == 0
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("gpu", AMD)
def test_every_profile_shows_in_every_form(gpu, serve, tool):  # noqa: F811
    machine = serve(gpu=gpu)
    name, target = machine.profile.name, machine.profile.target
    assert json.loads(tool(machine, "rocm-smi -a --json"))["card0"]["Card Series"] == name
    assert json.loads(tool(machine, "amd-smi static --json"))[0]["asic"]["target_graphics_version"] == target
    assert name in tool(machine, "rocminfo")
    assert tool(machine, "rocm_agent_enumerator").split() == ["gfx000", target]


def test_memory_and_processes_are_live(machine, tool):
    member = join(machine, gpu=1, memory=96 << 30)
    assert tool(machine, "rocm-smi").splitlines()[-3].split()[-2] == "50%"
    rows = list(csv.DictReader(tool(machine, "rocm-smi --showmeminfo vram --csv").splitlines()))
    assert [row["VRAM Total Used Memory (B)"] for row in rows] == ["0", str(96 << 30)]
    assert "USED_VRAM: 98304 MB" in tool(machine, "amd-smi metric -m -g 1")
    assert json.loads(tool(machine, "amd-smi process --json"))[1]["process_list"][0]["process_info"]["pid"] > 0
    assert "98304 MB" in tool(machine, "amd-smi monitor").splitlines()[2]
    with pytest.raises(VgpuError, match="uses it"):
        tool(machine, "rocm-smi --gpureset -d 1")
    del member


def test_faults_show(machine, tool, fault):
    fault("inject --gpu 1 --ecc corrected --count 3")
    fault("inject --gpu 1 --ecc uncorrected")
    fault("inject --gpu 1 --pcie replay --count 2")
    assert "GPU[1]\t\t: UMC Correctable Error: 3" in tool(machine, "rocm-smi --showrasinfo")
    (row,) = csv.DictReader(tool(machine, "amd-smi metric -g 1 --csv").splitlines())
    assert (row["total_correctable_count"], row["total_uncorrectable_count"], row["replay_count"]) == ("3", "1", "2")
    assert "PAGE_ADDRESS" in tool(machine, "amd-smi bad-pages -g 1")
    assert "amdgpu: 1 uncorrectable hardware errors" in tool(machine, "dmesg")


def test_a_lost_gpu_is_gone(machine, tool, fault):
    fault("lose --gpu 0")
    assert [each["gpu"] for each in json.loads(tool(machine, "amd-smi list --json"))] == [1]
    assert tool(machine, "rocm_agent_enumerator -t GPU").split() == ["gfx942"]
    with pytest.raises(VgpuError, match="fallen off the bus"):
        tool(machine, "rocm-smi -d 0")


def test_the_power_cap(machine, tool):
    tool(machine, "amd-smi set -g 0 --power-cap 500")
    assert "Max Graphics Package Power (W): 500.0" in tool(machine, "rocm-smi -M -d 0")
    with pytest.raises(VgpuError, match="750 W"):
        tool(machine, "rocm-smi --setpoweroverdrive 900")


def test_only_rocr_hides_agents(machine, tool, monkeypatch):
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "0")
    assert tool(machine, "rocminfo").count("KERNEL_DISPATCH") == 4
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "1")
    assert tool(machine, "rocm_agent_enumerator -name").split() == ["gfx942:sramecc+:xnack-"]


def test_the_shell_has_the_tools():
    result = vgpu("shell", "-y", "--gpu", "amd/rx6900xt", "-c", "rocm_agent_enumerator -t GPU && lspci")
    assert "gfx1030" in result.stdout and "Navi 21" in result.stdout


def test_a_profile_whose_kernels_do_not_run_says_so(command):  # noqa: F811
    lines = command("list-gpus").out.splitlines()
    assert [line.split()[0] for line in lines if "do not run" in line] == ["amd/mi100"]
