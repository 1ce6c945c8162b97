"""What CUDA programs see of their card, of each other, and of faults."""

from pathlib import Path

import pytest
from support.machines import until
from support.programs import build, output_of

from vgpu.machine.readings import Gpu

NO_MEMORY = "cudaErrorMemoryAllocation"

# As the cards' owners reported them.
REPORTED = {
    ("l4", 1): "name=NVIDIA L4,capability=8.9,GiB=22.0,ecc=1,sms=58,threads=1536,l2=50331648,bus=192,clock=2040,"
    "memory_clock=6251,optin=101376",
    ("t4", 1): "name=Tesla T4,capability=7.5,sms=40,l2=4194304,persisting=0,window=0",
    ("quadro-rtx5000", 3): "name=Quadro RTX 5000,capability=7.5,bytes=16908615680,ecc=0,sms=48,threads=1024,l2=4194304,"
    "persisting=0,bus=256,clock=1815,memory_clock=7001,engines=3,peers=2,textures=131072 131072x65536 16384,"
    "layered=32768 2048,alignment=512,cooperative=1",
}


@pytest.fixture
def machine(serve):
    return serve(gpu="a100", count=2, vram_mb=1000)


@pytest.fixture
def fault(command, machine):
    def run(words):
        assert command("fault", *words.split()).status == 0

    return run


@pytest.mark.parametrize(("gpu", "count"), REPORTED)
def test_a_device_query_prints_the_reported_figures(start, gpu, count):
    cards = start("--gpu", gpu, "--count", count)("describe").rstrip(";").split(";")
    assert len(cards) == count
    for card in cards:
        assert set(REPORTED[gpu, count].split(",")) <= set(card.split(","))


def test_every_answer_of_the_h100():
    source = Path(__file__).parent.parent / "profiles/attributes.cu"
    program = build(source, "-cudart", "shared", "-arch=compute_75")
    assert output_of(program) == source.with_name("attributes.h100.txt").read_text()


def test_persisting_l2_as_measured_on_the_h200_and_refused_on_a_t4(start):
    probe = start("--gpu", "h200")
    assert probe("granted") == "11796480"
    for asked, granted in ((1, 3932160), (25165824, 27525120), (39321600, 39321600), (0, 0)):
        assert (probe(f"set-aside {asked}"), probe("granted")) == ("ok", str(granted))
    assert (probe("set-aside 39321601"), probe("normalise")) == ("cudaErrorInvalidValue", "ok")
    old = start("--gpu", "t4")
    assert [old(order) for order in ("granted", "set-aside 1024", "window 1024")] == [
        "0",
        "cudaErrorUnsupportedLimit",
        "cudaErrorInvalidValue",
    ]


def test_programs_share_one_budget(start, machine):
    first, second = start(), start()
    assert (first("malloc 600"), second("room"), second("malloc 600")) == ("ok", "400", NO_MEMORY)
    assert {process.pid: process.memory >> 20 for process in Gpu(machine, 0).processes} == {
        first.pid: 600,
        second.pid: 0,
    }
    first.process.kill()
    until(lambda: len(Gpu(machine, 0).processes) == 1)
    assert second("malloc 1000") == "ok"


def test_the_nth_allocation_fails(start, fault):
    probe = start()
    fault("arm --alloc 3 --count 2")
    assert [probe(f"{kind} 1") for kind in ("malloc", "pool", "pool", "malloc", "malloc")] == [
        *("ok", "ok", NO_MEMORY, NO_MEMORY, "ok")
    ]


def test_bit_flips_follow_their_seed(start, fault):
    probe = start()
    probe("malloc 1")
    answers = []
    for seed in (1, 2, 1):
        fault(f"arm --bitflip --seed {seed}")
        answers.append(probe("kernel"))
        assert answers[-1].startswith("1 wrong at ")
    assert answers[0] == answers[2] != answers[1]
    assert probe("kernel") == "ok"


def test_a_bit_flips_after_a_kernel_in_memory_that_it_used(start, fault, machine):
    probe = start()
    probe("malloc 1")
    fault("arm --bitflip --on kernel --count 3000")
    assert any("wrong" in probe("kernel") for _ in range(3000))  # the kernel's part is 1/256 of the allocation


def test_ecc_errors(start, fault, machine):
    probe, elsewhere = start(), start(CUDA_VISIBLE_DEVICES="1")
    assert probe("malloc 1") == elsewhere("malloc 1") == "ok"
    fault("arm --ecc corrected --gpu 0")
    assert (probe("kernel"), Gpu(machine, 0).ecc_count("corrected")) == ("ok", 1)
    fault("inject --ecc uncorrected --gpu 0")
    assert (probe("kernel"), probe("malloc 1")) == ("cudaErrorECCUncorrectable",) * 2
    assert elsewhere("kernel") == probe("reset") == probe("malloc 1") == probe("kernel") == "ok"


def test_a_hang_lasts_until_a_reset_or_its_timeout(start, fault, machine):
    probe = start()
    probe("malloc 1")
    fault("arm --hang")
    probe.send("kernel")
    until(lambda: Gpu(machine, 0).utilization > 80 and not Gpu(machine, 0).faults.armed)
    fault("reset")
    assert probe.answer() == "cudaErrorLaunchTimeout"
    fault("arm --hang --seconds 0.1")
    assert [probe(order) for order in ("reset", "malloc 1", "kernel")] == ["ok", "ok", "cudaErrorLaunchTimeout"]
    assert [event.xid for event in machine.faults().events] == [8, 8]


def test_a_lost_gpu(start, fault):
    probe = start()
    probe("malloc 1")
    fault("lose --gpu 0")
    assert probe("kernel") == "cudaErrorLaunchFailure"
    assert start()("count") == "1"
    fault("lose --gpu 1")
    assert start()("count") == "0 cudaErrorNoDevice"


def test_a_kernels_own_fault_leaves_an_xid(start, machine):
    probe = start()
    probe("malloc 1")
    probe("wild")
    assert probe("fill 0") == "cudaErrorIllegalAddress"
    until(lambda: machine.faults().events)
    (event,) = machine.faults().events
    assert (event.xid, event.text) == (31, f"pid={probe.pid}, name=probe, MMU Fault")
