"""`vgpu fault`, as the machine's tools see it."""

import json
import time

import pytest

from vgpu.shell import dmesg, lspci


@pytest.fixture
def machine(serve):
    return serve(gpu="l4", count=2)


@pytest.fixture
def fault(command, machine):
    def run(words):
        on_first = words.startswith(("inject", "link", "throttle")) and "--gpu" not in words
        return command("fault", *words.split(), *["--gpu", "0"] * on_first)

    return run


@pytest.fixture
def query(command):
    return lambda fields: command("smi", f"--query-gpu={fields}", "--format=csv,noheader").out.splitlines()


@pytest.fixture
def tool(machine, capsys):
    def run(module, *words):
        assert module.main(machine, list(words)) == 0
        return capsys.readouterr().out

    return run


def test_ecc_errors_and_both_kinds_of_reset(fault, query, command, tool):
    fault("inject --ecc corrected --count 3")
    fault("inject --ecc uncorrected --gpu 1")
    fields = "ecc.errors.corrected.volatile.total,ecc.errors.uncorrected.aggregate.dram,remapped_rows.pending"
    assert query(fields) == ["3, 0, No", "0, 1, Yes"]
    assert "NVRM: Xid (PCI:0000:02:00): 48," in tool(dmesg)
    assert command("smi", "-r").status == 0
    assert query(fields) == ["0, 0, No", "0, 1, No"]
    assert fault("reset").out == "GPU 0: no faults\nGPU 1: no faults\n"


def test_pcie_errors_and_a_degraded_link(fault, query, command, tool):
    fault("inject --pcie replay --count 5")
    fault("link --gen 1 --width 4")
    assert "<replay_counter>5<" in command("smi", "-q", "-x").out
    assert query("pcie.link.gen.current,pcie.link.width.current,pcie.link.width.max") == ["1, 4, 8", "4, 8, 8"]
    assert "LnkSta:\tSpeed 2.5GT/s (downgraded), Width x4 (downgraded)" in tool(lspci, "-vv", "-s", "01:00.0")
    fault("link --clear")
    assert "downgraded" not in tool(lspci, "-vv")


def test_throttling_ends_on_time(fault, query, monkeypatch):
    fault("throttle --reason hw_thermal --seconds 60")
    fields = "clocks.sm,clocks_throttle_reasons.active,temperature.gpu"
    assert query(fields)[0] == "1020 MHz, 0x0000000000000048, 90"
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    assert query(fields)[0] == "2040 MHz, 0x0000000000000000, 32"
    assert query("clocks_event_reasons_counters.hw_thermal_slowdown")[0] == "60000000 us"


def test_a_lost_gpu(fault, command, tool):
    fault("lose --gpu 1")
    status, out, _ = command("smi", "-L")
    assert (status, "GPU 0: NVIDIA L4" in out, "GPU1: 0000:02:00.0: GPU is lost" in out) == (15, True, True)
    assert command("smi", "-i", "0").status == 0
    assert "79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus." in tool(dmesg, "--level=err")
    assert tool(lspci, "-nn", "-d", "10de:").splitlines() == [
        f"0{bus}:00.0 3D controller [0302]: NVIDIA Corporation AD104 [L4] [10de:27b8] (rev {revision})"
        for bus, revision in ((1, "a1"), (2, "ff"))
    ]
    assert tool(lspci, "-d", "1002:") == ""
    assert [gpu["lost"] for gpu in json.loads(fault("show --json").out)["gpus"]] == [False, True]


def test_without_a_gpu_every_gpu_gets_the_fault(machine, command, query):
    command("fault", "inject", "--ecc", "corrected")
    assert query("ecc.errors.corrected.volatile.total") == ["1", "1"]


def test_dmesg_clears(fault, tool):
    fault("inject --xid 31")
    assert "): 31," in tool(dmesg, "-c")
    assert tool(dmesg) == ""


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("lose --gpu 2", "from 0 to 1"),
        ("link --gen 5", "at most Gen4 x8"),
        ("link", "give --gen"),
        ("throttle --reason sw_termal", "Did you mean 'sw_thermal'"),
        ("arm --bitflip --seconds 3", "goes with --hang"),
        ("show --machine ../x", "cannot name a machine"),
        ("show --machine other", "no machine named 'other'"),
    ],
)
def test_bad_requests(fault, words, message):
    status, _, err = fault(words)
    assert (status, message in err) == (2, True)


def test_faults_need_a_machine_and_ecc_errors_need_ecc(command, serve):
    assert "vgpu shell" in command("fault", "lose").err
    serve(gpu="rtx4090")
    assert "has no ECC" in command("fault", "inject", "--ecc", "corrected").err
